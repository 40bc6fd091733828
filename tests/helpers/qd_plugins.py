"""Domains, emitters and archives as users write them. Tests also copy this file, so it imports no other test code."""

import enum
import random
from dataclasses import dataclass, field
from typing import NamedTuple

import msgspec
import numpy as np

from evolution.qd import Archive, Domain, Emitter, Feature, Gaussian, Offspring


class Bowl(Domain):
    """A quadratic whose scores are all negative, with no declared floor."""

    features = (Feature("x", -2, 2, 6), Feature("y", -2, 2, 6))
    bounds = (-2, 2)
    parallel = "none"
    chunk = 7

    def random(self, count, rng):
        return rng.uniform(-2, 2, (count, 4))

    def evaluate(self, genomes, seeds):
        return -1 - np.square(genomes).sum(axis=1), genomes[:, :2]


class BowlWithVary(Bowl):
    """Supports every built-in emitter and archive."""

    def vary(self, parents, rng):
        return parents + rng.normal(0, 0.3, parents.shape)

    def cell_names(self):
        return ["x", "y"]


class SideEffects(Bowl):
    """Draws from the global RNGs, modifies its arguments, and does not call `super().__init__`."""

    parallel = "processes"

    def __init__(self):
        self.center = np.random.uniform(-1, 1, 4)  # noqa: NPY002

    def vary(self, parents, rng):
        parents += np.random.normal(0, 0.3, parents.shape)  # noqa: NPY002
        return parents

    def evaluate(self, genomes, seeds):
        features = genomes[:, :2].copy()
        genomes -= self.center
        noise = random.random() + np.random.rand(len(seeds))  # noqa: NPY002
        return noise - np.square(genomes).sum(axis=1), features


class SideEffectsInThreads(SideEffects):
    parallel = "threads"


class SideEffectsSerialNoisy(SideEffects):
    parallel = "none"
    noisy = True


class LongDotProduct(Bowl):
    """BLAS splits a dot product of this length among its threads, which changes the last bits."""

    parallel = "processes"

    def evaluate(self, genomes, seeds):
        terms = np.random.default_rng(0).normal(size=100_000)
        return [self.compute_dot_product(terms * genome[0], terms) for genome in genomes], genomes[:, :2]

    def compute_dot_product(self, left, right):
        return left @ right


class LazyScipyImport(LongDotProduct):
    def compute_dot_product(self, left, right):
        from scipy.linalg import blas

        return blas.ddot(left, right)


class LazyTorchImport(LongDotProduct):
    def compute_dot_product(self, left, right):
        import torch

        return float((torch.from_numpy(left * right) * torch.rand(())).sum())


class Color(enum.IntEnum):
    RED = 1


class Pair(NamedTuple):
    left: object
    right: object


@dataclass
class Tree:
    weights: np.ndarray
    parts: dict = field(default_factory=dict)


class TreeGenomes(Domain):
    """Genomes that a JSON round trip would change, with classes that only children contain. `vary` works in place."""

    features = (Feature(np.str_("parts"), np.float32(0), np.float32(8), np.int64(8)),)
    parallel = "none"

    def random(self, count, rng):
        return [Tree(rng.random(2, "f4"), {0: (np.int64(1), float("inf"))}) for _ in range(count)]

    def vary(self, parents, rng):
        for parent in parents:
            parent.weights += rng.random(2, "f4")
            parent.parts[len(parent.parts), "key"] = Pair({rng.integers(3)}, Color.RED)
        return parents

    def evaluate(self, genomes, seeds):
        return [tree.weights.sum() + tree.parts[0][0] for tree in genomes], [len(tree.parts) for tree in genomes]


class DictGenomes(Domain):
    features = (Feature("first", 0, 10, 10),)
    parallel = "none"

    def random(self, count, rng):
        return [{0: rng.random(), 1: 0.0} for _ in range(count)]

    def vary(self, parents, rng):
        return [{key: value + rng.random() for key, value in parent.items()} for parent in parents]

    def evaluate(self, genomes, seeds):
        return [genome[1] for genome in genomes], [genome[0] for genome in genomes]


class ListGenomes(Bowl):
    def random(self, count, rng):
        return super().random(count, rng).tolist()


class Float16Genomes(Bowl):
    def random(self, count, rng):
        return super().random(count, rng).astype(np.float16)


class ConflictingOptions(Bowl):
    """Its options have the names of a search setting and of a command's flag."""

    class Options(msgspec.Struct):
        sigma: float = 0.0
        workers: int = 1

    def evaluate(self, genomes, seeds):
        return np.full(len(seeds), self.options.sigma + self.options.workers), genomes[:, :2]


def add_cauchy_noise(parents, rng):
    return parents + 0.1 * rng.standard_cauchy(parents.shape)


class OneFifth(Emitter):
    """Adapts its step size, retains solutions that may leave the archive, and has its own RNG."""

    def __init__(self, step=0.5):
        self.step = step
        self.last_children = None
        self.batch_sizes = []

    def setup(self):
        self.private_rng = np.random.default_rng(self.rng.integers(99))

    def ask(self, count):
        assert count == self.batch
        uses_elites = self.last_children is None or len(self.batch_sizes) % 2
        parents = self.select(count) if uses_elites else self.last_children
        return Offspring(parents.genomes + self.private_rng.normal(0, self.step, parents.genomes.shape), parents.ids)

    def tell(self, children, cells, gains):
        self.step *= 1.1 if (gains > 0).mean() > 0.2 else 0.9
        self.last_children = children
        self.batch_sizes.append(children.size)


class OverwritingEmitter(Emitter):
    """Draws from a global RNG, overwrites all its arguments, and names no parents."""

    def ask(self, count):
        parents = self.select(count).genomes
        parents += np.random.normal(0, 0.5, parents.shape)  # noqa: NPY002
        return parents.tolist()

    def tell(self, children, cells, gains):
        for column in (*children, cells, gains):
            column[:] = 0


narrow_gaussian = Gaussian(sigma=0.01)


class Rings(Archive):
    cell_count = 5

    def cells_of(self, features):
        return np.minimum(np.linalg.norm(features, axis=1) * 2, 4).astype(int)


class Quartiles(Archive):
    """Its cells track the quartiles of the first feature, and it admits only a positive second feature."""

    def setup(self):
        self.cell_count = 4
        self.edges = np.zeros(3)

    def update(self, solutions):
        self.edges = 0.9 * self.edges + 0.1 * np.quantile(solutions.features[:, 0], (0.25, 0.5, 0.75))
        self.refill()

    def cells_of(self, features):
        return np.searchsorted(self.edges, features[:, 0])

    def admits(self, solutions, gains):
        return (gains > 0) & (solutions.features[:, 1] > 0)


def get_corner_genomes(domain):
    return [[2, 2, 0, 0], [-2, -2, 0, 0]]
