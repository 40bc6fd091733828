import json
import re
import shutil
from typing import NamedTuple

import msgspec
import pytest

from agents.evaluation import evaluate
from agents.networks.network import load_network
from evolution.studies import make_study, write_report
from pacman_env.options import GameOptions
from tests.helpers.commands import DATA, SMALL_MAZE, run_in_process
from tests.helpers.studies import read_rows

STORED_RUN = DATA / "stored/training-v1"
# Synthetic held-out scores and main-module usages, whose statistics have simple exact values.
CHAMPIONS = {
    "1M": [(1_000, 1.0), (2_000, 1.0), (3_000, 1.0)],
    "MT2": [(4_000, 0.8), (5_000, 0.95), (6_000, 0.8)],
    "2M": [(7_000, 0.999), (8_000, 0.95), (9_000, 0.96)],
}


class ChampionStats(NamedTuple):
    """The synthetic held-out results of a champion. The counts are per game."""

    score: float
    main_module_usage: float
    power_pills: float = 8
    ghosts: float = 24


def get_default_stats(condition_name, seed):
    return ChampionStats(1_000 * seed, 0.95)


def write_synthetic_report(directory, study, get_stats=get_default_stats, front=None):
    write_synthetic_results(directory, study, get_stats, front)
    return write_report(directory)


def write_synthetic_results(directory, study, get_stats=get_default_stats, front=None):
    """Write the files of every run of `study`. `front` is the text of front.csv."""
    study.save(directory)
    network = load_network(STORED_RUN / "champion.json")
    scores = json.loads((STORED_RUN / "scores.json").read_text(encoding="utf-8"))
    for name, seed, run_directory in study.iter_runs(directory):
        stats = get_stats(name, seed)
        origin = {"settings": study.conditions[name] | {"seed": seed}}
        msgspec.structs.replace(network, origin=origin).save(run_directory / "champion.json")
        scores["mean_score"] = stats.score
        scores["module_usage"] = [stats.main_module_usage, 1 - stats.main_module_usage]
        scores["power_pills_eaten"] = stats.power_pills
        scores["ghosts_eaten"] = stats.ghosts
        (run_directory / "scores.json").write_text(json.dumps(scores), encoding="utf-8")
        log = f"generation,best_score,best_survival\n1,0,5\n2,{2 * stats.score},9\n"
        (run_directory / "log.csv").write_text(log, encoding="utf-8")
        if front:
            (run_directory / "front.csv").write_text(front, encoding="utf-8")


@pytest.fixture(scope="module")
def page_path(tmp_path_factory):
    def get_stats(condition_name, seed):
        return ChampionStats(*CHAMPIONS[condition_name][seed - 1])

    study = make_study(seeds=3, generations=2, grid={"method": list(CHAMPIONS)})
    directory = tmp_path_factory.mktemp("report") / "R&D study"
    return write_synthetic_report(directory, study, get_stats, "file,score,pill_score,ghost_score\na,1,2,3").page


@pytest.fixture
def skip_drawing(monkeypatch):
    monkeypatch.setattr("evolution.studies.page.encode_figure", lambda *_: b"")


def list_pairs(table, measure="fresh score"):
    return [(row["first"], row["second"]) for row in table if row["measure"] == measure]


def test_tables_contain_the_known_statistics(page_path):
    first = read_rows(page_path.with_name("conditions.csv"))[0]
    assert (first["condition"], float(first["fresh_score"]), float(first["best_parent"])) == ("1M", 2_000, 4_000)
    assert float(first["fresh_margin"]) == pytest.approx(4.3027 * 1_000 / 3**0.5, rel=1e-4)
    assert float(read_rows(page_path.with_name("kruskal-wallis.csv"))[0]["H"]) == pytest.approx(7.2)
    pair = read_rows(page_path.with_name("mann-whitney.csv"))[0]
    assert [float(pair[key]) for key in ("first_wins", "p", "p_bonferroni")] == pytest.approx([0, 2 / 20, 6 / 20])
    families = [
        (row["first"], int(row["first_runs"]), float(row["p"]))
        for row in read_rows(page_path.with_name("families.csv"))
    ]
    assert families == [
        ("modular", 6, pytest.approx(2 / 84)),
        ("preference", 3, pytest.approx(2 / 20)),
        ("luring", 2, pytest.approx(2 / 36)),
    ]


def test_page_is_self_contained_and_escapes_text(page_path):
    page = page_path.read_text(encoding="utf-8")
    assert page.count("<img") == page.count('src="data:image/png') == len(list(page_path.parent.glob("*.png"))) == 6
    assert not re.search(r"href|<script|https?:", page)
    assert "<h1>R&amp;D study</h1>" in page


@pytest.mark.extra
def test_browser_shows_every_figure(page_path):
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto(page_path.as_uri())
        assert page.evaluate("[...document.images].filter(image => image.naturalWidth > 300).length") == 6


def test_only_conditions_with_the_same_game_are_compared(tmp_path, skip_drawing):
    grid = {"ghosts": ["legacy", "random"], "method": ["1M", "2M"]}
    tables = write_synthetic_report(tmp_path, make_study(seeds=2, grid=grid)).tables
    assert list_pairs(tables["mann-whitney"]) == [("legacy-1M", "legacy-2M"), ("random-1M", "random-2M")]
    tables = write_synthetic_report(tmp_path, make_study(seeds=2, method="1M", grid={"ghosts": grid["ghosts"]})).tables
    assert tables["mann-whitney"] == tables["kruskal-wallis"] == tables["families"] == []
    assert not (tmp_path / "report/mann-whitney.csv").exists()


def test_conditions_with_the_same_first_team_are_compared_only_on_held_out_games(tmp_path, skip_drawing):
    study = make_study(seeds=2, method="2M", grid={"ghosts": ["legacy", ["legacy", "starter"], ["starter", "legacy"]]})
    tables = write_synthetic_report(tmp_path, study).tables
    assert list_pairs(tables["mann-whitney"]) == [("legacy", "ghosts-legacy-starter")]
    assert list_pairs(tables["mann-whitney"], "best parent") == []


def test_modules_table_states_each_role(tmp_path, skip_drawing):
    report = write_report(shutil.copytree(DATA / "stored/islands-v1", tmp_path / "run"))
    roles = [row["role"] for row in report.tables["modules"]]
    assert roles == ["otherwise", "options == 0", "any_edible == 1", "power_pills_left == 0"]


def test_other_methods_and_budgets_are_excluded_from_family_and_best_parent_tests(tmp_path, skip_drawing):
    grid = [{"method": ["2M", "MT2", "islands", "splits", "neat"]}, {"method": "MT3", "games": 3}]
    tables = write_synthetic_report(tmp_path, make_study(seeds=2, generations=2, games=1, grid=grid)).tables
    comparisons = [(row["second"], row["first_runs"], row["second_runs"]) for row in tables["families"]]
    assert comparisons == [("multitask", 2, 2), ("not luring", 2, 2)]
    assert list_pairs(tables["mann-whitney"], "best parent") == [("2M", "MT2")]
    assert len(list_pairs(tables["mann-whitney"])) == 15


def test_luring_requires_a_rare_module_power_pills_and_ghosts(tmp_path, skip_drawing):
    cases = [(0.9, 4, 8), (0.899, 4, 8), (0.995, 4, 8), (0.95, 3.9, 12), (0.95, 4, 7.9), (0.95, 0, 0)]
    study = make_study(seeds=len(cases), method="2M")
    report = write_synthetic_report(tmp_path, study, lambda _name, seed: ChampionStats(100, *cases[seed - 1]))
    runs = report.tables["runs"]
    assert [row["lures"] for row in runs] == [True, False, False, False, False, False]
    assert [runs[index]["ghosts_per_power_pill"] for index in (0, 4, 5)] == [2, 1.975, 0]


def test_partly_finished_study_with_uneven_seeds_has_a_report(tmp_path, skip_drawing):
    study = make_study(seeds=2, method="2M", grid=[{"mode": "blended", "seeds": 4}, {"mode": "interleaved"}])
    write_synthetic_results(tmp_path, study)
    shutil.rmtree(tmp_path / "blended/seed-2")
    (tmp_path / "interleaved/seed-1/scores.json").unlink()
    report = write_report(tmp_path)
    assert [row["runs"] for row in report.tables["conditions"]] == [3, 1]
    assert "Finished runs: 4 of 6" in report.page.read_text(encoding="utf-8")


def test_test_game_scores_are_compared_and_cached(tmp_path, skip_drawing, monkeypatch):
    maze = tmp_path / "unseen.txt"
    maze.write_text(SMALL_MAZE, encoding="utf-8")
    tests = {"unseen": {"mazes": [maze], "games": 5}, "starter": {"ghosts": "Starter", "games": 5}}
    study = make_study(seeds=1, method="2M", grid={"ghosts": ["legacy", "random"]}, tests=tests)
    options = GameOptions(ghosts="random", mazes=(str(maze),))
    expected = evaluate(STORED_RUN / "champion.json", options, games=5).mean_score
    maze.unlink()
    tables = write_synthetic_report(tmp_path, study).tables
    assert tables["tests"][1] == {"test": "unseen", "condition": "random", "runs": 1, "score": expected, "margin": None}
    assert [row["measure"] for row in tables["tests-mann-whitney"]] == ["starter"]
    monkeypatch.setattr("evolution.studies.scoring.evaluate", None)
    assert write_report(tmp_path).tables == tables
    write_synthetic_report(tmp_path, msgspec.structs.replace(study, tests={}))
    assert not list(tmp_path.glob("report/tests*"))


@pytest.mark.parametrize(("columns", "panel_count"), [("survival", 1), ("pill_score,survival", 1), ("a,b,survival", 3)])
def test_figures_have_a_panel_per_projection_of_the_objectives(columns, panel_count, tmp_path, skip_drawing):
    front = f"file,score,{columns}\nfront/001.json,1{',2' * len(columns.split(','))}"
    figures = write_synthetic_report(tmp_path, make_study(seeds=1, method="2M"), front=front).figures
    assert len(figures["fronts"].axes) == panel_count
    for name in ("fronts", "objectives"):
        assert figures[name].axes[-1].get_ylabel().endswith("survival in training games")


def test_version_1_run_replays_its_held_out_games_for_the_missing_counts(tmp_path, capsys):
    directory = shutil.copytree(STORED_RUN, tmp_path / "run")
    assert run_in_process("evolution.report", directory, "--json", "--format", "SVG") is None
    (row,) = json.loads(capsys.readouterr().out)["runs"]
    expected = evaluate(STORED_RUN / "champion.json")
    assert (row["fresh_score"], row["power_pills"]) == (expected.mean_score, expected.power_pills_eaten)
    assert "held-out games" in (directory / "report/scores.svg").read_text(encoding="utf-8")
    assert not list(directory.glob("report/*.png"))


def test_notebook_shows_a_short_summary_and_a_figure(tmp_path, skip_drawing):
    report = write_report(shutil.copytree(DATA / "stored/illumination-v1", tmp_path / "run"))
    text, image = report._repr_html_().split("<img")
    assert "map-elites" in text
    assert len(text) + len(repr(report)) < 1_000
    assert "image/png" in image


def test_directory_without_a_run_is_rejected(tmp_path):
    assert "is not the directory of a study or a run" in run_in_process("evolution.report", tmp_path)
