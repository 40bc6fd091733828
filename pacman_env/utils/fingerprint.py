"""Checksums of users' code, by which a stored result detects that the code which produced it has changed.

A fingerprint maps file names, relative to the code's import root, to checksums. It is plain JSON or TOML data. It
does not depend on the code's location, on the line endings of modules, or on files that the code does not name.
"""

import hashlib
import inspect
import json
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from pacman_env.utils.data_files import find_data_files
from pacman_env.utils.dependencies import find_modules, read_source, split_import_path
from pacman_env.utils.errors import PACKAGES
from pacman_env.utils.plugins import find_code, is_reference
from pacman_env.utils.plugins.references import split_reference

Fingerprint = dict[str, str]

_CHECKSUM_DIGITS = 24
_MAX_HASHED_BYTES = 512 * 2**20  # shared among the data files of one fingerprint
_SAMPLE_COUNT = 64


def fingerprint_file(
    file: Path, *, extra_files: Iterable[str | Path] = (), excluded: Iterable[Path] = ()
) -> Fingerprint:
    """Compute the fingerprint of a Python file, without running it.

    It covers the file, the modules beside it that it imports (inside functions too), and the data files that their
    string literals name. Comparing two fingerprints therefore also detects a helper or data file that has arrived.

    Args:
        file: The Python file. Any other file is hashed alone.
        extra_files: Further files to cover if they exist, such as those that the code was seen to open. They are
            absolute, or relative to the import root, as the keys of the result are.
        excluded: Output directories, whose files are never covered.

    Returns:
        The checksum of each file, by its POSIX path from the import root.
    """
    file = Path(os.path.abspath(file))  # noqa: PTH100 - a symbolic link keeps its own directory
    excluded_directories = [Path(os.path.abspath(directory)) for directory in excluded]  # noqa: PTH100
    excluded_directories = [directory for directory in excluded_directories if not file.is_relative_to(directory)]
    root, _ = split_import_path(file)
    modules = find_modules(file, PACKAGES) if file.suffix == ".py" and file.is_file() else {}

    candidates = {Path(os.path.normpath(root / name)) for name in [file, *extra_files]}
    for module_file, source in modules.items():
        candidates |= find_data_files(module_file, source.tree, root)
    candidates -= modules.keys()
    data_files = [
        path for path in candidates if path.is_file() and not any(map(path.is_relative_to, excluded_directories))
    ]

    checksums = {path: hash_bytes(source.content) for path, source in modules.items()}
    checksums |= {path: hash_file(path, _MAX_HASHED_BYTES // len(data_files)) for path in data_files}
    fingerprint = {_get_relative_name(path, root): checksum for path, checksum in checksums.items()}
    return dict(sorted(fingerprint.items()))


def fingerprint_settings(settings: Any, *, excluded: Iterable[Path] = ()) -> Fingerprint:
    """Compute the fingerprint of all the users' code that settings refer to.

    Args:
        settings: A reference, or plain data such as `msgspec.to_builtins(settings)`. References in inline networks
            count too. This project's own plug-ins do not.
        excluded: Output directories, whose files are never covered.

    Returns:
        The merged fingerprints. A function or class of a notebook is listed under its reference.

    Raises:
        InputError: If a reference names code that is not trusted.
    """
    excluded = list(excluded)
    checksums: dict[str, set[str]] = defaultdict(set)
    for reference in set(_list_references(settings)):
        for name, checksum in _fingerprint_reference(reference, excluded).items():
            checksums[name].add(checksum)
    return {name: " ".join(sorted(checksums[name])) for name in sorted(checksums)}


def list_changed_files(stored: Mapping[str, str], current: Mapping[str, str]) -> list[str]:
    """Return the sorted names of the files that were edited, added or removed between `stored` and `current`."""
    return sorted(name for name in stored.keys() | current.keys() if stored.get(name) != current.get(name))


def hash_bytes(content: bytes) -> str:
    """Return the SHA-256 checksum of `content`, shortened to 24 hexadecimal digits."""
    return hashlib.sha256(content).hexdigest()[:_CHECKSUM_DIGITS]


def hash_file(file: Path, max_bytes: int = _MAX_HASHED_BYTES) -> str:
    """Compute the checksum of a file.

    Args:
        file: The file. A Python file is hashed as `read_source` normalizes it.
        max_bytes: Of a larger file, only the size and evenly spaced samples of this total length are hashed.

    Returns:
        The checksum, or `"unreadable"`.
    """
    try:
        size = file.stat().st_size
        if file.suffix == ".py":
            return hash_bytes(read_source(file).content)
        if size == 0:  # also the size of a pseudo-file such as /proc/meminfo, whose content changes at each read
            return hash_bytes(b"")
        with file.open("rb") as stream:
            if size <= max_bytes:
                return hashlib.file_digest(stream, "sha256").hexdigest()[:_CHECKSUM_DIGITS]
            digest = hashlib.sha256(str(size).encode())
            sample_size = max_bytes // _SAMPLE_COUNT
            for index in range(_SAMPLE_COUNT):
                stream.seek((size - sample_size) * index // (_SAMPLE_COUNT - 1))
                digest.update(stream.read(sample_size))
            return digest.hexdigest()[:_CHECKSUM_DIGITS]
    except OSError:
        return "unreadable"


def _get_relative_name(path: Path, root: Path) -> str:
    is_nearby = path.is_relative_to(root.parent)  # as in ../data/weights.npy
    if is_nearby:
        path = path.relative_to(root, walk_up=True)
    return path.as_posix()


def _list_references(value: Any) -> Iterator[str]:
    if isinstance(value, str) and value.startswith("{"):
        with suppress(ValueError):
            value = json.loads(value)
        if isinstance(value, dict):
            value.pop("origin", None)  # the code that trained a network does not affect its games
            value.pop("game", None)
    if isinstance(value, Mapping):
        value = list(value.values())
    if isinstance(value, list | tuple):
        for item in value:
            yield from _list_references(item)
    elif is_reference(value):
        yield value


def _fingerprint_reference(reference: str, excluded: list[Path]) -> Fingerprint:
    code = find_code(reference)
    if code.file and code.is_installed:
        module_name, _ = split_reference(reference)
        return {module_name: hash_file(code.file)}
    if code.file:
        return fingerprint_file(code.file, excluded=excluded)
    if code.session_object is None:
        return {}
    definition = code.session_object if hasattr(code.session_object, "__qualname__") else type(code.session_object)
    try:
        return {reference: hash_bytes(inspect.getsource(definition).encode())}
    except OSError, TypeError:  # the source of an interactive session is not always available
        return {}
