"""Minimal plug-ins, with which the `sizes` section measures the overhead of the extension points."""

from collections.abc import Mapping

import numpy as np

from agents.networks.network import Network
from evolution.modular.base import Method
from evolution.modular.context import Context
from evolution.modular.genome import Genome
from evolution.modular.variation import Mutator
from pacman_env.compiled.records import Array


def get_survival_time(games: Mapping[str, Array]) -> Array:
    """An objective: the ticks of each game."""
    return games["ticks"]


def clear_random_link(genome: Genome, mutator: Mutator) -> None:
    """A mutation: set the weight of a random link to 0."""
    index = mutator.rng.randrange(len(genome.links))
    source, target, _ = genome.links[index]
    genome.links[index] = (source, target, 0.0)


def add_cauchy_noise(parents: Array, rng: np.random.Generator) -> Array:
    """An emitter: perturb each gene with Cauchy noise."""
    return parents + 0.05 * rng.standard_cauchy(parents.shape)


class RandomSearch(Method):
    """A method that samples a new population in every generation."""

    def ask(self, context: Context) -> list[Network]:
        """Return random initial networks."""
        return context.first_networks(context.settings.population)
