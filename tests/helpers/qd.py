"""Domains and assertions that the tests of `evolution.qd` share."""

import csv

import numpy as np
import pytest

from evolution.qd import Domain, Feature, Search, illuminate, load_map
from evolution.qd.genome_space import GenomeSpace
from pacman_env.utils.errors import InputError
from tests.helpers import qd_plugins

PLUGINS_FILE = qd_plugins.__file__
SMALL_BATCH = {"batch": 20, "workers": 1}


class Plane(Domain):
    """The first two genes are the features, on axes of different ranges and resolutions. The third is the score."""

    features = (Feature("x", 0, 1, 4), Feature("y", -100, 100, 2))
    floor = 0
    parallel = "none"

    def random(self, count, rng):
        return rng.uniform((0, -100, 0), (1, 100, 1), (count, 3))

    def evaluate(self, genomes, seeds):
        return genomes[:, 2], genomes[:, :2]

    def cell_names(self):
        return ["a", "b", "c"]


class NoisyPlane(Plane):
    """The standard deviation of the noise equals the range of the true scores."""

    features = (Feature("x", 0, 1, 10), Feature("y", -100, 100, 5))
    noisy = True
    bounds = ((0, -100, 0), (1, 100, 1))

    def evaluate(self, genomes, seeds):
        noise = np.random.default_rng(seeds).normal(size=(2, len(seeds)))
        return genomes[:, 2] + noise[0], genomes[:, :2] + noise[1, :, None] * (0.02, 0)


class Line(qd_plugins.Bowl):
    """The first gene is the feature, and the second is the score."""

    features = (Feature("x", 0, 1, 50),)
    bounds = None
    floor = 0

    def evaluate(self, genomes, seeds):
        return genomes[:, 1], genomes[:, 0]


def make_bowl(**overrides):
    """Return an instance of a subclass of `Bowl` with the class attributes `overrides`."""
    return type("CustomBowl", (qd_plugins.Bowl,), overrides)()


def make_evaluate(function):
    """Return a method `evaluate` that returns `function(genomes)`."""
    return lambda self, genomes, seeds: function(genomes)


def make_search_with_results(scores, features, **settings):
    """Return a search on `Plane` whose first batch had these results."""
    search = Search(Plane(), batch=len(scores), **settings)
    search.ask()
    search.tell(scores, features)
    return search


def run_batch(search, limit=None):
    """Run one ask/tell step, and return its genomes."""
    genomes = search.ask(limit)
    search.tell(*search.domain.evaluate(genomes, search.seeds(len(genomes))))
    return genomes


def get_scores_by_cell(search):
    return dict(zip(search.archive.cells.tolist(), search.archive.elites.scores.tolist(), strict=True))


def read_run_output(run_directory):
    """Return the bytes of a run's map, and its log without the wall times."""
    rows = csv.DictReader((run_directory / "log.csv").read_text("utf-8").splitlines())
    log = [{column: value for column, value in row.items() if "seconds" not in column} for row in rows]
    return (run_directory / "map.zip").read_bytes(), log


def assert_run_contract(domain, directory, budget=400, resumed_workers=1, **settings):
    """Assert that a resumed run writes the same bytes as an uninterrupted one, and that its map loads completely.

    Returns the result of the uninterrupted run, which is stored in `directory / "uninterrupted"`.
    """
    settings = {"batch": 20, "seed": 3, "allow_unused_settings": True} | settings
    result = illuminate(domain, directory / "uninterrupted", evaluations=budget, workers=1, **settings)
    illuminate(domain, directory / "resumed", evaluations=budget // 2 + 3, workers=1, **settings)
    illuminate(domain, directory / "resumed", evaluations=budget, workers=resumed_workers, resume=True, **settings)
    assert read_run_output(directory / "resumed") == read_run_output(directory / "uninterrupted")
    loaded_map = load_map(directory / "resumed")
    assert repr(loaded_map.decode_genomes(GenomeSpace(domain)).tolist()) == repr(result.map.elites.genomes.tolist())
    assert np.array_equal(loaded_map.cells, result.map.cells)
    assert loaded_map.elites.size > 0
    assert len(set(loaded_map.cells)) == loaded_map.elites.size
    assert loaded_map.qd_score == pytest.approx(result.log[-1]["qd_score"])
    assert result.log[-1]["evaluations"] == budget
    return result


def assert_results_are_reproducible(result):
    """Assert that evaluating the elites again returns their stored scores and features."""
    elites = result.map.elites
    scores, features = result.domain.evaluate(elites.genomes, np.zeros(elites.size, np.uint64))
    assert np.array_equal(scores, elites.scores)
    assert np.array_equal(np.ravel(features), elites.features.ravel())


def assert_rejected_before_run(domain, message, directory, **settings):
    """Assert that `illuminate` raises an `InputError` that matches `message`, and creates no run directory."""
    with pytest.raises(InputError, match=message):
        illuminate(domain, directory / "run", evaluations=100, **SMALL_BATCH, **settings)
    assert not (directory / "run").exists()
