"""A small policy network in any Gymnasium environment."""

import json
import math
import re
from collections.abc import Callable
from functools import partial
from typing import Annotated, Any

import gymnasium
import msgspec
import numpy as np
from gymnasium import spaces
from msgspec import Meta

from evolution.qd.domain import Domain, Feature
from pacman_env.compiled.records import Array
from pacman_env.utils.errors import InputError, wrap_user_errors
from pacman_env.utils.plugins import get_import_reference, import_object, import_stored_object

MAX_GENES = 100_000
_CELLS_PER_FEATURE = 16
_UNBOUNDED_MAGNITUDE = 1e9  # some environments declare the largest float instead of infinity


class GymPolicy(Domain):
    """A tanh network with one hidden layer, scored by its return in one episode."""

    class Options(msgspec.Struct, forbid_unknown_fields=True):
        """The environment, the features and the size of the network."""

        env: Annotated[str, Meta(description="the Gymnasium environment id")] = "CartPole-v1"
        features: Annotated[
            str | None,
            Meta(
                description="module:name of a function from an episode's observations and actions to its features "
                "(default: the means of the first two observation components)"
            ),
        ] = None
        ranges: Annotated[
            tuple[float, ...],
            Meta(
                description="lower and upper bound of each feature "
                "(default: those of the observation space, or 0 1 with --features)"
            ),
        ] = ()
        hidden: Annotated[int, Meta(ge=1, le=1_024, description="number of hidden neurons")] = 8
        max_steps: Annotated[int, Meta(ge=1, le=10**7, description="maximum episode length, in steps")] = 1_000
        floor: Annotated[
            float | None,
            Meta(description="the QD score offset, subtracted from each return (default: 0, or the lowest return)"),
        ] = None

    score_name = "return"
    noisy = True
    defaults = {"evaluations": 25_000, "emitter": "iso-line", "batch": 200, "initial": 400}
    presets = {"paper": {"evaluations": 1_000_000}}

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        if module_reference := get_module_reference(self.options.env):
            self.code_references = [get_import_reference(module_reference)]
        self.env = _make_environment(self.options.env)
        input_count = spaces.flatdim(self.env.observation_space)
        output_count = spaces.flatdim(self.env.action_space)
        hidden_count = self.options.hidden
        # The last row of a layer is its bias.
        self._layer_shapes = ((input_count + 1, hidden_count), (hidden_count + 1, output_count))
        self._gene_count = sum(map(math.prod, self._layer_shapes))
        if self._gene_count > MAX_GENES:
            raise InputError(
                f"a policy with {input_count:,} inputs and {hidden_count:,} hidden neurons has {self._gene_count:,} "
                f"weights, over the limit of {MAX_GENES:,}"
            )
        self._compute_features: Callable[[Array, Array], Any] = _average_first_observations
        if self.options.features:
            self.options.features = get_import_reference(self.options.features)
            self._compute_features = import_object(self.options.features)
        self.floor = self.options.floor
        uses_mujoco = re.search("mujoco|hexapod", type(self.env.unwrapped).__module__)
        self.packages = ("gymnasium", "mujoco") if uses_mujoco else ("gymnasium",)
        # The number of features is known only after an episode.
        _, (sample_features,) = self.evaluate(self.random(1, np.random.default_rng(0)), np.arange(1))
        self.features = [
            Feature(f"feature {axis}", low, high, _CELLS_PER_FEATURE)
            for axis, (low, high) in enumerate(self._get_feature_ranges(len(sample_features)))
        ]

    @classmethod
    def require_trusted_options(cls, options: Any) -> None:
        """Raise InputError if `options.env` has the form `module:Name-v0` and the module is not trusted."""
        if module_reference := get_module_reference(options.env):
            import_stored_object(module_reference)

    def random(self, count: int, rng: np.random.Generator) -> Array:
        """Sample `count` weight vectors from `rng`, normally distributed with a standard deviation of 0.5."""
        return rng.normal(0, 0.5, (count, self._gene_count))

    def evaluate(self, genomes: Array, seeds: Array) -> tuple[list[float], list[Array]]:
        """Run one episode with each policy.

        Args:
            genomes: The weights, of shape (batch_size, gene_count).
            seeds: The seed of each episode, of shape (batch_size,).

        Returns:
            The return of each episode, and its feature vector.

        Raises:
            UserCodeError: If the environment or the feature function raises an exception.
        """
        returns = []
        features = []
        with wrap_user_errors(f"an episode of {self.options.env}"):
            for genome, seed in zip(genomes, seeds.tolist(), strict=True):
                episode_return, episode_features = self._run_episode(genome, seed)
                returns.append(episode_return)
                features.append(episode_features)
        return returns, features

    def export(self, genome: Array) -> str:
        """Return `genome` as JSON with the matrices `hidden` and `output`, whose last rows are the biases."""
        hidden, output = self._split_layers(genome)
        return json.dumps({"env": self.options.env, "hidden": hidden.tolist(), "output": output.tolist()}) + "\n"

    def parse(self, text: str) -> Array:
        """Return the genome in `text`, which is in the format of `export`."""
        layers = json.loads(text)
        return np.concatenate([np.ravel(layers["hidden"]), np.ravel(layers["output"])])

    def _split_layers(self, genome: Array) -> tuple[Array, Array]:
        hidden_shape, output_shape = self._layer_shapes
        hidden_size = math.prod(hidden_shape)
        return genome[:hidden_size].reshape(hidden_shape), genome[hidden_size:].reshape(output_shape)

    def _run_episode(self, genome: Array, seed: int) -> tuple[float, Array]:
        hidden_layer, output_layer = self._split_layers(genome)
        hidden_weights = hidden_layer[:-1]
        hidden_bias = hidden_layer[-1]
        output_weights = output_layer[:-1]
        output_bias = output_layer[-1]
        decode_action = _make_action_decoder(self.env.action_space)
        space = self.env.observation_space
        flatten: Any = np.ravel if isinstance(space, spaces.Box) else partial(spaces.flatten, space)
        observation, _ = self.env.reset(seed=seed)
        observations = [flatten(observation).copy()]
        actions = []
        episode_return = 0.0
        for _ in range(self.options.max_steps):
            hidden = np.tanh(observations[-1] @ hidden_weights + hidden_bias)
            action = decode_action(hidden @ output_weights + output_bias)
            actions.append(action)
            observation, reward, terminated, truncated, _ = self.env.step(action)
            observations.append(flatten(observation).copy())
            episode_return += float(reward)
            if terminated or truncated:
                break
        return episode_return, np.ravel(self._compute_features(np.array(observations), np.array(actions)))

    def _get_feature_ranges(self, feature_count: int) -> list[list[float]]:
        ranges = self.options.ranges
        if ranges:
            if len(ranges) != 2 * feature_count:
                raise InputError(
                    f"ranges has {len(ranges)} values, but the {feature_count} features need {2 * feature_count}"
                )
            return np.reshape(ranges, (feature_count, 2)).tolist()
        if self.options.features:
            return [[0.0, 1.0]] * feature_count
        bounds = _get_finite_bounds(spaces.flatten_space(self.env.observation_space))
        return np.transpose(bounds)[:feature_count].tolist()


def get_module_reference(environment_id: str) -> str | None:
    """Return a reference to the module that Gymnasium imports for `environment_id`.

    The result is None unless the id names a module, as `module:Name-v0` does.
    """
    module_name = environment_id.rpartition(":")[0]
    return f"{module_name}:__name__" if module_name else None


def _make_environment(environment_id: str) -> gymnasium.Env[Any, Any]:
    try:
        env = gymnasium.make(environment_id)
    except (gymnasium.error.Error, ImportError) as error:
        raise InputError(f"cannot make the environment {environment_id}: {error}") from None
    if not isinstance(env.action_space, spaces.Discrete | spaces.Box):
        raise InputError(f"the action space of {environment_id} is {env.action_space}, expected Discrete or Box")
    return env


def _make_action_decoder(space: Any) -> Callable[[Array], Any]:
    """Return a function from the network's outputs to an action: argmax if Discrete, a rescaled tanh if Box."""
    if isinstance(space, spaces.Discrete):
        return lambda outputs: int(outputs.argmax() + space.start)
    low, high = _get_finite_bounds(space)
    center = (high + low) / 2
    half_range = (high - low) / 2
    return lambda outputs: (center + half_range * np.tanh(outputs.reshape(space.shape))).astype(space.dtype)


def _average_first_observations(observations: Array, _actions: Array) -> Array:
    return observations[:, :2].mean(axis=0)


def _get_finite_bounds(space: Any) -> tuple[Array, Array]:
    """Return the lower and upper bounds of a Box, with -1 and 1 for its unbounded components."""
    is_bounded = np.maximum(np.abs(space.low), np.abs(space.high)) < _UNBOUNDED_MAGNITUDE
    return np.where(is_bounded, space.low, -1.0), np.where(is_bounded, space.high, 1.0)
