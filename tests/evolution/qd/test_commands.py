"""The engine through the commands `evolution.illuminate`, `elite`, `compare` and `study`."""

import csv
import json
import shutil
import tomllib

import msgspec
import numpy as np
import pytest
from PIL import Image

from evolution.domains import Arm, PacMan, Sphere, domain_of
from evolution.qd import criteria, illuminate, load_map
from tests.helpers.commands import ROOT, SMALL_MAZE, run_command, run_in_process, start_command, wait_until
from tests.helpers.qd import PLUGINS_FILE, SMALL_BATCH, read_run_output
from tests.helpers.qd_plugins import Bowl, OneFifth, Rings, add_cauchy_noise, get_corner_genomes

WORDS_SOURCE = """
from dataclasses import dataclass
from evolution.qd.domain import Domain, Feature

@dataclass
class Word:
    letters: str

class Words(Domain):
    features = [Feature("length", 0, 20, 20)]

    def random(self, count, rng):
        return [Word("") for _ in range(count)]

    def vary(self, parents, rng):
        return [Word(parent.letters + "ab"[rng.integers(2)]) for parent in parents]

    def evaluate(self, words, seeds):
        return [word.letters.count("a") for word in words], [[len(word.letters)] for word in words]
"""
SLOPE_SOURCE = """
from evolution.qd import Domain, Feature

class Slope(Domain):
    features = [Feature("x", 0, 1, 5)]
    parallel = "none"

    def random(self, count, rng):
        return rng.random((count, 2))

    def evaluate(self, genomes, seeds):
        return 1 * genomes[:, 1], genomes[:, 0]
"""


@pytest.mark.slow
def test_killed_run_resumes_to_the_same_map(tmp_path):
    run_directory = tmp_path / "killed"
    command = ("evolution.illuminate", "arm", "--json", "--out", run_directory)
    run_command(*command, "--cells", 200, "--evaluations", 3_000)
    process = start_command(*command, "--cells", 200, "--evaluations", 600_000, "--resume")
    wait_until(lambda: "600000" in (run_directory / "settings.toml").read_text("utf-8"))
    process.kill()
    process.communicate()
    summary = json.loads(run_command(*command, "--resume"))
    illuminate(Arm(), tmp_path / "uninterrupted", name="arm", evaluations=600_000, cells=(200,))
    assert read_run_output(run_directory) == read_run_output(tmp_path / "uninterrupted")
    assert summary["evaluations"] == 600_000
    assert 0.7 < summary["filled"] <= 1
    assert summary["seconds"] > 0


def test_run_with_plugins_resumes_from_another_working_directory(tmp_path, monkeypatch, reset_trust):
    (tmp_path / "work").mkdir()
    shutil.copy(PLUGINS_FILE, tmp_path / "work/ideas.py")
    monkeypatch.chdir(tmp_path / "work")
    emitter_flags = ("--emitter", "ideas:OneFifth", "ideas.py:add_cauchy_noise")
    plugin_flags = (*emitter_flags, "--archive", "ideas:Rings", "--start-from", "ideas:get_corner_genomes")
    command = ("evolution.illuminate", "sphere", *plugin_flags, "--genes", 4, "--batch", 20, "--evaluations", 50)
    assert run_in_process(*command, "--out", tmp_path / "run", "--format", "svg") is None
    assert "<svg" in (tmp_path / "run/heatmap.svg").read_text("utf-8")

    monkeypatch.chdir(tmp_path)
    resume_command = ("evolution.illuminate", "sphere", "--out", "run", "--resume", "--evaluations", 200)
    assert run_in_process(*resume_command) is None
    plugins = {"emitter": [OneFifth, add_cauchy_noise], "archive": Rings, "start_from": get_corner_genomes}
    expected = illuminate(Sphere(genes=4), evaluations=200, **plugins, **SMALL_BATCH).map
    assert np.array_equal(load_map("run").elites.genomes, expected.elites.genomes)
    assert "<svg" in (tmp_path / "run/heatmap.svg").read_text("utf-8")

    reset_trust()
    assert "add --trust" in run_in_process(*resume_command)
    assert run_in_process("evolution.elite", "run", "best.pdf") is None  # it imports neither emitters nor the archive
    assert (tmp_path / "best.pdf").read_bytes().startswith(b"%PDF")


@pytest.mark.slow
def test_entry_point_domain_with_object_genomes_runs_in_processes_and_exports(tmp_path, monkeypatch, reset_trust):
    (tmp_path / "words.py").write_text(WORDS_SOURCE, "utf-8")
    distribution = tmp_path / "words-1.dist-info"
    distribution.mkdir()
    (distribution / "METADATA").write_text("Metadata-Version: 2.1\nName: words\nVersion: 1\n", "utf-8")
    (distribution / "entry_points.txt").write_text("[pacman_evolution.domains]\nwords = words:Words\n", "utf-8")
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)

    command = ("evolution.illuminate", "words", "--out", "a")
    assert run_in_process(*command, "--evaluations", 400, "--workers", 1) is None
    run_command(*command, "--evaluations", 1_000, "--resume", "--workers", 2, cwd=tmp_path)
    reference_command = ("evolution.illuminate", "words:Words", "--out", "b")
    assert run_in_process(*reference_command, "--evaluations", 1_000, "--workers", 1) is None
    assert (tmp_path / "a/elites.csv").read_bytes() == (tmp_path / "b/elites.csv").read_bytes()

    reset_trust()
    assert "add --trust" in run_in_process("evolution.elite", "b", "best.json")
    assert run_in_process("evolution.elite", "b", "best.json", "--domain", "words:Words") is None
    assert json.loads((tmp_path / "best.json").read_text("utf-8")) == {"letters": "aaaa"}
    assert run_in_process("evolution.elite", "b", "lineage.png", "--lineage", "--cell", 3) is None
    with Image.open(tmp_path / "lineage.png") as image:
        assert image.width > 300


def test_documented_example_domain_runs(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(ROOT / "docs/examples")
    assert run_in_process("evolution.illuminate", "my_domain:Rastrigin", "--json", "--out", tmp_path) is None
    summary = json.loads(capfd.readouterr().out)
    assert summary["filled"] > 0.99
    assert -20 < summary["best"] <= 0
    assert {"heatmap.png", "progress.png", "map.html", "elites.csv"} <= {path.name for path in tmp_path.iterdir()}


@pytest.mark.usefixtures("skip_report")
def test_option_with_the_name_of_a_setting_needs_a_prefixed_flag(tmp_path):
    command = ("evolution.illuminate", f"{PLUGINS_FILE}:ConflictingOptions", "--evaluations", 20, "--out", tmp_path)
    assert "--search-sigma or --option-sigma" in run_in_process(*command, "--sigma", 3)
    flags = ("--option-sigma", 3, "--search-sigma", 0.5, "--option-workers", 20, "--workers", 1)
    assert run_in_process(*command, *flags) is None
    elite_map = load_map(tmp_path)
    assert elite_map.header.settings.sigma == 0.5
    assert set(elite_map.elites.scores) == {23}


@pytest.mark.usefixtures("skip_report")
def test_config_resolves_relative_mazes_and_derived_options_follow_a_new_mode(tmp_path):
    (tmp_path / "maze.txt").write_text(SMALL_MAZE, "utf-8")
    config = tmp_path / "config.toml"
    config.write_text('evaluations = 2\nrepeats = 1\n[options]\nmazes = ["maze.txt"]\ngames = 1', "utf-8")
    stored_config = tmp_path / "first/settings.toml"
    command = ("evolution.illuminate", "pacman", "--config")
    assert run_in_process(*command, config, "--out", tmp_path / "first") is None
    assert run_in_process(*command, stored_config, "--mode", "interleaved", "--out", tmp_path / "second") is None
    first_map = load_map(tmp_path / "first")
    first_options = first_map.header.settings.options
    second_options = load_map(tmp_path / "second").header.settings.options
    assert isinstance(domain_of(first_map), PacMan)
    assert first_options["mazes"][0].strip() == SMALL_MAZE.strip()
    assert second_options["mazes"] == first_options["mazes"]
    assert second_options["sensors"] != first_options["sensors"]
    assert second_options["sensors"] == msgspec.to_builtins(PacMan(mode="interleaved").options)["sensors"]
    assert "sensors" not in tomllib.loads(stored_config.read_text("utf-8"))["options"]


@pytest.mark.usefixtures("skip_report")
def test_resuming_an_edited_domain_needs_allow_code_change(tmp_path):
    file = tmp_path / "edited_slope.py"
    file.write_text(SLOPE_SOURCE, "utf-8")
    command = ("evolution.illuminate", f"{file}:Slope", "--batch", 10, "--out", tmp_path / "run", "--evaluations")
    assert run_in_process(*command, 20) is None
    assert run_in_process(*command, 30, "--resume") is None
    file.write_text(SLOPE_SOURCE.replace("1 * genomes", "20 * genomes"), "utf-8")
    assert "edited_slope.py changed" in run_in_process(*command, 40, "--resume")
    assert load_map(tmp_path / "run").header.evaluations == 30
    assert run_in_process(*command, 40, "--resume", "--allow-code-change") is None
    segments = json.loads((tmp_path / "run/provenance.json").read_text("utf-8"))["segments"]
    assert segments[-1]["changed_code"] == ["edited_slope.py"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["nowhere"], "unknown domain"),
        (["retina", "--emitter", "gaussian"], "needs rows of real numbers"),
        (["sphere", "--cells", "100000"], "a grid must have at most"),
        (["sphere", "--algorithm", "ea", "--emitter", "cma-mae"], "the algorithm ea cannot use it"),
        (["gym", "--env", "Nothing-v0"], "cannot make the environment"),
    ],
)
def test_invalid_arguments_fail_without_creating_files(arguments, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert message in run_in_process("evolution.illuminate", *arguments)
    assert not any(tmp_path.iterdir())


def test_compare_reports_the_criteria_of_each_algorithm(tmp_path, capfd):
    command = ("evolution.compare", "sphere", "--evaluations", 1_000, "--batch", 50, "--genes", 4, "--cells", 10)
    flags = ("--algorithms", "map-elites", "ea", "--seeds", 1, "--workers", 1, "--out", tmp_path, "--json")
    assert run_in_process(*command, *flags) is None
    rows = json.loads(capfd.readouterr().out)["criteria"]
    assert [row["condition"] for row in rows] == ["map-elites", "ea"]
    expected = criteria([load_map(tmp_path / row["condition"] / "seed-0") for row in rows])
    assert [row["reliability"] for row in rows] == pytest.approx([run.reliability for run in expected])


@pytest.mark.slow
def test_compare_tests_the_criteria_and_can_be_extended(tmp_path):
    command = ("evolution.compare", "sphere", "--evaluations", 5_000, "--batch", 50, "--genes", 10)
    command += ("--out", tmp_path, "--json")
    first_map_file = tmp_path / "map-elites/seed-0/map.zip"
    run_command(*command, "--algorithms", "map-elites", "--seeds", 1, "--workers", 1)
    modification_time = first_map_file.stat().st_mtime_ns
    report = json.loads(run_command(*command, "--algorithms", "map-elites", "ea", "--seeds", 4, "--resume"))
    assert first_map_file.stat().st_mtime_ns == modification_time
    map_elites_medians, ea_medians = report["medians"]
    assert map_elites_medians["coverage"] > ea_medians["coverage"]
    assert report["mann-whitney"][-1]["criterion"] == "qd_score"
    assert report["mann-whitney"][-1]["p"] == pytest.approx(2 / 70)
    for row in csv.DictReader((tmp_path / "report/criteria.csv").read_text("utf-8").splitlines()):
        assert float(row["reliability"]) == pytest.approx(float(row["precision"]) * float(row["coverage"]))


@pytest.mark.slow
def test_study_passes_plugins_to_its_workers(tmp_path, capfd):
    shutil.copy(PLUGINS_FILE, tmp_path / "study_plugins.py")
    study_file = tmp_path / "study.toml"
    study_file.write_text(
        'domain = "study_plugins:Bowl"\narchive = "study_plugins:Rings"\nevaluations = 100\nbatch = 20\nseeds = [3]\n'
        '[grid]\nemitter = ["study_plugins:add_cauchy_noise", ["gaussian", "study_plugins:OneFifth"]]',
        "utf-8",
    )
    assert run_in_process("evolution.study", study_file, "--out", tmp_path / "out", "--workers", 1, "--json") is None
    rows = json.loads(capfd.readouterr().out)["criteria"]
    for row, emitter in zip(rows, (add_cauchy_noise, ["gaussian", OneFifth]), strict=True):
        expected = illuminate(Bowl(), emitter=emitter, archive=Rings, evaluations=100, seed=3, **SMALL_BATCH).map
        actual = load_map(tmp_path / "out" / row["condition"] / "seed-3")
        assert np.array_equal(actual.elites.scores, expected.elites.scores)
