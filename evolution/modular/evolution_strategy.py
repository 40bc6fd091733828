"""The evolution strategy (ES) that optimizes a network's weights in the methods `splits` and `islands`.

It uses antithetic sampling (Salimans et al. 2017). Each sample is evaluated on `games` games, by default one, and the
gradient estimate averages the noise over `population` samples.
"""

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, NamedTuple

import msgspec
import numpy as np
from msgspec import Meta

from agents.networks.network import Network
from evolution.algorithms import antithetic_es
from evolution.modular.base import Method, TopLevelOptions, read_options
from evolution.modular.genome import FIRST_HIDDEN_ID, Genome, from_network, policy_id, to_network
from evolution.modular.selection import Result
from evolution.modular.settings import OBJECTIVES, CommonSettings, describe_fraction, describe_magnitude
from pacman_env.compiled.records import Array, RecordArray
from pacman_env.sensors.names import sensor_table
from pacman_env.utils.errors import InputError
from pacman_env.utils.seeds import SeedStream, make_numpy_rng

if TYPE_CHECKING:
    from agents.engine.policy import Policy
    from evolution.modular.context import Context

STEPS_PER_GENERATION = 16
AVERAGED_FRACTION = 1 / 8  # the window of the weights' moving average, as a fraction of the steps so far
LOG_GAME_FACTOR = 1 / 4  # the games behind a champion's score in the log, as a multiple of the games of one step


class Detector(NamedTuple):
    """The initial weights of a hidden neuron that is positive while one sensor's reading is low."""

    sensor_weight: float
    bias_weight: float


PROXIMITY_DETECTOR = Detector(-15.0, 1.3)  # changes sign at a distance of about 13 steps


class StrategyOptions(TopLevelOptions, kw_only=True):
    """The hyperparameters of the evolution strategy."""

    learning_rate: Annotated[float, describe_magnitude("splits, islands: the step size")] = 2.0
    spread: Annotated[
        float, describe_magnitude("splits, islands: the standard deviation (sigma) of the weight perturbations")
    ] = 0.3
    distance_factor: Annotated[
        float, describe_magnitude("splits, islands: the factor on sigma for links from a distance sensor")
    ] = 3.0
    hidden_factor: Annotated[
        float, describe_magnitude("splits, islands: the factor on sigma for links into a hidden neuron")
    ] = 0.3
    shared_noise: Annotated[
        Annotated[float, Meta(ge=0, le=1)] | None,
        Meta(
            description="splits, islands: the fraction of the perturbations' variance that all modules share "
            "(default: 0.5 for splits, 0 for islands)"
        ),
    ] = None
    decay: Annotated[float, describe_fraction("splits, islands: the weight decay toward the initial weights")] = 0.001
    hot_steps: Annotated[
        int,
        Meta(
            ge=1,
            le=10**9,
            description="splits, islands, credit: the step at which learning-rate decay starts "
            "(default: 600; 3,000 for credit)",
        ),
    ] = 600
    ghost_bonus: Annotated[
        float, describe_magnitude("splits, islands: the extra fitness weight of the ghost points per power pill")
    ] = 0.5


class StrategyMethod(Method):
    """The base class of the methods whose weights are optimized by the evolution strategy."""

    Options: ClassVar[Any] = StrategyOptions
    default_settings: ClassVar[Mapping[str, Any]] = {"generations": 150, "games": 1}
    max_games_per_batch = 50_000  # a selection among the islands plays 32 times as many

    @classmethod
    def complete_settings(cls, settings: CommonSettings) -> None:
        """Raise InputError if the population in `settings` is odd, because the samples are antithetic pairs."""
        if settings.population % 2:
            raise InputError(
                f"{settings.method} samples antithetic pairs, so the population must be even, not {settings.population}"
            )

    @classmethod
    def find_unreachable_settings(cls, settings: CommonSettings) -> dict[str, str]:
        if set(OBJECTIVES) <= set(settings.objectives):
            return {}
        return {"ghost_bonus": f"unless the objectives include {' and '.join(OBJECTIVES)}"}


def make_initial_genome(settings: CommonSettings, detectors: Mapping[str, Detector]) -> Genome:
    """Make the genome from which the evolution strategy starts.

    Args:
        settings: The run's settings.
        detectors: By sensor name. Each becomes a hidden neuron if the run has that sensor and `bias`.

    Returns:
        The genome of `start_from`, if that is set. Otherwise a fully connected genome of the blueprint's modules, in
        which only the detectors' weights are not 0.

    Raises:
        InputError: If the method cannot represent `start_from`.
    """
    if start_network := settings.start_network:
        return from_network(start_network, settings)
    sensor_names = settings.sensor_names
    detected_names = [name for name in detectors if name in sensor_names and "bias" in sensor_names]
    genome = Genome(settings.blueprint.modules, [])
    for neuron_id, detected_name in enumerate(detected_names, FIRST_HIDDEN_ID):
        detector = detectors[detected_name]
        weights = {detected_name: detector.sensor_weight, "bias": detector.bias_weight}
        genome.hidden.append(neuron_id)
        genome.links += [(source, neuron_id, weights.get(name, 0.0)) for source, name in enumerate(sensor_names)]
    source_ids = [*range(len(sensor_names)), *genome.hidden]
    for module in range(genome.modules):
        genome.links += [(source, policy_id(module), 0.0) for source in source_ids]
    return genome


class WeightSpace:
    """The weight vectors of one topology, and the distribution of their perturbations.

    Args:
        genome: Supplies the topology.
        initial_genome: Supplies the initial weights.
        settings: The run's settings.

    Attributes:
        sigmas: The standard deviation of each link's perturbation. It is 0 for a link that only affects module
            arbitration, so that each module keeps its task.
        initial_weights: The weight toward which each link decays, which is 0 if `initial_genome` lacks the link.
        make_policies: Compiles a policy for each row of an array of shape (..., link_count).
    """

    def __init__(self, genome: Genome, initial_genome: Genome, settings: CommonSettings) -> None:
        from agents.engine.policy import make_reweighter  # `--help` must not import the compiler

        options = read_options(StrategyOptions, settings)
        self._network = to_network(genome, settings)
        self.make_policies = make_reweighter(self._network)
        policy_ids = {policy_id(module) for module in range(genome.modules)}
        self.sigmas = _compute_sigmas(genome, policy_ids, settings, options)
        initial_weights = {(source, target): weight for source, target, weight in initial_genome.links}
        self.initial_weights = np.array([initial_weights.get(link[:2], 0.0) for link in genome.links])
        self._policy_links = np.flatnonzero([target in policy_ids for _, target, _ in genome.links])
        source_ids = [genome.links[index][0] for index in self._policy_links]
        _, self._source_indices = np.unique(source_ids, return_inverse=True)
        self._shared_fraction = options.shared_noise or 0

    def sample_perturbations(self, rng: np.random.Generator, count: int) -> Array:
        """Draw Gaussian perturbations of the weights.

        Links from one neuron to different policy neurons share the fraction `shared_noise` of their variance, so that
        each module also learns from the ticks of the others.

        Args:
            rng: The random number generator.
            count: The number of perturbations.

        Returns:
            An array of shape (count, link_count).
        """
        noise = rng.normal(size=(count, len(self.sigmas)))
        if self._shared_fraction:
            shared_noise = rng.normal(size=(count, len(self._source_indices)))[:, self._source_indices]
            noise[:, self._policy_links] *= math.sqrt(1 - self._shared_fraction)
            noise[:, self._policy_links] += math.sqrt(self._shared_fraction) * shared_noise
        return self.sigmas * noise

    def make_network(self, weights: Sequence[float]) -> Network:
        """Return the network with these `weights`, unvalidated. Raises ValueError unless there is one per link."""
        links = [(*link[:2], weight) for link, weight in zip(self._network.links, weights, strict=True)]
        return msgspec.structs.replace(self._network, links=links)


class Strategy(msgspec.Struct):
    """The state of one instance of the evolution strategy.

    Attributes:
        stream_index: Selects its stream of random numbers.
        weights: The mean of the search distribution.
        averaged_weights: A moving average of `weights`, which the champion uses.
        step_count: The number of updates so far.
    """

    stream_index: int = msgspec.field(name="number")
    weights: list[float]
    averaged_weights: list[float] = msgspec.field(name="champion")
    step_count: int = msgspec.field(default=0, name="steps")

    def apply_gradient(self, gradient: Array, weight_space: WeightSpace, options: StrategyOptions) -> None:
        """Take one step of gradient ascent.

        After `hot_steps`, the learning rate decays, so that the weights average over more games. The weight decay
        bounds the random walk of weights that do not affect the fitness.

        Args:
            gradient: Shape (link_count,).
            weight_space: The space of `weights`.
            options: The hyperparameters.
        """
        annealing = min(1, options.hot_steps / (self.step_count + 1))
        displacement = np.where(weight_space.sigmas, self.weights - weight_space.initial_weights, 0)
        ascent = math.sqrt(annealing) * options.learning_rate * gradient
        self.apply_update(ascent - annealing * options.decay * displacement)

    def apply_update(self, update: Array) -> None:
        """Add `update`, of shape (link_count,), to the weights, and update their moving average."""
        self.step_count += 1
        weights = self.weights + update
        averaged_weights = np.array(self.averaged_weights)
        antithetic_es.update_average(averaged_weights, weights, self.step_count, AVERAGED_FRACTION)
        self.weights = weights.tolist()
        self.averaged_weights = averaged_weights.tolist()


class GradientEstimate(NamedTuple):
    """The result of one strategy's samples in one step.

    Attributes:
        gradient: Shape (link_count,).
        totals: The number of samples, the sum of their scores, and then their sum of each objective.
    """

    gradient: Array
    totals: Array


class StrategyGroup(NamedTuple):
    """Strategies that divide the `population` of a step evenly, and whose fitness is standardized together."""

    strategies: Sequence[Strategy]
    weight_spaces: Sequence[WeightSpace]


class _Population(NamedTuple):
    """The samples of one group in one step."""

    policies: list[RecordArray[Policy]]
    seeds: Array  # of shape (sample_count, game_count)
    sample_indices: list[Array]  # for each strategy
    perturbations: list[Array]  # for each strategy, a row for each of its samples


def estimate_gradients(context: Context, *groups: StrategyGroup) -> list[GradientEstimate]:
    """Sample and evaluate the populations of one step.

    Args:
        context: The generation.
        groups: The groups, each of which gets its own population. All are evaluated in one batch.

    Returns:
        An estimate for each strategy of each group, in order.
    """
    game_count = context.settings.games
    populations = [_sample_population(context, group) for group in groups]
    policies = [policy for population in populations for policy in population.policies]
    seeds = np.concatenate([population.seeds for population in populations])
    step = groups[0].strategies[0].step_count + 1
    all_stats = context.play_policies(policies.__getitem__, seeds, opponent_offset=step * game_count)
    estimates = []
    for population, stats in zip(populations, all_stats.reshape(len(groups), -1, game_count), strict=True):
        sample_count = len(stats)
        objectives = context.compute_objectives(stats).mean(axis=-1)
        fitness = _compute_fitness(stats, objectives, context)
        summands = np.vstack([np.ones(sample_count), stats["score"].mean(axis=1), objectives])
        for indices, perturbations in zip(population.sample_indices, population.perturbations, strict=True):
            gradient = antithetic_es.estimate_gradient(fitness[indices], perturbations) / sample_count
            estimates.append(GradientEstimate(gradient, summands[:, indices].sum(axis=1)))
    return estimates


def evaluate_on_shared_seeds(
    context: Context, networks: Sequence[Network], stream: str, game_factor: float
) -> list[Result]:
    """Evaluate networks with common random numbers.

    Args:
        context: The generation.
        networks: One or more networks.
        stream: The stream of the games' seeds.
        game_factor: The number of games for each network, as a multiple of the games of one step.

    Returns:
        Each network's result.
    """
    game_count = max(1, int(game_factor * context.settings.population * context.settings.games))
    return context.play(networks, game_count, shared=True, stream=stream)


def _sample_population(context: Context, group: StrategyGroup) -> _Population:
    """Draw antithetic pairs, and assign them to the strategies in rotation. The samples of a pair share their seeds."""
    settings = context.settings
    stream = f"{SeedStream.ISLAND} {group.strategies[0].stream_index}"
    step = group.strategies[0].step_count + 1
    pair_count = max(1, settings.population // 2)
    rng = make_numpy_rng(settings.seed, stream, step)
    pair_owners = (step * pair_count + np.arange(pair_count)) % len(group.strategies)
    sample_owners = np.tile(pair_owners, 2)
    policies_by_sample = {}
    sample_indices = []
    perturbations = []
    for owner, (strategy, weight_space) in enumerate(zip(group.strategies, group.weight_spaces, strict=True)):
        indices = np.flatnonzero(sample_owners == owner)
        mirrored = antithetic_es.mirror_perturbations(weight_space.sample_perturbations(rng, len(indices) // 2))
        sample_indices.append(indices)
        perturbations.append(mirrored)
        policies = weight_space.make_policies(strategy.weights + mirrored)
        for row, sample_index in enumerate(indices.tolist()):
            policies_by_sample[sample_index] = policies[row : row + 1]
    pair_seeds = context.seeds(stream, step, pair_count, settings.games)
    ordered_policies = [policies_by_sample[index] for index in range(len(sample_owners))]
    return _Population(ordered_policies, np.tile(pair_seeds, (2, 1)), sample_indices, perturbations)


def _compute_fitness(stats: Array, objectives: Array, context: Context) -> Array:
    """Return each sample's standardized fitness, in which all objectives have equal weight.

    If `pill_score` and `ghost_score` are both objectives, the game score replaces them, because it weights them as the
    game does. The score mostly measures survival time, so `ghost_bonus` adds a reward for ghost points per power pill
    above the population's average.
    """
    from pacman_env.rules import GHOST_POINTS  # `--help` must not import the compiler

    values_by_objective = dict(zip(context.settings.objectives, objectives, strict=True))
    if values_by_objective.keys() >= set(OBJECTIVES):
        ghost_scores = stats["ghost_score"]
        power_pill_counts = stats["power_pills_eaten"]
        mean_per_power_pill = ghost_scores.sum() / max(1, power_pill_counts.sum())
        surplus = ghost_scores - power_pill_counts * mean_per_power_pill
        shaped_scores = (stats["score"] + context.options.ghost_bonus * GHOST_POINTS * surplus).mean(axis=1)
        if len(values_by_objective) == len(OBJECTIVES):
            return antithetic_es.standardize_fitness(shaped_scores)
        values_by_objective |= dict.fromkeys(OBJECTIVES, shaped_scores)
    return antithetic_es.combine_objectives(values_by_objective.values())


def _compute_sigmas(genome: Genome, policy_ids: set[int], settings: CommonSettings, options: StrategyOptions) -> Array:
    """Return the standard deviation of each link's perturbation.

    A distance differs little between directions, so its weights must be large. A hidden neuron feeds every module, so
    its weights must change slowly.
    """
    sensors = sensor_table(settings.sensor_names).values()
    source_factors = {source: options.distance_factor for source, sensor in enumerate(sensors) if sensor.is_distance}
    target_factors = dict.fromkeys(_find_upstream_neurons(policy_ids, genome), options.hidden_factor)
    target_factors |= dict.fromkeys(policy_ids, 1)
    return np.array(
        [
            options.spread * source_factors.get(source, 1) * target_factors.get(target, 0)
            for source, target, _ in genome.links
        ]
    )


def _find_upstream_neurons(neuron_ids: set[int], genome: Genome) -> set[int]:
    """Return `neuron_ids` and the ids of all neurons that have a path to one of them."""
    while new_ids := {source for source, target, _ in genome.links if target in neuron_ids} - neuron_ids:
        neuron_ids = neuron_ids | new_ids
    return neuron_ids
