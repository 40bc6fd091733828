"""The two genome encodings of a Ms. Pac-Man network: a weight vector, or an MM-NEAT genome."""

import random

import numpy as np

from agents.engine.policy import Policy, build_network_policy
from agents.networks.network import Network
from evolution.modular.evolution_strategy import WeightSpace, make_initial_genome
from evolution.modular.genome import FIRST_HIDDEN_ID, Genome, find_unused_id, from_network, to_network
from evolution.modular.islands import DETECTORS
from evolution.modular.methods import TrainSettings
from evolution.modular.variation import Mutator, make_initial_genomes
from pacman_env.compiled.records import Array, RecordArray
from pacman_env.utils.errors import InputError


class WeightEncoding:
    """A genome is a vector of the trainable weights of one fixed topology, each divided by its sigma in training.

    One step size therefore suits all genes, and any emitter for real vectors can search them.

    Args:
        settings: The training settings that define the initial network and the sigmas.

    Attributes:
        start: The genome of the initial network.

    Raises:
        InputError: If the network has no trainable weight.
    """

    def __init__(self, settings: TrainSettings) -> None:
        initial_genome = make_initial_genome(settings, DETECTORS)
        self._settings = settings
        self._weight_space = WeightSpace(initial_genome, initial_genome, settings)
        self._trainable_indices = np.flatnonzero(self._weight_space.sigmas)
        self._sigmas = self._weight_space.sigmas[self._trainable_indices]
        if not len(self._trainable_indices):
            raise InputError("the network has no weight that affects its play")
        self.start = self._encode_weights(self._weight_space.initial_weights)

    def sample(self, count: int, rng: np.random.Generator) -> Array:
        """Sample `count` perturbations of the initial network from `rng`."""
        return self.mutate(np.tile(self.start, (count, 1)), rng)

    def mutate(self, parents: Array, rng: np.random.Generator) -> Array:
        """Return each of the `parents` plus a perturbation from `rng`, with the distribution that training uses."""
        return parents + self._encode_weights(self._weight_space.sample_perturbations(rng, len(parents)))

    def build_policy(self, genome: Array) -> RecordArray[Policy]:
        """Return the compiled policy of `genome`."""
        return self._weight_space.make_policies(self._decode_weights(genome))

    def decode(self, genome: Array) -> Network:
        """Return the network of `genome`."""
        return self._weight_space.make_network(self._decode_weights(genome).tolist())

    def encode(self, network: Network) -> Array:
        """Return the genome of `network`, or raise InputError unless only its trainable weights differ from `start`."""
        # Both networks go through `from_network`, which numbers hidden neurons by their order.
        links = from_network(network, self._settings).links
        expected_links = from_network(self.decode(self.start), self._settings).links
        if [link[:2] for link in links] == [link[:2] for link in expected_links]:
            weights = np.array([link[2] for link in links])
            fixed_weight_changes = np.delete(weights - self._weight_space.initial_weights, self._trainable_indices)
            if not fixed_weight_changes.any():
                return self._encode_weights(weights)
        raise InputError("the network's links or fixed weights differ from those of the network that this map searches")

    def _encode_weights(self, weights: Array) -> Array:
        return (weights[..., self._trainable_indices] / self._sigmas).astype(np.float32)  # a policy's precision

    def _decode_weights(self, genome: Array) -> Array:
        weights = self._weight_space.initial_weights.copy()
        weights[self._trainable_indices] = genome * self._sigmas
        return weights


class TopologyEncoding:
    """A genome is a `Genome` of MM-NEAT, whose mutations also add links, neurons and modules.

    Args:
        settings: The training settings that define the initial networks and the mutation rates.
    """

    start = None

    def __init__(self, settings: TrainSettings) -> None:
        self._settings = settings

    def sample(self, count: int, rng: np.random.Generator) -> list[Genome]:
        """Sample `count` genomes from `rng`, as in the method's initial population."""
        return make_initial_genomes(self._settings, count, random.Random(rng.bit_generator.random_raw()))

    def mutate(self, parents: Array, rng: np.random.Generator) -> list[Genome]:
        """Return a copy of each of the `parents`, changed by the mutations of MM-NEAT, which `rng` seeds."""
        mutator = Mutator(self._settings, random.Random(rng.bit_generator.random_raw()), FIRST_HIDDEN_ID)
        children = [parent.copy() for parent in parents]
        for child in children:
            mutator.next_id = find_unused_id(child)  # without crossover, ids need only be unique within a genome
            mutator.mutate(child)
        return children

    def build_policy(self, genome: Genome) -> RecordArray[Policy]:
        """Return the compiled policy of `genome`."""
        return build_network_policy(self.decode(genome))

    def decode(self, genome: Genome) -> Network:
        """Return the network of `genome`."""
        return to_network(genome, self._settings)

    def encode(self, network: Network) -> Genome:
        """Return the genome of `network`, or raise InputError if the method cannot represent it."""
        return from_network(network, self._settings)
