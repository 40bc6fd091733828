import json

import numpy as np
import pytest

from evolution.domains import Retina, Sphere
from evolution.qd import Gaussian, illuminate, load_map
from pacman_env.utils.errors import InputError
from pacman_env.utils.provenance import get_provenance
from tests.helpers.commands import run_python
from tests.helpers.qd import (
    SMALL_BATCH,
    Line,
    NoisyPlane,
    assert_rejected_before_run,
    make_bowl,
    make_evaluate,
    read_run_output,
)
from tests.helpers.qd_plugins import Bowl, add_cauchy_noise

SCRIPT = """
import sys
from dataclasses import dataclass
from typing import Annotated
import msgspec
from evolution.qd import Domain, Feature, illuminate

@dataclass
class Path:
    steps: tuple

class Walks(Domain):
    class Options(msgspec.Struct):
        start: Annotated[int, msgspec.Meta(ge=0)] = 0

    features = [Feature("length", 0, 9, 9)]

    def random(self, count, rng):
        return [Path(((0, self.options.start),))] * count

    def evaluate(self, paths, seeds):
        return [sum(dict(set(path.steps)).values()) for path in paths], [len(path.steps) for path in paths]

def extend_paths(parents, rng):
    return [Path((*parent.steps, (len(parent.steps), STRIDE))) for parent in parents]

if __name__ == "__main__":
    STRIDE = 2
    budget = int(sys.argv[1])
    result = illuminate(
        Walks(), "run", emitter=extend_paths, batch=50, evaluations=budget, resume=budget > 100, workers=2
    )
    print(result.map.elites.genomes[-1])
"""


@pytest.mark.parametrize(
    ("domain", "settings"),
    [
        pytest.param(Sphere(genes=6), {"emitter": "gaussian", "subdivide_at": (300, 1_500), "cells": (5,)}, id="grid"),
        pytest.param(Sphere(genes=6), {"algorithm": "novelty"}, id="novelty"),
        pytest.param(Sphere(genes=6), {"algorithm": "ea-diversity"}, id="ea-diversity"),
        pytest.param(Sphere(genes=6), {"algorithm": "random"}, id="random"),
        pytest.param(NoisyPlane(), {}, id="noisy"),
        pytest.param(Retina(), {"initial": 100}, id="retina"),
    ],
)
def test_resuming_with_larger_budgets_matches_an_uninterrupted_run(domain, settings, tmp_path):
    result = illuminate(domain, tmp_path / "uninterrupted", evaluations=2_000, batch=60, workers=1, **settings)
    for budget in (25, 1_111, 2_000, 2_000):
        resume = budget > 25
        illuminate(domain, tmp_path / "resumed", evaluations=budget, batch=60, workers=3, resume=resume, **settings)
    assert read_run_output(tmp_path / "resumed") == read_run_output(tmp_path / "uninterrupted")
    assert result.log[-1]["evaluations"] == 2_000
    loaded_map = load_map(tmp_path / "uninterrupted")
    assert all(map(np.array_equal, loaded_map.elites, result.map.elites, strict=True))
    assert np.array_equal(loaded_map.cells, result.map.cells)


def test_emitter_instance_resumes_only_with_the_same_arguments(tmp_path):
    illuminate(Bowl(), tmp_path, emitter=Gaussian(0.3), evaluations=40, **SMALL_BATCH)
    illuminate(Bowl(), tmp_path, emitter=Gaussian(0.3), evaluations=60, resume=True, **SMALL_BATCH)
    with pytest.raises(InputError, match="was started with emitter"):
        illuminate(Bowl(), tmp_path, emitter=Gaussian(0.4), evaluations=80, resume=True, **SMALL_BATCH)


@pytest.mark.slow
def test_classes_of_a_script_run_on_workers_and_resume_in_a_new_process(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT, "utf-8")
    first_process = run_python("script.py", 100, cwd=tmp_path)
    assert first_process.stdout == "Path(steps=((0, 0), (1, 2)))\n", first_process.stderr
    second_process = run_python("script.py", 150, cwd=tmp_path)
    assert second_process.stdout == "Path(steps=((0, 0), (1, 2), (2, 2)))\n", second_process.stderr


@pytest.mark.parametrize("declared_floor", [None, 0, -np.inf])
def test_floor_drops_to_the_lowest_elite_score_for_the_entire_log(declared_floor, tmp_path):
    scores_by_evaluations = {}

    def record_scores(row):
        scores_by_evaluations[row["evaluations"]] = row.run.search.archive.elites.scores.copy()

    domain = make_bowl(floor=declared_floor)
    result = illuminate(domain, tmp_path, evaluations=1_000, callback=record_scores, **SMALL_BATCH)
    floor = load_map(tmp_path).header.floor
    assert floor == min(scores.min() for scores in scores_by_evaluations.values())
    for row in result.log:
        assert row["qd_score"] == pytest.approx((scores_by_evaluations[row["evaluations"]] - floor).sum())


@pytest.mark.parametrize("resume", [False, True])
def test_earlier_qd_scores_are_exact_after_a_declared_floor_drops(resume, tmp_path):
    scores = [5, 3, -2, -10, -10, -10]  # after the first batch only one elite is below the floor, which then stays
    genomes = np.array([[index / 10, score, 0, 0] for index, score in enumerate(scores)])

    def get_genomes(domain):
        return genomes

    def raise_interrupt(row):
        raise KeyboardInterrupt

    settings = {"start_from": get_genomes, "batch": 3, "evaluations": 6}
    if resume:
        with pytest.raises(KeyboardInterrupt):
            illuminate(Line(), tmp_path, callback=raise_interrupt, **settings)
    result = illuminate(Line(), tmp_path, resume=resume, **settings)
    assert result.map.header.floor == -10
    assert [row["qd_score"] for row in result.log] == [15 + 13 + 8, 15 + 13 + 8]


def test_callback_cannot_change_the_stored_settings(tmp_path):
    def change_settings(row):
        row.run.settings.options["genes"] = 8
        row.run.search.domain.options.genes = 6
        for settings in (row.run.settings, row.run.search.settings):
            with pytest.raises(AttributeError, match="immutable"):
                settings.sigma = 9

    illuminate(Sphere(genes=4), tmp_path, evaluations=100, callback=change_settings, **SMALL_BATCH)
    settings = load_map(tmp_path).header.settings
    assert settings.options == {"genes": 4}
    assert settings.sigma == 0.5


@pytest.mark.parametrize(
    ("settings", "unused_name"),
    [
        ({"line_sigma": 0.5}, "line_sigma"),
        ({"instances": 2}, "instances"),
        ({"emitter": "es", "learning_rate": 0.5}, "learning_rate"),
        ({"emitter": add_cauchy_noise, "sigma": 0.5}, "sigma"),
        ({"emitter": Gaussian(0.3), "sigma": 0.5}, "sigma"),
        ({"algorithm": "random", "emitter": add_cauchy_noise}, "emitter"),
        ({"algorithm": "ea", "neighbours": 3}, "neighbours"),
        ({"local_competition": False}, "local_competition"),
        ({"repeats": 2}, "repeats"),
    ],
)
def test_unused_setting_is_rejected_before_the_run(settings, unused_name, tmp_path):
    assert_rejected_before_run(Bowl(), f"{unused_name}.* has no effect", tmp_path, **settings)


def test_map_and_run_record_the_library_versions(tmp_path):
    illuminate(Bowl(), tmp_path, evaluations=100, **SMALL_BATCH)
    (segment,) = json.loads((tmp_path / "provenance.json").read_text("utf-8"))["segments"]
    assert segment["versions"] == get_provenance()
    assert load_map(tmp_path).header.provenance == get_provenance()


def test_elites_are_reevaluated_when_a_package_version_changes(tmp_path, monkeypatch):
    illuminate(make_bowl(packages=["numpy"]), tmp_path, evaluations=100, **SMALL_BATCH)
    old_map = load_map(tmp_path)
    assert old_map.header.packages == {"numpy": np.__version__}
    monkeypatch.setattr("importlib.metadata.version", lambda name: "9.9")
    domain = make_bowl(packages=["numpy"], evaluate=make_evaluate(lambda genomes: (genomes[:, 3], genomes[:, :2])))
    new_map = illuminate(domain, tmp_path, evaluations=100, resume=True, **SMALL_BATCH).map
    assert new_map.header.packages == {"numpy": "9.9"}
    assert np.array_equal(new_map.elites.scores, old_map.elites.genomes[:, 3])


def test_illuminate_restores_the_global_numpy_rng():
    expected_key = np.random.get_state()[1].tolist()  # noqa: NPY002
    illuminate(Bowl(), evaluations=40, **SMALL_BATCH)
    assert np.random.get_state()[1].tolist() == expected_key  # noqa: NPY002


@pytest.mark.extra
def test_illuminate_restores_the_global_torch_rng():
    import torch

    expected_state = torch.get_rng_state()
    illuminate(Bowl(), evaluations=100, **SMALL_BATCH)
    assert torch.equal(torch.get_rng_state(), expected_state)
