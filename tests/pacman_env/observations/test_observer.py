"""The observation types and frame stacking."""

import gymnasium as gym
import numpy as np
import pytest

from agents.agent import make_player
from agents.evaluation import evaluate
from pacman_env import palette
from pacman_env.observations.images import Plane
from pacman_env.sensors.names import SENSOR_SETS
from pacman_env.utils.errors import InputError
from pacman_env.utils.seeds import SeedStream, generate_game_seeds
from tests.helpers.commands import LURING_NETWORK, SMALL_MAZE
from tests.helpers.envs import make_env, take_steps

SENSOR_COUNTS = {"conflict": 30, "conflict-interleaved": 26, "split": 38, "rich": 32}
DIRECTION_NAMES = ["up", "right", "down", "left", "none"]


@pytest.mark.parametrize("sensor_set", SENSOR_SETS)
@pytest.mark.parametrize("maze", [1, 2, 3, 4, pytest.param(SMALL_MAZE, id="small")])
def test_sensor_observation_matches_names_space_and_mask(sensor_set, maze):
    env = make_env(sensors=sensor_set, mazes=[maze], rules="four-maze", frameskip=3)
    env.reset(seed=0)
    assert len(env.unwrapped.sensor_names) == SENSOR_COUNTS[sensor_set]
    for action in np.random.default_rng(0).integers(4, size=200):
        observation, *_, info = env.step(action)
        assert observation in env.observation_space
        assert observation.shape == (4, SENSOR_COUNTS[sensor_set])
        assert (observation.any(axis=1) == info["action_mask"]).all()


def compute_flat_values(game, action_mask):
    """Return the elements of the flat observation by name. The omitted ones are 0."""
    graph = game.graph
    state = game.state
    values = {"level_time": state.level_time / state.rules.level_ticks, "maze": state.maze / len(game.graphs)}
    ghosts = dict(zip(("blinky_", "pinky_", "inky_", "sue_"), state.ghosts, strict=True))
    for prefix, character in ({"": state} | ghosts).items():
        x, y = graph.points[character.node]
        values[f"{prefix}x"] = x / (4 * game.graphs.width)
        values[f"{prefix}y"] = y / (4 * game.graphs.height)
        values[f"{prefix}moving_{DIRECTION_NAMES[character.last_move]}"] = 1
    for prefix, ghost in ghosts.items():
        values[f"{prefix}edible_time"] = ghost.edible_time / 200
        values[f"{prefix}lair_time"] = ghost.lair_time / 100
    for direction, is_open in enumerate(action_mask):
        values[f"open_{DIRECTION_NAMES[direction]}"] = is_open
    values |= {f"pill_{graph.pills.index(node)}": 1 for node in game.get_pill_nodes()}
    values |= {f"power_pill_{graph.power_pills.index(node)}": 1 for node in game.get_power_pill_nodes()}
    return values


@pytest.mark.parametrize(
    "mazes", [["1", "2", "3", "4"], [SMALL_MAZE], ["random:1-40"]], ids=["arcade", "small", "pool"]
)
def test_flat_observation_matches_state(mazes):
    env = make_env(obs_type="flat", mazes=mazes).unwrapped
    env.reset(seed=3)
    game = env.game
    player = make_player(LURING_NETWORK, game)
    edible_times = set()
    while not game.over:
        observation, *_, info = env.step(player.choose()[0])
        if game.time % 13 == 0:
            expected = compute_flat_values(game, info["action_mask"])
            assert np.allclose(observation, [expected.get(name, 0) for name in env.sensor_names])
            assert observation in env.observation_space
            assert f"pill_{len(game.graph.pills) - 1}" in env.sensor_names
            edible_times.update(int(ghost.edible_time) for ghost in game.state.ghosts)
    assert len(edible_times) > 1


def test_grid_planes_mark_pills_and_pacman():
    planes, _ = make_env(obs_type="grid").reset(seed=0)
    assert [np.count_nonzero(plane) for plane in planes[Plane.PILLS :]] == [220, 4, 1, 0, 0, 0]
    assert planes[Plane.PACMAN, 47, 28] == 255
    assert not (planes[Plane.WALLS] & planes[Plane.PILLS]).any()


def test_rgb_frame_shows_pacman():
    frame, _ = make_env(obs_type="rgb").reset(seed=0)
    assert frame.shape == (124, 112, 3)
    assert tuple(frame[94, 56]) == palette.PACMAN


@pytest.mark.parametrize(("edible_time", "expected_gray"), [(0, 255), (150, 80), (10, 120)])
def test_grayscale_distinguishes_threat_edible_and_blinking_ghosts(edible_time, expected_gray):
    env = make_env(obs_type="grayscale").unwrapped
    env.reset(seed=0)
    game = env.game
    for ghost, x in zip(game.state.ghosts, (8, 24, 40, 56), strict=True):
        ghost.node = game.graph.points.index((x, 116))
        ghost.lair_time = 0
        ghost.edible_time = edible_time
    frame = env.observer.observe(game.states)[0]
    assert frame.shape == (124, 112)
    assert len(np.unique(frame)) == 5  # the floor, walls, pills, Ms. Pac-Man and the ghosts
    assert set(frame[118, [10, 26, 42, 58]].tolist()) == {expected_gray}


@pytest.mark.parametrize("obs_type", ["sensors", "grayscale"])
def test_frame_stack_equals_gymnasium_wrapper(obs_type):
    env = make_env(obs_type=obs_type, frame_stack=4)
    reference = gym.wrappers.FrameStackObservation(make_env(obs_type=obs_type), 4)
    assert env.observation_space == reference.observation_space
    for seed in (0, 1):
        np.testing.assert_array_equal(env.reset(seed=seed)[0], reference.reset(seed=seed)[0])
        assert take_steps(env, [1, 1, 3] * 3) == take_steps(reference, [1, 1, 3] * 3)


def test_python_agent_receives_same_frame_stack_as_env():
    class RecordingAgent:
        frame_stack = 3
        frameskip = 20
        observations = []

        def act(self, observation):
            self.observations.append(observation.tobytes())
            return 1

    evaluate(RecordingAgent(), games=2)
    env = make_env(frame_stack=3, frameskip=20)
    expected = []
    for seed in generate_game_seeds(0, SeedStream.HELD_OUT_GAMES, 2):
        observation, _ = env.reset(seed=int(seed))
        terminated = False
        while not terminated:
            expected.append(observation.tobytes())
            observation, _, terminated, *_ = env.step(1)
    assert RecordingAgent.observations == expected

    RecordingAgent.obs_type = "state"
    with pytest.raises(InputError, match="frame_stack is for"):
        evaluate(RecordingAgent(), games=1)
