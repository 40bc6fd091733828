"""The sphere benchmark of Fontaine et al. (2020), as in pyribs' examples."""

from typing import Annotated, Any

import msgspec
import numpy as np
from msgspec import Meta

from evolution.qd.domain import Domain, Feature, SketchLine
from evolution.qd.guards import unchecked
from pacman_env.compiled.jit import inlined, kernel
from pacman_env.compiled.records import Array

BOUND = 5.12
OPTIMUM = 0.4 * BOUND  # of every gene
_MAX_SKETCHED_GENES = 100


@unchecked
class Sphere(Domain):
    """The shifted sphere function. The features are the sums of the two halves of the genome."""

    class Options(msgspec.Struct, forbid_unknown_fields=True):
        """The length of the genome."""

        genes: Annotated[int, Meta(ge=2, le=10_000, multiple_of=2, description="length of the genome")] = 100

    floor = 0.0
    parallel = "none"
    defaults = {"evaluations": 5_400_000, "batch": 540, "sigma": 0.5, "line_sigma": 0.2, "instances": 15}
    presets = {"paper": defaults}

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        max_sum = BOUND * self.options.genes / 2
        self.features = [Feature(f"sum of the {half} half", -max_sum, max_sum, 100) for half in ("first", "second")]
        self.start = np.zeros(self.options.genes)

    def random(self, count: int, rng: np.random.Generator) -> Array:
        """Sample `count` genomes from `rng`, uniformly in [-5.12, 5.12]."""
        return rng.uniform(-BOUND, BOUND, (count, self.options.genes))

    def evaluate(self, genomes: Array, seeds: Array) -> tuple[Array, Array]:
        """Evaluate the sphere function.

        Args:
            genomes: The genomes, of shape (batch_size, genes).
            seeds: Unused, because the function is deterministic.

        Returns:
            The scores, of shape (batch_size,), which are 100 at the optimum and 0 at the farthest corner; and the
            sums of the two halves of each clipped genome, of shape (batch_size, 2).
        """
        scores = np.empty(len(genomes))
        features = np.empty((len(genomes), 2))
        _evaluate_batch(genomes, scores, features)
        return scores, features

    def sketch(self, genome: Array) -> list[SketchLine]:
        """Return a bar chart of the first 100 genes of `genome`."""
        heights = np.clip(genome[:_MAX_SKETCHED_GENES] / (4 * BOUND), -0.5, 0.5).tolist()
        lines = []
        for index, height in enumerate(heights):
            x = (index + 0.5) / len(heights)
            lines.append((x, 0.5, x, 0.5 + height, height))
        return lines


@kernel
def _evaluate_batch(genomes: Array, scores: Array, features: Array) -> None:
    half_length = genomes.shape[1] // 2
    for row in range(len(genomes)):
        squared_error = 0.0
        first_sum = 0.0
        second_sum = 0.0
        for index in range(half_length):
            first_gene = genomes[row, index]
            second_gene = genomes[row, half_length + index]
            squared_error += (first_gene - OPTIMUM) ** 2 + (second_gene - OPTIMUM) ** 2
            first_sum += _clip_gene(first_gene)
            second_sum += _clip_gene(second_gene)
        scores[row] = 100 * (1 - squared_error / (2 * half_length * (BOUND + OPTIMUM) ** 2))
        features[row, 0] = first_sum
        features[row, 1] = second_sum


@inlined
def _clip_gene(gene: float) -> float:
    """Apply the benchmark's clip function, which maps a gene outside the bounds to `BOUND / gene`."""
    return gene if abs(gene) <= BOUND else BOUND / gene
