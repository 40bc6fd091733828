"""Replay the reference simulator's traces with the project's rules, ghosts and sensors."""

import json
import lzma
from functools import cache
from typing import NamedTuple

import numpy as np

from pacman_env.compiled.jit import kernel
from pacman_env.compiled.records import allocate
from pacman_env.directions import DIRECTION_COUNT, Direction
from pacman_env.ghosts import choose_ghost_move
from pacman_env.mazes.tables import load_mazes
from pacman_env.options import GameOptions
from pacman_env.rules import start_game, tick
from pacman_env.sensors.names import GROUP_COMBINED_RANKING, GROUP_SPLIT_RANKING, ROW_COUNT
from pacman_env.sensors.pacman_sensors import read_sensors
from pacman_env.sensors.scratch import Scratch, make_scales
from pacman_env.state import GHOST_COUNT, allocate_states
from tests.helpers.commands import DATA

TRACE_NAMES = sorted(path.name.split(".")[0] for path in (DATA / "traces").glob("*.xz"))
NO_GHOST_MOVES = [Direction.NONE.value] * GHOST_COUNT
_NO_MOVE = -1  # on the last line of a game


class ReplayedTrace(NamedTuple):
    """A trace, with the project's state, sensor readings and scripted ghost moves before each of its lines."""

    header: dict
    lines: list
    states: np.ndarray
    readings: np.ndarray
    ghost_choices: np.ndarray
    mazes: np.ndarray


@kernel
def _replay_lines(games, mazes, scratches, scales, inputs, states, readings, ghost_choices):
    game = games[0]
    for line in range(len(inputs)):
        time = inputs[line, 0]
        move = inputs[line, 1]
        reversal = inputs[line, 2] == 1
        ghost_moves = (inputs[line, 3], inputs[line, 4], inputs[line, 5], inputs[line, 6])
        if time == 0:
            start_game(game, mazes, np.uint64(line), 0)
        states[line] = game
        if move == _NO_MOVE:
            continue
        maze = mazes[game.maze]
        read_sensors(readings[line], scratches[0], scales[0], game, maze, GROUP_COMBINED_RANKING | GROUP_SPLIT_RANKING)
        for index in range(GHOST_COUNT):
            ghost_choices[line, index] = choose_ghost_move(game, maze, index)
        tick(game, mazes, move, ghost_moves, reversal)


@cache
def replay_trace(name):
    """Return the `ReplayedTrace` of the file `name` in tests/data/traces."""
    with lzma.open(DATA / "traces" / f"{name}.jsonl.xz") as file:
        header, *lines = map(json.loads, file)
    options = GameOptions(mode=header["mode"], rules=header["rules"])
    _, mazes = load_mazes(options.mazes)
    inputs = np.array([_get_inputs(line) for line in lines])
    games = allocate_states(options)
    scales = make_scales(apply_tanh=False)
    states = allocate_states(options, len(lines))
    readings = np.zeros((len(lines), ROW_COUNT, DIRECTION_COUNT), np.float32)
    ghost_choices = np.zeros((len(lines), GHOST_COUNT), int)
    _replay_lines(games, mazes, allocate(Scratch), scales, inputs, states, readings, ghost_choices)
    return ReplayedTrace(header, lines, states, readings, ghost_choices, mazes)


def _get_inputs(line):
    return [line["time"], line.get("move", _NO_MOVE), line.get("reversal", 0), *line.get("ghost_moves", NO_GHOST_MOVES)]
