"""A child process for code that may hang, crash or exhaust memory. The parent can inspect and kill it at any time."""

import faulthandler
import os
import signal
import sys
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import psutil
from loky.backend import get_context

from pacman_env.utils.plugins import PluginPayload, make_plugin_payload
from pacman_env.utils.processes import block_sigint, start_parent_watchdog

_STACK_TIMEOUT = 1.0  # seconds for the child to write its stack
_KILL_TIMEOUT = 5.0  # seconds for a killed process to release its files
_WINDOWS_INTERRUPT_CODE = 0xC000013A
_MIN_WINDOWS_EXCEPTION_CODE = 0x80000000
_WINDOWS_EXCEPTIONS = {
    0xC0000005: "access violation",
    0xC0000094: "integer division by zero",
    0xC00000FD: "stack overflow",
    0xC0000374: "heap corruption",
    0xC0000409: "fatal runtime error",
}
_FATAL_ERROR_PREFIX = "Fatal Python error: "


class ProcessExit(NamedTuple):
    """How a process ended: its exit `code`, if known, and the `stack` that faulthandler wrote."""

    code: int | None
    stack: str = ""

    @property
    def is_interrupt(self) -> bool:
        """Whether Ctrl-C would explain the exit code."""
        return self.code in (-signal.SIGINT, _WINDOWS_INTERRUPT_CODE)

    @property
    def crash_reason(self) -> str | None:
        """The signal or Windows exception that ended the process, or None if the process exited by itself."""
        if self.code is None:
            return None
        if self.code < 0:
            return signal.strsignal(-self.code)
        if self.code >= _MIN_WINDOWS_EXCEPTION_CODE:
            return f"{_WINDOWS_EXCEPTIONS.get(self.code, 'Windows exception')} (0x{self.code:08X})"
        if self.stack.startswith(_FATAL_ERROR_PREFIX):  # on Windows, a fatal signal results in an ordinary exit code
            return self.stack.splitlines()[0].removeprefix(_FATAL_ERROR_PREFIX)
        return None


class SupervisedProcess:
    """Run `target(connection, *arguments)` in a new process, which ignores Ctrl-C and exits with its parent.

    Args:
        target: The function to run. Its `connection` is the other end of this object's `connection`.
        arguments: Further arguments of `target`. References to plug-ins resolve in the child as they do here.
        stack_path: The file in which the child writes its stack when it crashes or `kill` requests it.
        env: Environment variables to add in the child.

    Raises:
        OSError: If the process cannot be started or `stack_path` cannot be written.
    """

    def __init__(
        self, target: Callable[..., object], *arguments: object, stack_path: Path, env: Mapping[str, str] | None = None
    ) -> None:
        context = get_context("loky")
        self._stack_path = stack_path
        stack_path.write_bytes(b"")
        self.connection, child_connection = context.Pipe()
        stack_request_reader, self._stack_request_writer = context.Pipe(duplex=False)
        setup = _ChildSetup(os.getpid(), make_plugin_payload(), stack_path, stack_request_reader)
        child_arguments = (setup, target, child_connection, *arguments)
        self._process = context.Process(target=_run_child, args=child_arguments, env=dict(env or {}))
        with block_sigint(), child_connection, stack_request_reader:
            self._process.start()
        self.pid: int = self._process.pid

    def is_alive(self) -> bool:
        """Return whether the process is still running."""
        return bool(self._process.is_alive())

    def get_memory_bytes(self) -> int:
        """Return the process's resident memory, without that of its children, or 0 if it has ended."""
        with suppress(psutil.Error):
            return int(psutil.Process(self.pid).memory_info().rss)
        return 0

    def kill(self, *, timeout: float = 0.0, dump_stack: bool = False) -> ProcessExit:
        """Kill the process and its descendants, and close the connection.

        Args:
            timeout: Seconds to wait first for the process to exit by itself.
            dump_stack: Whether to request the stack of its main thread first.

        Returns:
            How the process ended. The code is None if this call ended it.
        """
        self._process.join(timeout)
        exit_code = self._process.exitcode
        process_tree = []
        if exit_code is None:
            with suppress(psutil.Error):
                process_tree = [psutil.Process(self.pid)]
                process_tree += process_tree[0].children(recursive=True)
            if dump_stack:
                self._request_stack()
        for process in process_tree:
            with suppress(psutil.Error):
                process.kill()
        self._process.join(_KILL_TIMEOUT)
        self.connection.close()
        self._stack_request_writer.close()
        return ProcessExit(exit_code, self._stack_path.read_text("utf-8", "replace"))

    def _request_stack(self) -> None:
        if sys.platform == "win32":
            with suppress(OSError):
                self._stack_request_writer.send(None)
        else:
            self._process.terminate()
        self._process.join(_STACK_TIMEOUT)


class _ChildSetup(NamedTuple):
    parent_pid: int
    plugins: PluginPayload
    stack_path: Path
    stack_requests: Any


def _run_child(setup: _ChildSetup, target: Callable[..., object], *arguments: object) -> None:
    start_parent_watchdog(setup.parent_pid)
    stack_descriptor = os.open(setup.stack_path, os.O_WRONLY | os.O_APPEND)
    faulthandler.enable(stack_descriptor, all_threads=False)
    if sys.platform == "win32":
        threading.Thread(target=_dump_stack_on_request, args=(setup, stack_descriptor), daemon=True).start()
    else:
        faulthandler.register(signal.SIGTERM, stack_descriptor, all_threads=False, chain=True)
    setup.plugins.receive()
    target(*arguments)


def _dump_stack_on_request(setup: _ChildSetup, stack_descriptor: int) -> None:
    """Replace the SIGTERM handler on Windows. Unlike the handler, this thread needs the GIL."""
    with suppress(EOFError, OSError):
        setup.stack_requests.recv()
        frame = sys._current_frames().get(threading.main_thread().ident or 0)
        while frame:
            line = f'  File "{frame.f_code.co_filename}", line {frame.f_lineno} in {frame.f_code.co_name}\n'
            os.write(stack_descriptor, line.encode(errors="backslashreplace"))
            frame = frame.f_back
    os._exit(1)
