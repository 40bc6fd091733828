"""The mutations and the crossover of MM-NEAT (Schrum and Miikkulainen 2016). All modify genomes in place.

A mutation, built in or a user's, is a function of a `Genome` and a `Mutator`. It draws for itself whether it applies.
"""

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from agents.networks.network import MAX_LINKS, MAX_NEURONS
from evolution.modular.genome import (
    Genome,
    find_unused_id,
    from_network,
    list_output_ids,
    policy_id,
    preference_id,
    sample_genome,
    sample_weight,
)
from evolution.modular.settings import CommonSettings
from pacman_env.options import MAX_MODULES

MIN_RELATIVE_USAGE = 0.1  # a module is added only if every module's usage is at least this, divided by their count

Mutation = Callable[[Genome, "Mutator"], object]


def make_initial_genomes(settings: CommonSettings, count: int, rng: random.Random) -> list[Genome]:
    """Make an initial population.

    Args:
        settings: The run's settings.
        count: The number of genomes.
        rng: The random number generator.

    Returns:
        The genome of `start_from` followed by copies with perturbed weights, or else random genomes of the blueprint.

    Raises:
        InputError: If the method cannot represent `start_from`.
    """
    start_network = settings.start_network
    if not start_network:
        return [sample_genome(settings, rng) for _ in range(count)]
    genome = from_network(start_network, settings)
    genomes = [genome.copy() for _ in range(count)]
    for variant in genomes[1:]:
        perturb_weights(variant, Mutator(settings, rng, find_unused_id(genome)))
    return genomes


def add_module(genome: Genome, mutator: Mutator) -> None:
    """Apply the blueprint's module mutations to `genome`, which share the probability `module_chance` equally.

    `mutator` supplies the settings and the RNG. A genome that has a module with a usage below `MIN_RELATIVE_USAGE` of
    the mean is not changed.
    """
    if genome.usage is not None and min(genome.usage) < MIN_RELATIVE_USAGE / len(genome.usage):
        return
    mutation_codes = mutator.settings.blueprint.module_mutations.replace("S", "")
    for mutation_code in mutation_codes:
        probability = mutator.settings.module_chance / len(mutation_codes)
        if mutator.should_mutate(probability, genome) and genome.modules < MAX_MODULES:
            append_module(genome, mutator, mutation_code)


def append_module(genome: Genome, mutator: Mutator, mutation_code: str) -> None:
    """Add a module, whose preference neuron gets a link from a random sensor or hidden neuron.

    Args:
        genome: The genome to modify.
        mutator: Supplies the settings and the random number generator.
        mutation_code: How the new policy neuron is linked. "D" duplicates a random module's links, "P" links it to the
            previous module, and "R" draws random links.
    """
    rng = mutator.rng
    input_count = mutator.settings.input_count
    new_policy_id = policy_id(genome.modules)
    source_ids = [*range(input_count), *genome.hidden]
    if mutation_code == "D":
        copy_incoming_links(genome, policy_id(rng.randrange(genome.modules)), new_policy_id)
    elif mutation_code == "P":
        genome.links.append((policy_id(genome.modules - 1), new_policy_id, 1.0))
    else:
        distinct_ids = dict.fromkeys(rng.choices(source_ids, k=input_count))
        genome.links += [(source, new_policy_id, 2 * sample_weight(rng)) for source in distinct_ids]
    genome.links.append((rng.choice(source_ids), preference_id(genome.modules), sample_weight(rng)))
    genome.modules += 1
    genome.usage = None


def copy_incoming_links(genome: Genome, original_id: int, copy_id: int) -> None:
    """Copy each link of `genome` into `original_id` to the neuron `copy_id`. A self-link stays a self-link."""
    genome.links += [
        (copy_id if source == original_id else source, copy_id, weight)
        for source, target, weight in genome.links
        if target == original_id
    ]


def add_neuron(genome: Genome, mutator: Mutator) -> None:
    """With probability `neuron_chance`, replace a random link of `genome` by a hidden neuron with two random links.

    `mutator` supplies the settings, the RNG and the neuron's id.
    """
    if not (mutator.should_mutate(mutator.settings.neuron_chance, genome) and genome.links):
        return
    rng = mutator.rng
    source, target, _ = genome.links.pop(rng.randrange(len(genome.links)))
    neuron_id = mutator.new_id()
    if source in genome.hidden:
        genome.hidden.insert(genome.hidden.index(source) + 1, neuron_id)
    elif source >= 0:  # a sensor
        genome.hidden.insert(0, neuron_id)
    else:
        genome.hidden.append(neuron_id)
    genome.links += [(source, neuron_id, sample_weight(rng)), (neuron_id, target, sample_weight(rng))]


def add_link(genome: Genome, mutator: Mutator) -> None:
    """With probability `link_chance`, link a random pair of neurons of `genome`. The link may be recurrent.

    `mutator` supplies the settings and the RNG.
    """
    if not mutator.should_mutate(mutator.settings.link_chance, genome):
        return
    rng = mutator.rng
    target_ids = [*genome.hidden, *list_output_ids(genome, mutator.settings)]
    source = rng.choice([*range(mutator.settings.input_count), *target_ids])
    target = rng.choice(target_ids)
    pair = (source, target)
    if all(link[:2] != pair for link in genome.links):
        genome.links.append((source, target, sample_weight(rng)))


def perturb_weights(genome: Genome, mutator: Mutator) -> None:
    """Add Gaussian noise of sigma `weight_step` to each weight of `genome`, with probability `weight_chance`.

    `mutator` supplies the settings and the RNG.
    """
    rng = mutator.rng
    probability = mutator.settings.weight_chance
    sigma = mutator.settings.weight_step
    for index, (source, target, weight) in enumerate(genome.links):
        if rng.random() < probability:
            genome.links[index] = (source, target, weight + rng.gauss(0, sigma))


@dataclass
class Mutator:
    """Applies mutations, and supplies what they need.

    Attributes:
        settings: The run's settings, which must not be changed.
        rng: The random number generator from which a mutation should draw.
        next_id: The id of the next new hidden neuron.
        mutations: The functions that `mutate` calls, in order.
    """

    settings: CommonSettings
    rng: random.Random
    next_id: int
    mutations: Sequence[Mutation] = (add_module, add_neuron, add_link, perturb_weights)

    def mutate(self, genome: Genome) -> None:
        """Apply each of the `mutations` to `genome`, in place."""
        for mutation in self.mutations:
            mutation(genome, self)

    def new_id(self) -> int:
        """Reserve and return an id for a new hidden neuron."""
        neuron_id = self.next_id
        self.next_id += 1
        return neuron_id

    def should_mutate(self, probability: float, genome: Genome) -> bool:
        """Draw whether a structural mutation applies.

        Args:
            probability: The mutation's probability.
            genome: The genome that would grow.

        Returns:
            True with that probability, but never if the result might exceed the limits of an agent file.
        """
        return self.rng.random() < probability and has_capacity(genome, self.settings)


def has_capacity(genome: Genome, settings: CommonSettings) -> bool:
    """Return whether `genome` stays within the limits of an agent file after any one built-in mutation or split.

    `settings` supplies the number of inputs.
    """
    neuron_count = settings.input_count + len(genome.hidden) + 2 * genome.modules
    # A split adds the most: three neurons, copies of two neurons' incoming links, and three new links.
    return neuron_count + 3 <= MAX_NEURONS and len(genome.links) + 2 * neuron_count + 3 <= MAX_LINKS


def apply_crossover(first: Genome, second: Genome, rng: random.Random) -> None:
    """Swap the weight of each link that `first` and `second` share, with probability 1/2. No topology changes.

    Both genomes are modified in place, and the swaps are sampled from `rng`.
    """
    second_indices = {link[:2]: index for index, link in enumerate(second.links)}
    for first_index, link in enumerate(first.links):
        second_index = second_indices.get(link[:2])
        if second_index is not None and rng.random() < 0.5:
            first.links[first_index] = second.links[second_index]
            second.links[second_index] = link
