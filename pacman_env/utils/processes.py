"""Signal handling and lifetime for child processes."""

import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

_PARENT_POLL_SECONDS = 0.1


@contextmanager
def defer_interrupts() -> Iterator[None]:
    """Delay SIGINT until the block ends."""
    received_signals: list[int] = []
    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            previous_handler = signal.signal(signal.SIGINT, lambda signum, _frame: received_signals.append(signum))
            stack.callback(signal.signal, signal.SIGINT, previous_handler)
        yield
    if received_signals:
        signal.raise_signal(signal.SIGINT)


@contextmanager
def block_sigint() -> Iterator[None]:
    """Block SIGINT in the processes that the block starts, from their first import on. Windows has no signal mask."""
    from multiprocessing import resource_tracker

    from loky.backend import resource_tracker as loky_tracker

    with ExitStack() as stack:
        if sys.platform != "win32":
            for tracker in (resource_tracker, loky_tracker):
                tracker.ensure_running()  # starting a tracker unblocks SIGINT
            previous_mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
            stack.callback(signal.pthread_sigmask, signal.SIG_SETMASK, previous_mask)
        yield


def start_parent_watchdog(parent_pid: int) -> None:
    """In a child process, ignore SIGINT, which the parent handles, and exit as soon as the parent has ended.

    Args:
        parent_pid: The parent's process id.
    """
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, args=(parent_pid,), daemon=True).start()


def _exit_with_parent(parent_pid: int) -> None:
    import psutil

    with suppress(psutil.NoSuchProcess):
        parent = psutil.Process(parent_pid)
        while parent.is_running() and parent.status() != psutil.STATUS_ZOMBIE:
            threading.Event().wait(_PARENT_POLL_SECONDS)
    os._exit(1)
