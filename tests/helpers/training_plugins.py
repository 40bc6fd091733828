"""Valid and invalid plug-ins for each extension point of training. Tests also copy this file as a user's module."""

import random
import sys

import msgspec
import numpy as np

from agents.networks.network import Network
from evolution.modular import Method, policy_id


def survival(games, unit=1):
    """An objective, whose name becomes a column of the log."""
    return games["ticks"] / unit


def shrink_policy_weights(genome, mutator, factor=0.9):
    policy_ids = {policy_id(module) for module in range(genome.modules)}
    for index, (source, target, weight) in enumerate(genome.links):
        if target in policy_ids:
            genome.links[index] = (source, target, weight * factor)


def perturb_with_global_rngs(genome, mutator):
    """Draw from the global generators, and store NumPy scalars in a link."""
    index = random.randrange(len(genome.links))
    source, target, weight = genome.links[index]
    genome.links[index] = (np.int64(source), target, weight + np.random.normal(size=1)[0])  # noqa: NPY002


def select_smallest(results, count, rng):
    return np.argsort([len(result.network.links) for result in results], kind="stable")[:count]


class HillClimber(Method):
    best: Network | None = None
    children: int = 3

    def ask(self, context):
        parent = self.best or context.first_networks(1)[0]
        return [parent, *(context.mutated(parent) for _ in range(self.children))]

    def tell(self, results, context):
        (best_index,) = context.select(results, 1)
        self.best = results[best_index].network


class CrossEntropy(Method):
    topology: Network | None = None
    mean: np.ndarray | None = None

    def advance(self, context):
        if self.topology is None:
            (self.topology,) = context.first_networks(1)
            self.mean = np.array([link[2] for link in self.topology.links], np.float32)
        rng = np.random.default_rng(context.rng.getrandbits(64))
        samples = self.mean + rng.normal(size=(6, len(self.mean))).astype(np.float32)
        results = context.play(list(map(self._make_network, samples)), shared=True)
        self.mean = samples[context.select(results, 2)].mean(axis=0)
        return context.play([self._make_network(self.mean)], games=2)

    def _make_network(self, weights):
        links = [(*link[:2], weight) for link, weight in zip(self.topology.links, weights, strict=True)]
        return msgspec.structs.replace(self.topology, links=links)


class MethodWithUnserializableState(HillClimber):
    objects: list = []

    def tell(self, results, context):
        self.objects = [object()]


class MethodWithoutResults(Method):
    def advance(self, context):
        return None


def compute_scalar(games):
    return 1.0


def compute_nan(games):
    return games["ticks"] * np.nan


def read_unknown_column(games):
    return games["tics"]


def exit_process(games):
    sys.exit(0)


def add_dangling_link(genome, mutator):
    genome.links.append((5_000, -1, 1.0))


def add_duplicate_link(genome, mutator):
    genome.links.append(genome.links[0])


def copy_genome(genome, mutator):
    return genome.copy()


def select_duplicates(results, count, rng):
    return [0] * count
