import pytest
from scipy.spatial import distance

from evolution.domains import Sphere
from evolution.qd import Search, illuminate
from evolution.qd.emitters import selection
from evolution.qd.settings import ALGORITHMS
from pacman_env.utils.errors import InputError
from tests.helpers.qd import SMALL_BATCH, make_bowl, make_evaluate
from tests.helpers.qd_plugins import Bowl, OneFifth, add_cauchy_noise


def test_baselines_trade_off_best_score_and_coverage():
    best_scores = {}
    coverage = {}
    for algorithm in ALGORITHMS:
        last_row = illuminate(Sphere(genes=20), algorithm=algorithm, batch=100, evaluations=20_000).log[-1]
        best_scores[algorithm] = last_row["best"]
        coverage[algorithm] = last_row["filled"]
    assert max(best_scores, key=best_scores.get) == "ea"
    assert min(best_scores, key=best_scores.get) == "random"
    for algorithm in ("map-elites", "ea-diversity", "novelty"):
        assert coverage[algorithm] > 2 * coverage["ea"]


def test_baseline_can_use_a_variation_function():
    ea_result = illuminate(Bowl(), algorithm="ea", emitter=add_cauchy_noise, evaluations=900, **SMALL_BATCH)
    random_result = illuminate(Bowl(), algorithm="random", evaluations=900, **SMALL_BATCH)
    assert ea_result.log[-1]["best"] > -1.01
    assert random_result.log[-1]["best"] < -1.01


def test_baseline_rejects_an_emitter_that_selects_its_own_parents():
    with pytest.raises(InputError, match="the algorithm ea cannot use it"):
        Search(Bowl(), algorithm="ea", emitter=OneFifth)


@pytest.mark.slow
def test_diversity_in_a_large_population_is_measured_on_a_sample(monkeypatch):
    distance_counts = []
    original_cdist = distance.cdist

    def record_cdist(points, reference_points):
        distance_counts.append(len(points) * len(reference_points))
        return original_cdist(points, reference_points)

    monkeypatch.setattr(distance, "cdist", record_cdist)
    settings = {"batch": 100_000, "evaluations": 200_000}
    diverse_result = illuminate(Sphere(genes=4), algorithm="ea-diversity", **settings)
    plain_result = illuminate(Sphere(genes=4), algorithm="ea", **settings)
    assert max(distance_counts) <= 2**20
    assert sum(distance_counts) < 2.1 * selection.MAX_DISTANCE_COUNT
    assert diverse_result.log[-1]["filled"] > plain_result.log[-1]["filled"]


def test_deduplicating_queries_does_not_change_novelty(monkeypatch):
    domain = make_bowl(evaluate=make_evaluate(lambda genomes: (genomes[:, 3], genomes[:, :2].round())))
    expected = illuminate(domain, algorithm="novelty", evaluations=300, **SMALL_BATCH).map
    monkeypatch.setattr(selection, "MAX_DISTANCE_COUNT", 0)
    actual = illuminate(domain, algorithm="novelty", evaluations=300, **SMALL_BATCH).map
    assert actual.elites.scores.tolist() == expected.elites.scores.tolist()
