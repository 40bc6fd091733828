"""`provenance.json`: the library versions and user code that produced each part of a run or a study."""

from collections.abc import Iterable, Mapping
from pathlib import Path

import msgspec

from pacman_env.utils.errors import InputError, format_argument
from pacman_env.utils.files import MEGABYTE, read_versioned, write_file
from pacman_env.utils.fingerprint import list_changed_files
from pacman_env.utils.provenance import get_provenance

PROVENANCE_FILE = "provenance.json"
_FORMAT = "provenance"
_VERSION = 1
_MAX_BYTES = 20 * MEGABYTE


class Segment(msgspec.Struct, kw_only=True):
    """A part of a run during which neither the versions nor the user code changed.

    Attributes:
        start: The work that was complete when the segment began: generations, evaluations, steps or a study's runs.
        versions: The result of `get_provenance`.
        code: The fingerprint of the user code.
        changed_code: The names in `code` whose change was allowed at the start of the segment.
    """

    start: int
    versions: dict[str, str]
    code: dict[str, str]
    changed_code: list[str] = []


class _ProvenanceFile(msgspec.Struct, kw_only=True):
    format: str = _FORMAT
    version: int = _VERSION
    segments: list[Segment]


def read_segments(output_directory: Path) -> list[Segment]:
    """Read the provenance of a run or a study.

    Args:
        output_directory: The run's or study's directory.

    Returns:
        The segments in order. The list is empty if the directory has no provenance file.

    Raises:
        InputError: If the file is corrupt.
    """
    path = output_directory / PROVENANCE_FILE
    if not path.exists():
        return []
    return read_versioned(path, _ProvenanceFile, _FORMAT, _VERSION, _MAX_BYTES).segments


def find_changed_code(
    output_directory: Path, code: Mapping[str, str], *, allow_code_change: bool, allow_new_files: bool = False
) -> list[str]:
    """Compare user code with the code that a run or a study last used.

    Args:
        output_directory: The run's or study's directory.
        code: The current fingerprint.
        allow_code_change: Whether a change is accepted.
        allow_new_files: Whether to compare only the files that were recorded and are in `code`, as for a study whose
            conditions change. Otherwise a file that was added or removed is a change too.

    Returns:
        The names of the changed files. There are none if no provenance was recorded.

    Raises:
        InputError: If a file changed and `allow_code_change` is false.
    """
    segments = read_segments(output_directory)
    if not segments:
        return []
    recorded = segments[-1].code
    if allow_new_files:
        all_recorded = {name: checksum for segment in segments for name, checksum in segment.code.items()}
        recorded = {name: all_recorded.get(name, checksum) for name, checksum in code.items()}
    changed_names = list_changed_files(recorded, code)
    if changed_names and not allow_code_change:
        raise InputError(
            f"{', '.join(changed_names)} changed since {output_directory} was last run, so continuing would mix the "
            f"results of different code; restore it, or add {format_argument('allow_code_change')}"
        )
    return changed_names


def record_segment(
    output_directory: Path,
    code: Mapping[str, str],
    *,
    start: int,
    allow_code_change: bool,
    allow_new_files: bool = False,
    packages: Iterable[str] = (),
) -> None:
    """Record the current versions and user code, unless they equal those of the last segment.

    Args:
        output_directory: The run's or study's directory, which the caller has claimed.
        code: The fingerprint of the user code.
        start: The work that is already complete.
        allow_code_change: Whether a change of `code` is accepted.
        allow_new_files: As for `find_changed_code`.
        packages: Further distributions whose versions are recorded.

    Raises:
        InputError: If the code changed and `allow_code_change` is false. Nothing is written in that case.
    """
    changed_names = find_changed_code(
        output_directory, code, allow_code_change=allow_code_change, allow_new_files=allow_new_files
    )
    segment = Segment(start=start, versions=get_provenance(packages), code=dict(code), changed_code=changed_names)
    segments = read_segments(output_directory)
    if segments and segments[-1].versions == segment.versions and segments[-1].code == segment.code:
        return
    content = msgspec.json.encode(_ProvenanceFile(segments=[*segments, segment]))
    write_file(output_directory / PROVENANCE_FILE, msgspec.json.format(content) + b"\n")
