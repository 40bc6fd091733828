"""Runs arranged for a report: in groups that can be compared, and by condition within each group."""

from collections.abc import Mapping, Sequence
from typing import Any

from evolution.studies.jobs import Condition
from pacman_env.options import get_source_name
from pacman_env.utils.player_spec import PlayerKind, parse_player_spec
from pacman_env.utils.plugins import get_short_name, strip_reference_directories

type Conditions[Run] = Mapping[str, Sequence[Run]]  # the runs, by their condition's name
type Groups[Run] = Mapping[str, Conditions[Run]]  # comparable conditions, by their group's title

_MAX_TITLE_LENGTH = 50


def group_conditions[Run](
    runs: Conditions[Run], conditions: Mapping[str, Condition], setting_names: Sequence[str]
) -> Groups[Run]:
    """Group the conditions that agree on some settings.

    Args:
        runs: The runs, by condition name.
        conditions: The settings, by condition name.
        setting_names: The settings that must be equal within a group.

    Returns:
        The groups by title. A title states the first setting and those that vary among the groups.
    """
    keys = {
        name: {setting: strip_reference_directories(conditions[name].get(setting)) for setting in setting_names}
        for name in runs
    }
    title_settings = [
        setting
        for index, setting in enumerate(setting_names)
        if index == 0 or len({repr(key[setting]) for key in keys.values()}) > 1
    ]
    titles: dict[str, str] = {}
    groups: dict[str, dict[str, Sequence[Run]]] = {}
    for name, condition_runs in runs.items():
        first_name = next(other for other in runs if keys[other] == keys[name])
        if name == first_name:
            title = _make_title({setting: keys[name][setting] for setting in title_settings})
            titles[name] = title if len(title) <= _MAX_TITLE_LENGTH and title not in groups else f"like {name}"
        groups.setdefault(titles[first_name], {})[name] = condition_runs
    return groups


def describe_value(value: Any) -> str:
    """Return a short description of a setting's `value`."""
    if isinstance(value, dict):
        return ", ".join(f"{key} {describe_value(item)}" for key, item in value.items())
    if isinstance(value, list):
        return " ".join(map(describe_value, value))
    text = str(value)
    if parse_player_spec(text).kind is PlayerKind.INLINE_NETWORK:
        return get_source_name(text)
    is_inline_maze = "\n" in text
    return "drawn" if is_inline_maze else get_short_name(text)


def _make_title(settings: Mapping[str, Any]) -> str:
    parts = [
        value if isinstance(value, str) else {name: value} for name, value in settings.items() if value is not None
    ]
    return ", ".join(map(describe_value, parts))
