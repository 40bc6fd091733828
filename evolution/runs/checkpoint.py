"""Bundles: versioned zip archives of a JSON header and named arrays. CRCs detect corruption, and there is no pickle."""

import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np

from pacman_env.compiled.records import Array
from pacman_env.utils.errors import InputError
from pacman_env.utils.files import MEGABYTE, Migrations, parse_versioned, prefix_errors, write_atomically

MAX_BYTES = 8_000 * MEGABYTE
_HEADER_MEMBER = "header.json"
_ARRAY_SUFFIX = ".npy"


class RunState(NamedTuple):
    """Everything that a run needs to resume.

    Attributes:
        header: A msgspec struct with the fields `format`, `version` and `settings`. It is stored as JSON.
        arrays: Numeric arrays by name.
    """

    header: Any
    arrays: Mapping[str, Array]


class CheckpointFormat(NamedTuple):
    """The checkpoint format of a `Run` subclass.

    Attributes:
        header_type: The class of `RunState.header`.
        name: The header's `format`.
        version: The current version.
        migrations: For each older version, a function that converts its header to the next version.
    """

    header_type: type[Any]
    name: str
    version: int
    migrations: Migrations | None = None


def write_bundle(path: Path, header: object, arrays: Mapping[str, Array], *, compress: bool = False) -> None:
    """Write a bundle atomically. Equal content produces equal bytes.

    Args:
        path: The output file.
        header: A value that msgspec can encode as JSON.
        arrays: Numeric arrays by name.
        compress: Whether to deflate the members.
    """

    def make_member_info(name: str) -> zipfile.ZipInfo:
        info = zipfile.ZipInfo(name)  # the default timestamp is constant
        info.compress_type = zipfile.ZIP_DEFLATED if compress else zipfile.ZIP_STORED
        return info

    with write_atomically(path) as temporary_path, zipfile.ZipFile(temporary_path, "w") as bundle:
        bundle.writestr(make_member_info(_HEADER_MEMBER), msgspec.json.encode(header))
        for name, array in arrays.items():
            with bundle.open(make_member_info(name + _ARRAY_SUFFIX), "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)


def read_bundle[Header](
    path: Path, header_type: type[Header], format_name: str, version: int, migrations: Migrations | None = None
) -> tuple[Header, dict[str, Array]]:
    """Read a bundle.

    Args:
        path: The file.
        header_type: The class of the header.
        format_name: The expected `format` of the header.
        version: The current version of that format.
        migrations: For each older version, a function that converts its header to the next version.

    Returns:
        The validated header in the current version, and the arrays by name.

    Raises:
        InputError: If the file is corrupt, exceeds `MAX_BYTES`, or has another format or a newer version.
    """
    with path.open("rb") as file, prefix_errors(path):
        try:
            bundle = zipfile.ZipFile(file)
            if sum(info.file_size for info in bundle.infolist()) > MAX_BYTES:
                raise InputError(f"larger than the limit of {MAX_BYTES // MEGABYTE:,} MB")
            header = parse_versioned(bundle.read(_HEADER_MEMBER), header_type, format_name, version, migrations)
            arrays = {
                member[: -len(_ARRAY_SUFFIX)]: np.load(bundle.open(member), allow_pickle=False)
                for member in bundle.namelist()
                if member != _HEADER_MEMBER
            }
        except InputError:
            raise
        except (zipfile.BadZipFile, zlib.error, KeyError, ValueError, EOFError, OSError, RuntimeError) as error:
            raise InputError(f"truncated, corrupt or not a {format_name} file ({error})") from None
    return header, arrays
