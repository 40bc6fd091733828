"""The names of a study's conditions, which are also the names of their directories."""

import re
import zlib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import msgspec

from evolution.runs.provenance import PROVENANCE_FILE
from evolution.studies.formats import FAILURES_FILE, REPORT_DIRECTORY, STUDY_FILE
from evolution.studies.jobs import BUDGETS, Condition, normalize_condition
from pacman_env.options import get_source_name
from pacman_env.utils.plugins import get_short_name, map_references, strip_reference_directories

_MAX_NAME_LENGTH = 100
_RESERVED_NAMES = (REPORT_DIRECTORY, STUDY_FILE, FAILURES_FILE, PROVENANCE_FILE)


def make_condition_name(cell: Mapping[str, Any], condition: Condition, existing_names: Iterable[str]) -> str:
    """Name a condition after its grid cell, such as `blended-2M-population-50`.

    Args:
        cell: The condition's values of the settings that the grid varies.
        condition: All its settings, validated.
        existing_names: The names of the other conditions.

    Returns:
        The name. It ends in a checksum of `cell` if it would otherwise be ambiguous or invalid for a directory.
    """
    words = [word for setting, value in cell.items() for word in _list_words(setting, value, condition.get(setting))]
    text = "-".join(map(str, words)) or "default"
    name = re.sub(r"[^\w.]+", "-", text).strip(".-")[:_MAX_NAME_LENGTH]
    if name != text or name.lower() in (*_RESERVED_NAMES, *map(str.lower, existing_names)):
        checksum = zlib.crc32(repr(sorted(cell.items())).encode())
        name = f"{name}-{checksum:08x}".lstrip("-")
    return name


def match_previous_names(
    conditions: Mapping[str, Condition], previous_conditions: Mapping[str, Condition]
) -> dict[str, str]:
    """Match conditions to those of an earlier version of the study.

    Args:
        conditions: The current conditions, by name.
        previous_conditions: The stored conditions, by name.

    Returns:
        For each current name, the name of the previous condition that has the same settings or differs only in a
        shared budget, or else the current name.
    """
    names_by_settings = {_encode_settings(condition): name for name, condition in previous_conditions.items()}
    names_ignoring_budget = {
        _encode_settings(condition, ignored=BUDGETS): name
        for name, condition in previous_conditions.items()
        if not contains_budget(name)
    }
    matches = {}
    for name, condition in conditions.items():
        previous_name = names_by_settings.get(_encode_settings(condition))
        if previous_name is None and not contains_budget(name):
            previous_name = names_ignoring_budget.get(_encode_settings(condition, ignored=BUDGETS))
        matches[name] = previous_name or name
    return matches


def contains_budget(name: str) -> bool:
    """Return whether a condition's name states its budget, or is so long that the budget may have been truncated."""
    return len(name) > _MAX_NAME_LENGTH or re.search(rf"(^|-)({'|'.join(BUDGETS)})-\d", name) is not None


def _encode_settings(condition: Condition, ignored: Iterable[str] = ()) -> bytes:
    settings = strip_reference_directories(normalize_condition(condition))
    return msgspec.json.encode(settings | dict.fromkeys(ignored), order="sorted")


def _list_words(setting: str, raw_value: Any, validated_value: Any) -> list[object]:
    if isinstance(raw_value, dict):
        return [word for pair in map_references(get_short_name, raw_value).items() for word in pair]
    items = map_references(get_short_name, raw_value if isinstance(raw_value, list) else [raw_value])
    if setting in ("ghosts", "against"):
        items = [get_source_name(item).removesuffix(".json") if isinstance(item, str) else "network" for item in items]
    if setting in ("mazes", "start_from", "against"):
        stems = [Path(str(item)).stem if isinstance(item, str | int) else type(item).__name__ for item in items]
        return [setting, *stems]
    if not isinstance(raw_value, str) or setting in BUDGETS:
        return [setting, *items]
    if isinstance(validated_value, list) and len(validated_value) == 1:
        validated_value = validated_value[0]
    is_word = isinstance(validated_value, str) and re.fullmatch(r"[\w-]+", validated_value)
    return [validated_value if is_word else items[0]]
