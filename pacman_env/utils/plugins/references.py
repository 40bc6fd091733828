"""The syntax of references. Nothing here loads code."""

import os
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

SESSION = "__main__"  # the location of an object from a notebook, or from a script that cannot be imported
DOTTED_NAME = r"[^\W\d]\w*(?:\.[^\W\d]\w*)*"


def is_reference(text: object) -> bool:
    """Return whether `text` has the form `module:name` or `file.py:name`."""
    return isinstance(text, str) and re.fullmatch(rf"(?:{DOTTED_NAME}|.+\.py):{DOTTED_NAME}", text) is not None


def split_reference(reference: str) -> tuple[str, str]:
    """Return the location (a module or a file) and the attribute name of `reference`."""
    location, _, name = reference.rpartition(":")
    return location, name


def get_local_file(location: str) -> Path:
    """Return the file that `location` names if it is not imported as a module: `mine.py` for `mine` or `mine.py`."""
    file_name = f"{location.removesuffix('.py')}.py"
    return Path(os.path.expanduser(file_name))  # noqa: PTH111 - `Path.expanduser` raises for an unknown user


def get_short_name(reference: str) -> str:
    """Return the last attribute name in `reference`, for a column or a label. Other text is returned unchanged."""
    if not is_reference(reference):
        return reference
    _, name = split_reference(reference)
    return name.rpartition(".")[2]


def map_references(transform: Callable[[str], Any], value: Any) -> Any:
    """Return a copy of `value` with `transform` applied to every reference, in nested mappings and lists too."""
    if isinstance(value, Mapping):
        return {key: map_references(transform, item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [map_references(transform, item) for item in value]
    return transform(value) if is_reference(value) else value


def strip_reference_directories(value: Any) -> Any:
    """Return a copy of `value` whose references have no directories, to compare settings after the code has moved."""

    def strip_directory(reference: str) -> str:
        location, name = split_reference(reference)
        parts = [part for part in re.split(r"[./\\]", location.removesuffix(".py")) if part != "__init__"]
        return f"{parts[-1]}:{name}"

    return map_references(strip_directory, value)


def resolve_relative_reference(directory: Path, reference: str) -> str:
    """Resolve `reference` from a settings file in `directory`. A module name is kept unless its file is there."""
    location, name = split_reference(reference)
    file = directory / get_local_file(location)
    return f"{file.as_posix()}:{name}" if location.endswith(".py") or file.is_file() else reference
