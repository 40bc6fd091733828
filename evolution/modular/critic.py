"""The critic of the method `credit`, with generalized advantage estimation (GAE; Schulman et al. 2016).

The value of a segment of a game has two parts. A linear model of progress features, such as the level and the power
pills left, is fitted to the undiscounted returns. A small ReLU network predicts the discounted residual, which covers
the next few hundred ticks. The critic reads the built-in sensors, and evaluates only finished games.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple, Self

import msgspec
import numpy as np

from pacman_env.compiled.records import Array
from pacman_env.options import MAX_TICKS
from pacman_env.sensors.names import COUNT_SCALE, GROUP_COMBINED_RANKING, SENSORS, Row

if TYPE_CHECKING:
    from agents.engine.trajectory import Trajectory

VALUE_SCALE = 10_000  # game points per unit of value
RESIDUAL_DISCOUNT = 0.995  # per segment
# A lower GAE lambda reduces variance, but adds the critic's bias toward short-term reward.
ACTOR_GAE_LAMBDA = 0.94
CRITIC_GAE_LAMBDA = 0.9
HIDDEN_SIZES = (64, 32)
LEARNING_RATE = 1e-3
MOMENTUM = 0.9
SECOND_MOMENT_WINDOW = 200  # steps
REGRESSION_DECAY = 0.998  # of the linear model's normal equations, per step
_REGRESSION_STRIDE = 8  # in segments, because adjacent ones have nearly equal progress features
_PROGRESS_FEATURES_PER_LEVEL = 8
_SCALAR_FEATURE_COUNT = 3  # the ghost multiplier, the time and a constant

_SENSORS = [
    sensor
    for name, sensor in SENSORS.items()
    if sensor.group != GROUP_COMBINED_RANKING and name not in ("bias", "turns_back")
]
_SENSOR_ROWS = [sensor.row for sensor in _SENSORS]
_DIRECTED_ROWS = [sensor.row for sensor in _SENSORS if sensor.is_directed]
_DISTANCE_ROWS = [
    *(sensor.row for sensor in _SENSORS if sensor.is_distance),
    Row.SAFE_DEPTH,
    Row.JUNCTION_LEAD,
    Row.POWER_PILL_LEAD,
]


class CriticGradients(NamedTuple):
    """One game's contribution to an update of the critic.

    Attributes:
        layer_gradients: The ascent direction for each layer of the residual network.
        normal_equations: [X'X | X'y], for the progress features X and the returns y.
    """

    layer_gradients: list[Array]
    normal_equations: Array


class Critic(msgspec.Struct):
    """The value function and its optimizers' state.

    Attributes:
        linear_weights: Shape (progress_feature_count,).
        normal_equations: A decaying sum of `CriticGradients.normal_equations`.
        layers: The residual network's weight matrices, each of shape (input_size, output_size).
        first_moments: For each layer, the moving average of its gradient.
        second_moments: For each layer, the moving average of its squared gradient.
        step_count: The number of updates so far.
    """

    linear_weights: np.ndarray = msgspec.field(name="progress")
    normal_equations: np.ndarray = msgspec.field(name="moments")
    layers: list[np.ndarray]
    first_moments: list[np.ndarray] = msgspec.field(name="momenta")
    second_moments: list[np.ndarray] = msgspec.field(name="squares")
    step_count: int = msgspec.field(default=0, name="steps")

    @classmethod
    def create(cls, level_count: int, rng: np.random.Generator) -> Self:
        """Return a critic that predicts 0, for games of `level_count` levels. `rng` draws the hidden layers."""
        input_size = len(_SENSOR_ROWS) + len(_DIRECTED_ROWS) + 2 * len(_DISTANCE_ROWS)
        input_size += level_count + _SCALAR_FEATURE_COUNT
        shapes = pairwise((input_size, *HIDDEN_SIZES, 1))
        layers = [(rng.normal(size=shape) / np.sqrt(shape[0])).astype(np.float32) for shape in shapes]
        layers[-1][:] = 0
        progress_feature_count = level_count * _PROGRESS_FEATURES_PER_LEVEL
        return cls(
            linear_weights=np.zeros(progress_feature_count, np.float32),
            normal_equations=np.zeros((progress_feature_count, progress_feature_count + 1)),
            layers=layers,
            first_moments=[np.zeros_like(layer) for layer in layers],
            second_moments=[np.zeros_like(layer) for layer in layers],
        )

    @property
    def arrays(self) -> list[Array]:
        """All arrays of its state."""
        return [self.linear_weights, self.normal_equations, *self.layers, *self.first_moments, *self.second_moments]

    def compute_advantages(self, trajectory: Trajectory) -> tuple[Array, CriticGradients]:
        """Evaluate a finished game.

        Args:
            trajectory: The game.

        Returns:
            The advantage of each segment in units of `VALUE_SCALE` points, and the game's gradients for `update`.
        """
        level_count = len(self.linear_weights) // _PROGRESS_FEATURES_PER_LEVEL
        one_hot_levels = np.eye(level_count, dtype=np.float32)[trajectory.segments["level"]]
        progress_features = _compute_progress_features(trajectory, one_hot_levels)
        returns_to_go = (trajectory.outcomes["score"] - trajectory.segments["score"]) / VALUE_SCALE
        layer_inputs = [_compute_network_features(trajectory, one_hot_levels)]
        for layer in self.layers[:-1]:
            layer_inputs.append(np.maximum(layer_inputs[-1] @ layer, 0))
        residuals = (layer_inputs[-1] @ self.layers[-1])[:, 0]

        # The reward of a segment is the decrease of the return, and all values are 0 after the last segment.
        linear_td_errors = np.diff(progress_features @ self.linear_weights - returns_to_go, append=0)
        td_errors = linear_td_errors + RESIDUAL_DISCOUNT * np.append(residuals[1:], 0) - residuals

        layer_gradients = self._backpropagate(layer_inputs, _compute_gae(td_errors, CRITIC_GAE_LAMBDA))
        regressors = progress_features[::_REGRESSION_STRIDE]
        normal_equations = regressors.T @ np.column_stack([regressors, returns_to_go[::_REGRESSION_STRIDE]])
        return _compute_gae(td_errors, ACTOR_GAE_LAMBDA), CriticGradients(layer_gradients, normal_equations)

    def update(self, game_gradients: Sequence[CriticGradients]) -> None:
        """Refit the linear model by ridge regression, and take one Adam step, from the sum of `game_gradients`."""
        self.step_count += 1
        new_equations = sum(gradients.normal_equations for gradients in game_gradients)
        self.normal_equations = REGRESSION_DECAY * self.normal_equations + new_equations
        regularized_gram_matrix = self.normal_equations[:, :-1] + np.eye(len(self.linear_weights))
        self.linear_weights = np.linalg.solve(regularized_gram_matrix, self.normal_equations[:, -1]).astype(np.float32)
        layer_states = zip(self.layers, self.first_moments, self.second_moments, strict=True)
        for index, (layer, first_moment, second_moment) in enumerate(layer_states):
            gradient = sum(gradients.layer_gradients[index] for gradients in game_gradients)
            first_moment += (1 - MOMENTUM) * (gradient - first_moment)
            second_moment += (gradient**2 - second_moment) / min(self.step_count, SECOND_MOMENT_WINDOW)
            layer += LEARNING_RATE * first_moment / (np.sqrt(second_moment) + 1e-8)

    def _backpropagate(self, layer_inputs: list[Array], output_errors: Array) -> list[Array]:
        """Return each layer's gradient of the sum of the network's outputs, weighted by `output_errors`."""
        errors = [output_errors[:, None]]
        for layer, layer_input in zip(self.layers[:0:-1], layer_inputs[:0:-1], strict=True):
            errors.insert(0, (errors[0] @ layer.T) * (layer_input > 0))
        return [layer_input.T @ error for layer_input, error in zip(layer_inputs, errors, strict=True)]


def _compute_network_features(trajectory: Trajectory, one_hot_levels: Array) -> Array:
    """Return the residual network's input for each segment, scaled to a range of about 2."""
    readings = trajectory.readings
    segments = trajectory.segments
    segment_count = len(segments)
    best_direction = readings[:, 0, _SENSOR_ROWS]
    other_directions = readings[:, 1, _DIRECTED_ROWS]
    # A difference of a few steps matters most at a short distance, where the reciprocal magnifies it.
    proximities = 1 / (1 + 15 * readings[:, :, _DISTANCE_ROWS].reshape(segment_count, -1))
    bias = np.full(segment_count, 0.75)  # 1 after the scaling below
    scalars = np.transpose([segments["multiplier"] / 8, segments["time"] / MAX_TICKS, bias])
    features = np.hstack([best_direction, other_directions, proximities, one_hot_levels, scalars], dtype=np.float32)
    return 2 * features - 0.5


def _compute_progress_features(trajectory: Trajectory, one_hot_levels: Array) -> Array:
    """Return the linear model's input for each segment. Each level has its own columns, which are 0 in other levels."""
    readings = trajectory.readings[:, 0].T
    power_pill_count = np.arctanh(readings[Row.POWER_PILLS_LEFT]) * COUNT_SCALE
    pills_left = readings[Row.PILLS_LEFT]
    has_no_power_pills = power_pill_count == 0
    edible_ghost_time = readings[Row.EDIBLE_GHOSTS] * readings[Row.EDIBLE_TIME]
    columns = [
        np.ones_like(pills_left),
        power_pill_count,
        pills_left,
        has_no_power_pills,
        has_no_power_pills * pills_left,
        edible_ghost_time,
        edible_ghost_time * trajectory.segments["multiplier"],
        trajectory.segments["lives"] - 1,
    ]
    features = np.array(columns, np.float32).T
    return (one_hot_levels[:, :, None] * features[:, None]).reshape(len(features), -1)


def _compute_gae(td_errors: Array, gae_lambda: float) -> Array:
    """Return, for each segment, the discounted sum of the temporal-difference errors from that segment on."""
    from scipy.signal import lfilter

    return lfilter([1], [1, -RESIDUAL_DISCOUNT * gae_lambda], td_errors[::-1])[::-1].astype(np.float32)
