"""Validation of settings."""

import msgspec
import numpy as np
import pytest

from pacman_env.utils.errors import InputError
from pacman_env.utils.settings import make_settings, normalize_keys


class Settings(msgspec.Struct):
    seed: int = 0
    sigma: float = 0.0
    cells: tuple[int, ...] = ()


@pytest.mark.parametrize(
    "values",
    [
        {"seed": np.int64(3), "sigma": np.float32(0.5), "cells": np.arange(2)},
        {"seed": 3, "sigma": 0.5, "cells": list(np.arange(2))},
    ],
)
def test_numpy_values_are_accepted(values):
    assert make_settings(Settings, values) == Settings(3, 0.5, (0, 1))


def test_key_in_two_spellings_is_named_in_error():
    with pytest.raises(InputError, match="'maze_order' appears twice"):
        normalize_keys({"maze-order": "random", "Maze_Order": "cycle"})
