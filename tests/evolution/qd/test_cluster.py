"""Custom domains, emitters and archives on a real Dask cluster, on the loopback interface."""

import shutil

import numpy as np
import pytest

from evolution.qd import illuminate, load_map
from evolution.studies import load_study, run_study
from pacman_env.utils.errors import InputError
from tests.helpers.cluster import cluster  # noqa: F401
from tests.helpers.qd import PLUGINS_FILE
from tests.helpers.qd_plugins import Bowl, OneFifth, Rings, SideEffects, add_cauchy_noise, get_corner_genomes

pytestmark = pytest.mark.extra
SETTINGS = {"evaluations": 60, "batch": 20, "seed": 1}


@pytest.fixture
def scheduler(cluster):  # noqa: F811
    return cluster[0]


def test_map_from_a_cluster_equals_the_local_map(scheduler):
    domain = SideEffects()
    local_map = illuminate(domain, workers=1, **SETTINGS).map
    cluster_map = illuminate(domain, scheduler=scheduler, **SETTINGS).map
    assert np.array_equal(cluster_map.elites.scores, local_map.elites.scores)


def test_worker_with_other_package_versions_is_rejected(scheduler, monkeypatch):
    domain = SideEffects()
    domain.packages = ["pytest"]
    monkeypatch.setattr("evolution.qd.evaluator.get_package_versions", lambda domain: {"pytest": "0.1"})
    with pytest.raises(InputError, match=r"a worker has .*pytest.* so results would differ"):
        illuminate(domain, scheduler=scheduler, **SETTINGS)


def test_study_sends_its_plugins_to_the_workers(scheduler, tmp_path):
    shutil.copy(PLUGINS_FILE, tmp_path / "remote.py")
    study_file = tmp_path / "study.toml"
    study_file.write_text(
        'domain = "remote:Bowl"\narchive = "remote:Rings"\nemitter = ["remote:OneFifth", "remote:add_cauchy_noise"]\n'
        'start_from = "remote:get_corner_genomes"\nevaluations = 60\nbatch = 20\nseeds = 1',
        "utf-8",
    )
    assert run_study(load_study(study_file), tmp_path / "out", scheduler=scheduler) == (1, {})
    plugins = {"archive": Rings, "emitter": [OneFifth, add_cauchy_noise], "start_from": get_corner_genomes}
    expected = illuminate(Bowl(), **plugins, **SETTINGS).map
    assert np.array_equal(load_map(tmp_path / "out/default/seed-1").elites.scores, expected.elites.scores)
