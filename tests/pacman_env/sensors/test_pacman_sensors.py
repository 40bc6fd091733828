"""The contract of every sensor, built-in or user-defined: it matches its specification, for every consumer."""

import numba
import numpy as np
import pytest

from agents.agent import make_player
from agents.engine.policy import get_activation_rows
from pacman_env.directions import Direction
from pacman_env.game import Game
from pacman_env.observations.observer import Observer
from pacman_env.options import GameOptions
from pacman_env.sensors.game_view import view_of
from pacman_env.sensors.names import SENSORS, sensor, sensor_names, sensor_table
from tests.helpers.games import set_positions
from tests.helpers.sensors import food_distance, make_rule_network


@sensor(scale=200, lowest=0, highest=200, is_distance=True)
def nearest_threat(game, direction):
    min_distance = 1_000
    for ghost in game.ghosts:
        if ghost.is_threat:
            min_distance = min(min_distance, game.route_distance(direction, ghost.node))
    return min_distance


@numba.njit
def scale_by_half(value):
    return value / 2


def combine_view_members(game):
    """Use the remaining members of the view, and produce large, negative and fractional raw values."""
    x, y = game.position(game.node)
    distances = [game.distance(game.node, game.power_pill_node(index)) for index in range(game.power_pills_left)]
    next_node = game.neighbour(game.node, game.last_move % 4)
    if next_node >= 0:
        local_term = game.has_pill(next_node) + game.is_junction(next_node)
    else:
        local_term = game.power_pill_distance(0) % 7
    counters = game.score + game.time - game.level_time + game.lives + game.level + game.ghosts[3].edible_time
    return scale_by_half(x - y + sum(distances) + local_term - counters + game.pills_left + game.node_count)


ALL_SENSORS = {name: name for name in SENSORS} | {
    function.__name__: function for function in (food_distance, nearest_threat, combine_view_members)
}


@pytest.fixture(scope="module")
def states():
    """States from the champion's games in all four mazes."""
    game = Game(GameOptions(rules="four-maze"))
    player = make_player("champion", game)
    samples = []
    for seed in range(2):
        game.reset(seed)
        while not game.over:
            move, _ = player.choose()
            next_node = game.mazes[game.state.maze].edges[game.state.node, move].neighbor
            if game.time % 31 == 1 or next_node in game.get_power_pill_nodes():
                samples.append(game.states.copy())
            game.step(move)
    # All four ghosts before the next junction, which rarely occurs in a game.
    for edible_time in (0, 50):
        game.reset(0)
        set_positions(game, (6, 116))
        for index in range(4):
            node = game.graph.points.index((10 + 3 * index, 116))
            game.state.ghosts[index] = (node, edible_time, 0, Direction.LEFT)
        samples.append(game.states.copy())
    return np.concatenate(samples).astype(game.states.dtype)


@pytest.fixture(scope="module")
def readings(states):
    """The readings of each sensor by name, of shape (state, direction), with NaN for a wall."""
    observations = Observer(GameOptions(), sensors=list(ALL_SENSORS.values()), count=len(states)).observe(states)
    is_wall = observations[..., 0] == 0
    assert not observations[is_wall].any()
    observations = np.where(is_wall[..., None], np.nan, observations)
    return {name: observations[..., column] for column, name in enumerate(ALL_SENSORS)}


def get_specification(name):
    (specification,) = sensor_table(sensor_names([ALL_SENSORS[name]])).values()
    return specification


@pytest.mark.parametrize("name", ALL_SENSORS)
def test_raw_values_match_specification(name, readings):
    specification = get_specification(name)
    raw_values = readings[name][~np.isnan(readings[name])].astype(float) * specification.scale
    assert raw_values.min() >= specification.lowest - 1e-3
    assert raw_values.max() <= specification.highest + 1e-3
    if specification.step:
        multiples = raw_values / specification.step
        assert multiples == pytest.approx(np.round(multiples), abs=1e-3)
    differs_by_direction = np.nanmin(readings[name], axis=1) != np.nanmax(readings[name], axis=1)
    assert specification.is_directed == differs_by_direction.any()


@pytest.mark.parametrize("name", ALL_SENSORS)
def test_sensor_selected_alone_has_same_readings_within_space_bounds(name, states, readings):
    observer = Observer(GameOptions(), sensors=[ALL_SENSORS[name]], count=len(states))
    np.testing.assert_array_equal(observer.observe(states)[..., 0], np.nan_to_num(readings[name]))
    assert np.nanmin(readings[name]) >= observer.space.low.min()
    assert np.nanmax(readings[name]) <= observer.space.high.max()


@pytest.mark.parametrize("name", ALL_SENSORS)
def test_network_inputs_and_module_rules_match_observations(name, states, readings):
    specification = get_specification(name)
    raw_values = readings[name].astype(float) * specification.scale
    threshold = round((np.nanmin(raw_values) + np.nanmax(raw_values)) / 2 + 0.01, 2)
    rules = [] if name == "bias" else [f"{name} > {threshold}"]
    network = make_rule_network([ALL_SENSORS[name]], *rules)
    game = Game()
    player = make_player(network, game)
    modules = []
    for index, state in enumerate(states):
        game.states[0] = state
        _, module = player.choose()
        modules.append(module)
        if index % 16 == 0:
            inputs = player.policy_states["activations"][0, get_activation_rows(network)[0]]
            is_open = ~np.isnan(readings[name][index])
            assert inputs[is_open] == pytest.approx(np.tanh(readings[name][index, is_open]), abs=1e-6)
    # A rule uses the minimum over the directions for a distance, and the maximum for any other sensor.
    reduce_directions = np.nanmin if specification.is_distance else np.nanmax
    assert modules == (reduce_directions(raw_values, axis=1) > threshold).tolist()


@pytest.mark.parametrize(
    ("user_name", "built_in_name"), [("food_distance", "pill_distance"), ("nearest_threat", "threat_1_distance")]
)
def test_user_sensor_reproduces_built_in_sensor(user_name, built_in_name, readings):
    assert readings[user_name] == pytest.approx(readings[built_in_name], nan_ok=True)


def test_user_sensor_has_same_value_in_python_and_compiled(states, readings):
    game = Game()
    python_values = []
    for state in states[::20]:
        game.states[0] = state
        python_values.append(combine_view_members(view_of(game)))
    assert python_values == np.nanmax(readings["combine_view_members"][::20], axis=1).tolist()
