"""Runs on a real Dask cluster."""

import logging
import os
import shutil
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from evolution.domains.retina import Retina
from evolution.qd.run import illuminate
from evolution.runs import cluster as runs_cluster
from evolution.runs.cluster import connect_cluster
from evolution.runs.provenance import read_segments
from evolution.studies.grid import Study, load_study, make_study
from evolution.studies.runner import run_study
from pacman_env.utils.errors import InputError
from tests.helpers import training_plugins
from tests.helpers.cluster import connect_client
from tests.helpers.commands import run_command, run_failing_command, wait_until
from tests.helpers.studies import read_results, read_rows, write_study

pytestmark = pytest.mark.extra
CONSTANT_DOMAIN = """import os, pathlib, dependency
from evolution.domains.sphere import Sphere

with pathlib.Path(__file__).with_name("imports").open("a") as file:
    file.write(f"{os.getpid()} ")

class Constant(Sphere):
    def evaluate(self, genomes, seeds):
        scores, features = super().evaluate(genomes, seeds)
        return 0 * scores + dependency.SCORE, features
"""
CRASHING_DOMAIN = """import psutil
from evolution.domains.sphere import Sphere

class Crash(Sphere):
    def evaluate(self, genomes, seeds):
        if self.options.genes == 6:
            psutil.Process().parent().kill()  # the Dask worker that started this run's process
            psutil.Process().kill()
        return super().evaluate(genomes, seeds)
"""


def test_map_elites_on_a_cluster_matches_the_local_map(cluster, tmp_path):
    address, _ = cluster
    illuminate(Retina(), tmp_path / "local", name="retina", evaluations=3_000, batch=1_000)
    flags = ("--evaluations", 3_000, "--batch", 1_000, "--out", tmp_path / "remote", "--scheduler", address)
    with connect_client(address) as client:
        run_command("evolution.illuminate", "retina", *flags)
        task_counts = client.run(lambda dask_worker: dask_worker.state.executed_count)
    assert sum(task_counts.values()) >= 12
    assert read_results(tmp_path / "remote") == read_results(tmp_path / "local")


def test_user_code_is_sent_to_workers_that_do_not_share_its_directory(cluster, tmp_path):
    (tmp_path / "project").mkdir()
    (tmp_path / "project/dependency.py").write_text("SCORE = 42", encoding="utf-8")
    (tmp_path / "project/constant.py").write_text(CONSTANT_DOMAIN, encoding="utf-8")
    study = load_study(write_study(tmp_path / "project", 'domain = "constant:Constant"\nevaluations = 20\nseeds = 1'))
    assert run_study(study, tmp_path / "out", scheduler=cluster[0]) == (1, {})
    assert read_rows(tmp_path / "out/default/seed-1/log.csv")[-1]["best"] == "42.0"
    assert "constant.py" in read_segments(tmp_path / "out/default/seed-1")[-1].code
    assert (tmp_path / "project/imports").read_text(encoding="utf-8") == f"{os.getpid()} "


def test_sensor_from_a_file_and_local_objective_match_the_local_results(cluster, tmp_path):
    def survival(games):
        return games["ticks"]

    (tmp_path / "my_sensors.py").write_text(
        "def is_left(game, direction):\n    return direction == 3", encoding="utf-8"
    )
    plugins = {"sensors": ["conflict", f"{tmp_path}/my_sensors.py:is_left"], "objectives": ["score", survival]}
    study = make_study(method="2M", population=4, games=1, generations=2, seeds=1, **plugins)
    assert run_study(study, tmp_path / "local") == (1, {})
    (tmp_path / "my_sensors.py").write_text("raise ImportError('a worker must not read this')", encoding="utf-8")
    assert run_study(study, tmp_path / "remote", scheduler=cluster[0]) == (1, {})
    assert read_results(tmp_path / "remote") == read_results(tmp_path / "local")
    assert "best_survival" in read_rows(tmp_path / "remote/default/seed-1/log.csv")[0]


def test_method_from_a_file_matches_the_local_results(cluster, tmp_path):
    shutil.copy(training_plugins.__file__, tmp_path / "climbing.py")
    study = make_study(method=f"{tmp_path}/climbing.py:HillClimber", games=1, generations=2, seeds=1)
    assert run_study(study, tmp_path / "local") == (1, {})
    (tmp_path / "climbing.py").write_text("raise ImportError('a worker must not read this')", encoding="utf-8")
    assert run_study(study, tmp_path / "remote", scheduler=cluster[0]) == (1, {})
    assert read_results(tmp_path / "remote") == read_results(tmp_path / "local")


@pytest.mark.parametrize("library", ["pacman-evolution", "mujoco"])
def test_worker_with_another_version_is_rejected(library, cluster, tmp_path, monkeypatch):
    get_versions = runs_cluster._get_versions

    def get_mismatched_versions(*names):
        versions = get_versions(*names)
        return {name: "0.0" if name == library else version for name, version in versions.items()}

    monkeypatch.setattr(runs_cluster, "_get_versions", get_mismatched_versions)
    hexapod = {"domain": "hexapod", "options": {}}
    with pytest.raises(InputError, match=f"the worker .* has {library} .* and this machine 0.0"):
        run_study(Study(seeds=[1], conditions={"walk": hexapod}), tmp_path / "out", scheduler=cluster[0])
    monkeypatch.setattr(runs_cluster, "_check_workers", lambda *_: None)  # as if the workers had joined later
    with (
        connect_cluster(cluster[0], ["mujoco"]) as executor,
        pytest.raises(InputError, match=f"a worker has {library}"),
    ):
        executor.map(abs, [1])
    assert not (tmp_path / "out").exists()


def test_study_matches_the_local_results_after_a_worker_is_killed(cluster, tmp_path):
    address, ((worker, worker_directory), _) = cluster
    path = write_study(tmp_path, 'population = 6\ngames = 1\nseeds = 1\n[grid]\nmethod = ["neat", "2M", "MMD"]')
    study = load_study(path, generations=120)  # long enough for the kill to fall within a run
    run_study(study, tmp_path / "local")
    run_study(load_study(path, generations=1), tmp_path / "remote")  # so that checkpoints are sent too
    with ThreadPoolExecutor() as pool:
        future = pool.submit(run_study, study, tmp_path / "remote", scheduler=address)
        wait_until(
            lambda: any(log.read_text(encoding="utf-8").count("\n") > 3 for log in worker_directory.glob("*/log.csv"))
        )
        worker.kill()
        assert future.result() == (3, {})
    (partial_log,) = worker_directory.glob("*/log.csv")
    assert len(read_rows(partial_log)) < 120  # the killed worker did not finish
    assert read_results(tmp_path / "remote") == read_results(tmp_path / "local")


def test_unreachable_scheduler_is_rejected_before_any_output(tmp_path):
    command = ("evolution.study", write_study(tmp_path), "--out", tmp_path / "out", "--scheduler")
    with socket.socket() as unconnected_socket:
        unconnected_socket.bind(("127.0.0.1", 0))
        for scheme in ("tcp", "unknown"):
            assert "no Dask scheduler answers" in run_failing_command(
                *command, f"{scheme}://127.0.0.1:{unconnected_socket.getsockname()[1]}"
            )
    assert not (tmp_path / "out").exists()


def test_run_that_kills_its_dask_worker_fails_with_one_line(tmp_path):
    import dask
    from distributed import LocalCluster

    (tmp_path / "crash.py").write_text(CRASHING_DOMAIN, encoding="utf-8")
    study = make_study(domain=f"{tmp_path}/crash.py:Crash", evaluations=20, seeds=1, grid={"genes": [4, 6]})
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": logging.CRITICAL}
    with (
        dask.config.set({"distributed.scheduler.allowed-failures": 0}),
        LocalCluster(n_workers=1, threads_per_worker=1, **options) as local_cluster,
    ):
        result = run_study(study, tmp_path / "out", scheduler=local_cluster.scheduler_address)
    reason = "a Dask worker process died, perhaps in a crash or from lack of memory"
    assert result.failures["genes-6/seed-1"] == reason
    assert result.finished == 1
