"""The behavior that the run driver provides to both training and illumination."""

from pathlib import Path

import pytest

from evolution.domains.sphere import Sphere
from evolution.modular.methods import TrainSettings
from evolution.modular.training import train
from evolution.qd.run import illuminate
from evolution.runs.driver import Run
from pacman_env.utils.errors import InputError
from tests.helpers.commands import run_in_process
from tests.helpers.studies import read_results


def run_training(generation_count, out=None, **options):
    settings = TrainSettings(method="2M", population=4, games=1, generations=generation_count)
    return train(settings, out, workers=1, **options)


def run_illumination(generation_count, out=None, **options):
    """The last generation is a partial batch."""
    return illuminate(Sphere(genes=4), out, evaluations=10 * generation_count - 5, batch=10, workers=1, **options)


@pytest.fixture(params=[run_training, run_illumination])
def run_search(request):
    return request.param


def drop_timings(rows):
    return [{name: value for name, value in row.items() if "seconds" not in name} for row in rows]


def test_run_without_directory_writes_nothing_and_calls_callback_each_generation(run_search, tmp_path):
    generations = []
    result = run_search(3, callback=generations.append)
    assert len(generations) == 3
    assert drop_timings(generations) == drop_timings(result.log)
    assert isinstance(generations[0].run, Run)
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize("directory_name", ["mistyped", "."])
def test_resume_without_stored_run_starts_none(run_search, directory_name, tmp_path):
    with pytest.raises(InputError, match="no run to resume"):
        run_search(1, tmp_path / directory_name, resume=True)
    assert not any(tmp_path.iterdir())


def test_resume_flag_without_stored_run_starts_none(tmp_path):
    assert "no run to resume" in run_in_process("evolution.train", "--generations", 1, "--out", "mistyped", "--resume")
    assert not any(tmp_path.iterdir())


def test_results_without_checkpoint_are_never_replaced(run_search, tmp_path):
    run_search(1, tmp_path)
    for name in ("checkpoint.zip", "log.csv"):
        (tmp_path / name).unlink()
    expected = read_results(tmp_path)
    with pytest.raises(InputError, match="cannot resume"):
        run_search(2, tmp_path, resume=True)
    with pytest.raises(InputError, match="add resume=True"):
        run_search(2, tmp_path)
    assert read_results(tmp_path) == expected


def test_interrupt_while_extending_budget_keeps_finished_results(run_search, tmp_path):
    def raise_interrupt(generation):
        if len(generation.run.log) == 4:
            raise KeyboardInterrupt

    resumed_directory = tmp_path / "resumed"
    run_search(2, resumed_directory)
    finished_results = read_results(resumed_directory)
    with pytest.raises(KeyboardInterrupt):
        run_search(6, resumed_directory, resume=True, callback=raise_interrupt)
    interrupted_results = read_results(resumed_directory)
    assert len(interrupted_results.pop("log.csv")) == 4
    del finished_results["log.csv"]
    assert interrupted_results == finished_results

    run_search(6, resumed_directory, resume=True)
    run_search(6, tmp_path / "uninterrupted")
    assert read_results(resumed_directory) == read_results(tmp_path / "uninterrupted")
    assert not list(tmp_path.rglob("latest.json"))


def test_log_file_locked_on_windows_loses_no_work(run_search, tmp_path, monkeypatch):
    original_replace = Path.replace

    def replace_unless_log(source, target):
        if target.name == "log.csv":
            raise PermissionError(13, "Access is denied")
        return original_replace(source, target)

    generations = []
    with monkeypatch.context() as patch, pytest.raises(PermissionError, match="close it in any program"):
        patch.setattr(Path, "replace", replace_unless_log)
        run_search(4, tmp_path / "resumed", callback=generations.append)
    assert len(generations) >= 3

    run_search(4, tmp_path / "resumed", resume=True, callback=generations.append)
    run_search(4, tmp_path / "uninterrupted")
    assert len(generations) == 4
    assert read_results(tmp_path / "resumed") == read_results(tmp_path / "uninterrupted")
