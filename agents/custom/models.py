"""Play a Stable-Baselines3 (SB3) model as it was trained: on the same observations, through the same wrappers."""

import copy
import inspect
import math
import re
from collections.abc import Iterator
from itertools import product
from typing import Any, NamedTuple

import gymnasium
from gymnasium.wrappers import FlattenObservation, FrameStackObservation, NormalizeObservation, StickyAction

from pacman_env.directions import DIRECTION_COUNT
from pacman_env.gym.single import MsPacManEnv
from pacman_env.observations.observer import OBS_TYPES, Observer
from pacman_env.options import GameOptions
from pacman_env.sensors.names import SENSOR_SETS, resolve_sensor_set
from pacman_env.utils.errors import InputError, select_wording

_ADVICE = "wrap the model in an agent with an act method"
_SETTING_NAMES = ("obs_type", "sensors", "frameskip", "frame_stack")


class ModelAgent:
    """Adapts a model that has a `predict` method to the agent interface.

    Each of the attributes `obs_type`, `sensors`, `frameskip` and `frame_stack` comes from the model's attribute of
    that name, or else from its training environment. Failing both, the observation type and the frame stack are
    inferred from its observation space.

    Args:
        model: An SB3 model or policy. Any other object with `predict` receives unwrapped observations.
        options: The variant of the game to play.

    Raises:
        InputError: If the model's actions are not directions, or its input cannot be reproduced.
    """

    def __init__(self, model: Any, options: GameOptions) -> None:
        self._model = model
        self._predict_parameters = inspect.signature(model.predict).parameters
        overrides = {name: getattr(model, name) for name in _SETTING_NAMES if hasattr(model, name)}
        settings = get_training_options(model) | overrides
        self.obs_type = settings.get("obs_type", "sensors")
        self.sensors = settings.get("sensors")
        self.frameskip = settings.get("frameskip", 1)
        self.frame_stack = settings.get("frame_stack")
        self._pipeline: _InputPipeline | None = None
        if hasattr(model, "observation_space"):
            _validate_model(model)
            self._pipeline = _build_input_pipeline(model, options, settings)
            self.obs_type = self._pipeline.obs_type
            self.sensors = self._pipeline.sensors
        self.reset()

    def reset(self) -> None:
        """Clear the previous game's frames and recurrent state."""
        self._recurrent_state = None
        self._last_action = None

    def act(self, observation: Any, info: dict[str, Any]) -> Any:
        """Return the model's deterministic action.

        Args:
            observation: The environment's observation, before any wrapper.
            info: The environment's info, whose `action_mask` is passed to a maskable model.
        """
        if self._pipeline:
            observation = self._pipeline.transform(observation, info, self._last_action)
        optional_arguments = {
            "action_masks": info["action_mask"],
            "state": self._recurrent_state,
            "episode_start": [self._last_action is None],
        }
        arguments = {name: value for name, value in optional_arguments.items() if name in self._predict_parameters}
        self._last_action, self._recurrent_state = self._model.predict(observation, deterministic=True, **arguments)
        return self._last_action


def get_training_options(model: Any) -> dict[str, Any]:
    """Return the game and observation options of the environment that `model` has or was saved from, if known."""
    vector_env = _get_vector_env(model)
    action_space = getattr(model if vector_env is None else vector_env, "action_space", None)
    return getattr(action_space, "env_options", {})


class _ProxyEnv(gymnasium.Env[Any, Any]):
    """The innermost environment of the wrappers. It returns the observations of a game that is stepped elsewhere."""

    def __init__(self, observation_space: gymnasium.Space[Any]) -> None:
        self.observation_space = observation_space
        self.action_space = gymnasium.spaces.Discrete(DIRECTION_COUNT)
        self.observation: Any = None
        self.info: dict[str, Any] = {}

    def reset(self, **_options: Any) -> Any:
        return self.observation, self.info

    def step(self, _action: Any) -> Any:
        return self.observation, 0.0, False, False, self.info


class _InputPipeline(NamedTuple):
    """The observations that a model was trained on, and its wrappers as a vector environment around `proxy`."""

    obs_type: str
    sensors: Any
    proxy: _ProxyEnv
    wrapped_env: Any

    def transform(self, observation: Any, info: dict[str, Any], last_action: Any) -> Any:
        """Pass `observation` through the wrappers. `last_action` is None at the start of a game."""
        self.proxy.observation = observation
        self.proxy.info = info
        observations = self.wrapped_env.reset() if last_action is None else self.wrapped_env.step([last_action])[0]
        return observations[0]


def _get_vector_env(model: Any) -> Any:
    return model.get_env() if hasattr(model, "get_env") else None


def _describe_wrappers(vector_env: Any) -> str:
    """Return `str(env)` of the first environment, which names its wrappers, or "" if it is not an open MsPacManEnv."""
    if vector_env is None or getattr(vector_env.unwrapped, "closed", False):
        return ""
    if not isinstance(vector_env.get_attr("unwrapped", 0)[0], MsPacManEnv):
        return ""
    return str(vector_env.env_method("__str__", indices=0)[0])


def _validate_model(model: Any) -> None:
    if model.action_space != gymnasium.spaces.Discrete(DIRECTION_COUNT):
        raise InputError(f"the model's action space is {model.action_space}, not the four directions; {_ADVICE}")
    # A saved model stores its last observation both before and after VecNormalize. Raw values are never negative.
    raw_observation = getattr(model, "_last_original_obs", None)
    observation = getattr(model, "_last_obs", None)
    if _get_vector_env(model) is not None or raw_observation is None or observation is None:
        return
    if (observation < 0).any():
        location = select_wording(command=" in a Python file, and name it as file.py:model", python="")
        raise InputError(
            "the model was trained under VecNormalize, whose statistics are saved separately; "
            f"load it with env=VecNormalize.load(FILE, env){location}"
        )


def _build_input_pipeline(model: Any, options: GameOptions, settings: dict[str, Any]) -> _InputPipeline:
    """Search for the observation type, sensors and wrappers that produce the model's observation space."""
    vector_wrappers: list[Any] = []  # innermost first
    vector_env = _get_vector_env(model)
    while hasattr(vector_env, "venv"):
        vector_wrappers.insert(0, vector_env)
        vector_env = vector_env.venv
    expected_space = model.observation_space if vector_env is None else vector_env.observation_space
    wrapper_names = _describe_wrappers(vector_env)
    can_copy_wrappers = bool(wrapper_names) and hasattr(vector_env, "envs")  # not if they are in subprocesses
    unsupported = "Skip" if can_copy_wrappers else "Skip|(?<!FrameStack)(?<!Flatten)Observation"
    if match := re.search(rf"\w*({unsupported})\w*", wrapper_names):
        raise _make_unsupported_wrapper_error(match[0])

    obs_types = [settings["obs_type"]] if "obs_type" in settings else OBS_TYPES
    default_sensor_sets = [resolve_sensor_set(options.mode, None), *SENSOR_SETS]
    sensor_sets = [settings["sensors"]] if "sensors" in settings else default_sensor_sets
    for obs_type, sensors in product(obs_types, sensor_sets):
        proxy = _ProxyEnv(Observer(options, obs_type, sensors, frame_stack=settings.get("frame_stack")).space)
        if can_copy_wrappers:
            candidates = _copy_env_wrappers(vector_env.envs[0], proxy)
        else:
            candidates = _generate_common_wrappers(proxy, expected_space)
        for wrapped_env in candidates:
            if wrapped_env.observation_space == expected_space:
                for wrapper in vector_wrappers:
                    wrapped_env = _copy_vector_wrapper(wrapper, wrapped_env)
                return _InputPipeline(obs_type, sensors, proxy, wrapped_env)
    raise InputError(
        f"no observation of this game matches the model's, of shape {expected_space.shape}; "
        f"load it with the environment that it was trained in, or {_ADVICE}"
    )


def _copy_env_wrappers(env: Any, proxy: _ProxyEnv) -> Iterator[Any]:
    """Yield `proxy` inside copies of the observation wrappers of `env`, if the two have the same raw observations."""
    from stable_baselines3.common.atari_wrappers import StickyActionEnv
    from stable_baselines3.common.vec_env import DummyVecEnv

    def copy_wrapper(wrapper: Any) -> Any:
        if wrapper is env.unwrapped:
            return proxy
        if isinstance(wrapper, gymnasium.ActionWrapper) and not isinstance(wrapper, StickyAction | StickyActionEnv):
            raise InputError(f"the model's actions were transformed by {type(wrapper).__name__}; {_ADVICE}")
        inner_env = copy_wrapper(wrapper.env)
        has_same_space = wrapper.observation_space is wrapper.env.observation_space
        if has_same_space and not isinstance(wrapper, gymnasium.ObservationWrapper):
            return inner_env
        wrapper_copy = copy.deepcopy(wrapper, {id(wrapper.env): inner_env})
        if isinstance(wrapper_copy, NormalizeObservation):
            wrapper_copy.update_running_mean = False
        return wrapper_copy

    if proxy.observation_space == env.unwrapped.observation_space:
        yield DummyVecEnv([lambda: copy_wrapper(env)])


def _generate_common_wrappers(proxy: _ProxyEnv, expected_space: Any) -> Iterator[Any]:
    """Yield `proxy` inside each common stacking, flattening or transposition with the size of `expected_space`."""
    from stable_baselines3.common.preprocessing import is_image_space, is_image_space_channels_first
    from stable_baselines3.common.vec_env import DummyVecEnv, VecFrameStack, VecTransposeImage

    expected_size = math.prod(expected_space.shape or ())
    frame_size = math.prod(proxy.observation_space.shape or ())
    frame_count, remainder = divmod(expected_size, frame_size)
    if remainder:
        return
    stacked_env = FrameStackObservation(proxy, frame_count)
    for env, vector_stack_size in (
        (proxy, frame_count),
        (FlattenObservation(proxy), frame_count),
        (stacked_env, 1),
        (FlattenObservation(stacked_env), 1),
    ):
        wrapped_env: Any = DummyVecEnv([lambda env=env: env])
        if vector_stack_size > 1:
            wrapped_env = VecFrameStack(wrapped_env, vector_stack_size)
        yield wrapped_env
        space = wrapped_env.observation_space
        if is_image_space(space) and not is_image_space_channels_first(space):
            yield VecTransposeImage(wrapped_env)


def _copy_vector_wrapper(wrapper: Any, inner_env: Any) -> Any:
    """Return an equivalent of the SB3 `wrapper` around `inner_env`, which contains a single environment."""
    from stable_baselines3.common.vec_env import VecFrameStack, VecNormalize, VecTransposeImage

    if isinstance(wrapper, VecFrameStack):
        channels_order = "first" if wrapper.stacked_obs.channels_first else "last"
        return VecFrameStack(inner_env, wrapper.stacked_obs.n_stack, channels_order)
    if isinstance(wrapper, VecTransposeImage):
        return VecTransposeImage(inner_env, wrapper.skip)
    if isinstance(wrapper, VecNormalize):
        wrapper_copy = copy.copy(wrapper)  # its `__getstate__` omits the environment
        wrapper_copy.set_venv(inner_env)
        wrapper_copy.training = False
        return wrapper_copy
    if wrapper.observation_space != inner_env.observation_space:
        raise _make_unsupported_wrapper_error(type(wrapper).__name__)
    return inner_env


def _make_unsupported_wrapper_error(wrapper_name: str) -> InputError:
    return InputError(f"the model was trained under {wrapper_name}, which cannot be reproduced here; {_ADVICE}")
