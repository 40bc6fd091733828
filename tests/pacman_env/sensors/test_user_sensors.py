"""User-defined sensors in agents, environments and runs, and their error reports."""

import json
import pickle

import gymnasium as gym
import numpy as np
import pytest

from agents.agent import load_agent
from agents.evaluation import evaluate
from agents.networks.network import load_network
from evolution.modular.methods import TrainSettings
from evolution.modular.training import train
from pacman_env.sensors.names import SENSOR_SETS
from pacman_env.utils.errors import InputError, UserCodeError
from pacman_env.utils.plugins import trust
from tests.helpers.commands import LURING_NETWORK, run_in_process
from tests.helpers.sensors import food_distance, make_rule_network

ENV_ID = "pacman_env:MsPacMan-Blended-v0"
SENSOR_SOURCE = "def blinky(game, direction):\n    return game.route_distance(direction, game.ghosts[0].node) / 99\n"


def read_rng_state(game, direction):
    return game.rng_state % 2


def set_lives(game, direction):
    game.lives = 9
    return 0


def get_position(game):
    return game.position(game.node)


def sample_random_value(game, direction):
    return np.random.random()  # noqa: NPY002


def query_invalid_node(game, direction):
    return game.distance(game.node, game.node + 10**6 * (game.time == 3))


def compute_reciprocal(game):
    return 1 / (3 - game.time)


def read_out_of_bounds(game):
    return np.ones(3)[game.time]


def get_none(game):
    return 1 if game.time < 3 else None


def get_infinity(game):
    return np.inf if game.time == 3 else 0


@pytest.mark.parametrize("budget", [0, 50])
def test_user_sensor_produces_same_games_as_equivalent_built_in(budget):
    def evaluate_scores(sensor):
        agent = load_agent(make_rule_network([sensor])).planning(budget)
        return evaluate(agent, games=2, workers=2).per_game["score"].tolist()

    expected_scores = evaluate_scores("pill_distance")
    assert min(expected_scores) > 100
    assert evaluate_scores(food_distance) == expected_scores


def test_user_sensor_works_in_single_and_pickled_vector_environments():
    sensors = ["conflict", food_distance]
    env = gym.make(ENV_ID, sensors=sensors)
    vector_env = pickle.loads(pickle.dumps(gym.make_vec(ENV_ID, 2, sensors=sensors)))
    expected_names = (*SENSOR_SETS["conflict"], "food_distance")
    assert env.unwrapped.sensor_names == expected_names
    assert vector_env.sensor_names == expected_names
    observation, _ = env.reset(seed=0)
    vector_observations, _ = vector_env.reset(seed=0)
    np.testing.assert_array_equal(vector_observations[0], observation)
    assert observation[:, -1] == pytest.approx(observation[:, expected_names.index("pill_distance")])


@pytest.mark.parametrize(
    ("function", "message", "source_line"),
    [
        (read_rng_state, "cannot be compiled: Unknown attribute 'rng_state'", "game.rng_state % 2"),
        (set_lives, "cannot be compiled: it must not modify the game", "def set_lives"),
        (get_position, "cannot be compiled: it must return a single number", "def get_position"),
        (query_invalid_node, r"seed \d+, tick 3, direction right: IndexError: node must be from 0", "10**6"),
        (compute_reciprocal, "tick 3: ZeroDivisionError", "1 / (3 - game.time)"),
        (read_out_of_bounds, "tick 3: IndexError", "np.ones(3)"),
    ],
)
def test_failing_sensor_is_reported_with_its_source_line(function, message, source_line):
    with pytest.raises(UserCodeError, match=f"the sensor {function.__name__}.*{message}") as error_info:
        evaluate(make_rule_network([function]), games=4, workers=2)
    assert source_line in error_info.value.frames


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (sample_random_value, "draws random numbers"),
        (get_none, "tick 3: it must return a finite number, not None"),
        (get_infinity, "tick 3: it must return a finite number, not inf"),
    ],
)
def test_random_or_non_finite_sensor_raises_input_error(function, message):
    with pytest.raises(InputError, match=f"the sensor {function.__name__}.*{message}"):
        evaluate(make_rule_network([function]), games=4, workers=2)


def test_run_stores_sensor_reference_and_loads_it_only_when_trusted(tmp_path, monkeypatch, reset_trust):
    sensor_path = tmp_path / "my_sensors.py"
    sensor_path.write_text(SENSOR_SOURCE, encoding="utf-8")
    run_directory = tmp_path / "run"
    monkeypatch.chdir(tmp_path)
    flags = ["--method", "MT", "--module-rules", "blinky > 0.5", "--population", 4, "--games", 1, "--out", "run"]
    sensor_flags = ["--sensors", "bias", "pill_distance", "my_sensors:blinky"]
    assert not run_in_process("evolution.train", *sensor_flags, *flags, "--generations", 1)
    monkeypatch.chdir(LURING_NETWORK.parent)
    assert not run_in_process("evolution.train", "--out", run_directory, "--resume", "--generations", 2)
    stored_sensors = load_network(run_directory / "champion.json").sensors
    assert stored_sensors == ("bias", "pill_distance", f"{sensor_path.as_posix()}:blinky")

    reset_trust()
    for agent in (run_directory, load_network(run_directory / "champion.json")):
        with pytest.raises(InputError, match=r"needs the code in .*my_sensors\.py:blinky"):
            evaluate(agent)
    with pytest.raises(InputError, match="was started with"):
        train(TrainSettings(), run_directory, resume=True)
    assert "--trust" in run_in_process("agents.evaluate", run_directory)

    trust(sensor_path)
    stored_scores = json.loads((run_directory / "scores.json").read_bytes())
    assert evaluate(run_directory).mean_score == stored_scores["mean_score"]
