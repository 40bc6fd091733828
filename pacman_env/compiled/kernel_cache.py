"""The disk cache of compiled kernels.

Numba's own cache misses changes to the helpers and constants that a kernel reads, fails on a corrupt file, and shares
one index among processors. Here each compiled kernel is one file, named by a checksum of all that it depends on. A
missing or corrupt file only causes a compilation, so any process may delete any entry at any time.
"""

import hashlib
import os
import pickle
import re
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import llvmlite
import numba
import numpy as np
import platformdirs
from numba.core import caching, compiler, config, serialize

from pacman_env.compiled.dependencies import (
    COMPILER_MODULES,
    compute_fingerprint,
    describe_argument_type,
    discard_stale_helpers,
    has_stale_helpers,
)
from pacman_env.utils.files import MEGABYTE, is_temporary_file, write_file

MAX_UNUSED_SECONDS = 30 * 24 * 3_600
MAX_CACHE_BYTES = 500 * MEGABYTE
_DIRECTORY_NAME = "pacman-evolution-kernels"
_CHECKSUM_BYTES = hashlib.sha256().digest_size
_ENTRY_NAME = re.compile(r".+-[0-9a-f]{16}\.bin")
_SOURCE_KEYED_DIRECTORY_NAME = re.compile(r"[0-9a-f]{16}")  # release 0.2.0 writes one per version of the sources
# Read at import, as the files may be edited before the first call of a kernel.
_COMPILER_CHECKSUM = hashlib.sha256(
    b"".join(Path(__file__).with_name(f"{name.rpartition('.')[2]}.py").read_bytes() for name in COMPILER_MODULES)
).hexdigest()


class KernelCache(caching.NullCache):
    """The cache of one kernel. Numba calls `load_overload`, and after a miss compiles and calls `save_overload`."""

    def __init__(self, function: Any, options: dict[str, Any]) -> None:
        self._function = function
        self._options = options
        self._missing_path: Path | None = None  # the entry that is being compiled

    @property
    def cache_path(self) -> Path:
        """The directory of the entries."""
        return Path(config.CACHE_DIR or platformdirs.user_cache_dir("pacman-evolution"), _DIRECTORY_NAME)

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Return the code for `signature` that was compiled with the current values of all globals, or None.

        `context` is numba's target context, into which the code is loaded.
        """
        path = self._get_entry_path(signature, context.codegen())
        payload = _read_payload(path) if path else None
        if path is None or payload is None:
            self._missing_path = path
            discard_stale_helpers()
            return None
        with suppress(OSError):
            os.utime(path)  # the modification time is the time of the last use
        if b"NRT_" in payload:  # only then, as it imports much of SciPy besides starting numba's runtime
            context.refresh()
        return compiler.CompileResult._rebuild(context, *pickle.loads(payload))

    def save_overload(self, signature: Any, result: Any) -> None:
        """Store the new code `result` for `signature`, unless it is valid in this process only, and prune the cache."""
        path = self._get_entry_path(signature, result.codegen)
        if path is None or result.library.has_dynamic_globals:
            return
        if path != self._missing_path or has_stale_helpers():  # another thread changed a global during compilation
            return
        payload = serialize.dumps(result._reduce())
        with suppress(OSError):
            write_file(path, hashlib.sha256(payload).digest() + payload)
            prune_cache(self.cache_path)

    def _get_entry_path(self, signature: Any, codegen: Any) -> Path | None:
        fingerprint = compute_fingerprint(self._function)
        if fingerprint is None:
            return None
        argument_types = [describe_argument_type(argument_type) for argument_type in signature]
        versions = sys.implementation.cache_tag, numba.__version__, llvmlite.__version__, np.__version__
        settings = _COMPILER_CHECKSUM, self._options, config.BOUNDSCHECK, codegen.magic_tuple()
        key = hashlib.sha256(repr((fingerprint, argument_types, versions, settings)).encode()).hexdigest()
        return self.cache_path / f"{self._function.__name__.strip('<>')}-{key[:16]}.bin"


def prune_cache(directory: Path) -> None:
    """Delete the entries unused for `MAX_UNUSED_SECONDS`, and the least recently used beyond `MAX_CACHE_BYTES`.

    Other programs may share the parent of `directory`, so only files with an entry's name and checksum are deleted.
    """
    expiry_time = time.time() - MAX_UNUSED_SECONDS
    total_bytes = 0
    for modification_time, byte_count, path in _list_files(directory):
        total_bytes += byte_count
        is_expired = modification_time < expiry_time
        if is_temporary_file(path) and is_expired:
            _delete_file(path)
        elif is_expired or total_bytes > MAX_CACHE_BYTES:
            _delete_entry(path)
    for sibling in directory.parent.iterdir():
        if _SOURCE_KEYED_DIRECTORY_NAME.fullmatch(sibling.name) and not sibling.is_symlink():
            _prune_source_keyed_directory(sibling, expiry_time)


def _prune_source_keyed_directory(directory: Path, expiry_time: float) -> None:
    with suppress(OSError):  # another process deleted it, or it still has content
        deletions = [_delete_entry(path) for modified, _, path in _list_files(directory) if modified < expiry_time]
        if any(deletions):
            directory.rmdir()


def _list_files(directory: Path) -> list[tuple[float, int, Path]]:
    """Return the modification time, size and path of each regular file, newest first."""
    files = []
    with os.scandir(directory) as entries:
        for entry in entries:
            with suppress(OSError):
                if entry.is_file(follow_symlinks=False):
                    status = entry.stat()
                    files.append((status.st_mtime, status.st_size, Path(entry.path)))
    return sorted(files, reverse=True)


def _delete_entry(path: Path) -> bool:
    """Delete `path` if it is a cache entry, and return whether it was one."""
    is_entry = bool(_ENTRY_NAME.fullmatch(path.name)) and _read_payload(path) is not None
    if is_entry:
        _delete_file(path)
    return is_entry


def _delete_file(path: Path) -> None:
    with suppress(OSError):  # another process deleted it, or is reading it on Windows
        path.unlink()


def _read_payload(path: Path) -> bytes | None:
    """Return the content after the checksum, or None if the file is unreadable or corrupt."""
    try:
        content = path.read_bytes()
    except OSError:
        return None
    payload = content[_CHECKSUM_BYTES:]
    return payload if hashlib.sha256(payload).digest() == content[:_CHECKSUM_BYTES] else None
