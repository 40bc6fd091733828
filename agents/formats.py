"""Migrations of version 1 agent files, and of the game settings that version 1 files of every format contain."""

from collections.abc import Mapping, Sequence
from typing import Any

from agents.networks.module_rules import BELOW, parse_condition, transform_conditions
from pacman_env.mazes.grid import migrate_mazes_from_v1
from pacman_env.options import ARCADE_MAZES
from pacman_env.sensors.names import SENSORS
from pacman_env.utils.errors import InputError

# MM-NEAT's mutation rates, which version 1 did not store. A map's options have no class that could supply defaults.
_VERSION_1_MUTATION_RATES = {
    "module_chance": 0.1,
    "neuron_chance": 0.2,
    "link_chance": 0.4,
    "weight_chance": 0.05,
    "weight_step": 1.0,
}
_ALMOST_ALL_PILLS = 0.9999  # a fraction that is less than one pill below 1


def migrate_version_1_rules(rules: Sequence[str], mazes: Sequence[str] = ()) -> tuple[str, ...]:
    """Rewrite version 1 module rules, so that they select the same modules as before.

    In version 1, `pills_left` was always a fraction, and a constant condition was valid.

    Args:
        rules: The stored rules.
        mazes: The stored mazes, whose pill counts can make a condition constant.

    Returns:
        The equivalent rules. An invalid condition is unchanged, and `parse_rules` reports it.
    """
    return transform_conditions(rules, lambda text: _migrate_condition(text, mazes))


def migrate_game_settings(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Rewrite the mazes and module rules in version 1 settings, so that they keep their meaning.

    Args:
        settings: The stored settings of a run or a map. Those of version 1 have `mazes` and no `maze_order`.

    Returns:
        A copy of `settings` in the current format.
    """
    migrated = dict(settings)
    if settings.get("domain") == "pacman" and isinstance(settings.get("options"), dict):
        migrated["options"] = _VERSION_1_MUTATION_RATES | migrate_game_settings(settings["options"])
        return migrated
    if "maze_order" in settings or "mazes" not in settings:
        return migrated
    migrated["maze_order"] = "listed"
    mazes = migrate_mazes_from_v1(_get_strings(settings, "mazes"), settings.get("rules"))
    if mazes:
        migrated["mazes"] = list(mazes)
    inline_mazes = [maze for maze in mazes if maze in ARCADE_MAZES or "\n" in maze]
    if rules := migrate_version_1_rules(_get_strings(settings, "module_rules"), inline_mazes):
        migrated["module_rules"] = list(rules)
    return migrated


def _migrate_condition(text: str, mazes: Sequence[str]) -> str:
    try:
        condition = parse_condition(text, text, SENSORS, mazes)
    except InputError:
        return text
    if condition.name == "pills_left":
        condition = condition._replace(sensor=SENSORS["pills_left"])
        if condition.threshold == 1 and not condition.constant:
            operator = "<" if condition.accepts & BELOW else ">"
            return f"pills_left {operator} {_ALMOST_ALL_PILLS}"
    return condition.constant or text


def _get_strings(settings: Mapping[str, Any], name: str) -> list[str]:
    """Return `settings[name]` if it is a list of strings, or else an empty list."""
    value = settings.get(name)
    if isinstance(value, list | tuple) and all(isinstance(item, str) for item in value):
        return list(value)
    return []
