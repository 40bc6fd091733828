"""The rules, ghosts and sensors, checked against the reference simulator's traces."""

import numpy as np
import pytest

from pacman_env.directions import Direction
from pacman_env.ghosts import SUE
from pacman_env.sensors.names import SENSOR_SETS, SENSORS
from tests.helpers.traces import NO_GHOST_MOVES, TRACE_NAMES, replay_trace

LAIR_POINT = (50, 56)  # the reference simulator's position of a ghost in the lair


def get_coordinates(trace, maze_indices, node_indices):
    nodes = trace.mazes["nodes"]
    return nodes["x"][maze_indices, node_indices], nodes["y"][maze_indices, node_indices]


def test_all_traces_are_present():
    assert len(TRACE_NAMES) == 6


@pytest.mark.parametrize("name", TRACE_NAMES)
def test_every_state_matches(name):
    trace = replay_trace(name)
    states = trace.states
    for key in ("time", "level", "level_time", "score", "lives", "pill_score", "ghost_score"):
        assert states[key].tolist() == [line[key] for line in trace.lines], key
    assert (states["end_reason"] != 0).tolist() == [line.get("over", False) for line in trace.lines]

    x, y = get_coordinates(trace, states["maze"], states["node"])
    pacman_rows = np.stack([x, y, states["last_move"]], axis=-1)
    assert pacman_rows.tolist() == [line["pacman"] for line in trace.lines]

    ghosts = states["ghosts"]
    x, y = get_coordinates(trace, states["maze"][:, None], ghosts["node"])
    ghost_rows = np.stack([x, y, ghosts["last_move"], ghosts["edible_time"], ghosts["lair_time"]], axis=-1)
    ghost_rows[ghosts["lair_time"] > 0, :2] = LAIR_POINT
    assert ghost_rows.tolist() == [line["ghosts"] for line in trace.lines]


@pytest.mark.parametrize("name", TRACE_NAMES)
def test_legacy_ghost_moves_match(name):
    trace = replay_trace(name)
    ghosts = trace.states["ghosts"]
    expected = np.array([line.get("ghost_moves", NO_GHOST_MOVES) for line in trace.lines])
    is_compared = (ghosts["lair_time"] == 0) & ((ghosts["edible_time"] == 0) | (ghosts["edible_time"] % 2 == 1))
    is_compared &= expected != Direction.NONE
    is_compared[:, SUE] = False  # Sue moves at random
    is_at_junction = trace.mazes["nodes"]["is_junction"][trace.states["maze"][:, None], ghosts["node"]]
    assert (is_compared & is_at_junction).sum() > 500
    assert (trace.ghost_choices[is_compared] == expected[is_compared]).all()


@pytest.mark.parametrize("name", ["four-maze-luring", "interleaved-multitask", "split-sensors"])
def test_each_sensor_matches_on_99_percent_of_readings(name):
    trace = replay_trace(name)
    sensor_names = SENSOR_SETS[trace.header["sensors"]]
    samples = [
        (tick, direction, readings)
        for tick, line in enumerate(trace.lines)
        for direction, readings in enumerate(line.get("sensors", ()))
        if readings
    ]
    ticks, directions, expected = map(np.array, zip(*samples, strict=True))
    rows = [SENSORS[sensor].row for sensor in sensor_names]
    actual = trace.readings[ticks, :, directions][:, rows]
    match_rates = dict(zip(sensor_names, (np.abs(actual - expected) < 1e-4).mean(axis=0), strict=True))
    assert min(match_rates.values()) >= 0.99, match_rates
