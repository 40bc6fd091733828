"""Runs of the ghosts' side, and runs against ghost teams that are not scripted."""

import numpy as np
import pytest

from agents import evaluate, load_agent, load_network, load_team
from agents.engine.batch_runner import BatchRunner, GhostBatchRunner
from agents.engine.policy import build_network_policy
from evolution.domains.pacman import PacMan
from evolution.modular import TrainSettings, train
from evolution.studies import make_study, run_study, write_report
from pacman_env.options import GameOptions
from tests.helpers.commands import ROOT, SMALL_MAZE, run_in_process

PYTHON_TEAMS = ROOT / "tests/agents/user_code/ghost_teams.py"
ONE_GENERATION = {"population": 4, "games": 1, "generations": 1}


def test_ghost_runner_reports_negated_scores_and_the_teams_module_usage():
    team = load_team("champion-ghosts").network
    agent = load_agent("starter")
    seeds = np.arange(4, dtype=np.uint64)
    pacman_batch = BatchRunner(GameOptions(ghosts=team)).play(agent.build_policy(), seeds, keep_steps=True)
    ghost_stats = GhostBatchRunner(GameOptions(), agent).play(build_network_policy(team), seeds).outcomes
    assert np.array_equal(ghost_stats["score"], -pacman_batch.outcomes["score"])
    assert np.array_equal(ghost_stats["deaths"], pacman_batch.outcomes["deaths"])
    assert np.array_equal(ghost_stats["module_ticks"], pacman_batch.team_usage)
    assert (ghost_stats["module_ticks"].sum(axis=1) < ghost_stats["ticks"]).all()


@pytest.mark.parametrize("method", ["islands", "MMD", "MT3", "neat"])
def test_each_method_family_trains_a_ghost_team(method):
    result = train(TrainSettings(side="ghosts", against=["random"], method=method, **ONE_GENERATION), workers=1)
    assert result.champion.side == "ghosts"
    assert len(result.fresh.module_usage) == len(result.champion.modules)
    assert result.fresh.mean_score == evaluate("random", ghosts=result.champion, games=5).mean_score


def test_ghosts_train_against_a_python_agent():
    agent = f"{ROOT}/docs/examples/mine.py:careful"
    values = ONE_GENERATION | {"population": 2, "mazes": [SMALL_MAZE]}
    result = train(TrainSettings(side="ghosts", against=[agent], method="1M", **values), workers=1)
    expected = evaluate(agent, ghosts=result.champion, mazes=[SMALL_MAZE], games=5, workers=1)
    assert result.fresh.mean_score == expected.mean_score


def test_run_embeds_its_ghost_networks_and_resumes_without_their_files(tmp_path):
    team_file = tmp_path / "rivals.json"
    run_directory = tmp_path / "run"
    load_team("champion-ghosts").network.save(team_file)
    values = {"ghosts": [team_file, f"{PYTHON_TEAMS}:wandering", "legacy"], "method": "1M", "population": 4, "games": 3}
    uninterrupted = train(TrainSettings(generations=2, **values), workers=2)
    train(TrainSettings(generations=1, **values), run_directory, workers=1)
    team_file.unlink()
    assert not run_in_process("evolution.train", "--out", run_directory, "--resume", "--generations", 2, "--json")
    assert load_network(run_directory / "champion.json").links == uninterrupted.champion.links
    assert uninterrupted.fresh.ghosts == "rivals.json"
    assert evaluate(run_directory, games=5).ghosts == "rivals.json"


def test_map_domain_embeds_its_ghost_network(tmp_path):
    team_file = tmp_path / "rivals.json"
    network = load_team("champion-ghosts").network
    network.save(team_file)
    options = PacMan(ghosts=str(team_file)).options
    team_file.unlink()
    assert load_team(options.ghosts).network.links == network.links


@pytest.mark.slow
def test_study_of_ghosts_reports_negated_test_scores(tmp_path):
    tests = {"other": {"against": "starter", "games": 4}}
    grid = {"against": ["random", "example"]}
    run_study(
        make_study(seeds=1, side="ghosts", method="1M", grid=grid, tests=tests, **ONE_GENERATION), tmp_path, workers=1
    )
    row = write_report(tmp_path).tables["tests"][0]
    assert row["score"] == -evaluate("starter", ghosts=tmp_path / "against-random/seed-1", games=4).mean_score
