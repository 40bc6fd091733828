"""How the settings of a Ms. Pac-Man run are migrated, and which of their values are paths."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from agents.formats import migrate_game_settings
from evolution.runs.settings_files import SettingsRules
from pacman_env.mazes.grid import is_maze_file
from pacman_env.options import SCRIPTED_TEAMS, SHIPPED_TEAMS
from pacman_env.utils.errors import InputError
from pacman_env.utils.player_spec import parse_player_spec

_PLAYER_SETTINGS = ("ghosts", "against", "start_from", "network")
_NAME_OR_PATH_SETTINGS = ("start_from", "model", "ghosts", "against")


def validate_stored_players(stored_settings: dict[str, Any]) -> dict[str, Any]:
    """Reject a stored player in a form that would load code without the trust check.

    A command stores a reference or a network in place of a Python file or a model, so only an edited file has one.

    Args:
        stored_settings: The settings of a run or of a study's condition.

    Returns:
        `stored_settings`, unchanged.

    Raises:
        InputError: If a player is a path to a Python file or to a Stable-Baselines3 model.
    """
    tables = [stored_settings]
    if stored_settings.get("domain") == "pacman" and isinstance(stored_settings.get("options"), dict):
        tables.append(stored_settings["options"])
    for table in tables:
        for name in _PLAYER_SETTINGS:
            value = table.get(name)
            players = value if isinstance(value, list | tuple) else [value]
            for text in map(str, players):
                player_spec = parse_player_spec(text)
                if player_spec.is_code and not player_spec.is_storable:
                    raise InputError(
                        f"a stored {name} must be a built-in name, a reference or an inline network, not {text!r:.60}"
                    )
    return stored_settings


def _load_stored_settings(values: Mapping[str, Any]) -> dict[str, Any]:
    return validate_stored_players(migrate_game_settings(values))


def _resolve_path(directory: Path, setting: str, value: Any) -> Any:
    if setting == "mazes":
        maze = str(value)
        return str(directory / maze) if is_maze_file(maze) else maze
    if setting not in _NAME_OR_PATH_SETTINGS or not isinstance(value, str) or not value or directory == Path():
        return value
    if setting == "ghosts" and value.strip().lower() in SCRIPTED_TEAMS + SHIPPED_TEAMS:
        return value
    is_path = os.path.exists(directory / value)  # noqa: PTH110 - an inline network is too long for a file name
    return str(directory / value) if is_path else value


GAME_SETTINGS_RULES = SettingsRules(migrate=_load_stored_settings, resolve_path=_resolve_path)
