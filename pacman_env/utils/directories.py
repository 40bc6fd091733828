"""Claim output directories, so that each has one writer and no command overwrites another's results."""

import errno
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from pacman_env.utils.errors import InputError
from pacman_env.utils.files import LOCK_FILE_NAME, is_temporary_file, validate_writable

_SYSTEM_FILE_NAMES = frozenset(
    {".ds_store", ".localized", ".directory", ".ipynb_checkpoints", "__macosx", "desktop.ini", "icon\r", "thumbs.db"}
)
_APPLE_DOUBLE_PREFIX = "._"
_LOCKING_UNSUPPORTED = (errno.ENOLCK, errno.ENOTSUP)  # NFS without lockd, and some network shares


def is_system_file(path: Path) -> bool:
    """Return whether a file manager or the operating system created `path`, such as `.DS_Store` or `._name`."""
    return path.name.lower() in _SYSTEM_FILE_NAMES or path.name.startswith(_APPLE_DOUBLE_PREFIX)


def list_content(directory: Path, pattern: str = "*") -> list[Path]:
    """List a directory without its lock file, incomplete writes and system files.

    Args:
        directory: The directory to list. If it does not exist, the result is empty.
        pattern: A glob pattern, relative to `directory`.

    Returns:
        The matching paths, sorted.
    """
    paths = sorted(directory.glob(pattern))
    return [
        path for path in paths if not (path.name == LOCK_FILE_NAME or is_temporary_file(path) or is_system_file(path))
    ]


@contextmanager
def claim_output_directory(
    directory: Path, description: str, *, accepts_content: Callable[[Path], object] | None = None
) -> Iterator[None]:
    """Create and lock an output directory for the duration of the block.

    Args:
        directory: The output directory.
        description: What the directory is for, with its article, such as `"a run"`, for error messages.
        accepts_content: Called with `directory` if that is not empty. It returns whether the caller may write there,
            or raises a more specific `InputError`. By default only an empty directory is accepted.

    Raises:
        InputError: If `directory` is a file, is not writable, has content that is not accepted, or is locked by
            another process. Nothing is created or changed in that case.
    """

    def validate_content() -> None:
        if list_content(directory) and not (accepts_content and accepts_content(directory)):
            raise InputError(f"{directory} already exists and is not {description}; choose a new or empty directory")

    if directory.exists() and not directory.is_dir():
        raise InputError(f"{directory} already exists and is a file, expected a directory")
    validate_writable(directory)
    validate_content()
    directory.mkdir(parents=True, exist_ok=True)
    with _lock_directory(directory):
        validate_content()  # another process may have finished between the first check and the lock
        yield


@contextmanager
def _lock_directory(directory: Path) -> Iterator[None]:
    import filelock

    try:
        lock = _acquire_lock(directory / LOCK_FILE_NAME)
    except filelock.Timeout:
        raise InputError(f"{directory} is in use by another command") from None
    try:
        yield
    finally:
        # Unlinking first cannot delete the next owner's file. On Windows it fails, and the release unlinks.
        with suppress(OSError):
            (directory / LOCK_FILE_NAME).unlink()
        lock.release()


def _acquire_lock(lock_path: Path) -> Any:
    import filelock

    lock: Any = filelock.FileLock(lock_path)
    try:
        lock.acquire(blocking=False)
    except OSError as error:
        if error.errno not in _LOCKING_UNSUPPORTED:
            raise
        with suppress(FileNotFoundError):
            if lock_path.stat().st_size == 0:  # left by the failed attempt; a soft lock's file names its owner
                lock_path.unlink()
        lock = filelock.SoftFileLock(lock_path)
        lock.acquire(blocking=False)
    return lock
