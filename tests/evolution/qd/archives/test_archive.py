import numpy as np
import pytest

from evolution.qd import DISCARD, Archive, Search, illuminate, load_map
from evolution.qd.settings import ARCHIVES
from tests.helpers.qd import (
    PLUGINS_FILE,
    SMALL_BATCH,
    assert_rejected_before_run,
    assert_run_contract,
    get_scores_by_cell,
    make_bowl,
    make_search_with_results,
)
from tests.helpers.qd_plugins import Bowl, BowlWithVary, Quartiles, Rings, add_cauchy_noise


def make_archive_class(**attributes):
    return type("CustomArchive", (Archive,), attributes)


@pytest.mark.parametrize("noisy", [False, True])
@pytest.mark.parametrize("archive", [*ARCHIVES, Rings, pytest.param(f"{PLUGINS_FILE}:Quartiles", id="reference")])
def test_archive_satisfies_run_contract(archive, noisy, tmp_path):
    domain = BowlWithVary()
    domain.noisy = noisy and archive != "every-cell"
    result = assert_run_contract(domain, tmp_path, archive=archive, cells=5, repeats=1)
    elite_map = load_map(tmp_path / "uninterrupted")
    scores, features = domain.evaluate(elite_map.elites.genomes, None)
    expected_scores = features[np.arange(2), elite_map.cells] if archive == "every-cell" else scores
    assert elite_map.elites.scores == pytest.approx(expected_scores)
    plotted_scores = elite_map.heat_map().axes[0].images[0].get_array()
    assert set(plotted_scores.compressed()) == set(result.map.elites.scores)


def test_child_replaces_elite_only_with_strictly_higher_score():
    search = make_search_with_results([1, 3, 3, 2, DISCARD], [(0.1, -50), (0.2, -1), (0.0, -9), (0.9, 50), (0.3, 0)])
    assert get_scores_by_cell(search) == {0: 3, 7: 2}
    assert search.archive.elites.ids.tolist() == [1, 3]
    genomes = search.ask()
    search.tell([3, 2.5, -4, 0, 0], [(0.1, -50), (1.0, 100), (0.3, 0), (0.1, -1), (0.1, -1)])
    assert get_scores_by_cell(search) == {0: 3, 7: 2.5, 3: -4}
    assert search.archive.qd_score == 5.5
    assert search.archive.elites.ids.tolist() == [1, 6, 7]
    assert np.array_equal(search.archive.elites.genomes[1:], genomes[1:3])


@pytest.mark.parametrize(
    ("declared_floor", "expected_floor", "expected_qd_score"), [(None, -1, 5), (0, 0, 3), (-9, -9, 29), (3, -1, 5)]
)
def test_declared_floor_is_a_cutoff_until_most_elites_are_below_it(declared_floor, expected_floor, expected_qd_score):
    search = Search(make_bowl(floor=declared_floor))
    search.add(np.zeros((3, 4)), [-1, 1, 2], [(-2, 0), (0, 0), (2, 0)])
    assert search.archive.floor == expected_floor
    assert search.archive.qd_score == expected_qd_score


def test_custom_cells_of_determines_the_cells():
    elites = illuminate(Bowl(), archive=Rings, evaluations=600, **SMALL_BATCH).map.elites
    assert (np.linalg.norm(elites.features, axis=1) * 2).astype(int).tolist() == [0, 1, 2, 3, 4]


def test_custom_admits_can_reject_solutions():
    elites = illuminate(Bowl(), archive=Quartiles, evaluations=600, **SMALL_BATCH).map.elites
    assert (elites.features[:, 1] > 0).all()


def test_custom_admits_can_replace_a_better_elite():
    class AdmitAll(Rings):
        def admits(self, solutions, gains):
            return np.ones(solutions.size, bool)

    search = Search(Bowl(), archive=AdmitAll)
    search.add(np.zeros((1, 4)), [5], [(0, 0)])
    search.add(np.ones((3, 4)), [1, 2, -np.inf], [(0, 0)] * 3)
    assert search.archive.elites.scores.tolist() == [2]


def test_archive_that_modifies_its_arguments_does_not_change_the_map():
    class OverwritingRings(Rings):
        def update(self, solutions):
            solutions.scores.sort()
            solutions.genomes[:] = 0

        def admits(self, solutions, gains):
            solutions.features[:] = 0
            return gains > 0

    expected = illuminate(Bowl(), archive=Rings, evaluations=100, **SMALL_BATCH).map.elites
    actual = illuminate(Bowl(), archive=OverwritingRings, evaluations=100, **SMALL_BATCH).map.elites
    assert all(map(np.array_equal, actual, expected, strict=True))


@pytest.mark.parametrize(
    ("archive", "message"),
    [
        (add_cauchy_noise, "not a subclass of evolution.qd.Archive"),
        (make_archive_class(), "CustomArchive.cell_count must be .* from 1 to .*, not 0"),
        (make_archive_class(cell_count=3), "needs a method cells_of"),
        (make_archive_class(cell_count=3, cells_of=lambda self, features: [3] * len(features)), "from 0 to 2"),
        (make_archive_class(cell_count=3, cells_of=lambda self, features: features[:, 0]), "from 0 to 2"),
    ],
)
def test_invalid_archive_is_rejected_before_the_run(archive, message, tmp_path):
    assert_rejected_before_run(Bowl(), message, tmp_path, archive=archive)
