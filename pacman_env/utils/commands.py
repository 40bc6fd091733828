"""The code that all commands share: argument parsing, error reporting, JSON output and progress bars."""

import argparse
import atexit
import errno
import gc
import io
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, redirect_stderr, redirect_stdout
from pathlib import Path
from typing import Any, NoReturn

import msgspec

from pacman_env.utils.errors import PROGRAM_VARIABLE, InputError, UserCodeError, format_error
from pacman_env.utils.plugins import trust
from pacman_env.utils.provenance import DISTRIBUTION

PROGRAM = DISTRIBUTION
INTERRUPT_EXIT_CODE = 130
FIGURE_FORMATS = ("png", "svg", "pdf")

_TRUST_HELP = "let stored agents, runs and maps load code from this Python file or installed module, now and later"
_FRACTIONAL_BAR_FORMAT = "{l_bar}{bar}| {n:.1f}/{total}{unit} [{elapsed} so far, {remaining} left{postfix}]"
_BROKEN_PIPE_ERRNOS = (errno.EPIPE, errno.EIO, errno.EINVAL)  # a closed pipe, terminal, and pipe on Windows
_STDOUT_DESCRIPTOR = 1
_STDERR_DESCRIPTOR = 2
_pending_json_lines: list[str] = []


class CommandParser(argparse.ArgumentParser):
    """The argument parser of one command.

    Args:
        module_name: The command's module, such as `"evolution.train"`.
        description: The text at the top of `--help`.
        add_deferred_flags: Adds the flags that are slow to determine or depend on other arguments. `run_command`
            calls it with this parser, so that its errors are reported like any other.
    """

    def __init__(
        self,
        module_name: str,
        description: str | None,
        add_deferred_flags: Callable[[argparse.ArgumentParser], None] | None = None,
    ) -> None:
        program = format_command_line(module_name)
        super().__init__(program, description=description, allow_abbrev=False, conflict_handler="resolve")
        self.add_deferred_flags = add_deferred_flags

    def error(self, message: str) -> NoReturn:
        """Raise `InputError` with `message`, instead of printing the usage and exiting."""
        raise InputError(f"{message} (see --help)")


def get_command_name(module_name: str) -> str:
    """Return the subcommand of `pacman-evolution` that runs the module `module_name`."""
    return "replay" if module_name == "replays.play" else module_name.rpartition(".")[2]


def format_command_line(module_name: str) -> str:
    """Return `pacman-evolution NAME` or `python -m MODULE` for `module_name`, whichever form started this process."""
    if os.environ.get(PROGRAM_VARIABLE) == PROGRAM:
        return f"{PROGRAM} {get_command_name(module_name)}"
    return f"python -m {module_name}"


def run_command(parser: CommandParser, action: Callable[[argparse.Namespace], object]) -> None:
    """Parse the command line, run a command, and report its errors.

    Args:
        parser: The command's parser. `--trust` is added to it.
        action: Called with the parsed arguments. It should do the slow imports, so that `--help` is fast.

    Raises:
        SystemExit: With a one-line message after an `InputError`, `OSError` or `MemoryError`, and with
            `INTERRUPT_EXIT_CODE` after Ctrl-C.
    """
    parser.add_argument("--trust", action="append", default=[], metavar="FILE_OR_MODULE", help=_TRUST_HELP)
    is_help = "-h" in sys.argv or "--help" in sys.argv
    is_json = "--json" in sys.argv and not is_help
    use_utf8_streams()
    with (
        use_program_name("python"),
        redirect_stdout(BrokenPipeSafeStream(sys.stdout)),
        redirect_stderr(BrokenPipeSafeStream(sys.stderr)),
    ):
        try:
            with _reserve_stdout_for_json() if is_json else nullcontext():
                _parse_and_run(parser, action)
            sys.stdout.flush()
        except (InputError, OSError) as error:
            if isinstance(error, UserCodeError) and error.frames:
                print(f"Traceback of your code:\n{error.frames}", end="", file=sys.stderr)
            sys.exit(f"error: {format_error(error)}")
        except MemoryError:
            sys.exit("error: out of memory; reduce the size of the job")
        except KeyboardInterrupt as interrupt:
            print(f"\nStopped. {interrupt}".rstrip(), file=sys.stderr)
            sys.exit(INTERRUPT_EXIT_CODE)


def _parse_and_run(parser: CommandParser, action: Callable[[argparse.Namespace], object]) -> None:
    if parser.add_deferred_flags:
        parser.add_deferred_flags(parser)
    args = parser.parse_args()
    for file_or_module in args.trust:
        trust(file_or_module)
    with _announce_first_compile():
        # Scanning the libraries' objects for garbage would take a third of a short command. Deferred flags may have
        # loaded users' code, however, and a frozen file object is not flushed at exit.
        if not parser.add_deferred_flags:
            gc.freeze()
        action(args)


def use_utf8_streams() -> None:
    """Encode standard output and standard error as UTF-8. On Windows, redirected streams use a legacy code page."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")


def add_overwrite_flag(parser: argparse.ArgumentParser) -> None:
    """Add `--overwrite` to `parser`. Pass its value to `validate_output_file`."""
    parser.add_argument("--overwrite", action="store_true", help="replace the file if it exists")


def print_json(result: object) -> None:
    """Queue `result` as a line of JSON, which `run_command` prints on standard output when a `--json` command ends."""
    content = msgspec.json.encode(result, enc_hook=lambda value: value.tolist())
    _pending_json_lines.append(content.decode())


@contextmanager
def use_program_name(name: str) -> Iterator[None]:
    """Mark the block as a command that the program `name` started, so that messages name flags and not parameters.

    In nested blocks, the outermost name applies.
    """
    if PROGRAM_VARIABLE in os.environ:
        yield
        return
    os.environ[PROGRAM_VARIABLE] = name
    try:
        yield
    finally:
        del os.environ[PROGRAM_VARIABLE]


@contextmanager
def _reserve_stdout_for_json() -> Iterator[None]:
    """Redirect the file descriptor too, because C libraries and worker processes write to it directly."""
    sys.stdout.flush()
    original_descriptor = os.dup(_STDOUT_DESCRIPTOR)
    os.dup2(_STDERR_DESCRIPTOR, _STDOUT_DESCRIPTOR)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        sys.stdout.flush()
        os.dup2(original_descriptor, _STDOUT_DESCRIPTOR)
        os.close(original_descriptor)
        while _pending_json_lines:
            print(_pending_json_lines.pop(0), flush=True)
        atexit.register(os.dup2, _STDERR_DESCRIPTOR, _STDOUT_DESCRIPTOR)  # C's buffers are flushed at exit


class BrokenPipeSafeStream:
    """A text stream that discards output once its reader has closed it, so that `| head` does not stop a command.

    Args:
        stream: The stream to wrap, or None, which the standard streams are under pythonw.
    """

    def __init__(self, stream: Any) -> None:
        self._stream = stream or Path(os.devnull).open("w", encoding="utf-8")  # noqa: SIM115

    def write(self, text: str) -> int:
        """Write `text`, and return its length."""
        self._call_ignoring_broken_pipe(self._stream.write, text)
        return len(text)

    def flush(self) -> None:
        """Flush the stream."""
        self._call_ignoring_broken_pipe(self._stream.flush)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def _call_ignoring_broken_pipe(self, method: Callable[..., object], *arguments: str) -> None:
        try:
            method(*arguments)
        except OSError as error:
            if error.errno not in _BROKEN_PIPE_ERRNOS:
                raise
            os.dup2(os.open(os.devnull, os.O_WRONLY), self._stream.fileno())


def make_progress_bar(
    total: int, unit: str, *, initial: float = 0, show: bool = True, transient: bool = False, fractional: bool = False
) -> Any:
    """Create a progress bar on standard error. It refreshes every 0.2 s on a terminal, and every 10 s in a log.

    Args:
        total: The count at completion.
        unit: What is counted, in the plural.
        initial: The count at the start.
        show: Whether to display the bar.
        transient: Whether the bar appears only after 2 s, and is erased when it closes.
        fractional: Whether the count has fractions, for units that take long. The rate is then the overall mean.

    Returns:
        A `tqdm` object.
    """
    from tqdm import tqdm

    stream: Any = BrokenPipeSafeStream(sys.stderr)
    return tqdm(
        total=total,
        initial=initial,
        unit=f" {unit}",
        unit_scale=total >= 10_000,
        file=stream,
        disable=not show,
        dynamic_ncols=True,
        mininterval=0.2 if stream.isatty() else 10,
        leave=not transient,
        delay=2 if transient else 0,
        bar_format=_FRACTIONAL_BAR_FORMAT if fractional else None,
        smoothing=0 if fractional else 0.3,
        miniters=0 if fractional else None,
    )


def _announce_first_compile() -> AbstractContextManager[object]:
    from numba.core import event

    class CompileListener(event.Listener):
        has_announced = False

        def on_start(self, compile_event: Any) -> None:
            # Users' functions are compiled in every run, so only a kernel that will be cached is announced.
            stats = getattr(compile_event.data["dispatcher"], "stats", None)
            if not self.has_announced and stats and stats.cache_path:
                self.has_announced = True
                print("Compiling for this machine. This happens once and takes under a minute.", file=sys.stderr)

        def on_end(self, _compile_event: Any) -> None:
            pass

    context: AbstractContextManager[object] = event.install_listener("numba:compile", CompileListener())
    return context
