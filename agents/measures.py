"""Apply users' functions to per-game results. They serve as training objectives and as map features."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from pacman_env.compiled.records import Array
from pacman_env.utils.errors import InputError, wrap_user_errors

Games = Mapping[str, Array]


def apply_game_function(function: Callable[[Games], Any], games: Games, label: str) -> Array:
    """Call a user's function on a copy of `games`, and validate its result.

    Args:
        function: Maps the columns to one number per game.
        games: Named columns, each of shape (game_count,).
        label: The function's name in error messages.

    Returns:
        A float array of shape (game_count,).

    Raises:
        InputError: If the result has another shape or is not finite.
        UserCodeError: If `function` raises an exception.
    """
    with wrap_user_errors(label):
        copied_games = {name: column.copy() for name, column in games.items()}
        values = np.asarray(function(copied_games), float)
    expected_shape = games["score"].shape
    if values.shape != expected_shape:
        actual = f"the shape {values.shape}"
    elif not np.isfinite(values).all():
        actual = "a value that is not finite"
    else:
        return values
    raise InputError(f"{label} must return a number for each of {expected_shape[0]} games, not {actual}")
