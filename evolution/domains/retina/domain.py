"""The retina task of Clune, Mouret and Lipson (2013), with the features of Mouret and Clune (2015)."""

import numpy as np

from evolution.domains.retina.evaluation import evaluate_networks
from evolution.domains.retina.task import (
    GENE_COUNT,
    LINK_COSTS,
    LINK_COUNT,
    LINK_LAYER_COUNT,
    LINK_SOURCES,
    LINK_TARGETS,
    NEURON_LAYERS,
    NEURON_XS,
    PIXEL_COUNT,
)
from evolution.domains.retina.variation import mutate_genomes, randomize_genomes
from evolution.qd.domain import Domain, Feature, SketchLine
from evolution.qd.emitters.ziggurat import make_kernel_rng
from evolution.qd.guards import unchecked
from pacman_env.compiled.records import Array


@unchecked
class Retina(Domain):
    """Networks that detect an object on both halves of an 8-pixel retina, by connection cost and modularity."""

    features = (Feature("connection cost", 0, float(LINK_COSTS.sum()), 64), Feature("modularity", 0, 1, 64))
    score_name = "fraction of patterns correct"
    parallel = "threads"
    chunk = 250
    defaults = {"evaluations": 6_000_000, "batch": 2_000, "initial": 20_000}
    presets = {"paper": {"evaluations": 20_020_000, "subdivide_at": (2_520_000, 5_020_000, 10_020_000)}}

    def random(self, count: int, rng: np.random.Generator) -> Array:
        """Sample `count` networks from `rng`, with random biases and up to 120 random link insertions."""
        genomes = np.zeros((count, GENE_COUNT), np.int8)
        randomize_genomes(genomes, make_kernel_rng(rng))
        return genomes

    def vary(self, parents: Array, rng: np.random.Generator) -> Array:
        """Return a child of each of the `parents`, with mutations of weights, biases and links that `rng` seeds."""
        children = parents.reshape(len(parents), GENE_COUNT).copy()
        mutate_genomes(children, make_kernel_rng(rng))
        return children

    def evaluate(self, genomes: Array, seeds: Array) -> tuple[Array, Array]:
        """Return the accuracy of each of the `genomes` on the 256 patterns, and its connection cost and modularity.

        The evaluation is deterministic, so `seeds` is unused.
        """
        return evaluate_networks(genomes.reshape(len(genomes), GENE_COUNT))

    def sketch(self, genome: Array) -> list[SketchLine]:
        """Return the links of `genome`, with the pixels along the bottom."""
        x = (NEURON_XS / PIXEL_COUNT + 0.5).tolist()
        y = (NEURON_LAYERS / LINK_LAYER_COUNT).tolist()
        links = zip(LINK_SOURCES.tolist(), LINK_TARGETS.tolist(), genome[:LINK_COUNT].tolist(), strict=True)
        return [(x[source], y[source], x[target], y[target], weight) for source, target, weight in links if weight]
