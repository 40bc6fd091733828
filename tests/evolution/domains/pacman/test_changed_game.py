import json

import msgspec
import numpy as np
import pytest

from agents.agent import load_agent
from agents.evaluation import evaluate
from agents.networks.module_rules import rewrite_rules_for_zero_sensor
from agents.networks.network import load_network
from evolution.domains import domain_of
from evolution.domains.pacman.changed_game import SHIPPED_MAP, ChangedGame, disable_sensor
from evolution.qd import load_map
from evolution.qd.genome_space import GenomeSpace
from pacman_env.options import GameOptions
from tests.helpers.commands import MULTITASK_NETWORK, run_in_process


def compute_scores(network):
    return evaluate(network, games=4).per_game["score"].tolist()


def test_disabled_sensor_is_equivalent_to_zero_weights():
    network = load_network(MULTITASK_NETWORK)
    sensor_index = network.sensor_names.index("pill_distance")
    links = [(source, target, 0.0 if source == sensor_index else weight) for source, target, weight in network.links]
    damaged_scores = compute_scores(disable_sensor(network, "pill_distance"))
    assert damaged_scores == compute_scores(msgspec.structs.replace(network, links=links))
    assert damaged_scores != compute_scores(network)


def test_disabled_sensor_is_zero_in_module_rules():
    rules = ["options == 0 and threats >= 1", "options > 2", "always"]
    assert rewrite_rules_for_zero_sensor(rules, (), "options") == ("always and threats >= 1", "never", "always")
    network = disable_sensor(load_agent("paper-multitask").network, "any_edible")
    assert evaluate(network, games=4).module_usage == [1, 0]


def test_shipped_map_has_many_high_scoring_elites():
    assert (load_map(SHIPPED_MAP).elites.scores > 10_000).sum() >= 50


@pytest.mark.slow
def test_best_elite_of_the_shipped_map_scores_22000_on_held_out_games():
    elite_map = load_map(SHIPPED_MAP)
    domain = domain_of(elite_map)
    genome = elite_map.decode_genomes(GenomeSpace(domain))[elite_map.best()]
    report = evaluate(domain.build_network(genome), games=200, seed=7)
    assert report.mean_score + report.margin_95 > 22_000


@pytest.mark.slow
def test_adaptation_to_other_ghosts_improves_the_score_and_writes_an_agent(tmp_path, monkeypatch):
    monkeypatch.setattr("agents.evaluation.DEFAULT_GAME_COUNT", 100)
    monkeypatch.setattr("agents.view.video.MAX_VIDEO_TICKS", 20)
    flags = ("--ghosts", "random", "--damage", "pills_left", "--trials", 8, "--games", 10, "--seed", 3, "--json")
    assert run_in_process("evolution.adapt", "pacman", *flags, "--out", tmp_path) is None
    result = json.loads((tmp_path / "result.json").read_text(encoding="utf-8"))
    assert result["trials"] == 8
    assert result["adapted_score"] > result["unadapted_score"]
    report = evaluate(tmp_path / "adapted.json", seed=3)
    assert report.ghosts == "random"
    assert report.mean_score == result["adapted_score"]
    assert {"before-after.gif", "predictions.png", "trials.csv"} <= {path.name for path in tmp_path.iterdir()}


def test_trial_plays_the_changed_game_and_is_independent_of_the_worker_count():
    changes = {"mazes": [2], "mode": "interleaved"}
    serial_task = ChangedGame(load_map(SHIPPED_MAP), changes, games=4, workers=1)
    parallel_task = ChangedGame(load_map(SHIPPED_MAP), changes, games=4, workers=2)
    assert load_agent(serial_task.build_network(0)).options() == GameOptions(**changes)
    serial_scores = serial_task.measure(0, np.random.default_rng(1))
    parallel_scores = parallel_task.measure(0, np.random.default_rng(1))
    assert serial_scores.tolist() == parallel_scores.tolist()
