import numpy as np

from evolution.qd import Search
from tests.helpers.qd import run_batch
from tests.helpers.qd_plugins import Bowl


class NoisyBowl(Bowl):
    noisy = True

    def evaluate(self, genomes, seeds):
        scores, features = super().evaluate(genomes, seeds)
        noise = [np.random.default_rng(seed).normal(0, 1) for seed in seeds.tolist()]
        return scores + noise, features


def test_es_optimizes_a_noisy_score_and_excludes_its_probes_from_the_map():
    instance_count = 3
    search = Search(NoisyBowl(), emitter="es", batch=63, instances=instance_count, sigma=0.3)
    non_probe_ids = set()
    for _ in range(60):
        non_probe_ids.update(range(search.evaluations, search.evaluations + instance_count))
        run_batch(search)
    assert search.archive.size > 10
    assert set(search.archive.elites.ids.tolist()) <= non_probe_ids
    assert np.square(search.emitters[0].averages[0]).sum() < 0.2  # a fifth of the noise's standard deviation
