"""Play one agent against one ghost team, and supervise their processes."""

import os
import re
import tempfile
import threading
import time
from collections.abc import Callable
from concurrent.futures import CancelledError
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import Any

from agents.teams import load_team
from agents.tournaments.entries import Entry
from agents.tournaments.formats import Fault, Match, SideLog
from agents.tournaments.move_timer import HangDetector, Progress, Slot
from agents.tournaments.output import OutputReader
from agents.tournaments.settings import TournamentSettings
from agents.tournaments.worker import (
    DEPENDENCY_FILE,
    OUTPUT_FILE,
    PACKAGE_DIRECTORIES,
    PROGRESS_FILE,
    Job,
    make_fault,
    serve_requests,
)
from pacman_env.compiled.records import RecordArray
from pacman_env.ghosts import NO_GHOST_ACTIONS
from pacman_env.options import FALLBACK_TEAM, GameOptions, replace_options
from pacman_env.state import Step
from pacman_env.utils.errors import InputError
from pacman_env.utils.files import MEGABYTE
from pacman_env.utils.plugins import TRUST_VARIABLE
from pacman_env.utils.seeds import SeedStream, generate_game_seeds
from pacman_env.utils.supervisor import ProcessExit, SupervisedProcess
from replays.recording import record_steps

_POLL_SECONDS = 0.05  # between checks of a process's clock and memory
_EXIT_TIMEOUT = 5.0  # seconds from a closed connection to the process's exit
_INTERRUPT_TIMEOUT = 2.0  # seconds for the main thread to notice a Ctrl-C that has reached an entry
_MAX_OUTPUT_LENGTH = 100_000  # characters for one match
# One core for each entry, and the same iteration order of sets in every process.
_ENVIRONMENT = {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "VECLIB_MAXIMUM_THREADS": "1",
    "PYTHONHASHSEED": "0",
}


class HostError(OSError):
    """The machine that runs the tournament failed, so the match says nothing about its entries."""

    def __init__(self, entry: Entry, cause: str) -> None:
        super().__init__(
            f"cannot play {entry.name}: {cause}. This is not counted against the entry. "
            "The finished matches are kept, and the same command plays the rest"
        )


def get_match_seeds(settings: TournamentSettings) -> list[int]:
    """Return the game seeds of every match, which are those of `evaluate` for the `seed` and `games` of `settings`."""
    return list(generate_game_seeds(settings.seed, SeedStream.HELD_OUT_GAMES, settings.games).tolist())


def play_match(
    agent: Entry,
    team: Entry,
    options: GameOptions,
    settings: TournamentSettings,
    stop_event: threading.Event,
    on_game: Callable[[], object],
) -> Match:
    """Play the games of `agent` against `team` in order.

    Args:
        agent: The entry that plays Ms. Pac-Man.
        team: The entry that plays the ghosts.
        options: The variant of the game.
        settings: The number of games, their seed and the limits.
        stop_event: Set it to cancel the match.
        on_game: Called after each game.

    Returns:
        The match, which has no games if either entry could not be loaded.

    Raises:
        CancelledError: Soon after `stop_event` is set.
        OSError: If the disk is full, or a process fails before it loads its entry.
    """
    match = Match(
        agent=SideLog(name=agent.name, fingerprint=agent.compute_fingerprint()),
        team=SideLog(name=team.name, fingerprint=team.compute_fingerprint()),
    )
    try:
        ghosts = FALLBACK_TEAM if team.is_python else load_team(team.source).source
        options = replace_options(options, {"ghosts": ghosts})
    except InputError as error:
        match.team.faults.append(make_fault(error))
        return match
    with ExitStack() as stack:

        def create_process(entry: Entry, side_log: SideLog) -> _EntryProcess:
            scratch_directory = Path(stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True)))
            job = Job(entry, side_log is match.team, options, team.is_python, settings, scratch_directory)
            return stack.enter_context(closing(_EntryProcess(job, side_log, stop_event)))

        processes = [create_process(agent, match.agent)]
        if team.is_python:
            processes.append(create_process(team, match.team))
        load_results = [process.load() for process in processes]  # both are tried, so each author learns of a fault
        seeds = get_match_seeds(settings) if all(load_results) else []
        for game_number, seed in enumerate(seeds, 1):
            steps = _play_game(game_number, seed, *processes)
            replay = record_steps(options, seed, steps, player=agent.name)
            match.scores.append(replay.score)
            match.ticks.append(replay.ticks)
            if replay.ticks:
                ranked = sorted([*match.replays, replay], key=lambda candidate: candidate.score)
                match.replays = [ranked[0], ranked[-1]]
            on_game()
    for replay in match.replays:
        replay.ghost_player = team.name if team.is_python or replay.ghost_player else ""
        replay.digest = replay.compute_digest()
    return match


def describe_exit(process_exit: ProcessExit) -> Fault:
    """Return the fault of an entry whose process ended by itself: a crash or an exit, according to `process_exit`."""
    if reason := process_exit.crash_reason:
        return Fault(category="crash", message=f"its process died: {reason}", frames=_format_stack(process_exit.stack))
    code = "" if process_exit.code is None else f" with code {process_exit.code}"
    return Fault(category="exit", message=f"it ended its process{code}")


def _format_stack(stack: str) -> str:
    """Return the entry's own frames in a faulthandler dump, outermost first."""
    frames = []
    for file, line, function in re.findall(r'^  File "(.*)", line (\d+) in (.*)', stack, re.MULTILINE):
        file = re.sub(r"\\(?:x([0-9a-f]{2})|u([0-9a-f]{4})|U([0-9a-f]{8}))", _unescape_character, file)
        if file.startswith(PACKAGE_DIRECTORIES) and function.rstrip() == serve_requests.__name__:
            break
        if not file.startswith((*PACKAGE_DIRECTORIES, "<frozen")):
            frames.append(f'  File "{file}", line {line}, in {function.rstrip()}\n')
    return "".join(reversed(frames))


def _unescape_character(escape: re.Match[str]) -> str:
    """Faulthandler escapes non-ASCII characters, but not the backslashes of a Windows path."""
    code_point = int(escape[0][2:], 16)
    is_escape = 0x80 <= code_point <= 0x10FFFF and chr(code_point).isprintable()
    return chr(code_point) if is_escape else escape[0]


def _play_game(
    game_number: int, seed: int, agent: _EntryProcess, team: _EntryProcess | None = None
) -> RecordArray[Step]:
    """Return one game's steps. A fault of the agent ends it. After one of the team, the fallback team continues."""
    processes = [agent, team] if team else [agent]
    for process in processes:
        process.begin_game(game_number)
    reply = agent.exchange((seed, agent.first_move_timeout))
    while team and isinstance(reply, bytes):
        ghost_actions = team.exchange((seed, team.first_move_timeout, reply))
        reply = agent.exchange(ghost_actions or NO_GHOST_ACTIONS)
    for process in processes:
        process.end_game()
    tick_count = int(agent.progress.values[Slot.TICK])
    steps: RecordArray[Step] = agent.progress.histories["steps"][0, :tick_count].copy()
    return steps


class _EntryProcess:
    """The supervisor's handle on an entry's process, which it restarts for the game after one that killed it."""

    def __init__(self, job: Job, side_log: SideLog, stop_event: threading.Event) -> None:
        self._job = job
        self._side_log = side_log
        self._stop_event = stop_event
        (job.scratch_directory / DEPENDENCY_FILE).touch()
        self._output = OutputReader(job.scratch_directory / OUTPUT_FILE)
        self.progress = Progress(job.scratch_directory / PROGRESS_FILE)
        self.first_move_timeout = job.settings.startup_seconds
        self._process: SupervisedProcess | None = None
        self._game_number = 0
        self._has_failed = False
        self._first_move_turn = -1.0

    def load(self) -> bool:
        """Start the process for the first time, and return whether the entry was loaded."""
        self._start()
        self._collect_output()
        return not self._has_failed

    def begin_game(self, game_number: int) -> None:
        self._game_number = game_number
        self._has_failed = False
        self.progress.begin_game()
        if self._process is None:
            self._start()
        self._first_move_turn = self.progress.values[Slot.TURN] + 1

    def end_game(self) -> None:
        self._side_log.late_moves.append(int(self.progress.values[Slot.LATE_MOVES]))
        self._collect_output()

    def exchange(self, message: object) -> Any:
        """Send `message` and return the reply, or None once the entry has lost this game."""
        if self._has_failed or self._process is None:
            return None
        with suppress(OSError):  # waiting for the reply detects a dead process
            self._process.connection.send(message)
        return self._handle_reply(self._wait_for_reply(self._process))

    def close(self) -> None:
        """Kill the process, and add the files that the entry read to its fingerprint."""
        self._kill()
        self.progress.close()
        names = os.fsdecode((self._job.scratch_directory / DEPENDENCY_FILE).read_bytes()).split("\0")
        # The checksums from before the match take precedence, so that an edit during the match counts as a change.
        self._side_log.fingerprint = self._job.entry.compute_fingerprint(names) | self._side_log.fingerprint

    def _start(self) -> None:
        job = self._job
        # Grading a student's code must not trust it permanently, as naming a file otherwise does.
        env = _ENVIRONMENT | ({TRUST_VARIABLE: str(job.scratch_directory)} if job.entry.is_python else {})
        self.progress.begin_game()
        self._first_move_turn = -1.0
        process = SupervisedProcess(serve_requests, job, stack_path=job.scratch_directory / "stack", env=env)
        self._process = process
        self._hang_detector = HangDetector(self.progress, process.pid)
        self._next_check = time.monotonic() + _POLL_SECONDS
        if setup_fault := self._wait_for_reply(process, is_setup=True):
            raise HostError(job.entry, f"its process failed before loading it ({setup_fault.message})")
        self._handle_reply(self._wait_for_reply(process))
        if self._has_failed:
            self._kill()

    def _handle_reply(self, reply: object) -> Any:
        if storage_errno := int(self.progress.values[Slot.STORAGE_ERRNO]):
            directories = f"{tempfile.gettempdir()} or a directory that the entry writes in"
            raise HostError(self._job.entry, f"{os.strerror(storage_errno)}, in {directories}")
        if not isinstance(reply, Fault):
            return reply
        if reply.message.startswith(KeyboardInterrupt.__name__):
            self._wait_for_interrupt()
        reply.game = self._game_number
        reply.tick = int(self.progress.values[Slot.TICK])
        self._side_log.faults.append(reply)
        self._has_failed = True
        if reply.category == "memory":
            self._kill()
        return None

    def _wait_for_reply(self, process: SupervisedProcess, *, is_setup: bool = False) -> Any:
        while not self._stop_event.is_set():
            try:
                if time.monotonic() < self._next_check:
                    if process.connection.poll(_POLL_SECONDS):
                        return process.connection.recv()
                    continue
                if not (process.is_alive() or process.connection.poll()):  # a grandchild can keep the pipe open
                    return self._collect_exit()
            except EOFError, OSError:
                return self._collect_exit()
            self._next_check = time.monotonic() + _POLL_SECONDS
            self._output.drain()
            if not is_setup and (fault := self._check_memory(process)):
                return fault
            if fault := self._check_hang():
                return fault
        raise CancelledError

    def _wait_for_interrupt(self) -> None:
        """A console sends Ctrl-C to every process, so an entry that handles it may fail before the main thread."""
        if self._stop_event.wait(_INTERRUPT_TIMEOUT):
            raise CancelledError

    def _check_memory(self, process: SupervisedProcess) -> Fault | None:
        megabytes = self._job.settings.megabytes
        if process.get_memory_bytes() - self.progress.values[Slot.MAZE_BYTES] <= megabytes * MEGABYTE:
            return None
        return self._abort("memory", f"it used more than {megabytes:,} MB of memory")

    def _check_hang(self) -> Fault | None:
        if not (hang := self._hang_detector.poll()):
            return None
        turn, timeout = hang
        if turn == self._first_move_turn:
            self.first_move_timeout = 0.0  # or an endless loop would take the long timeout in every game
        settings = self._job.settings
        seconds = settings.startup_seconds if timeout >= settings.startup_seconds else settings.hang_seconds
        return self._abort("hang", f"it did not respond for over {seconds:g} s")

    def _abort(self, category: str, message: str) -> Fault:
        return Fault(category=category, message=message, frames=_format_stack(self._kill(dump_stack=True).stack))

    def _collect_exit(self) -> Fault:
        process_exit = self._kill(timeout=_EXIT_TIMEOUT)
        if process_exit.is_interrupt:
            self._wait_for_interrupt()
        return describe_exit(process_exit)

    def _kill(self, *, timeout: float = 0.0, dump_stack: bool = False) -> ProcessExit:
        process = self._process
        self._process = None
        return process.kill(timeout=timeout, dump_stack=dump_stack) if process else ProcessExit(None)

    def _collect_output(self) -> None:
        text = self._output.pop_text()
        capacity = _MAX_OUTPUT_LENGTH - sum(len(earlier) for _, earlier in self._side_log.output)
        if not text or capacity <= 0:
            return
        if len(text) >= capacity:
            text += "[The output of later games is left out.]\n"
        self._side_log.output.append((self._game_number, text))
