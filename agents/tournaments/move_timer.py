"""Time an entry's moves. Its own process times each move, and the supervisor detects a hang from outside.

An entry is charged for the time in which it computes or sleeps, and not for the time in which it waits for a core.
"""

import mmap
import os
import sys
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from enum import IntEnum
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import psutil
from numba.core import event

from agents.tournaments.settings import TournamentSettings
from pacman_env.compiled.records import get_dtype
from pacman_env.state import History

MAX_OVERTIME = 30.0  # seconds by which the moves of one game may be late in total
_INTERNAL_TIMEOUT = 300.0  # seconds for work that is not the entry's, such as compiling the game
_MIN_CONCURRENT_CPU = 50e-6  # CPU seconds outside the main thread; less is measurement error
_SPAWN_EVENTS = frozenset(
    {"os.fork", "os.posix_spawn", "subprocess.Popen", "_posixsubprocess.fork_exec", "_winapi.CreateProcess"}
)


class Slot(IntEnum):
    """The indices of the values that an entry's process shares with the supervisor."""

    TURN = 0  # incremented at each call of the entry's code, and at each return from it
    TIMEOUT = 1  # seconds after which this turn is a hang
    TICK = 2
    LATE_MOVES = 3  # in this game
    MAZE_BYTES = 4  # the memory of the maze tables, which does not count toward the entry's limit
    STORAGE_ERRNO = 5  # nonzero once a write has failed for lack of disk space


_TURN = Slot.TURN.value  # plain integers index faster
_TIMEOUT = Slot.TIMEOUT.value


class Progress:
    """The progress of a game, in a file that both processes map, so that it survives a crash of the entry."""

    def __init__(self, path: Path) -> None:
        header_size = 8 * len(Slot)
        with path.open("ab+") as file:
            if file.tell() == 0:
                file.write(bytes(header_size + get_dtype(History).itemsize))
                file.flush()
            self._memory = mmap.mmap(file.fileno(), 0)
        self.values: Any = memoryview(self._memory)[:header_size].cast("d")
        self.histories: Any = np.frombuffer(self._memory, get_dtype(History), 1, header_size)

    def begin_game(self) -> None:
        """Reset the counters of the previous game."""
        self.values[Slot.TICK] = 0
        self.values[Slot.LATE_MOVES] = 0
        self.values[Slot.TIMEOUT] = _INTERNAL_TIMEOUT

    def close(self) -> None:
        """Unmap the file, which Windows cannot delete while it is mapped."""
        self.values.release()
        del self.histories
        self._memory.close()


class MoveTimeoutError(Exception):
    """The late moves of one game exceeded `MAX_OVERTIME` in total."""


class SchedulerTimes(NamedTuple):
    """The seconds that threads have run, and have waited for a core."""

    running: float
    queued: float


def read_scheduler_times(pid: int, thread_ids: Iterable[int] | None = None) -> SchedulerTimes:
    """Return the totals of the threads `thread_ids` of the process `pid`, or of all its live threads.

    They are 0 except on Linux.
    """
    running_ns = 0
    queued_ns = 0
    with suppress(OSError):
        for thread_id in os.listdir(f"/proc/{pid}/task") if thread_ids is None else thread_ids:  # noqa: PTH208
            with suppress(OSError, IndexError):  # the thread has just ended
                fields = Path(f"/proc/{pid}/task/{thread_id}/schedstat").read_bytes().split()
                running_ns += int(fields[0])
                queued_ns += int(fields[1])
    return SchedulerTimes(running_ns / 1e9, queued_ns / 1e9)


class Usage(NamedTuple):
    """The cumulative counters of an entry's process. Times are in seconds."""

    wall_time: float
    main_cpu: float = 0.0
    concurrent_cpu: float = 0.0  # of the threads and processes that the entry started
    queued: float = 0.0
    slept: float = 0.0  # requested from `time.sleep` by the main thread
    block_count: int = 0  # voluntary context switches of the main thread


def compute_charge(before: Usage, after: Usage, start_time: float) -> float:
    """Return the seconds to charge for a move. The age of the earlier sample counts in the entry's favor.

    Args:
        before: The counters at or shortly before `start_time`.
        after: The counters at the end of the move.
        start_time: The wall time at which the move started.
    """
    concurrent_cpu = after.concurrent_cpu - before.concurrent_cpu
    cpu_time = after.main_cpu - before.main_cpu + concurrent_cpu - (start_time - before.wall_time)
    charge = cpu_time + after.slept - before.slept
    # A wait for another thread includes that thread's wait for a core, of which no record remains once it has ended.
    if after.block_count == before.block_count or concurrent_cpu > _MIN_CONCURRENT_CPU:
        return charge
    return max(charge, after.wall_time - start_time - (after.queued - before.queued))


class _UsageMeter:
    """Samples the counters of this process. Create it before the entry is loaded."""

    def __init__(self) -> None:
        self._process = psutil.Process()
        self._main_thread_id = threading.get_native_id()
        self._internal_thread_ids = [
            thread.native_id for thread in threading.enumerate() if thread.native_id not in (None, self._main_thread_id)
        ]
        self._slept = 0.0
        self._may_have_children = False
        sys.addaudithook(self._audit)

    def sample(self) -> Usage:
        block_count = self._process.num_ctx_switches().voluntary
        child_cpu = self._get_child_cpu()
        internal = read_scheduler_times(self._process.pid, filter(None, self._internal_thread_ids))
        main_cpu = time.thread_time()
        concurrent_cpu = time.process_time() - main_cpu - internal.running + child_cpu
        queued = self.get_main_queued()
        wall_time = time.perf_counter()
        while (latest_queued := self.get_main_queued()) != queued:  # preempted between the two clocks
            queued = latest_queued
            wall_time = time.perf_counter()
        # The main thread also waits while an internal thread that owns the GIL waits for a core.
        return Usage(wall_time, main_cpu, concurrent_cpu, queued + internal.queued, self._slept, block_count)

    def get_main_queued(self) -> float:
        return read_scheduler_times(self._process.pid, [self._main_thread_id]).queued

    def _get_child_cpu(self) -> float:
        process_times = os.times()
        total = process_times.children_user + process_times.children_system
        if self._may_have_children:  # listing the children takes milliseconds
            children = self._process.children(recursive=True)
            self._may_have_children = bool(children)
            for child in children:
                with suppress(psutil.Error):
                    times = child.cpu_times()
                    total += times.user + times.system + times.children_user + times.children_system
        return total

    def _audit(self, name: str, arguments: tuple[Any, ...]) -> None:
        if name in _SPAWN_EVENTS:
            self._may_have_children = True
        elif name == "time.sleep" and threading.get_native_id() == self._main_thread_id:
            with suppress(TypeError, ValueError):  # time.sleep raises its own error
                self._slept += max(0.0, float(arguments[0]))


class MoveTimer(event.Listener):
    """Times an entry's calls in its own process. A move that imports a module or compiles is never late."""

    def __init__(self, progress: Progress, settings: TournamentSettings) -> None:
        self._shared = progress.values
        self._move_limit = settings.move_ms / 1_000
        self._hang_timeout = self._move_limit + settings.hang_seconds
        # Threads on all cores cannot exceed the limit in less wall time. Only Linux has precise CPU clocks.
        self._safe_duration = self._move_limit
        if sys.platform == "linux":
            self._safe_duration /= os.cpu_count() or 1
        self._meter = _UsageMeter()
        self._usage = self._meter.sample()
        self._overtime = 0.0
        self._is_exempt = False
        self._imported_modules: set[str] = set()
        self._compile_depth = 0
        self._compile_start = 0.0
        self._compile_seconds = 0.0
        self._timeout = _INTERNAL_TIMEOUT
        event.register("numba:compiler_lock", self)
        sys.addaudithook(self._audit)

    def call_untimed[Result](self, function: Callable[[], Result], timeout: float) -> Result:
        """Reset the game's overtime, and return the result of `function`.

        The call is never late. It counts as a hang after `timeout` seconds or the hang timeout, whichever is longer.
        """
        self._overtime = 0.0
        self._imported_modules.clear()  # each game imports the entry's lazily imported helpers again
        return self._call_with_timeout(function, max(timeout, self._hang_timeout))

    def call_timed[Result](self, function: Callable[[], Result], fallback: Result) -> Result:
        """Return the move that `function` chooses, or `fallback` if it is late.

        Raises:
            MoveTimeoutError: If the late moves of this game exceed `MAX_OVERTIME` in total.
        """
        start_time = time.perf_counter()
        if start_time - self._usage.wall_time > self._move_limit / 10:  # a sample costs more than a simple move
            self._usage = self._meter.sample()
            start_time = self._usage.wall_time
        self._is_exempt = False
        move = self._call_with_timeout(function, self._hang_timeout)
        if time.perf_counter() - start_time <= self._safe_duration:
            return move
        before = self._usage
        self._usage = self._meter.sample()
        overtime = compute_charge(before, self._usage, start_time) - self._move_limit
        if overtime <= 0:
            return move
        self._overtime += overtime
        if not self._is_exempt:
            self._shared[Slot.LATE_MOVES] += 1
        max_overtime = max(MAX_OVERTIME, self._hang_timeout)
        if self._overtime > max_overtime:
            raise MoveTimeoutError(f"its moves in this game were late by over {max_overtime:g} s in total")
        return move if self._is_exempt else fallback

    def on_start(self, _event: object) -> None:
        """Suspend the hang timeout while numba compiles or loads from its cache."""
        self._compile_depth += 1
        if self._compile_depth == 1:
            self._is_exempt = True
            self._compile_start = self._get_unqueued_time()
            self._shared[Slot.TIMEOUT] = self._timeout + _INTERNAL_TIMEOUT

    def on_end(self, _event: object) -> None:
        """Restore the hang timeout, extended by the compile time."""
        self._compile_depth -= 1
        if self._compile_depth == 0:
            self._compile_seconds += self._get_unqueued_time() - self._compile_start
            self._shared[Slot.TIMEOUT] = self._timeout + min(self._compile_seconds, _INTERNAL_TIMEOUT)

    def _get_unqueued_time(self) -> float:
        return time.perf_counter() - self._meter.get_main_queued()

    def _call_with_timeout[Result](self, function: Callable[[], Result], timeout: float) -> Result:
        shared = self._shared
        self._compile_seconds = 0.0
        shared[_TURN] += 1
        shared[_TIMEOUT] = self._timeout = timeout
        try:
            return function()
        finally:
            shared[_TIMEOUT] = self._timeout = _INTERNAL_TIMEOUT
            shared[_TURN] += 1

    def _audit(self, name: str, arguments: tuple[Any, ...]) -> None:
        if name == "import" and arguments[0] not in self._imported_modules:  # a failing import is exempt once a game
            self._imported_modules.add(arguments[0])
            self._is_exempt = True


class HangDetector:
    """Measures, from the supervisor's side, how long the current turn of the process `pid` has taken."""

    def __init__(self, progress: Progress, pid: int) -> None:
        self._shared = progress.values
        self._pid = pid
        self._turn = -1.0
        self._polled_at = time.monotonic()
        self._times = SchedulerTimes(0.0, 0.0)
        self._unqueued_seconds = 0.0
        self._cpu_seconds = 0.0

    def poll(self) -> tuple[float, float] | None:
        """Return the current turn's number and timeout if it has exceeded that timeout, or else None."""
        now = time.monotonic()
        times = read_scheduler_times(self._pid)
        timeout = self._shared[Slot.TIMEOUT]  # read before the turn, or a new move could be charged for an earlier wait
        turn = self._shared[Slot.TURN]
        elapsed = min(now - self._polled_at, 1.0)  # a longer gap means that the machine was suspended
        if turn == self._turn:
            # The totals drop when a thread ends. Several threads can queue at once, so CPU time is the lower bound.
            self._unqueued_seconds += elapsed - max(0.0, times.queued - self._times.queued)
            self._cpu_seconds += max(0.0, times.running - self._times.running)
        else:
            self._unqueued_seconds = 0.0
            self._cpu_seconds = 0.0
        self._turn = turn
        self._polled_at = now
        self._times = times
        return (turn, timeout) if max(self._unqueued_seconds, self._cpu_seconds) > timeout else None
