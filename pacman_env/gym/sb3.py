"""The compiled vector environment as a Stable-Baselines3 `VecEnv`. Importing this module requires the extra `rl`."""

import time
from typing import Any

import numpy as np
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import VecEnv

from pacman_env.compiled.records import Array
from pacman_env.gym.vector import MsPacManVectorEnv
from pacman_env.options import GameOptions
from pacman_env.utils.errors import InputError

# The attributes of `MsPacManEnv` that are equal in all games.
_SHARED_ATTRIBUTES = frozenset(
    {
        "action_space",
        "episodic_life",
        "frame_stack",
        "frameskip",
        "get_action_meanings",
        "get_keys_to_action",
        "level",
        "metadata",
        "observation_space",
        "render_mode",
        "repeat_action_probability",
        "sensor_names",
        "spec",
        "vector_reward",
    }
)


class _GameProxy:
    """One game of the vector, exposing the attributes and methods of a single environment."""

    def __init__(self, vector: MsPacManVectorEnv, index: int) -> None:
        self._vector = vector
        self._index = index

    def __getattr__(self, name: str) -> Any:
        if name not in _SHARED_ATTRIBUTES:
            raise AttributeError(f"a game of MsPacManVecEnv has no attribute {name!r}")
        return getattr(self._vector._single_env, name)

    @property
    def unwrapped(self) -> _GameProxy:
        return self

    def action_masks(self) -> Array:
        return self._vector.action_masks()[self._index]

    def render(self) -> Any:
        return self._vector._render_game(self._index)


class MsPacManVecEnv(VecEnv):
    """A Stable-Baselines3 `VecEnv` over `MsPacManVectorEnv`, with action masks for MaskablePPO.

    A game's info is empty until its episode ends, because filling a dict costs nearly as much as a step. The final
    info contains `score`, `lives`, `level`, `terminal_observation` and `TimeLimit.truncated`. Unless the next episode
    continues the game under `episodic_life`, it also contains `episode`, in the format of a `Monitor`.

    Args:
        num_envs: The number of games.
        **options: The options of `MsPacManVectorEnv`, except `vector_reward` and `autoreset_mode`.

    Attributes:
        vector: The underlying `MsPacManVectorEnv`.

    Raises:
        InputError: If an option is unknown, unsupported or out of range.

    Example:
        model = MaskablePPO("MlpPolicy", MsPacManVecEnv(64, frameskip=4, rules="four-maze"))
    """

    def __init__(self, num_envs: int = 1, **options: Any) -> None:
        if options.get("vector_reward") or "autoreset_mode" in options:
            raise InputError("Stable-Baselines3 supports neither vector_reward nor autoreset_mode; omit both")
        self.vector = MsPacManVectorEnv(num_envs, **options)
        self.num_envs = self.vector.num_envs
        self._start_time = time.monotonic()
        self._games = [_GameProxy(self.vector, index) for index in range(self.num_envs)]
        super().__init__(self.num_envs, self.vector.single_observation_space, self.vector.single_action_space)
        self.metadata["render_fps"] = self.vector.metadata["render_fps"]

    def reset(self) -> Array:
        """Reset all games with the arguments of earlier `seed` and `set_options` calls, and return the observations."""
        if any(options != self._options[0] for options in self._options):
            self.vector.reset()  # a `reset_mask` requires an earlier reset of all games
            for mask, options in zip(np.eye(self.num_envs, dtype=bool), self._options, strict=True):
                observations, _ = self.vector.reset(seed=self._seeds, options=options | {"reset_mask": mask})
        else:
            observations, _ = self.vector.reset(seed=self._seeds, options=self._options[0])
        self._reset_seeds()
        self._reset_options()
        return observations

    def step_async(self, actions: Array) -> None:
        """Store `actions`, of shape (num_envs,), for `step_wait`."""
        self._actions = actions

    def step_wait(self) -> tuple[Array, Array, Array, list[dict[str, Any]]]:
        """Step each game with the stored action, and reset each game whose episode ends.

        Returns:
            The observations, the rewards, the done flags and the infos.

        Raises:
            InputError: If the actions have an invalid shape, type or value.
        """
        observations, rewards, terminated, truncated = self.vector._step_without_infos(self._actions)
        dones = terminated | truncated
        infos: list[dict[str, Any]] = [{} for _ in range(self.num_envs)]
        indices = dones.nonzero()[0]
        if len(indices):
            for index in indices.tolist():
                infos[index] = self._make_final_info(index, observations[index].copy(), not terminated[index])
            self.vector._autoreset(indices, observations)
        if self.render_mode == "human":
            self.vector.render()
        return observations, rewards.astype(np.float32), dones, infos

    def action_masks(self) -> Array:
        """Return a bool array of shape (num_envs, 4) that is True for each direction without a wall."""
        return self.vector.action_masks()

    def get_images(self) -> list[Array | None]:
        """Return an RGB frame for each game if `render_mode` is `rgb_array`, and otherwise None for each."""
        if self.render_mode != "rgb_array":
            return [None] * self.num_envs
        return list(self.vector.render() or ())

    def close(self) -> None:
        """Stop the threads and close the window."""
        self.vector.close()

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        """Return an attribute of each selected game, as `DummyVecEnv` does.

        Args:
            attr_name: A space, an option or a method of one game, or a name that was passed to `set_attr`.
            indices: The games' indices. The default is all games.

        Raises:
            AttributeError: If a game has no such attribute.
        """
        return [getattr(self._games[index], attr_name) for index in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: Any = None) -> None:
        """Set a custom attribute on each selected game.

        Args:
            attr_name: The attribute's name.
            value: Its value.
            indices: The games' indices. The default is all games.

        Raises:
            InputError: If `attr_name` is an option or a member of the environment, which are read-only.
        """
        if attr_name in GameOptions.__struct_fields__ or hasattr(self.vector._single_env, attr_name):
            raise InputError(f"{attr_name} is read-only; pass options to the constructor of a new MsPacManVecEnv")
        for index in self._get_indices(indices):
            setattr(self._games[index], attr_name, value)

    def env_method(self, method_name: str, *arguments: Any, indices: Any = None, **keywords: Any) -> list[Any]:
        """Call a method of each selected game, and return the results.

        Args:
            method_name: `action_masks`, `render`, `get_action_meanings` or `get_keys_to_action`.
            *arguments: The method's positional arguments.
            indices: The games' indices. The default is all games.
            **keywords: The method's keyword arguments.

        Raises:
            AttributeError: If a game has no such method.
        """
        if method_name == "action_masks":  # MaskablePPO calls it on every step, so all masks are computed at once
            masks = self.vector.action_masks(*arguments, **keywords)
            return [masks[index] for index in self._get_indices(indices)]
        return [method(*arguments, **keywords) for method in self.get_attr(method_name, indices)]

    def env_is_wrapped(self, wrapper_class: type, indices: Any = None) -> list[bool]:
        """Return, for each game in `indices`, whether `wrapper_class` is `Monitor`, whose statistics it reports."""
        return [wrapper_class is Monitor for _ in self._get_indices(indices)]

    def _make_final_info(self, index: int, observation: Array, is_truncated: bool) -> dict[str, Any]:
        score, lives, level, step_count, game_continues = self.vector._get_game_summary(index)
        info: dict[str, Any] = {
            "score": score,
            "lives": lives,
            "level": level,
            "terminal_observation": observation,
            "TimeLimit.truncated": is_truncated,
        }
        if not game_continues:
            info["episode"] = {"r": float(score), "l": step_count, "t": time.monotonic() - self._start_time}
        return info
