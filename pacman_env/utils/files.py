"""Write files atomically, and read files with a size limit and a format version."""

import csv
import errno
import io
import json
import os
import time
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

import msgspec

from pacman_env.utils.errors import InputError, UserCodeError, format_argument

AnyPath = str | os.PathLike[str]
Migrations = Mapping[int, Callable[[dict[str, Any]], dict[str, Any]]]
"""For each older format version, a function that converts its document to the next version."""

MEGABYTE = 1_000_000
LOCK_FILE_NAME = ".lock"
RETRY_DELAYS = (0.01, 0.05, 0.2, 0.5)
"""The seconds between attempts to replace a file that is in use."""

_READ_BLOCK_BYTES = 2**20
_FORMULA_PREFIXES = ("=", "+", "-", "@", "\t", "\r")


@contextmanager
def write_atomically(path: Path) -> Iterator[Path]:
    """Replace a file in one step when the block ends. If the block raises an exception, the file is unchanged.

    Args:
        path: The output file. Its parent directories are created.

    Yields:
        The temporary path to write, which has the same directory and suffix as `path`.

    Raises:
        OSError: If writing fails. Its `filename` is `path`.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary_path = path.with_name(f".{uuid.uuid4().hex[:8]}.partial{path.suffix}")
    try:
        yield temporary_path
        with temporary_path.open("rb+") as file:
            os.fsync(file.fileno())
        _replace_with_retries(temporary_path, path)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(path)) from error
    finally:
        temporary_path.unlink(missing_ok=True)


def _replace_with_retries(source: Path, target: Path) -> None:
    """On Windows, replacing fails while another program has the file open, which is usually brief."""
    for delay in RETRY_DELAYS:
        with suppress(PermissionError):
            source.replace(target)
            return
        time.sleep(delay)
    try:
        source.replace(target)
    except PermissionError as error:
        raise PermissionError(errno.EACCES, "cannot be replaced; close it in any program that has it open") from error


def is_temporary_file(path: Path) -> bool:
    """Return whether `path` is a temporary file of `write_atomically`, which a killed process leaves behind."""
    return path.match(".????????.partial*")


def write_file(path: AnyPath, content: bytes | str) -> None:
    """Write `content` to `path` atomically, with text encoded as UTF-8. Raises `OSError` if that fails."""
    with write_atomically(Path(path)) as temporary_path:
        temporary_path.write_bytes(content.encode() if isinstance(content, str) else content)


def write_csv(path: Path, columns: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    """Write a CSV file atomically. Text that a spreadsheet would evaluate as a formula is prefixed with `'`.

    Args:
        path: The output file.
        columns: The header row.
        rows: The cells of each further row.

    Raises:
        OSError: If the file cannot be written.
    """
    buffer = io.StringIO()
    writer = csv.writer(buffer, lineterminator="\n")
    writer.writerow(map(_escape_formula, columns))
    for row in rows:
        writer.writerow([_escape_formula(cell) if isinstance(cell, str) else cell for cell in row])
    text = buffer.getvalue()
    # Without a byte-order mark, Excel decodes a CSV file with the system's code page.
    encoding = "ascii" if text.isascii() else "utf-8-sig"
    write_file(path, text.encode(encoding))


def _escape_formula(cell: str) -> str:
    return f"'{cell}" if cell.startswith(_FORMULA_PREFIXES) else cell


def validate_output_file(path: Path, overwrite: bool) -> None:
    """Check that a file may be written, before the work that produces it starts.

    Args:
        path: The output file.
        overwrite: Whether an existing file may be replaced.

    Raises:
        InputError: If `path` is a directory, exists without `overwrite`, or is not in a writable directory.
    """
    if path.is_dir():
        raise InputError(f"{path} is a directory, expected a file name")
    if path.exists() and not overwrite:
        raise InputError(f"{path} already exists; choose another name or add {format_argument('overwrite')}")
    validate_writable(path)


def validate_writable(path: Path) -> None:
    """Raise `InputError` unless `path`, if it is a directory, or else its nearest existing parent is writable."""
    parents = path.absolute().parents
    directory = path if path.is_dir() else next((parent for parent in parents if parent.exists()), path)
    if not directory.is_dir() or not os.access(directory, os.W_OK):
        raise InputError(f"cannot write {path}: {directory} is not a writable directory")


@contextmanager
def prefix_errors(source: object) -> Iterator[None]:
    """Name the source of invalid content in the errors that the block raises.

    Args:
        source: The prefix of the message, usually a file's path.

    Raises:
        InputError: If the block raises an `InputError` or a msgspec error. A `UserCodeError` propagates unchanged.
    """
    try:
        yield
    except UserCodeError:
        raise
    except (InputError, msgspec.MsgspecError) as error:
        raise InputError(f"{source}: {error}") from None


def read_bytes(path: AnyPath, max_bytes: int) -> bytes:
    """Return the content of the file `path`. Raises `InputError` if it is unreadable or exceeds `max_bytes`."""
    try:
        with Path(path).open("rb") as file:
            content = _read_in_blocks(file, max_bytes + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    if len(content) > max_bytes:
        raise InputError(f"{path}: larger than the limit of {max_bytes / MEGABYTE:g} MB")
    return content


def _read_in_blocks(file: BinaryIO, max_bytes: int) -> bytes:
    """A single `read(n)` would allocate n bytes whatever the file's size."""
    buffer = io.BytesIO()
    while block := file.read(min(_READ_BLOCK_BYTES, max_bytes - buffer.tell())):
        buffer.write(block)
    return buffer.getvalue()


def read_text(path: AnyPath, max_bytes: int) -> str:
    """Return the text of the file `path`, without a byte order mark.

    Raises:
        InputError: If the file is unreadable, larger than `max_bytes` or not UTF-8.
    """
    try:
        return read_bytes(path, max_bytes).decode("utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path}: not UTF-8 text; save it as UTF-8") from None


def read_versioned[Content](
    path: AnyPath,
    cls: type[Content],
    format_name: str,
    version: int,
    max_bytes: int,
    migrations: Migrations | None = None,
) -> Content:
    """Read a JSON file, and parse it with `parse_versioned`.

    Args:
        path: The file to read.
        cls: The type that the current version is validated against and converted to.
        format_name: The expected value of `format`, in lowercase.
        version: The current version.
        max_bytes: The maximum size of the file.
        migrations: The migrations of older versions, by the version that each accepts.

    Returns:
        An instance of `cls`.

    Raises:
        InputError: If the file is unreadable, too large or invalid. The message names `path`.
    """
    content = read_bytes(path, max_bytes)
    with prefix_errors(path):
        return parse_versioned(content, cls, format_name, version, migrations)


def parse_versioned[Content](
    content: bytes | str, cls: type[Content], format_name: str, version: int, migrations: Migrations | None = None
) -> Content:
    """Parse a JSON document that has the keys `format` and `version`, and migrate it to the current version.

    Args:
        content: The JSON text.
        cls: The type that the current version is validated against and converted to.
        format_name: The expected value of `format`, in lowercase.
        version: The current version.
        migrations: The migrations of older versions, such as `{1: lambda document: document | {"new_field": 0}}`.

    Returns:
        An instance of `cls`.

    Raises:
        InputError: If `content` is not JSON, has another format or an unsupported version, or cannot be migrated.
        msgspec.ValidationError: If the document does not match `cls`.
    """
    try:
        document: Any = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise InputError(f"truncated or invalid JSON ({error})") from None
    if not isinstance(document, dict) or str(document.get("format")).strip().lower() != format_name:
        raise InputError(f'not a file of the format "{format_name}"')
    document = _migrate_document(document, version, migrations or {})
    return msgspec.convert(document | {"format": format_name, "version": version}, cls)


def _migrate_document(document: dict[str, Any], current_version: int, migrations: Migrations) -> dict[str, Any]:
    stored_version: Any = document.get("version")
    supported_versions = sorted({*migrations, current_version})
    if stored_version not in supported_versions:
        expected = f"version {current_version}"
        if len(supported_versions) > 1:
            expected = f"versions {supported_versions[0]} to {current_version}"
        raise InputError(f"format version {stored_version!r}, but this release reads {expected}")
    for version in sorted(migrations):
        if version < stored_version:
            continue
        try:
            document = migrations[version](document)
        except (KeyError, IndexError, TypeError, AttributeError) as error:
            raise InputError(f"not a valid file of version {version} ({type(error).__name__}: {error})") from None
    return document
