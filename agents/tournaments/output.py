"""Capture what an entry prints: its process appends to a file, which the supervisor drains."""

import errno
import io
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from pacman_env.utils.files import MEGABYTE

_STORAGE_ERRNOS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_RETAINED_BYTES = 2_000  # at each end of the output of one game


def find_storage_errno(error: BaseException | None) -> int:
    """Return the errno of the full disk or exceeded quota that caused `error`, or 0 if it has another cause."""
    visited = set()
    while error is not None and id(error) not in visited:
        if isinstance(error, OSError) and error.errno in _STORAGE_ERRNOS:
            return error.errno
        visited.add(id(error))
        error = error.__cause__ or error.__context__
    return 0


class ReportingFile(io.FileIO):
    """A file in append mode that passes write errors to `on_error`, so that an entry never sees or catches them."""

    def __init__(self, file: Path | int, on_error: Callable[[OSError], None]) -> None:
        super().__init__(file, "a", closefd=isinstance(file, Path))
        self._on_error = on_error

    def write(self, data: Any) -> int:
        """Write `data`, and return the number of bytes consumed."""
        try:
            return super().write(data)
        except OSError as error:
            self._on_error(error)
            return len(data)


def redirect_standard_streams(path: Path, on_error: Callable[[OSError], None]) -> None:
    """Empty standard input, and append standard output and standard error to `path`, for Python and C code alike.

    The stream objects are replaced too: those of a Windows console cannot write to a file, and pythonw has none. The
    new ones pass a write error to `on_error` instead of raising it.
    """
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    descriptor = os.open(path, os.O_WRONLY | os.O_APPEND)
    streams: dict[str, Any] = {"stdin": io.TextIOWrapper(io.BufferedReader(io.FileIO(0, closefd=False)), "utf-8")}
    for name, standard_descriptor in (("stdout", 1), ("stderr", 2)):
        os.dup2(descriptor, standard_descriptor)
        buffer = io.BufferedWriter(ReportingFile(standard_descriptor, on_error))
        streams[name] = io.TextIOWrapper(buffer, "utf-8", "backslashreplace", newline="\n", line_buffering=True)
    for name, stream in streams.items():
        setattr(sys, name, stream)
        setattr(sys, f"__{name}__", stream)


class OutputReader:
    """Retains both ends of what a process appends to a file, and truncates the file before it grows large."""

    def __init__(self, path: Path) -> None:
        path.touch()
        self._path = path
        self._head = b""
        self._tail = b""
        self._byte_count = 0

    def drain(self, threshold: int = MEGABYTE) -> None:
        """Consume the file if it has more than `threshold` bytes."""
        size = self._path.stat().st_size
        if size <= threshold:
            return
        with self._path.open("rb+") as file:
            self._head += file.read(_RETAINED_BYTES - len(self._head))
            file.seek(max(file.tell(), size - _RETAINED_BYTES))
            self._tail = (self._tail + file.read(_RETAINED_BYTES))[-_RETAINED_BYTES:]
            self._byte_count += size
            file.truncate(0)

    def pop_text(self) -> str:
        """Return the output since the previous call."""
        self.drain(threshold=0)
        omitted_count = self._byte_count - len(self._head) - len(self._tail)
        notice = f"\n[{omitted_count:,} bytes are left out.]\n" if omitted_count > 0 else ""
        content = self._head + notice.encode() + self._tail
        self._head = b""
        self._tail = b""
        self._byte_count = 0
        return content.decode(errors="replace")
