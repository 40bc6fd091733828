from evolution.qd import illuminate
from tests.helpers.qd import NoisyPlane


def measure_bias_and_true_score(noisy):
    domain = NoisyPlane()
    domain.noisy = noisy
    elites = illuminate(domain, evaluations=30_000, emitter="iso-line").map.elites
    true_scores = elites.genomes[:, 2]
    return (elites.scores - true_scores).mean(), true_scores.mean()


def test_reevaluation_removes_the_bias_and_finds_better_elites():
    bias, true_score = measure_bias_and_true_score(noisy=True)
    naive_bias, naive_true_score = measure_bias_and_true_score(noisy=False)
    assert abs(bias) < 0.15
    assert naive_bias > 2
    assert true_score > naive_true_score
