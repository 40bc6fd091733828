"""Python teams and ghost networks, in each interface that accepts a team."""

import copy
import json

import gymnasium as gym
import numpy as np
import pytest

from agents import evaluate, load_agent, make_player
from pacman_env import Direction, Game, GameOptions, InputError, UserCodeError
from pacman_env.options import Team
from replays import open_replay
from tests.helpers.commands import ROOT
from tests.helpers.networks import make_linear_network

TEAMS_FILE = str(ROOT / "tests/agents/user_code/ghost_teams.py")
ENV_ID = "pacman_env:MsPacMan-Blended-v0"


def play_game(agent, ghosts, seed):
    game = Game(GameOptions(ghosts=ghosts), seed)
    player = make_player(agent, game)
    while not game.over:
        game.step(*player.choose())
    return game


@pytest.mark.parametrize(
    "ghosts",
    ["champion-ghosts", make_linear_network(chase_distance=0), TEAMS_FILE, f"{TEAMS_FILE}:Seeded"],
    ids=["shipped", "network", "function", "class"],
)
def test_evaluation_stepped_game_and_replay_agree(ghosts, tmp_path):
    report = evaluate("starter", ghosts=ghosts, games=3, workers=1, record=tmp_path)
    assert report.ghosts != "aggressive"
    for index, seed in enumerate(report.per_game["seed"]):
        game = play_game("starter", ghosts, seed)
        playback = open_replay(tmp_path / f"game-{index:04d}.replay")
        assert game.state.score == report.per_game["score"][index]
        assert game.states.tobytes() == playback.game.states.tobytes()
        assert playback.game.team is None
        assert playback.replay.ghost_player == report.ghosts


def test_python_team_controls_the_ghosts_unless_step_overrides_it():
    game = Game(GameOptions(ghosts=TEAMS_FILE))
    game.state.ghosts[3] = (game.graph.points.index((12, 16)), 0, 0, Direction.LEFT)
    game.state.node = game.graph.points.index((12, 28))
    overridden_game = copy.copy(game)
    game.step(Direction.NONE)
    overridden_game.step(Direction.NONE, ghosts=[None, None, None, Direction.LEFT])
    assert game.state.ghosts[3].last_move == Direction.DOWN
    assert overridden_game.state.ghosts[3].last_move == Direction.LEFT


def test_global_generators_are_seeded_for_a_team():
    first, second = (evaluate("starter", ghosts=f"{TEAMS_FILE}:wandering", games=2, workers=1) for _ in range(2))
    assert first.per_game["ticks"].tolist() == second.per_game["ticks"].tolist()


@pytest.mark.slow
def test_python_team_scores_do_not_depend_on_the_worker_count():
    serial = evaluate("example", ghosts=f"{TEAMS_FILE}:wandering", games=4, workers=1)
    parallel = evaluate("example", ghosts=f"{TEAMS_FILE}:wandering", games=4, workers=2)
    assert serial.per_game["score"].tolist() == parallel.per_game["score"].tolist()


@pytest.mark.slow
def test_planner_plays_against_a_ghost_network_and_simulates_the_fallback_team():
    planner = load_agent("starter").planning(20)
    report = evaluate(planner, ghosts="champion-ghosts", games=1, workers=1)
    game = play_game(planner, "champion-ghosts", report.per_game["seed"][0])
    assert game.state.score == report.mean_score
    assert game.get_steps()["ghost_actions"].any()
    assert game.state.rules.team == Team.AGGRESSIVE


def test_shipped_team_limits_the_score_of_an_unseen_network():
    assert evaluate("champion-blended", ghosts="champion-ghosts", games=50).mean_score < 3_500


def test_team_object_runs_in_the_calling_process():
    class CountingTeam:
        call_count = 0

        def act(self, _view):
            self.call_count += 1
            return [None] * 4

    team = CountingTeam()
    assert evaluate("random", ghosts=team, games=2, workers=2).ghosts == "__main__:CountingTeam"
    assert team.call_count > 0


@pytest.mark.parametrize("ghosts", ["champion-ghosts", f"{TEAMS_FILE}:Seeded"], ids=["network", "python"])
def test_vector_environment_matches_single_environments(ghosts):
    options = {"ghosts": ghosts, "frameskip": 3, "rules": "four-maze", "episodic_life": True, "max_episode_steps": 100}
    native_env = gym.make_vec(ENV_ID, 3, "vector_entry_point", **options)
    sync_env = gym.make_vec(ENV_ID, 3, "sync", **options)
    assert np.array_equal(native_env.reset(seed=5)[0], sync_env.reset(seed=5)[0])
    termination_count = 0
    for actions in np.random.default_rng(0).integers(4, size=(300, 3)):
        actual = native_env.step(actions)[:4]
        expected = sync_env.step(actions)[:4]
        assert all(map(np.array_equal, actual, expected, strict=True))
        termination_count += actual[2].sum()
    assert termination_count > 0


def test_environment_matches_a_stepped_game_with_the_same_team():
    env = gym.make(ENV_ID, ghosts="champion-ghosts", frameskip=2)
    env.reset(seed=4)
    game = Game(GameOptions(ghosts="champion-ghosts"), 4)
    while not game.over:
        env.step(game.time // 20 % 4)
        for _ in range(2):
            game.step(game.time // 20 % 4)
    assert env.unwrapped.game.states.tobytes() == game.states.tobytes()
    assert game.get_steps()["ghost_actions"].any()


@pytest.mark.parametrize(
    ("ghosts", "error_type", "message"),
    [
        ("nobody", InputError, "unknown ghost team 'nobody'; choose from legacy"),
        (load_agent("example").network, InputError, "plays Ms. Pac-Man; expected a ghost team"),
        (make_linear_network(chase_distance=1, pill_distance=1), InputError, "unknown ghost sensor 'pill_distance'"),
        (f"{TEAMS_FILE}:random", UserCodeError, "must be a function, or have an act method"),
        (
            f"{TEAMS_FILE}:return_three_actions",
            UserCodeError,
            r"return_three_actions, seed \d+, tick 40: the ghosts' moves must be 4 directions",
        ),
        (f"{TEAMS_FILE}:divide_by_zero", UserCodeError, r"divide_by_zero, seed \d+, tick 40: ZeroDivisionError"),
    ],
    ids=["unknown name", "wrong side", "mixed sensors", "not callable", "wrong length", "exception"],
)
def test_invalid_team_is_reported(ghosts, error_type, message):
    with pytest.raises(error_type, match=message):
        evaluate("starter", ghosts=ghosts, games=1, workers=1)


def test_environment_rejects_ghost_sensors():
    with pytest.raises(InputError, match="unknown sensor"):
        gym.make(ENV_ID, sensors=["chase_distance"])


def test_stored_files_cannot_load_team_code_or_other_files(tmp_path, reset_trust):
    evaluate("starter", ghosts=TEAMS_FILE, games=1, workers=1, record=tmp_path)
    reset_trust()
    reference = f"{TEAMS_FILE}:act"
    replay_path = tmp_path / "game-0000.replay"
    assert open_replay(replay_path).replay.ghost_player == "ghost_teams.py"
    edited_text = replay_path.read_text(encoding="utf-8").replace('"aggressive"', json.dumps(reference))
    replay_path.write_text(edited_text, encoding="utf-8")
    with pytest.raises(InputError, match="unknown scripted ghost team"):
        open_replay(replay_path)

    network = load_agent("example").network
    for ghosts, message in ((reference, "if you have that file and trust it"), (TEAMS_FILE, "a stored ghost team")):
        network.origin = {"settings": {"ghosts": ghosts}}
        with pytest.raises(InputError, match=message):
            evaluate(network, games=1)
        assert evaluate(network, games=1, ghosts="legacy").ghosts == "legacy"
