"""Files written by earlier releases open without loss, and their checkpoints resume to the recorded results."""

import csv
import json
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest

from agents import evaluate, load_network, run_tournament
from evolution.domains import PacMan, Sphere
from evolution.modular import TrainSettings, train
from evolution.qd import illuminate, load_map
from evolution.studies import run_study, saved_study, write_report
from replays import open_replay
from tests.golden.cases import (
    SMALL_MAZE,
    get_tolerance,
    run_command,
    run_illumination,
    run_training,
    summarize_games,
    summarize_illumination,
    summarize_map,
    summarize_training,
)

STORED_DIRECTORY = Path(__file__).parents[1] / "data" / "stored"
TRAINING_CASE_NAMES = ("MMD", "splits", "islands", "neat", "credit", "ghosts-2M", "coevolution")
ILLUMINATION_CASE_NAMES = ("gaussian", "cma-mae", "es", "cvt", "novelty", "pacman-es", "pacman-2M")


@pytest.fixture
def copy_stored(tmp_path):
    """Return a function that copies a stored directory to a temporary one, and returns the copy's path."""
    return lambda name: shutil.copytree(STORED_DIRECTORY / name, tmp_path / "copy")


def read_json(path):
    return json.loads(path.read_bytes())


def read_rows(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def assert_log_continues(log, stored_name):
    """Assert that `log` starts with the stored run's first row. A restarted run would have another wall time."""
    stored_row = read_rows(STORED_DIRECTORY / stored_name / "log.csv")[0]
    assert log[0]["seconds"] == pytest.approx(float(stored_row["seconds"]), abs=1e-9)


@pytest.mark.parametrize(
    "name",
    ["training-v1/champion.json", "islands-v1/champion.json", "agent-v2.json", "ghost-network-v2.json"],
)
def test_network_has_all_stored_values(name):
    stored = read_json(STORED_DIRECTORY / name)
    network = load_network(STORED_DIRECTORY / name)
    assert [list(link) for link in network.links] == stored["links"]
    assert len(network.modules) == len(stored["modules"])
    assert network.origin["generation"] == stored["origin"]["generation"]


@pytest.mark.parametrize("name", ["training-v1", "islands-v1", "agent-v2.json", "training-v2/splits", "ppo"])
def test_agent_plays_the_recorded_games(name, assert_golden):
    report = evaluate(STORED_DIRECTORY / name, games=4, seed=1, workers=1)
    assert_golden("stored_files", f"games of {name}", summarize_games(report))


def test_ghost_network_v2_plays_the_recorded_games(assert_golden):
    report = evaluate("starter", games=4, seed=1, workers=1, ghosts=str(STORED_DIRECTORY / "ghost-network-v2.json"))
    assert_golden("stored_files", "games of ghost-network-v2.json", summarize_games(report))


def test_ppo_directory_reproduces_its_scores():
    scores = read_json(STORED_DIRECTORY / "ppo" / "scores.json")
    report = evaluate(STORED_DIRECTORY / "ppo", games=scores["games"], seed=scores["seed"], workers=1)
    assert report.mean_score == pytest.approx(scores["mean_score"])
    assert report.ticks == scores["ticks"]


def test_replay_v1():
    game = open_replay(STORED_DIRECTORY / "game-v1.replay").game
    assert (game.time, game.state.score) == (9340, 24720)


def test_replay_v2_with_ghost_moves():
    stored = read_json(STORED_DIRECTORY / "game-v2.replay")
    assert stored["ghost_moves"]
    game = open_replay(STORED_DIRECTORY / "game-v2.replay").game
    assert (game.time, game.state.score) == (stored["ticks"], stored["score"])


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("training-v1", {"method": "2M", "generations": 3, "population": 4}),
        ("neat-v1", {"method": "neat", "generations": 3, "population": 4}),
        ("islands-v1", {"method": "islands", "generations": 2, "population": 2}),
    ],
)
def test_training_run_v1_resumes(name, settings, copy_stored, assert_golden):
    result = train(TrainSettings(games=1, **settings), copy_stored(name), resume=True, workers=1)
    assert_log_continues(result.log, name)
    assert_golden("stored_files", f"resumed {name}", summarize_training(result))


@pytest.mark.parametrize("case_name", TRAINING_CASE_NAMES)
def test_training_run_v2_resumes_to_the_uninterrupted_result(case_name, copy_stored, assert_golden):
    name = f"training-v2/{case_name}"
    result = run_training(case_name, copy_stored(name), resume=True)
    assert_log_continues(result.log, name)
    assert_golden("training", case_name, summarize_training(result), get_tolerance(case_name))


def test_train_command_resumes_from_the_stored_settings(copy_stored):
    directory = copy_stored("training-v2/MMD")
    run_command("evolution.train", "--out", directory, "--resume", "--generations", 4, "--workers", 1, "--json")
    expected = run_training("MMD").champion
    assert load_network(directory / "champion.json").links == expected.links


@pytest.mark.parametrize(
    "name", ["illumination-v1", "pacman-v1", *(f"illumination-v2/{name}" for name in ILLUMINATION_CASE_NAMES)]
)
def test_map_has_all_stored_elites(name, assert_golden):
    elite_map = load_map(STORED_DIRECTORY / name)
    with np.load(STORED_DIRECTORY / name / "map.zip") as arrays:
        assert sorted(elite_map.elites.scores) == sorted(arrays["elites/scores"])
    assert_golden("stored_files", f"map of {name}", summarize_map(elite_map))


@pytest.mark.parametrize("name", ["illumination-v1", "illumination-v2/gaussian"])
def test_stored_genomes_reproduce_their_scores(name):
    elites = load_map(STORED_DIRECTORY / name).elites
    scores, _ = Sphere(genes=4).evaluate(elites.genomes, None)
    assert scores == pytest.approx(elites.scores, rel=1e-12)


def test_pacman_map_v1_drops_only_disabled_links(tmp_path):
    directory = STORED_DIRECTORY / "pacman-v1"
    with zipfile.ZipFile(directory / "map.zip") as archive, archive.open("elites/genomes.json.npy") as file:
        genomes = json.loads(np.load(file).tobytes())
    assert not all(is_enabled for genome in genomes for *_, is_enabled in genome["genes"])
    for cell, genome in zip(load_map(directory).table()["cell"], genomes, strict=True):
        run_command("evolution.elite", directory, tmp_path / f"{cell}.json", "--cell", cell)
        weights = [weight for _, _, weight in load_network(tmp_path / f"{cell}.json").links]
        expected = [weight for _, _, weight, is_enabled in genome["genes"] if is_enabled]
        assert sorted(weights) == pytest.approx(sorted(expected))


def test_sphere_run_v1_resumes(copy_stored, assert_golden):
    directory = copy_stored("illumination-v1")
    result = illuminate(Sphere(genes=4), directory, name="sphere", resume=True, evaluations=40, batch=10)
    assert_log_continues(result.log, "illumination-v1")
    assert_golden("stored_files", "resumed illumination-v1", summarize_illumination(result))


def test_pacman_run_v1_resumes(copy_stored, assert_golden):
    settings = {"evaluations": 120, "batch": 10, "initial": 10}
    domain = PacMan(method="2M", games=1)
    result = illuminate(domain, copy_stored("pacman-v1"), name="pacman", resume=True, workers=1, **settings)
    assert_log_continues(result.log, "pacman-v1")
    assert_golden("stored_files", "resumed pacman-v1", summarize_illumination(result))


@pytest.mark.parametrize("case_name", ILLUMINATION_CASE_NAMES)
def test_illumination_run_v2_resumes_to_the_uninterrupted_result(case_name, copy_stored, assert_golden):
    name = f"illumination-v2/{case_name}"
    result = run_illumination(case_name, copy_stored(name), resume=True)
    assert_log_continues(result.log, name)
    assert_golden("illumination", case_name, summarize_illumination(result), get_tolerance(case_name))


@pytest.mark.parametrize(("name", "run_count"), [("study-v1", 1), ("study-v2", 3)])
def test_finished_study_runs_nothing_again(name, run_count, copy_stored):
    directory = copy_stored(name)
    stored_logs = {path: path.read_bytes() for path in directory.glob("*/seed-*/log.csv")}
    assert len(stored_logs) == run_count
    result = run_study(saved_study(directory), directory, workers=1)
    assert (result.finished, result.failures) == (run_count, {})
    assert {path: path.read_bytes() for path in directory.glob("*/seed-*/log.csv")} == stored_logs


@pytest.mark.extra  # drawing the report's figures is slow
@pytest.mark.parametrize(("name", "conditions"), [("study-v1", {"1M"}), ("study-v2", {"1M", "2M"})])
def test_study_report_has_every_condition(name, conditions, copy_stored):
    report = write_report(copy_stored(name), workers=1)
    assert {row["condition"] for row in report.tables["conditions"]} == conditions


def test_tournament_v1_reuses_every_match(copy_stored):
    directory = copy_stored("tournament-v1")
    expected_scores = {row["name"]: float(row["mean_score"]) for row in read_rows(directory / "leaderboard.csv")}
    settings = {"games": 2, "seed": 1, "mazes": [SMALL_MAZE], "move_ms": 1000}
    leaderboard = run_tournament(["starter", "example"], directory, ghosts=["legacy", "random"], workers=1, **settings)
    assert leaderboard.played == []
    assert {standing.name: standing.mean_score for standing in leaderboard.agents} == expected_scores
