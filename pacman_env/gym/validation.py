"""Validation of the arguments that the environments share. Each function raises `InputError` for an invalid value."""

import numbers
from collections.abc import Mapping
from typing import Any

from pacman_env.game import MAX_GAME_SEED, validate_level
from pacman_env.options import GameOptions
from pacman_env.utils.errors import InputError, validate_choice, validate_integer


def validate_seed(seed: object) -> int:
    """Return `seed` as an int from 0 to `MAX_GAME_SEED`."""
    return validate_integer(seed, 0, MAX_GAME_SEED, "seed")


def validate_bool(value: object, name: str) -> bool:
    """Return `value`, the argument of the parameter `name`, as a bool.

    Raises:
        InputError: If `value` equals neither True nor False.
    """
    if value not in (True, False):
        raise InputError(f"{name} must be True or False, not {value!r}")
    return bool(value)


def validate_probability(value: object, name: str) -> float:
    """Return `value`, the argument of the parameter `name`, as a float from 0 to 1.

    Raises:
        InputError: If `value` is not a real number in that range.
    """
    if not (isinstance(value, numbers.Real) and 0 <= float(value) <= 1):
        raise InputError(f"{name} must be a number from 0 to 1, not {value!r}")
    return float(value)


def get_start_level(game_options: GameOptions, reset_options: Mapping[str, Any] | None, default_level: int) -> int:
    """Return the level on which a reset starts.

    Args:
        game_options: The game's options, whose rule set determines the valid levels.
        reset_options: The `options` argument of `reset`. Its only valid key is `level`.
        default_level: The result if `reset_options` has no level.

    Raises:
        InputError: If `reset_options` has another key, or the level is out of range.
    """
    level = default_level
    for name, value in (reset_options or {}).items():
        validate_choice(name, ["level"], "reset option")
        level = value
    return validate_level(game_options, level)
