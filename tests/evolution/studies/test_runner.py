import json
import shutil
import sys

import pytest

from evolution.domains.sphere import Sphere
from evolution.modular.methods import TrainSettings
from evolution.modular.training import train
from evolution.studies.grid import PRESETS, load_study, make_study
from evolution.studies.jobs import is_finished, make_job
from evolution.studies.runner import run_study
from pacman_env.utils.errors import InputError
from tests.helpers.commands import (
    ROOT,
    enable_eager_checkpoints,
    run_command,
    run_in_process,
    run_python,
    start_command,
    wait_until,
)
from tests.helpers.studies import STUDY, read_results, read_rows, write_study

FAILING_DOMAIN = """
import os
from evolution.domains.sphere import Sphere

class Failing(Sphere):
    def evaluate(self, genomes, seeds):
        if self.options.genes == 4 and os.environ["SHOULD_FAIL"]:
            os._exit(9)
        if self.options.genes == 6 and os.environ["SHOULD_FAIL"]:
            raise ZeroDivisionError("injected failure")
        return super().evaluate(genomes, seeds)
"""


@pytest.fixture(scope="module")
def finished_study(tmp_path_factory):
    directory = tmp_path_factory.mktemp("study")
    assert run_study(load_study(write_study(directory)), directory / "out", workers=1) == (4, {})
    return directory / "out"


def test_run_of_a_study_equals_the_result_of_train(finished_study, tmp_path):
    train(TrainSettings(method="2M", population=6, games=1, generations=3, seed=2), tmp_path)
    assert read_results(tmp_path) == read_results(finished_study / "2M/seed-2")


@pytest.mark.slow
def test_killed_study_resumes_to_the_same_results(finished_study, tmp_path):
    study_directory = tmp_path / "out"
    process = start_command(
        "evolution.study", write_study(tmp_path), "--out", study_directory, **enable_eager_checkpoints(tmp_path)
    )
    wait_until(lambda: list(study_directory.glob("*/seed-2/log.csv")))
    process.kill()
    process.communicate()  # its pipes close when its last child has exited
    assert "report.html" in run_command("evolution.study", "--out", study_directory, "--resume")
    assert read_results(study_directory) == read_results(finished_study)


@pytest.mark.slow
def test_study_without_checkpoints_can_gain_seeds_but_not_generations(finished_study, tmp_path):
    ignore = shutil.ignore_patterns("checkpoint.zip", "front*", "settings.toml")
    study_directory = shutil.copytree(finished_study, tmp_path / "out", ignore=ignore)
    before = {path: path.stat().st_mtime_ns for path in study_directory.glob("*/*/*")}
    rewritten_file = write_study(tmp_path, STUDY.replace('method = ["1M", "2M"]', 'mode = "blended"\nmethod = ["2M"]'))
    assert run_study(load_study(rewritten_file, seeds=3), study_directory).finished == 3
    assert {path: path.stat().st_mtime_ns for path in before} == before
    assert [path.name for path in sorted(study_directory.glob("2M/*"))] == ["seed-1", "seed-2", "seed-3"]
    with pytest.raises(InputError, match=r"has no checkpoint\.zip to continue from"):
        run_study(load_study(rewritten_file, generations=4), study_directory)


def test_other_settings_and_other_directories_are_rejected_without_changes(finished_study, tmp_path):
    before = read_results(finished_study), (finished_study / "study.json").read_bytes()
    with pytest.raises(InputError, match="started with games = 1"):
        run_study(load_study(write_study(tmp_path), games=2), finished_study)
    with pytest.raises(InputError, match="already run 3 generations"):
        run_study(load_study(write_study(tmp_path), generations=2), finished_study)
    with pytest.raises(InputError, match="is not a study"):
        run_study(load_study(write_study(tmp_path)), tmp_path)
    assert (read_results(finished_study), (finished_study / "study.json").read_bytes()) == before


def test_exception_in_a_run_is_reported_and_the_next_run_finishes(tmp_path):
    class FailingSphere(Sphere):
        def evaluate(self, genomes, seeds):
            if self.options.genes == 4:
                raise ZeroDivisionError("injected failure")
            return super().evaluate(genomes, seeds)

    study = make_study(domain=FailingSphere, evaluations=20, seeds=1, grid={"genes": [4, 6]})
    result = run_study(study, tmp_path, workers=1)
    assert result.finished == 1
    assert result.failures["genes-4/seed-1"].endswith("ZeroDivisionError: injected failure")


@pytest.mark.slow
def test_failed_runs_do_not_stop_the_others_and_are_retried(tmp_path):
    (tmp_path / "failing.py").write_text(FAILING_DOMAIN, encoding="utf-8")
    study = write_study(tmp_path, 'domain = "failing:Failing"\nevaluations = 400\nseeds = 1\n[grid]\ngenes = [4, 6, 8]')
    command = ("evolution.study", study, "--out", tmp_path / "out", "--workers", 1)
    process = run_python("-m", *command, SHOULD_FAIL="yes")
    assert process.returncode == 1
    assert "2 of 3 runs failed" in process.stderr.splitlines()[-1]
    crash_row, exception_row = read_rows(tmp_path / "out/failures.csv")
    assert crash_row == {
        "run": "genes-4/seed-1",
        "reason": "its process died, perhaps in a crash or from lack of memory",
    }
    assert exception_row["run"] == "genes-6/seed-1"
    assert exception_row["reason"].endswith("ZeroDivisionError: injected failure")
    assert "Finished runs: 1 of 3" in (tmp_path / "out/report/report.html").read_text(encoding="utf-8")
    assert len(json.loads(run_command(*command, "--json", SHOULD_FAIL=""))["criteria"]) == 3
    assert not (tmp_path / "out/failures.csv").exists()
    assert "failing" not in sys.modules


@pytest.mark.slow
def test_condition_named_after_its_budget_is_never_extended(tmp_path):
    def run_budgets(*budgets):
        run_study(make_study(domain="sphere", genes=4, seeds=1, grid={"evaluations": budgets}), tmp_path, workers=1)

    run_budgets(20)
    before = read_results(tmp_path)
    run_budgets(50)
    assert before.items() < read_results(tmp_path).items()
    assert read_rows(tmp_path / "evaluations-50/seed-1/log.csv")[-1]["evaluations"] == "50"
    error = run_in_process("evolution.study", "--out", tmp_path, "--resume", "--evaluations", 90)
    assert "grid varies the budget" in error


def test_resuming_a_mistyped_directory_starts_no_study(tmp_path):
    error = run_in_process("evolution.study", write_study(tmp_path), "--out", tmp_path / "mistyped", "--resume")
    assert "no study to resume" in error
    assert not (tmp_path / "mistyped").exists()


@pytest.mark.slow
def test_locally_defined_domain_is_sent_to_the_workers(tmp_path):
    class ConstantScore(Sphere):
        def evaluate(self, genomes, seeds):
            scores, features = super().evaluate(genomes, seeds)
            return 0 * scores + 42, features

    assert run_study(make_study(domain=ConstantScore, genes=4, evaluations=20, seeds=1), tmp_path, workers=1) == (1, {})
    assert read_rows(tmp_path / "default/seed-1/log.csv")[-1]["best"] == "42.0"


def test_untrusted_study_does_not_start(tmp_path, reset_trust):
    (tmp_path / "untrusted.py").write_text(FAILING_DOMAIN, encoding="utf-8")
    make_study(domain=f"{tmp_path}/untrusted.py:Failing", evaluations=20, seeds=1).save(tmp_path)
    reset_trust()
    assert "add --trust" in run_in_process("evolution.study", "--out", tmp_path, "--resume")
    assert not (tmp_path / "default").exists()


def test_paper_preset_reproduces_the_published_study(tmp_path, monkeypatch):
    published = ROOT / "docs/results/paper-study"
    study = load_study(PRESETS["paper"], seeds=1, generations=100)
    for name, seed, run_directory in study.iter_runs(published):
        assert is_finished(make_job(study.conditions[name], seed), run_directory)
    monkeypatch.setattr("evolution.modular.training.HELD_OUT_GAME_COUNT", 1)
    train(make_job(study.conditions["blended-MMD"] | {"generations": 3}, 1).settings, tmp_path)
    assert read_results(tmp_path)["log.csv"] == read_results(published / "blended-MMD/seed-1")["log.csv"][:3]


def test_operating_system_files_do_not_block_the_output_directory(tmp_path):
    for name in (".DS_Store", "desktop.ini", "._study.json"):
        (tmp_path / name).write_bytes(b"\0")
    assert run_study(make_study(domain="sphere", genes=4, evaluations=20, seeds=1), tmp_path, workers=1) == (1, {})
