import numpy as np
import pytest

from evolution.qd import Search, illuminate, map_of
from pacman_env.utils.errors import InputError
from tests.helpers.qd import SMALL_BATCH, Plane, assert_rejected_before_run, assert_run_contract, run_batch
from tests.helpers.qd_plugins import Bowl, OneFifth


def test_calls_out_of_order_are_rejected():
    search = Search(Bowl(), batch=3)
    genomes = search.ask()
    for call in (search.ask, search.state, lambda: search.add(genomes)):
        with pytest.raises(InputError, match="call tell with the results of the pending batch first"):
            call()
    results = Bowl().evaluate(genomes, None)
    search.tell(*results)
    with pytest.raises(InputError, match="call ask first"):
        search.tell(*results)
    assert search.evaluations == 3


@pytest.mark.parametrize(
    ("scores", "features", "message"),
    [
        ([1, np.nan], [(0, 0), (0, 0)], "score of genome 1 .* NaN"),
        ([1, 1], [(0, np.nan), (0, 0)], "feature of genome 0 .* NaN"),
        ([1], [(0, 0)], r"expected scores of shape \(2,\)"),
    ],
)
def test_invalid_results_are_rejected_and_the_batch_stays_pending(scores, features, message):
    search = Search(Plane(), batch=2)
    with pytest.raises(InputError, match="call ask first"):
        search.tell(scores, features)
    search.ask()
    with pytest.raises(InputError, match="called twice"):
        search.ask()
    with pytest.raises(InputError, match=message):
        search.tell(scores, features)
    search.tell([1, 1], [(0, 0), (0, 0)])
    assert search.evaluations == 2


def test_added_genomes_are_evaluated_first_and_become_parents():
    search = Search(Bowl(), batch=3)
    search.add([[0, 0, 0, 0]] * 4)
    assert [len(run_batch(search)) for _ in range(3)] == [3, 1, 3]
    elite_map = map_of(search)
    assert elite_map.elites.scores.max() == -1
    assert {elite_map.get_lineage(row).ids[0] for row in range(elite_map.elites.size)} == {0}


def test_start_from_accepts_a_map_its_file_or_its_genomes(tmp_path):
    elite_map = illuminate(Bowl(), evaluations=20, **SMALL_BATCH).map
    elite_map.save(tmp_path / "map.zip")
    for source in (elite_map, tmp_path / "map.zip", elite_map.elites.genomes):
        result = illuminate(Bowl(), start_from=source, evaluations=elite_map.elites.size, **SMALL_BATCH)
        assert np.array_equal(result.map.elites.genomes, elite_map.elites.genomes)


def test_run_that_starts_from_genomes_satisfies_run_contract(tmp_path):
    assert_run_contract(Bowl(), tmp_path, 100, start_from=Bowl().random(45, np.random.default_rng(0)))


@pytest.mark.parametrize(
    ("shape", "message"),
    [((2, 5), r"start_from provided float64 genomes of shape \(2, 5\)"), ((101, 4), "too small for the 101 genomes")],
)
def test_invalid_start_from_is_rejected_before_the_run(shape, message, tmp_path):
    assert_rejected_before_run(Bowl(), message, tmp_path, start_from=np.zeros(shape))


@pytest.mark.parametrize(
    "settings",
    [
        {"emitter": ["gaussian", "iso-line"], "line_sigma": 0.5},
        {"emitter": OneFifth, "instances": 2},
        {"algorithm": "novelty", "neighbours": 3},
    ],
)
def test_setting_that_any_component_may_read_is_not_unused(settings):
    assert Search(Bowl(), **settings).find_unused_settings() == []
