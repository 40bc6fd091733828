"""The Gymnasium environment for one game."""

import copy
import pickle
import warnings

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from agents.agent import make_player
from agents.evaluation import evaluate
from pacman_env.directions import Direction
from pacman_env.observations.observer import OBS_TYPES
from pacman_env.options import MODES
from pacman_env.utils.errors import InputError
from pacman_env.utils.seeds import SeedStream, generate_game_seeds
from tests.helpers.commands import LURING_NETWORK, SMALL_MAZE, run_python
from tests.helpers.envs import ATARI_OPTIONS, ENV_ID, make_env, take_steps


@pytest.mark.parametrize("obs_type", OBS_TYPES)
@pytest.mark.parametrize("env_id", ["MsPacMan-Blended-v0", "MsPacMan-Interleaved-v0"])
def test_check_env_passes_without_warnings(env_id, obs_type, monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        check_env(gym.make(env_id, obs_type=obs_type).unwrapped)


def test_check_env_passes_with_atari_options():
    check_env(make_env(**ATARI_OPTIONS).unwrapped, skip_render_check=True)


def test_action_mask_marks_open_directions():
    env = make_env()
    _, info = env.reset(seed=0)
    assert info["action_mask"].tolist() == [0, 1, 0, 1]
    assert info["action_mask"].dtype == np.int8
    assert env.action_masks().tolist() == [False, True, False, True]
    assert env.action_space.sample(info["action_mask"]) in (1, 3)


def test_action_meanings_are_directions():
    expected = ["UP", "RIGHT", "DOWN", "LEFT"]
    assert make_env().get_action_meanings() == expected
    assert gym.make_vec(ENV_ID).get_action_meanings() == expected


def test_actions_move_pacman_and_reward_is_score_change():
    env = make_env()
    env.reset(seed=0)
    game = env.unwrapped.game
    for action, step_count, expected_position, expected_return in (
        (1, 6, (60, 92), 10),
        (2, 4, (60, 96), 10),
        (0, 4, (60, 92), 0),
        (3, 2, (58, 92), 0),
    ):
        assert sum(env.step(action)[1] for _ in range(step_count)) == expected_return
        assert game.graph.points[game.state.node] == expected_position
    game.state.node = game.graph.points.index((4, 9))  # below a power pill
    assert env.step(0)[1] == 50


@pytest.mark.parametrize(
    ("rules", "state_fields", "expected_reward"),
    [
        ("one-life", {"pills": 0, "pills_left": 0, "power_pills": 0}, 0),
        ("one-life", {"level_time": 7_999}, 0),
        ("four-maze", {"time": 23_999}, 3 * 800),
        ("competition", {"level": 15, "level_time": 2_999}, (234 * 10 + 4 * 50) / 2),
    ],
)
def test_every_rule_based_ending_terminates(rules, state_fields, expected_reward):
    env = make_env(rules=rules)
    envs = gym.make_vec(ENV_ID, 1, rules=rules)
    env.reset(seed=0, options={"level": 3})
    envs.reset(seed=0, options={"level": 3})
    for name, value in state_fields.items():
        env.unwrapped.game.states[name] = value
        envs._states[name] = value
    expected = (expected_reward, True, False)
    assert env.step(0)[1:4] == expected
    assert tuple(array[0] for array in envs.step([0])[1:4]) == expected


@pytest.mark.parametrize(
    ("options", "expected_flags"), [({"frameskip": 1_000}, (True, False)), ({"max_episode_steps": 1}, (False, True))]
)
def test_death_terminates_and_step_limit_truncates(options, expected_flags):
    env = make_env(**options)
    env.reset(seed=0)
    assert env.step(0)[2:4] == expected_flags


@pytest.mark.parametrize("obs_type", OBS_TYPES)
def test_vector_return_of_network_matches_its_evaluation(obs_type):
    seed = 1
    env = make_env(obs_type=obs_type, vector_reward=True)
    env.reset(seed=int(generate_game_seeds(seed, SeedStream.HELD_OUT_GAMES, 1)[0]))
    player = make_player(LURING_NETWORK, env.unwrapped.game)
    episode_return = np.zeros(2)
    terminated = False
    while not terminated:
        observation, reward, terminated, _, info = env.step(player.choose()[0])
        episode_return += reward
        if info["score"] % 500 == 0:
            assert observation in env.observation_space
            assert reward in env.unwrapped.reward_space
    report = evaluate(LURING_NETWORK, games=1, seed=seed)
    assert episode_return.sum() == report.mean_score
    assert episode_return[1] == 200 * report.ghost_score
    assert episode_return.all()


def test_frameskip_equals_repeated_action():
    reference = make_env()
    env = make_env(frameskip=4)
    reference.reset(seed=3)
    env.reset(seed=3)
    for action in np.random.default_rng(0).integers(4, size=60):
        reference_steps = [reference.step(action) for _ in range(4)]
        observation, reward, *_ = env.step(action)
        np.testing.assert_array_equal(observation, reference_steps[-1][0])
        assert reward == sum(step[1] for step in reference_steps)


def test_sticky_actions_repeat_last_move_with_configured_probability():
    env = make_env(repeat_action_probability=0.25)
    is_repeated = []
    for seed in range(60):
        env.reset(seed=seed)
        last_move = Direction.NONE
        for _ in range(50):
            action = Direction.RIGHT if last_move == Direction.LEFT else Direction.LEFT
            env.step(action)
            move = env.unwrapped.game.get_steps()["move"][-1]
            assert move in (action, last_move)
            is_repeated.append(move == last_move)
            last_move = move
    assert np.mean(is_repeated) == pytest.approx(0.25, abs=0.025)


def test_episodic_life_splits_one_game_into_episodes():
    reference = make_env(rules="four-maze")
    reference.reset(seed=0)
    while not reference.unwrapped.game.over:
        reference.step(0)

    env = make_env(rules="four-maze", episodic_life=True, frameskip=1_000)
    env.reset(seed=0)
    for expected_lives in (2, 1):
        assert env.step(0)[2]
        assert env.reset()[1]["lives"] == expected_lives
    assert env.step(0)[2]
    assert env.unwrapped.game.states.tobytes() == reference.unwrapped.game.states.tobytes()

    # A reset starts a new game after the last life, and also when it has a seed or options.
    for arguments in ({}, {"seed": 1}, {"options": {"level": 0}}):
        assert env.reset(**arguments)[1]["lives"] == 3
        assert env.step(0)[4]["lives"] == 2


def test_restored_state_repeats_trajectory():
    env = make_env(rules="four-maze")
    for seed in range(100):
        actions = np.repeat(np.random.default_rng(seed).integers(4, size=70), 8).tolist()
        env.reset(seed=seed)
        expected_observation, *_ = take_steps(env, actions[:60])[-1]
        state = env.clone_state()
        expected_transitions = take_steps(env, actions[60:])
        assert env.restore_state(state)[0].tobytes() == expected_observation
        assert take_steps(env, actions[60:]) == expected_transitions


def test_restored_state_repeats_trajectory_with_atari_options():
    env = make_env(**ATARI_OPTIONS | {"max_episode_steps": None})
    env.reset(seed=0)
    for _ in range(20):
        expected_observation, *_ = take_steps(env, [1, 3])[-1]
        state = env.clone_state()
        expected_transitions = take_steps(env, [1, 3, 0] * 3)
        assert env.restore_state(state)[0].tobytes() == expected_observation
        assert take_steps(env, [1, 3, 0] * 3) == expected_transitions
        env.restore_state(state)


def test_restore_seed_determines_ghost_randomness():
    env = make_env(ghosts="random")
    env.reset(seed=0)
    state = env.clone_state()

    def sample_trajectory(seed):
        env.restore_state(state, seed=seed)
        return take_steps(env, [0] * 150)

    original = sample_trajectory(None)
    reseeded = sample_trajectory(1)
    assert reseeded != original
    assert sample_trajectory(1) == reseeded
    assert sample_trajectory(2) != reseeded


@pytest.mark.parametrize("obs_type", OBS_TYPES)
def test_copy_and_small_pickle_continue_independently(obs_type):
    env = make_env(obs_type=obs_type, render_mode="rgb_array")
    env.reset(seed=0)
    take_steps(env, [1] * 50)
    env.render()
    pickled = pickle.dumps(env)
    env_copy = copy.deepcopy(env)
    assert len(pickled) < 200_000
    actions = [0, 3] * 60
    expected = take_steps(env, actions)
    assert take_steps(env_copy, actions) == expected
    assert take_steps(pickle.loads(pickled), actions) == expected


def test_step_before_reset_raises():
    with pytest.raises(gym.error.ResetNeeded):
        make_env().step(0)


@pytest.mark.parametrize(
    "options",
    [
        {"obs_type": "ram"},
        {"frameskip": 0},
        {"frame_stack": 0},
        {"repeat_action_probability": 25},
        {"repeat_action_probability": float("nan")},
        {"episodic_life": "no"},
        {"level": 4},
    ],
    ids=str,
)
def test_invalid_option_raises_input_error(options):
    with pytest.raises(InputError):
        make_env(**options)


@pytest.mark.parametrize("action", [4, 0.5])
def test_invalid_action_raises_input_error(action):
    env = make_env()
    env.reset()
    with pytest.raises(InputError, match="action must be"):
        env.step(action)


@pytest.mark.parametrize("options", [{"level": 4}, {"maze": 1}], ids=str)
def test_invalid_reset_option_raises_input_error(options):
    with pytest.raises(InputError, match="level"):
        make_env().reset(options=options)


def test_invalid_state_raises_input_error():
    env = make_env()
    env.reset()
    state = env.clone_state()
    corrupt_snapshot = state.game._replace(state=b"\xff" * len(state.game.state))
    with pytest.raises(InputError):
        env.restore_state(state._replace(game=corrupt_snapshot))
    with pytest.raises(InputError, match="must be an EnvState"):
        env.restore_state(state.game)
    with pytest.raises(InputError):
        make_env(mazes=[SMALL_MAZE]).restore_state(state)


@pytest.mark.filterwarnings("ignore:.*matplotlib")
def test_gymnasium_play_follows_keys_and_keeps_direction_without_key(monkeypatch):
    import matplotlib
    import pygame

    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    monkeypatch.setattr(matplotlib, "use", lambda _backend: None)  # the import below would select Tk for later tests
    from gymnasium.utils.play import play

    env = make_env(render_mode="rgb_array", frameskip=2)
    game = env.unwrapped.game
    events_by_step = {
        1: pygame.event.Event(pygame.KEYDOWN, key=pygame.K_RIGHT),
        2: pygame.event.Event(pygame.KEYUP, key=pygame.K_RIGHT),
        7: pygame.event.Event(pygame.KEYDOWN, key=pygame.K_a),
        8: pygame.event.Event(pygame.KEYUP, key=pygame.K_a),
        9: pygame.event.Event(pygame.KEYDOWN, key=pygame.K_ESCAPE),
    }
    positions = []

    def on_step(*_transition):
        positions.append(game.graph.points[game.state.node])
        if len(positions) in events_by_step:
            pygame.event.post(events_by_step[len(positions)])

    play(env, fps=1_000, seed=0, callback=on_step)
    assert positions == [(x, 92) for x in (52, 54, 56, 58, 60, 62, 64, 62, 60)]

    env.reset(seed=0)
    game.state.node = game.graph.points.index((36, 92))  # a junction at which action 0 would turn up
    env.step(env.get_keys_to_action()[""])
    assert game.graph.points[game.state.node] == (34, 92)


def test_importing_utility_registers_ids_without_loading_game():
    code = """
import sys, gymnasium, pacman_env.utils.files, pacman_env.compiled.jit
print(sorted({name.split(".")[1] for name in sys.modules if name.startswith("pacman_env.")}))
print([spec.kwargs["mode"] for name, spec in gymnasium.registry.items() if name.startswith("MsPacMan")])
"""
    assert run_python("-c", code).stdout.splitlines() == [str(["compiled", "utils"]), str(list(MODES))]


@pytest.mark.extra
def test_mo_gymnasium_scalarizes_vector_reward():
    import mo_gymnasium

    env = mo_gymnasium.make(ENV_ID, vector_reward=True, frameskip=6)
    env = mo_gymnasium.wrappers.LinearReward(env, np.array([0.5, 2]))
    env.reset(seed=0)
    assert env.step(1)[1] == 5
