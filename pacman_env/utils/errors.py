"""The errors that commands report in one line, and the functions that validate input and format messages."""

import operator
import os
import shlex
import sys
import traceback
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

PACKAGES = ("pacman_env", "replays", "agents", "evolution")
"""This project's top-level packages."""
PROGRAM_VARIABLE = "PACMAN_EVOLUTION_PROGRAM"
"""The environment variable that is set while a command runs. Worker processes inherit it."""

_HIDDEN_TRACEBACK_PACKAGES = (*PACKAGES, "contextlib", "importlib", "_frozen_importlib", "_frozen_importlib_external")
_EXTRA_BY_MODULE = {
    "mujoco": "robots",
    "torch": "images",
    "transformers": "images",
    "distributed": "cluster",
    "pettingzoo": "pettingzoo",
}


class InputError(ValueError):
    """An argument, a setting or a file is invalid. The message is one line that names the cause."""


class UserCodeError(InputError):
    """A user's code, such as an agent, a sensor or a domain, raised an exception or exited.

    Args:
        message: Where the failure occurred, and the original error.
        frames: The formatted traceback, without this project's frames. It is stored as the attribute `frames`.
    """

    def __init__(self, message: str, frames: str = "") -> None:
        super().__init__(message)
        self.frames = frames


@contextmanager
def wrap_user_errors(context: str | Callable[[], str]) -> Iterator[None]:
    """Convert any exception in the block, including `SystemExit` but not `MemoryError`, to a `UserCodeError`.

    Args:
        context: The prefix of the message. A function is called only on failure, so one block can enclose a loop:
            `with wrap_user_errors(lambda: f"{name}, tick {game.time}")`.

    Raises:
        UserCodeError: If the block raises an exception. A `UserCodeError` propagates unchanged.
    """
    try:
        yield
    except UserCodeError, MemoryError:
        raise
    except (Exception, SystemExit) as error:
        prefix = context() if callable(context) else context
        cause = "it called sys.exit()" if isinstance(error, SystemExit) else format_error(error)
        raise UserCodeError(f"{prefix}: {cause}", _format_user_frames(error)) from error


def _format_user_frames(error: BaseException) -> str:
    user_frames = []
    for frame, line_number in traceback.walk_tb(error.__traceback__):
        package = str(frame.f_globals.get("__name__")).partition(".")[0]
        if package not in _HIDDEN_TRACEBACK_PACKAGES:
            user_frames.append((frame, line_number))
    return "".join(traceback.StackSummary.extract(iter(user_frames)).format())


def format_error(error: BaseException) -> str:
    """Return the message of `error` on one line, with its type unless it is an `InputError` or an `OSError`."""
    if isinstance(error, OSError) and error.filename:
        message = f"{error.filename}: {error.strerror}"
    elif isinstance(error, InputError | OSError):
        message = str(error)
    else:
        message = f"{type(error).__name__}: {error}"
    return " ".join(message.splitlines())


def select_wording(*, command: str, python: str) -> str:
    """Return the text `command` while a command runs, and the text `python` for a caller of the Python API."""
    return command if PROGRAM_VARIABLE in os.environ else python


def format_argument(name: str, value: object = True) -> str:
    """Format an argument as the user would write it.

    Args:
        name: The name of the Python parameter.
        value: Its value.

    Returns:
        `--resume` or `--keep best` while a command runs, and otherwise `resume=True` or `keep='best'`.
    """
    flag = f"--{name.replace('_', '-')}"
    if value is not True:
        flag = f"{flag} {value}"
    return select_wording(command=flag, python=f"{name}={value!r}")


def quote_argument(text: str) -> str:
    """Quote `text` as one argument of a command that the user can paste into this platform's shell."""
    quoted_text = shlex.quote(text)
    if sys.platform == "win32" and quoted_text != text:  # cmd.exe has no single quotes
        return f'"{text}"'
    return quoted_text


def validate_choice(value: object, choices: Iterable[str], name: str) -> str:
    """Match a value to one of the choices, ignoring case and surrounding whitespace.

    Args:
        value: The user's value.
        choices: The valid values.
        name: What the value is, for the error message, such as `"figure format"`.

    Returns:
        The matching element of `choices`.

    Raises:
        InputError: If no element matches.
    """
    choices_by_lowercase = {choice.lower(): choice for choice in choices}
    try:
        return choices_by_lowercase[str(value).strip().lower()]
    except KeyError:
        raise InputError(f"unknown {name} {value!r}; choose from {', '.join(choices_by_lowercase.values())}") from None


def validate_integer(value: Any, minimum: int, maximum: int, name: str) -> int:
    """Convert an integer of any type, such as a NumPy scalar, to `int`, and check its range.

    Args:
        value: The user's value.
        minimum: The inclusive lower bound.
        maximum: The inclusive upper bound.
        name: What the value is, for the error message.

    Returns:
        The value as an `int`.

    Raises:
        InputError: If `value` is not an integer, or is out of range.
    """
    try:
        integer = operator.index(value)
    except TypeError:
        integer = None
    if integer is None or not minimum <= integer <= maximum:
        raise InputError(f"{name} must be an integer from {minimum:d} to {maximum:d}, not {value!r}")
    return integer


@contextmanager
def require_extra(extra: str | None = None) -> Iterator[None]:
    """Report a missing optional dependency in the block with the command that installs it.

    Args:
        extra: The extra to install. By default it is looked up by the missing module's name.

    Raises:
        InputError: If the block raises `ModuleNotFoundError` and the extra is known.
    """
    try:
        yield
    except ModuleNotFoundError as error:
        extra = extra or _EXTRA_BY_MODULE.get(str(error.name))
        if not extra:
            raise
        install_command = f'pip install ".[{extra}]"'
        raise InputError(f"this needs {error.name}; in the project's directory, run: {install_command}") from None
