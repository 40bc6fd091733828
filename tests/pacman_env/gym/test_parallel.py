"""The PettingZoo environment."""

import copy
import sys

import gymnasium
import numpy as np
import pytest

from agents import evaluate, make_player
from pacman_env import Game, GameOptions, InputError, MsPacManEnv, parallel_env
from pacman_env.observations.images import Plane
from replays.recording import record_game
from replays.simulation import Playback

GHOST_AGENTS = ["blinky", "pinky", "inky", "sue"]
OPTION_SETS = [
    {},
    {"pacman": "starter"},
    {"ghosts": "random"},
    {"obs_type": "grid"},
    {"obs_type": "rgb", "mazes": 2},
    {"obs_type": "flat", "dict_observations": False},
]


def test_missing_extra_is_named_in_error(monkeypatch):
    monkeypatch.setitem(sys.modules, "pettingzoo", None)
    monkeypatch.delitem(sys.modules, "pacman_env.gym.parallel", raising=False)
    with pytest.raises(InputError, match=r"\[pettingzoo\]"):
        parallel_env()


@pytest.mark.extra
@pytest.mark.filterwarnings("error:.*(agent|mask)")
@pytest.mark.parametrize("options", OPTION_SETS, ids=str)
def test_pettingzoo_api_tests_pass(options):
    from pettingzoo.test import api_test, parallel_api_test, parallel_seed_test
    from pettingzoo.utils import parallel_to_aec

    parallel_api_test(parallel_env(**options), num_cycles=400)
    parallel_seed_test(lambda: parallel_env(**options))
    with pytest.warns():  # PettingZoo warns about the agents' names and about dict observations
        api_test(parallel_to_aec(parallel_env(**options)), num_cycles=200)


@pytest.mark.extra
def test_ghosts_take_unmasked_actions_and_rewards_are_zero_sum():
    rng = np.random.default_rng(0)
    env = parallel_env(rules="four-maze")
    observations, infos = env.reset(seed=3)
    assert env.agents == ["pacman", *GHOST_AGENTS]
    pacman_player = make_player("starter", env.game)
    returns = dict.fromkeys(env.agents, 0)
    decision_count = 0
    while env.agents:
        view = env.view()
        actions = {"pacman": pacman_player.choose()[0]}
        for index, ghost in enumerate(GHOST_AGENTS):
            assert observations[ghost] in env.observation_space(ghost)
            assert infos[ghost]["has_choice"] == (len(view.ghost_moves(index)) > 1)
            assert_ghost_observation_matches_view(observations[ghost], env.sensor_names[ghost], view, index)
            actions[ghost] = rng.choice(np.flatnonzero(observations[ghost]["action_mask"]))

        observations, rewards, terminations, truncations, infos = env.step(actions)

        for index, (before, after) in enumerate(zip(view.ghosts, env.view().ghosts, strict=True)):
            was_reversed = after.last_move == before.last_move ^ 2
            if len(view.ghost_moves(index)) > 1 and not after.lair_time and not was_reversed:
                decision_count += 1
                assert after.last_move == actions[GHOST_AGENTS[index]]
        for agent, reward in rewards.items():
            returns[agent] += reward

    score = env.game.state.score
    assert returns == {"pacman": score} | dict.fromkeys(GHOST_AGENTS, -score)
    assert decision_count > 50
    assert all(terminations.values())
    assert not any(truncations.values())
    assert Playback(record_game(env.game)).replay.score == score
    with pytest.raises(gymnasium.error.ResetNeeded):
        env.step({})


def assert_ghost_observation_matches_view(observation, sensor_names, view, ghost_index):
    moves = view.ghost_moves(ghost_index)
    if moves:
        assert tuple(np.flatnonzero(observation["action_mask"])) == moves
        chase_distances = observation["observation"][list(moves), sensor_names.index("chase_distance")]
        assert chase_distances.min() == pytest.approx(min(view.ghost_distance(ghost_index, view.node), 200) / 200)


@pytest.mark.extra
def test_fixed_ghost_team_matches_evaluation():
    report = evaluate("starter", games=1, ghosts="aggressive")
    env = parallel_env(ghosts="aggressive")
    env.reset(seed=int(report.per_game["seed"][0]))
    player = make_player("starter", env.game)
    while env.agents:
        env.step({"pacman": player.choose()[0]})
    assert env.game.state.score == report.mean_score


@pytest.mark.extra
def test_fixed_pacman_agent_matches_direct_play():
    env = parallel_env(pacman="starter")
    env.reset(seed=7)
    reference = Game(GameOptions(), seed=7)
    player = make_player("starter", reference)
    while env.agents and reference.time < 500:
        env.step(dict.fromkeys(GHOST_AGENTS, 0))
        reference.step(*player.choose(), [0] * 4)
    assert env.possible_agents == GHOST_AGENTS
    assert env.game.states.tobytes() == reference.states.tobytes()


def step_all_agents(env, action, step_count=1):
    """Take `action` for every agent, and return the result of the last step."""
    for _ in range(step_count):
        result = env.step(dict.fromkeys(env.agents, action))
    return result


@pytest.mark.extra
def test_last_grid_plane_marks_observing_agent():
    env = parallel_env(obs_type="grid", dict_observations=False)
    env.reset(seed=1)
    observations, *_ = step_all_agents(env, 1, step_count=70)
    state = env.state()
    np.testing.assert_array_equal(observations["pacman"][-1], state[Plane.PACMAN])
    np.testing.assert_array_equal(observations["blinky"][-1] + observations["pinky"][-1], state[Plane.THREATS])


@pytest.mark.extra
def test_copy_continues_independently():
    env = parallel_env(obs_type="grid")
    env.reset(seed=1)
    step_all_agents(env, 1, step_count=70)
    env_copy = copy.deepcopy(env)
    assert step_all_agents(env_copy, 0)[1] == step_all_agents(env, 0)[1]
    np.testing.assert_array_equal(env_copy.state(), env.state())


@pytest.mark.extra
@pytest.mark.parametrize(
    "options",
    [{"pacman": "starter", "ghosts": "legacy"}, {"pacman": "nobody"}, {"frameskip": 4}, {"dict_observations": "no"}],
    ids=str,
)
def test_invalid_option_raises_input_error(options):
    with pytest.raises(InputError):
        parallel_env(**options)


@pytest.mark.extra
@pytest.mark.parametrize("actions", [{}, {"pacman": 4}, {"pacman": 0, "sue": 0}, [0]], ids=str)
def test_invalid_actions_raise_input_error_before_any_tick(actions):
    env = parallel_env(ghosts="legacy")
    env.reset(seed=0)
    with pytest.raises(InputError, match="action"):
        env.step(actions)
    assert env.game.time == 0


@pytest.mark.extra
def test_action_mask_is_in_either_the_observation_or_the_info():
    dict_observations, dict_infos = parallel_env().reset(seed=0)
    box_observations, box_infos = parallel_env(dict_observations=False).reset(seed=0)
    for agent in ["pacman", *GHOST_AGENTS]:
        assert "action_mask" not in dict_infos[agent]
        np.testing.assert_array_equal(box_infos[agent]["action_mask"], dict_observations[agent]["action_mask"])
        np.testing.assert_array_equal(box_observations[agent], dict_observations[agent]["observation"])


@pytest.mark.extra
@pytest.mark.parametrize("dict_observations", [True, False])
def test_torchrl_samples_only_unmasked_actions(dict_observations):
    torchrl_envs = pytest.importorskip("torchrl.envs")
    env = torchrl_envs.PettingZooWrapper(parallel_env(dict_observations=dict_observations), seed=0)
    rollout = env.rollout(20)
    assert len(rollout) == 20
    assert rollout["pacman", "action_mask"][0, 0].tolist() == [False, True, False, True]
    for agent in ["pacman", *GHOST_AGENTS]:
        assert rollout[agent, "action_mask"].gather(-1, rollout[agent, "action"].unsqueeze(-1)).all()


@pytest.mark.extra
@pytest.mark.parametrize(
    ("wrapper_name", "arguments", "obs_type", "expected_shape"),
    [
        ("FrameStackV3", [4], "grayscale", (124, 112, 4)),
        ("PadObservationsParallelV1", [], "sensors", (4, 30)),
        ("AgentIndicatorParallelV1", [], "flat", (288 + 4 + 5,)),
        ("ColorReductionObservationParallelV1", [], "rgb", (124, 112)),
        ("FrameSkipParallelV1", [4], "grid", (8, 62, 56)),
    ],
)
def test_pettingzoo_wrappers_accept_box_observations(wrapper_name, arguments, obs_type, expected_shape):
    pytest.importorskip("pettingzoo", minversion="1.28")
    from pettingzoo.utils import wrappers

    env = getattr(wrappers, wrapper_name)(parallel_env(obs_type=obs_type, dict_observations=False), *arguments)
    env.reset(seed=0)
    observations, *_ = step_all_agents(env, 1)
    for agent in ["pacman", *GHOST_AGENTS]:
        assert observations[agent].shape == expected_shape
        assert observations[agent] in env.observation_space(agent)


@pytest.mark.extra
def test_random_frame_skip_follows_the_reset_seed():
    pytest.importorskip("pettingzoo", minversion="1.28")
    from pettingzoo.utils.wrappers import FrameSkipParallelV1

    env = FrameSkipParallelV1(parallel_env(), (1, 5))

    def record_ticks(seed):
        env.reset(seed=seed)
        ticks = []
        for _ in range(10):
            step_all_agents(env, 1)
            ticks.append(env.unwrapped.game.time)
        return ticks

    assert record_ticks(1) == record_ticks(1)
    assert record_ticks(1) != record_ticks(2)


@pytest.mark.extra
def test_flat_observation_names_the_observing_ghost():
    env = parallel_env(obs_type="flat", dict_observations=False)
    observations, _ = env.reset(seed=0)
    gymnasium_observation, _ = MsPacManEnv(obs_type="flat").reset(seed=0)
    for agent, observation in observations.items():
        values = dict(zip(env.sensor_names[agent], observation, strict=True))
        assert [values[f"is_{ghost}"] for ghost in GHOST_AGENTS] == [ghost == agent for ghost in GHOST_AGENTS]
        np.testing.assert_array_equal(observation[:-4], gymnasium_observation)
    pacman_observations, _ = parallel_env(obs_type="flat", ghosts="legacy").reset(seed=0)
    np.testing.assert_array_equal(pacman_observations["pacman"]["observation"], gymnasium_observation)


@pytest.mark.extra
@pytest.mark.parametrize("obs_type", ["rgb", "grayscale"])
def test_image_observation_outlines_the_observing_ghost(obs_type):
    env = parallel_env(obs_type=obs_type, dict_observations=False)
    observations, _ = env.reset(seed=1)
    assert len({observation.tobytes() for observation in observations.values()}) == 5  # also in the lair
    observations, *_ = step_all_agents(env, 1, step_count=70)
    for agent, ghost in zip(GHOST_AGENTS, env.game.state.ghosts, strict=True):
        is_changed = np.atleast_3d(observations[agent] != observations["pacman"]).any(axis=2)
        x, y = env.game.graph.points[ghost.node]
        assert is_changed.sum() == 7 * 7 - 5 * 5
        assert np.argwhere(is_changed).mean(axis=0).tolist() == [y + 2, x + 2]
