"""The baseline method `neat`: NEAT (Stanley and Miikkulainen 2002), as neat-python implements it.

neat-python evolves feed-forward networks on the game score, and this project's kernel evaluates them.
"""

import itertools
import math
from collections.abc import Mapping, Sequence
from graphlib import TopologicalSorter
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

import msgspec

from agents.networks.network import Module, Network
from evolution.modular.base import Method, read_options
from evolution.modular.genome import Genome, policy_id
from evolution.modular.neat_genomes import NeatGenome, make_neat_config
from evolution.modular.selection import Result
from evolution.modular.settings import CommonSettings
from evolution.modular.variation import make_initial_genomes
from pacman_env.utils.errors import InputError
from pacman_env.utils.seeds import SeedStream, seed_global_rngs

if TYPE_CHECKING:
    from evolution.modular.context import Context

_OUTPUT_KEY = 0
# The section of neat-python's configuration for each option that is not in `genome_config`.
_CONFIG_SECTIONS = {
    "compatibility_threshold": "species_set_config",
    "max_stagnation": "stagnation_config",
    "survival_threshold": "reproduction_config",
}
_Override = Annotated[float, msgspec.Meta(ge=0)] | None


def _describe_override(description: str, default: float) -> msgspec.Meta:
    """Return the help text of an option for which None selects `default`, the value in neat.ini."""
    return msgspec.Meta(description=f"{description} (default: {default})")


class NeatSpecies(msgspec.Struct):
    """A `neat.species.Species` as plain data, with genome keys in `representative` and `members`."""

    key: int
    created: int
    last_improved: int
    representative: int
    members: list[int]
    fitness_history: list[float]


class PlainNeat(Method):
    """The state of a `neat.Population`. Each generation rebuilds that from the fields, so a resume changes nothing.

    Attributes:
        genomes: The population.
        species: Its species.
        next_genome: The key of the next new genome.
        next_species: The key of the next new species.
        next_node: The key of the next new node.
        innovation_count: The latest innovation number.
    """

    class Options(msgspec.Struct, kw_only=True):
        """The settings of neat.ini that a run can override, by neat-python's names."""

        conn_add_prob: Annotated[_Override, _describe_override("the probability of adding a link", 0.4)] = None
        conn_delete_prob: Annotated[_Override, _describe_override("the probability of deleting a link", 0.1)] = None
        node_add_prob: Annotated[_Override, _describe_override("the probability of adding a neuron", 0.2)] = None
        node_delete_prob: Annotated[_Override, _describe_override("the probability of deleting a neuron", 0.05)] = None
        weight_mutate_rate: Annotated[_Override, _describe_override("the probability of perturbing a weight", 0.1)] = (
            None
        )
        weight_mutate_power: Annotated[_Override, _describe_override("the sigma of a weight perturbation", 0.5)] = None
        weight_replace_rate: Annotated[_Override, _describe_override("the probability of redrawing a weight", 0.01)] = (
            None
        )
        enabled_mutate_rate: Annotated[
            _Override, _describe_override("the probability of redrawing a link's enabled flag", 0.01)
        ] = None
        compatibility_threshold: Annotated[
            _Override, _describe_override("the genomic distance that separates species", 1.0)
        ] = None
        max_stagnation: Annotated[
            _Override, _describe_override("the generations that a species survives without improvement", 15)
        ] = None
        survival_threshold: Annotated[
            _Override, _describe_override("the fraction of a species that reproduces", 0.2)
        ] = None

    default_settings: ClassVar[Mapping[str, Any]] = {"generations": 80, "games": 10}
    unused_settings = ("objectives", "mutations", "selection")
    accepts_module_rules = False

    genomes: list[NeatGenome] = []
    species: list[NeatSpecies] = []
    next_genome: int = 1
    next_species: int = 1
    next_node: int = 1
    innovation_count: int = msgspec.field(default=0, name="innovations")

    def ask(self, context: Context) -> list[Network]:
        """Return the network of each genome. The first call creates the population from the settings of `context`."""
        if not self.genomes:
            self._initialize_population(context)
        return [to_network(genome, context.settings) for genome in self.genomes]

    def tell(self, results: list[Result], context: Context) -> None:
        """Breed the next population for the run of `context`, with the scores in `results` as the fitness."""

        def assign_fitness(genomes: list[tuple[int, Any]], _config: Any) -> None:
            for (_, genome), result in zip(genomes, results, strict=True):
                genome.fitness = result.score

        population = self._restore_population(self.make_config(context.settings), context.generation - 1)
        with seed_global_rngs(context.settings.seed, SeedStream.VARIATION, context.generation):
            population.run(assign_fitness, 1)
        self._store_population(population)

    def validate_state(self, settings: CommonSettings) -> None:
        """Require at least one genome, a valid network for each, and a genome for each member of a species.

        Raises:
            InputError: If there is no genome.
            ValueError: If a genome does not decode to a valid network with `settings`.
            KeyError: If the state refers to a missing input or genome.
        """
        self._restore_population(self.make_config(settings), 0)
        if not self.genomes:
            raise InputError("genomes is empty")
        for genome in self.genomes:
            to_network(genome, settings)

    def make_config(self, settings: CommonSettings) -> Any:
        """Return the `neat.Config` for the next generation of a run with these `settings`."""
        config = make_neat_config(settings.input_count, outputs=1)
        config.pop_size = settings.population
        config.genome_config.node_indexer = itertools.count(_OUTPUT_KEY + 1)
        config.genome_config.add_activation("tanh", _compute_tanh)  # neat-python's is tanh(2.5 x)
        for name, value in msgspec.structs.asdict(read_options(self.Options, settings)).items():
            if value is not None:
                section = getattr(config, _CONFIG_SECTIONS.get(name, "genome_config"))
                setattr(section, name, value)
        # neat-python fails if the species' elites together outnumber the population.
        max_elitism = settings.population // max(1, len(self.species))
        config.reproduction_config.elitism = min(config.reproduction_config.elitism, max_elitism)
        return config

    def _initialize_population(self, context: Context) -> None:
        import neat

        settings = context.settings
        with seed_global_rngs(settings.seed, SeedStream.INITIAL_POPULATION):
            self._store_population(neat.Population(self.make_config(settings)))
        if settings.start_from:
            genomes = make_initial_genomes(settings, settings.population, context.rng)
            self.genomes = [_to_neat_genome(key, genome, settings) for key, genome in enumerate(genomes, 1)]
            keys = [genome.key for genome in self.genomes]
            self.species = [
                NeatSpecies(key=1, created=0, last_improved=0, representative=1, members=keys, fitness_history=[])
            ]
            self.next_node = len(genomes[0].hidden) + 1
            self.innovation_count = len(genomes[0].links)

    def _store_population(self, population: Any) -> None:
        self.genomes = [NeatGenome.from_neat(genome) for genome in population.population.values()]
        self.species = [
            NeatSpecies(
                key=key,
                created=species.created,
                last_improved=species.last_improved,
                representative=species.representative.key,
                members=list(species.members),
                fitness_history=species.fitness_history,
            )
            for key, species in population.species.species.items()
        ]
        self.next_genome = next(population.reproduction.genome_indexer)
        self.next_species = next(population.species.indexer)
        self.next_node = next(population.config.genome_config.node_indexer)
        self.innovation_count = population.reproduction.innovation_tracker.global_counter

    def _restore_population(self, config: Any, generation: int) -> Any:
        import neat
        from neat.species import Species

        genomes = {genome.key: genome.to_neat() for genome in self.genomes}
        species_set = neat.DefaultSpeciesSet(config.species_set_config, None)
        species_set.indexer = itertools.count(self.next_species)
        for stored in self.species:
            species = Species(stored.key, stored.created)
            species.last_improved = stored.last_improved
            species.fitness_history = list(stored.fitness_history)
            species.update(genomes[stored.representative], {key: genomes[key] for key in stored.members})
            species_set.species[stored.key] = species
        population = neat.Population(config, (genomes, species_set, generation))
        population.reproduction.compute_spawn = compute_offspring_counts
        population.reproduction.genome_indexer = itertools.count(self.next_genome)
        population.reproduction.innovation_tracker.global_counter = self.innovation_count
        config.genome_config.node_indexer = itertools.count(self.next_node)
        return population


def compute_offspring_counts(
    adjusted_fitnesses: Sequence[float], previous_sizes: Sequence[int], population_size: int, min_species_size: int
) -> list[int]:
    """Replace `neat.DefaultReproduction.compute_spawn`, whose total can be too large for neat-python to correct.

    neat-python removes at most one surplus genome from each species, and raises RuntimeError if that is too few.

    Args:
        adjusted_fitnesses: The fitness of each species.
        previous_sizes: The current size of each species.
        population_size: The required total.
        min_species_size: The lower limit of each count.

    Returns:
        The offspring count of each species, reduced until that correction suffices.
    """
    import neat

    counts = neat.DefaultReproduction.compute_spawn(
        adjusted_fitnesses, previous_sizes, population_size, min_species_size
    )
    while True:
        reduced_counts = [max(min_species_size, offspring_count - 1) for offspring_count in counts]
        if sum(reduced_counts) <= population_size or reduced_counts == counts:
            return list(counts)
        counts = reduced_counts


def to_network(genome: NeatGenome, settings: CommonSettings) -> Network:
    """Decode a genome.

    Args:
        genome: A feed-forward genome with one output.
        settings: Supplies the sensors and the mode.

    Returns:
        The network of the enabled links, with its neurons in topological order.

    Raises:
        ValueError: If the links form a cycle, or the network is invalid.
        KeyError: If a link names a missing input.
    """
    links = [(source, target, weight) for source, target, _, weight, is_enabled in genome.links if is_enabled]
    sorter: TopologicalSorter[int] = TopologicalSorter({key: () for key, _ in genome.nodes})
    for source, target, _ in links:
        if source >= 0:
            sorter.add(target, source)
    order = [*range(-1, -settings.input_count - 1, -1), *sorter.static_order()]
    indices = {key: index for index, key in enumerate(order)}
    network = Network(
        sensors=settings.sensor_set,
        arbitration="preference",
        mode=settings.mode,
        neurons=len(order),
        modules=[Module(indices[_OUTPUT_KEY])],
        links=[(indices[source], indices[target], weight) for source, target, weight in links],
    )
    network.check()
    return network


def _compute_tanh(value: float) -> float:
    """Wrap `math.tanh`, because neat-python requires an activation function with a `__code__`."""
    return math.tanh(value)


def _to_neat_genome(genome_key: int, genome: Genome, settings: CommonSettings) -> NeatGenome:
    """Convert a genome of one module. Raises InputError if it has a recurrent link."""
    node_keys = {sensor_id: -1 - sensor_id for sensor_id in range(settings.input_count)}
    node_keys |= {neuron_id: key for key, neuron_id in enumerate(genome.hidden, _OUTPUT_KEY + 1)}
    node_keys[policy_id(0)] = _OUTPUT_KEY
    order = list(node_keys)
    if any(order.index(source) >= order.index(target) for source, target, _ in genome.links):
        raise InputError("the method neat cannot represent a network with recurrent links; use 1M")
    nodes = [(key, "tanh") for key in node_keys.values() if key >= 0]
    links = [
        (node_keys[source], node_keys[target], innovation, weight, True)
        for innovation, (source, target, weight) in enumerate(genome.links, 1)
    ]
    return NeatGenome(genome_key, nodes, links)
