"""Compiled functions behave like the Python functions that they are compiled from."""

import json

import pytest

from pacman_env.compiled.jit import inlined, kernel
from pacman_env.game import Game
from tests.helpers.commands import LURING_NETWORK, SMALL_MAZE, run_command, run_python


@inlined
def double(value):
    return 2 * value


def test_inlined_function_is_callable_from_python_after_a_kernel_used_it(cache_root):
    assert kernel(lambda value: double(value) + 1)(3) == 7
    assert double(4) == 8
    assert double(0.25) == 0.5


def test_rules_match_with_the_jit_disabled():
    code = (
        "from pacman_env import Game\n"
        "game = Game(seed=1)\n"
        "for tick in range(200): game.step(tick // 20 % 4)\n"
        "print(game.states.tobytes().hex())"
    )
    game = Game(seed=1)
    for tick in range(200):
        game.step(tick // 20 % 4)
    assert run_python("-c", code, NUMBA_DISABLE_JIT="1").stdout.strip() == game.states.tobytes().hex()


@pytest.mark.slow
def test_network_evaluation_matches_with_the_jit_disabled(tmp_path):
    maze_path = tmp_path / "maze.txt"
    maze_path.write_text(SMALL_MAZE, encoding="utf-8")
    command = ("agents.evaluate", LURING_NETWORK, "--games", 2, "--rules", "four-maze", "--mazes", maze_path, "--json")
    compiled = json.loads(run_command(*command, NUMBA_DISABLE_JIT="0"))
    interpreted = json.loads(run_command(*command, NUMBA_DISABLE_JIT="1"))
    assert compiled | {"seconds": 0} == interpreted | {"seconds": 0}
    assert compiled["ghost_score"] > 0
