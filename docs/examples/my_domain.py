"""A user-defined domain. Run it in this directory: python -m evolution.illuminate my_domain:Rastrigin"""

import numpy as np

from evolution.qd import Domain, Feature


class Rastrigin(Domain):
    features = (Feature("gene 0", -5, 5, cells=40), Feature("gene 1", -5, 5, cells=40))
    bounds = (-5, 5)
    floor = -300
    parallel = "none"  # an evaluation costs less than dispatching it to a worker

    def random(self, count, rng):
        return rng.uniform(-5, 5, (count, 6))

    def evaluate(self, genomes, seeds):
        cost = (10 + genomes**2 - 10 * np.cos(2 * np.pi * genomes)).sum(axis=1)
        return -cost, genomes[:, :2]
