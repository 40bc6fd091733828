"""The genome of a modular network (Schrum and Miikkulainen 2016), and its conversion to and from a `Network`."""

import random
from typing import Annotated, Self

import msgspec

from agents.networks.network import Module, Network
from evolution.modular.settings import CommonSettings
from pacman_env.options import MAX_MODULES
from pacman_env.utils.errors import InputError
from pacman_env.utils.plugins import get_short_name

Link = tuple[int, int, float]  # source id, target id, weight
FIRST_HIDDEN_ID = 1_000
_MISSING_NEURON = -1  # an index that `Network.check` rejects


class Genome(msgspec.Struct, omit_defaults=True):
    """A network whose neurons have persistent ids, by which crossover aligns them.

    A sensor's id is its index, and an output's id is `policy_id(module)` or `preference_id(module)`.

    Attributes:
        modules: The number of modules.
        hidden: The ids of the hidden neurons, in evaluation order.
        links: Triples of source id, target id and weight.
        usage: For each module, its fraction of the ticks in the latest evaluation of this genome or of its parent.
    """

    modules: Annotated[int, msgspec.Meta(ge=1, le=MAX_MODULES)]
    hidden: list[int]
    links: list[Link] = []
    usage: list[float] | None = None
    # Format version 1 stored the links with an enabled flag. A migration by file version would miss some: a map
    # stores genomes as opaque JSON, and saving a loaded version 1 map copies that JSON into a version 2 file.
    version_1_links: list[tuple[int, int, float, bool]] | None = msgspec.field(default=None, name="genes")

    def __post_init__(self) -> None:
        if self.version_1_links is not None:
            self.links = [
                (source, target, weight) for source, target, weight, is_enabled in self.version_1_links if is_enabled
            ]
            self.version_1_links = None

    def copy(self) -> Self:
        """Return a genome whose `hidden` and `links` can be modified without changing this one."""
        return type(self)(self.modules, self.hidden.copy(), self.links.copy(), self.usage)

    def __repr__(self) -> str:
        return f"<Genome: {self.modules} modules, {len(self.hidden)} hidden neurons, {len(self.links)} links>"


def policy_id(module: int) -> int:
    """Return the id of the policy neuron of the module with the index `module`."""
    return -2 * module - 1


def preference_id(module: int) -> int:
    """Return the id of the preference neuron of the module with the index `module`."""
    return -2 * module - 2


def list_output_ids(genome: Genome, settings: CommonSettings) -> list[int]:
    """Return the ids of the outputs of `genome` in evaluation order, with preference neurons if `settings` has them."""
    id_functions = (policy_id, preference_id) if settings.blueprint.has_preference else (policy_id,)
    return [get_id(module) for module in range(genome.modules) for get_id in id_functions]


def find_unused_id(*genomes: Genome) -> int:
    """Return an id above that of every hidden neuron in `genomes`."""
    return max((neuron_id + 1 for genome in genomes for neuron_id in genome.hidden), default=FIRST_HIDDEN_ID)


def list_weights(genome: Genome) -> list[float]:
    """Return the weight of each link of `genome`."""
    return [weight for _, _, weight in genome.links]


def sample_weight(rng: random.Random) -> float:
    """Draw the weight of a new link from `rng`, uniformly between -1 and 1."""
    return rng.uniform(-1, 1)


def sample_genome(settings: CommonSettings, rng: random.Random) -> Genome:
    """Draw an initial genome of MM-NEAT.

    Args:
        settings: Supplies the sensors and the blueprint.
        rng: The random number generator.

    Returns:
        A genome in which every sensor feeds every policy neuron, and a random sensor feeds each preference neuron.
    """
    blueprint = settings.blueprint
    links = []
    for module in range(blueprint.modules):
        links += [(sensor_id, policy_id(module), sample_weight(rng)) for sensor_id in range(settings.input_count)]
        if blueprint.has_preference:
            links.append((rng.randrange(settings.input_count), preference_id(module), sample_weight(rng)))
    return Genome(blueprint.modules, [], links)


def to_network(genome: Genome, settings: CommonSettings) -> Network:
    """Decode a genome.

    Args:
        genome: The genome, which may come from a file or from a user's mutation.
        settings: Supplies the sensors, the module arbitration and the mode.

    Returns:
        The validated network.

    Raises:
        InputError: If the network is invalid.
    """
    indices = _index_neurons(genome, settings)
    network = Network(
        sensors=settings.sensor_set,
        arbitration=settings.blueprint.arbitration,
        module_rules=settings.module_rules,
        mode=settings.mode,
        neurons=max(indices.values()) + 1,
        modules=[
            Module(indices[policy_id(module)], indices.get(preference_id(module))) for module in range(genome.modules)
        ],
        links=[
            (indices.get(source, _MISSING_NEURON), indices.get(target, _MISSING_NEURON), weight)
            for source, target, weight in genome.links
        ],
    )
    network.check()
    return network


def from_network(network: Network, settings: CommonSettings) -> Genome:
    """Encode a network.

    Args:
        network: The network.
        settings: The run's settings. A sensor that `network` lacks is linked to each policy neuron with weight 0.

    Returns:
        A genome with the same behavior as `network`.

    Raises:
        InputError: If the method or the sensors of `settings` cannot represent `network`.
    """
    _validate_modules(network, settings)
    ids = _assign_input_ids(network, settings) | _assign_output_ids(network, settings)
    hidden_ids = {index: FIRST_HIDDEN_ID + index for index in range(network.neurons) if index not in ids}
    ids |= hidden_ids
    genome = Genome(len(network.modules), list(hidden_ids.values()))
    genome_indices = _index_neurons(genome, settings)
    weights: dict[tuple[int, int], float] = {}
    for source, target, weight in network.links:
        source_id = ids[source]
        target_id = ids[target]
        if (source < target) != (genome_indices[source_id] < genome_indices[target_id]):
            raise InputError(
                f"a genome cannot represent the link from neuron {source} to neuron {target}: "
                "the outputs must be evaluated last, in the order of their modules"
            )
        weights[source_id, target_id] = weights.get((source_id, target_id), 0) + weight
    policy_ids = [policy_id(module) for module in range(genome.modules)]
    if not set(policy_ids) <= set(ids.values()):
        raise InputError("a genome cannot represent a network in which two outputs share a neuron")
    for sensor_id in sorted(set(range(settings.input_count)) - set(ids.values())):
        weights |= {(sensor_id, target_id): 0.0 for target_id in policy_ids}
    genome.links = [(*pair, weight) for pair, weight in weights.items()]
    return genome


def _index_neurons(genome: Genome, settings: CommonSettings) -> dict[int, int]:
    """Map each neuron's id to its index in the evaluation order."""
    order = [*range(settings.input_count), *genome.hidden, *list_output_ids(genome, settings)]
    return {neuron_id: index for index, neuron_id in enumerate(order)}


def _assign_input_ids(network: Network, settings: CommonSettings) -> dict[int, int]:
    """Map the index of each input of `network` to the id of the same sensor in `settings`."""
    sensor_ids = {get_short_name(name): index for index, name in enumerate(settings.sensor_names)}
    ids = {}
    for index, name in enumerate(map(get_short_name, network.sensor_names)):
        if name not in sensor_ids:
            raise InputError(f"the network needs the sensor {name}, which is not in the setting sensors")
        ids[index] = sensor_ids[name]
    return ids


def _assign_output_ids(network: Network, settings: CommonSettings) -> dict[int, int]:
    """Map the index of each output of `network` to its id."""
    ids = {}
    for index, module in enumerate(network.modules):
        ids[module.policy] = policy_id(index)
        if module.preference is not None and settings.blueprint.has_preference:
            ids[module.preference] = preference_id(index)
    return ids


def _validate_modules(network: Network, settings: CommonSettings) -> None:
    """Raise InputError unless the method supports the module rules and the module count of `network`."""
    blueprint = settings.blueprint
    expected_rules = to_network(Genome(blueprint.modules, []), settings).rules
    if network.rules != expected_rules:
        prefix = f"the method {settings.method} cannot represent a network"
        if network.rules:
            rules = "; ".join(network.rules)
            raise InputError(f"{prefix} with the module rules {rules}; use islands or MT with those rules")
        raise InputError(f"{prefix} with no module rules; use splits or MMD")
    module_count = len(network.modules)
    if module_count != blueprint.modules and not blueprint.module_mutations:
        raise InputError(
            f"the method {settings.method} has {blueprint.modules} modules and the network {module_count}; "
            "use splits or MMD"
        )
