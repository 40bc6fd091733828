"""The method `credit`: an actor-critic policy gradient fine-tunes the weights of an evolved network.

An evolution strategy attributes the variance of a whole game's score to every weight. Here a weight is credited only
for the stochastic decisions that it influenced, with the advantage of the ticks that followed. The modules and their
arbitration do not change.
"""

import math
from collections import defaultdict
from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, NamedTuple

import msgspec
import numpy as np
from msgspec import Meta

from agents.networks.network import Network
from evolution.modular.base import Method, read_options
from evolution.modular.critic import Critic, CriticGradients
from evolution.modular.evolution_strategy import Strategy, StrategyOptions, WeightSpace, make_initial_genome
from evolution.modular.genome import Genome, find_unused_id, policy_id
from evolution.modular.selection import Result
from evolution.modular.settings import Blueprint, CommonSettings
from pacman_env.compiled.records import Array, RecordArray
from pacman_env.options import RULE_SETS
from pacman_env.sensors.names import sensor_table
from pacman_env.utils.errors import InputError
from pacman_env.utils.seeds import SeedStream, make_numpy_rng
from pacman_env.utils.threads import limit_threads

if TYPE_CHECKING:
    from agents.engine.batch_runner import BatchRunner
    from agents.engine.episode_stats import EpisodeStats
    from agents.engine.policy import Policy
    from agents.engine.trajectory import Trajectory
    from evolution.modular.context import Context

LOG_GAME_COUNT = 25  # the games behind the champion's score in the log
NEW_NEURON_SIGMA = 2.0  # the standard deviation of a new neuron's weighted sum, if all sensors read 1
HIDDEN_STEP_FACTOR = 0.5  # a hidden neuron feeds every module, so its weights change more slowly
COVARIANCE_WINDOW = 300  # steps
WHITENING_INTERVAL = 20  # steps
MAX_WHITENED_RMS = 3.0  # the limit of the root mean square of a neuron's whitened gradient, which is typically 1


class EpisodeGradients(NamedTuple):
    """One game's contribution to a step.

    Attributes:
        stats: The game's statistics, as an array of one record.
        actor: The policy gradient, of shape (link_count,).
        critic: The critic's gradients.
    """

    stats: RecordArray[EpisodeStats]
    actor: Array
    critic: CriticGradients


class TrainableNeuron(NamedTuple):
    """A neuron, whose incoming weights are whitened together.

    Attributes:
        link_indices: Its trainable incoming links.
        is_policy_neuron: Whether it is the policy neuron of a module.
    """

    link_indices: Array
    is_policy_neuron: bool


class Backpropagation:
    """Differentiates the log probability of a network's decisions with respect to its weights.

    Args:
        network: Supplies the topology.
        is_trainable: A mask of shape (link_count,). A recurrent link is never trained.

    Attributes:
        activation_rows: Each neuron's row in a policy's activations, for `sample_trajectory`.
        neurons: The neurons that have a trainable incoming link, in evaluation order.
    """

    def __init__(self, network: Network, is_trainable: Array) -> None:
        from agents.engine.policy import get_activation_rows  # `--help` must not import the compiler

        self._sources, self._targets = np.array([link[:2] for link in network.links], int).reshape(-1, 2).T
        self._input_count = network.inputs
        self._neuron_count = network.neurons
        self._policy_neurons = np.array([module.policy for module in network.modules])
        self._is_trainable = is_trainable & (self._sources < self._targets)
        depths = np.zeros(network.neurons, int)
        links_by_target = defaultdict(list)
        for link_index in sorted(np.flatnonzero(self._is_trainable), key=self._targets.__getitem__):
            target = self._targets[link_index]
            depths[target] = max(depths[target], depths[self._sources[link_index]] + 1)
            links_by_target[target].append(link_index)
        self._depth = depths.max()
        self.activation_rows = np.array(get_activation_rows(network))
        self.neurons = [
            TrainableNeuron(np.array(link_indices), target in self._policy_neurons)
            for target, link_indices in links_by_target.items()
        ]

    def compute_gradient(self, weights: Array, trajectory: Trajectory, advantages: Array) -> Array:
        """Compute the policy gradient of one game.

        Args:
            weights: The weights with which the game was played, of shape (link_count,).
            trajectory: The game.
            advantages: Shape (segment_count,).

        Returns:
            The sum over the decisions of advantage * d log P(action) / d weight, of shape (link_count,).
        """
        decisions = trajectory.decisions
        input_count = self._input_count
        activations = trajectory.activations.reshape(-1, self._neuron_count)  # rows: best direction, second best, ...
        gap_gradients = decisions["log_prob_gradient"] * advantages[decisions["segment"]]
        modules = np.column_stack([decisions["best_module"], decisions["second_module"]])
        output_columns = self._policy_neurons[modules].ravel() - input_count
        output_errors = np.zeros((len(activations), self._neuron_count - input_count), np.float32)
        signed_gradients = np.column_stack([gap_gradients, -gap_gradients]).ravel()
        output_errors[np.arange(len(activations)), output_columns] = signed_gradients

        weight_matrix = np.zeros((self._neuron_count, self._neuron_count), np.float32)
        weight_matrix[self._targets, self._sources] = weights * self._is_trainable
        errors = output_errors
        for _ in range(self._depth - 1):  # each pass propagates the errors back by one link
            tanh_derivatives = 1 - activations[:, input_count:] ** 2
            errors = output_errors + (errors @ weight_matrix[input_count:, input_count:]) * tanh_derivatives
        return (errors.T @ activations)[self._targets - input_count, self._sources] * self._is_trainable


class Credit(Method):
    """Each step plays the run's `games` with exploration, and follows the whitened policy gradient.

    Attributes:
        actor: The network's weights and their moving average, or None before the first generation.
        critic: The value function, or None before the first generation.
        covariances: For each trainable neuron, the moving average of the outer products of the games' gradients.
    """

    class Options(msgspec.Struct, kw_only=True):
        """The hyperparameters of the policy gradient."""

        new_neurons: Annotated[int, Meta(ge=0, le=256, description="hidden neurons added with 0 output weights")] = 16
        temperature: Annotated[float, Meta(ge=1e-6, le=1e6, description="the exploration's softmax temperature")] = 0.4
        step_size: Annotated[float, Meta(ge=0, le=1_000, description="the typical change of a weight per step")] = 0.01
        steps: Annotated[int, Meta(ge=1, le=10_000, description="gradient steps per generation")] = 100
        warm_up: Annotated[int, Meta(ge=0, description="initial steps in which only the critic learns")] = 200
        hot_steps: Annotated[int, Meta(ge=1, description="the step at which learning-rate decay starts")] = 3_000

    blueprint = Blueprint(has_preference=True, module_mutations="S")  # so that it accepts any number of modules
    default_settings: ClassVar[Mapping[str, Any]] = {"generations": 80, "games": 10}
    unused_settings = ("population", "objectives", "mutations", "selection")
    required_packages = ("scipy",)

    actor: Strategy | None = msgspec.field(default=None, name="strategy")
    critic: Critic | None = None
    covariances: list[np.ndarray] = []

    @classmethod
    def complete_settings(cls, settings: CommonSettings) -> None:
        """Raise InputError unless `settings` train Ms. Pac-Man and have a `start_from` network."""
        if settings.side != "pacman":
            raise InputError(f"the method credit cannot train the ghosts, so side must be pacman, not {settings.side}")
        if not settings.start_from:
            raise InputError("the method credit fine-tunes a network, so it needs start_from")

    def advance(self, context: Context) -> list[Result]:
        """Run the generation of `context`, and return the result of the averaged weights, without exploration."""
        options: Credit.Options = context.options
        weight_space, backpropagation = _build_topology(context.settings)
        if self.actor is None or self.critic is None:
            self.actor = Strategy(0, weight_space.initial_weights.tolist(), weight_space.initial_weights.tolist())
            self.critic = _create_critic(context.settings)
            self.covariances = _create_covariances(backpropagation)
        actor = self.actor
        critic = self.critic
        with limit_threads():
            for step in range(options.steps):
                weights = np.array(actor.weights)
                policies = weight_space.make_policies(weights)
                play_game = partial(_play_game, critic, backpropagation, policies, weights, options.temperature)
                games = context.map_games(play_game, SeedStream.POLICY_GRADIENT, critic.step_count)
                critic.update([game.critic for game in games])
                actor_gradients = np.array([game.actor for game in games])
                neuron_gradients = [actor_gradients[:, neuron.link_indices] for neuron in backpropagation.neurons]
                for covariance, gradients in zip(self.covariances, neuron_gradients, strict=True):
                    covariance += (gradients.T @ gradients - covariance) / min(critic.step_count, COVARIANCE_WINDOW)
                if step % WHITENING_INTERVAL == 0:
                    whitening_matrices = list(map(_compute_inverse_sqrt, self.covariances))
                if critic.step_count > options.warm_up:
                    direction = _whiten_gradients(len(weights), backpropagation, neuron_gradients, whitening_matrices)
                    annealing = min(1, options.hot_steps / (actor.step_count + 1))
                    actor.apply_update(options.step_size * math.sqrt(annealing) * direction)
        champion = weight_space.make_network(actor.averaged_weights)
        return context.play([champion], LOG_GAME_COUNT, stream=SeedStream.CHAMPIONS)

    def validate_state(self, settings: CommonSettings) -> None:
        """Raise InputError unless the weights are valid, and the arrays are finite.

        The arrays must also have the shapes and dtypes of a new run with `settings`.
        """
        if self.actor is None or self.critic is None:
            raise InputError("strategy or critic is missing")
        step_count = min(self.actor.step_count, self.critic.step_count)
        if step_count < 0:
            raise InputError(f"steps is {step_count}, expected at least 0")
        weight_space, backpropagation = _build_topology(settings)
        weight_space.make_network(self.actor.weights).check()
        weight_space.make_network(self.actor.averaged_weights).check()
        expected_arrays = [*_create_critic(settings).arrays, *_create_covariances(backpropagation)]
        for actual, expected in zip([*self.critic.arrays, *self.covariances], expected_arrays, strict=True):
            if actual.shape != expected.shape or actual.dtype != expected.dtype:
                raise InputError(
                    f"critic or covariances has a {actual.dtype} array of shape {actual.shape}, "
                    f"expected {expected.dtype} of shape {expected.shape}"
                )
            if not np.isfinite(actual).all():
                raise InputError("critic or covariances has a value that is not finite")


def _build_topology(settings: CommonSettings) -> tuple[WeightSpace, Backpropagation]:
    """Extend `start_from` by the option `new_neurons`."""
    genome = make_initial_genome(settings, {})
    _add_hidden_neurons(genome, read_options(Credit.Options, settings).new_neurons, settings)
    weight_space = WeightSpace(genome, genome, settings)
    network = weight_space.make_network(weight_space.initial_weights.tolist())
    return weight_space, Backpropagation(network, weight_space.sigmas > 0)


def _add_hidden_neurons(genome: Genome, count: int, settings: CommonSettings) -> None:
    """Add neurons with random input weights and zero output weights, which leaves the behavior unchanged."""
    rng = make_numpy_rng(settings.seed, SeedStream.NEW_NEURONS)
    distance_factor = read_options(StrategyOptions, settings).distance_factor
    sensors = sensor_table(settings.sensor_names).values()
    sensor_factors = np.array([distance_factor if sensor.is_distance else 1 for sensor in sensors])
    sigmas = sensor_factors * NEW_NEURON_SIGMA / math.sqrt(len(sensor_factors))
    first_id = find_unused_id(genome)
    for neuron_id in range(first_id, first_id + count):
        weights = rng.normal(0, sigmas).tolist()
        genome.hidden.append(neuron_id)
        genome.links += [(source, neuron_id, weight) for source, weight in enumerate(weights)]
        genome.links += [(neuron_id, policy_id(module), 0.0) for module in range(genome.modules)]


def _create_critic(settings: CommonSettings) -> Critic:
    return Critic.create(RULE_SETS[settings.rules].levels, make_numpy_rng(settings.seed, SeedStream.CRITIC))


def _create_covariances(backpropagation: Backpropagation) -> list[Array]:
    link_counts = [len(neuron.link_indices) for neuron in backpropagation.neurons]
    return [np.zeros((link_count, link_count)) for link_count in link_counts]


def _play_game(
    critic: Critic,
    backpropagation: Backpropagation,
    policies: RecordArray[Policy],
    weights: Array,
    temperature: float,
    runner: BatchRunner,
    seed: int,
) -> EpisodeGradients:
    trajectory = runner.sample_trajectory(policies, backpropagation.activation_rows, temperature, seed)
    advantages, critic_gradients = critic.compute_advantages(trajectory)
    actor_gradient = backpropagation.compute_gradient(weights, trajectory, advantages).astype(float)
    return EpisodeGradients(trajectory.outcomes, actor_gradient, critic_gradients)


def _whiten_gradients(
    link_count: int, backpropagation: Backpropagation, neuron_gradients: list[Array], whitening_matrices: list[Array]
) -> Array:
    """Return the update direction. A neuron's inputs are strongly correlated and differ in scale, hence whitening."""
    direction = np.zeros(link_count)
    for neuron, gradients, matrix in zip(backpropagation.neurons, neuron_gradients, whitening_matrices, strict=True):
        whitened = matrix @ gradients.sum(axis=0)
        whitened /= max(1, math.sqrt(np.mean(whitened**2)) / MAX_WHITENED_RMS)
        direction[neuron.link_indices] = whitened if neuron.is_policy_neuron else whitened * HIDDEN_STEP_FACTOR
    return direction


def _compute_inverse_sqrt(covariance: Array) -> Array:
    """Return the inverse square root, damped so that a direction with almost no variance gets no large step."""
    eigenvalues, eigenvectors = np.linalg.eigh(covariance)
    damped_eigenvalues = eigenvalues.clip(0) + 1e-6 * eigenvalues.max() + 1e-20
    return eigenvectors / np.sqrt(damped_eigenvalues) @ eigenvectors.T
