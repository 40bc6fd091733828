"""Validation of sensor selections and of the `sensor` decorator's arguments."""

import math

import gymnasium as gym
import pytest

from pacman_env.sensors.names import sensor
from pacman_env.utils.errors import InputError


@pytest.mark.parametrize(
    ("sensors", "message"),
    [
        ([], "sensors is empty"),
        (["conflict", "Options"], "options is listed twice"),
        (["radar"], "unknown sensor or sensor set 'radar'"),
        (["mine:options"], "has the name of a built-in sensor"),
        ([f"mine:s{index}" for index in range(33)], "33 user-defined sensors, over the limit of 32"),
        (["agents.agent:list_built_in_names"], r"must accept \(game, direction\) or \(game\), not \(\)"),
        (["math:pi"], "must be a function"),
    ],
)
def test_invalid_selection_raises_input_error(sensors, message):
    with pytest.raises(InputError, match=message):
        gym.make("pacman_env:MsPacMan-Blended-v0", sensors=sensors)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"scale": len}, "with parentheses"),
        ({"highest": "9"}, "highest must be a number, not '9'"),
        ({"scale": 0}, "scale must be from 1e-9 to 1e9, not 0"),
        ({"scale": math.nan}, "scale must be from 1e-9 to 1e9, not nan"),
        ({"lowest": 2, "highest": 2}, r"lowest \(2\) must be less than its highest \(2\)"),
    ],
)
def test_decorator_names_invalid_argument(arguments, message):
    with pytest.raises(InputError, match=message):
        sensor(**arguments)
