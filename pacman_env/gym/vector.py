"""The compiled vector environment. Its results equal those of `SyncVectorEnv` over `MsPacManEnv`, step for step."""

import secrets
from collections.abc import Callable, Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from pacman_env.compiled.jit import DirectKernelCall
from pacman_env.compiled.records import Array, allocate
from pacman_env.directions import DIRECTION_COUNT
from pacman_env.game import TeamPlayer, make_team_player
from pacman_env.gym.single import MsPacManEnv
from pacman_env.gym.stepping import STATUS_SIZE, make_info, make_vector_reward
from pacman_env.gym.validation import get_start_level, validate_seed
from pacman_env.gym.vector_kernels import (
    Episode,
    are_valid_actions,
    extend_steps,
    read_game_summary,
    read_statuses,
    start_episodes,
    step_games,
)
from pacman_env.mazes.tables import fill_mazes
from pacman_env.observations.observer import Observer
from pacman_env.options import MAX_TICKS
from pacman_env.state import allocate_states
from pacman_env.utils.errors import InputError, validate_integer
from pacman_env.utils.workers import WorkerPool, split_evenly

MAX_ENVS = 100_000
# By observation type. Waking a thread costs as much as stepping hundreds of games, so smaller batches use one thread.
_MIN_GAMES_PER_THREAD = {"sensors": 768, "flat": 2_048, "grid": 96, "rgb": 64, "grayscale": 96}


class MsPacManVectorEnv(VectorEnv[Array, Array, Array]):
    """Many games with the same options, stepped by one compiled call.

    Args:
        num_envs: The number of games.
        autoreset_mode: When a finished game restarts, as in Gymnasium's `SyncVectorEnv`.
        max_episode_steps: The step count at which an episode is truncated. None and -1 mean no limit.
        disable_env_checker: Accepted as by `gymnasium.make`. It has no effect, since no checker wraps the games.
        threads: The maximum number of threads. The default is the number of cores.
        **options: The options of `MsPacManEnv`.

    Raises:
        InputError: If an option is unknown or out of range.

    Example:
        envs = gymnasium.make_vec("pacman_env:MsPacMan-Blended-v0", num_envs=256)
        observations, infos = envs.reset(seed=0)
        observations, rewards, terminated, truncated, infos = envs.step(envs.action_space.sample())
    """

    def __init__(
        self,
        num_envs: int = 1,
        *,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        max_episode_steps: int | None = None,
        disable_env_checker: bool | None = None,
        threads: int | None = None,
        **options: Any,
    ) -> None:
        self.num_envs = validate_integer(num_envs, 1, MAX_ENVS, "num_envs")
        env = MsPacManEnv(**options)  # validates the options, defines the spaces, and renders
        self._single_env = env
        self.autoreset_mode = AutoresetMode(autoreset_mode)
        self.metadata = env.metadata | {"autoreset_mode": self.autoreset_mode}
        self.render_mode = env.render_mode
        self.sensor_names = env.sensor_names
        self.game_options = env.game.options

        self.single_observation_space = env.observation_space
        self.single_action_space = env.action_space
        self.observation_space = batch_space(env.observation_space, self.num_envs)
        self.action_space = batch_space(env.action_space, self.num_envs)
        if env.vector_reward:
            self.reward_space = env.reward_space
            self.reward_dim = env.reward_dim

        obs_type = env.observer.obs_type
        self._game = env.game
        self._states = allocate_states(self.game_options, self.num_envs)
        self._observer = Observer(self.game_options, obs_type, options.get("sensors"), self.num_envs, env.frame_stack)
        self._episodes = allocate(Episode, self.num_envs)
        self._team = make_team_player(env.game, self.num_envs)
        self._full_mask = np.ones(self.num_envs, bool)
        self._has_reset = False

        if max_episode_steps in (None, -1):
            max_episode_steps = MAX_TICKS + 1
        max_steps = validate_integer(max_episode_steps, 1, 2**31, "max_episode_steps")
        self._step_options = (env.frameskip, env.repeat_action_probability, env.episodic_life, env.level, max_steps)
        self._step_games = DirectKernelCall(step_games)
        self._read_statuses = DirectKernelCall(read_statuses)

        self._workers = WorkerPool(threads)
        chunk_count = min(self._workers.count, self.num_envs // _MIN_GAMES_PER_THREAD[obs_type])
        self._chunks = split_evenly(self.num_envs, chunk_count)

    def reset(
        self, *, seed: int | Sequence[int | None] | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        """Start an episode in all games, or in some of them.

        Args:
            seed: A seed or None for each game, or an integer, from which game `i` gets the seed `seed + i`.
            options: `reset_mask`, a bool array of shape (num_envs,), selects the games. `level` selects their start
                level.

        Returns:
            The observations of all games, and the infos of the games that were reset.

        Raises:
            InputError: If `seed` or an option is invalid.
            gymnasium.error.ResetNeeded: If the first reset does not select all games.
        """
        options = dict(options or {})
        reset_mask = options.pop("reset_mask", self._full_mask)
        is_bool_array = isinstance(reset_mask, np.ndarray) and reset_mask.dtype == bool
        if not is_bool_array or reset_mask.shape != (self.num_envs,):
            raise InputError(
                f"reset_mask must be a bool array of shape ({self.num_envs},), not {_format_value(reset_mask)}"
            )
        if not (self._has_reset or reset_mask.all()):
            raise gymnasium.error.ResetNeeded("call reset() on all games before passing a reset_mask")
        level = get_start_level(self.game_options, options, self._single_env.level)
        seeds, is_seeded = self._resolve_seeds(seed)
        if isinstance(seed, int):
            super().reset(seed=seed)

        needs_new_game = reset_mask & (is_seeded | bool(options))
        self._episodes["lost_life"][needs_new_game] = False
        start_episodes(self._states, self._episodes, self._game.mazes, np.flatnonzero(reset_mask), seeds, level)
        self._has_reset = True

        frames = np.empty(self._observer.batch_shape, self._observer.dtype)
        self._run_on_chunks(lambda chunk: self._observer.observe_into(self._states, frames, chunk))
        return self._observer.reset_stacks(frames, reset_mask), self._get_infos(reset_mask.copy())

    def step(self, actions: Any) -> tuple[Array, Array, Array, Array, dict[str, Any]]:
        """Take one action in each game.

        Args:
            actions: Integers from 0 to 3, with shape (num_envs,).

        Returns:
            The observations, the rewards, `terminated`, `truncated` and the infos, batched as by `SyncVectorEnv`.

        Raises:
            InputError: If `actions` has an invalid shape, type or value.
            gymnasium.error.ResetNeeded: If `reset` has not been called, or autoreset is disabled and a game is done.
        """
        observations, rewards, terminated, truncated = self._step_without_infos(actions)
        final_infos = None
        if self.autoreset_mode is AutoresetMode.SAME_STEP and (is_done := terminated | truncated).any():
            indices = np.flatnonzero(is_done)
            final_observations = np.full(self.num_envs, None, object)
            for index in indices:
                final_observations[index] = observations[index].copy()
            final_infos = {
                "final_obs": final_observations,
                "_final_obs": is_done,
                "final_info": self._get_infos(is_done),
                "_final_info": is_done.copy(),
            }
            self._autoreset(indices, observations)
        if self.render_mode == "human":
            self.render()
        infos = self._get_infos(self._full_mask)
        if final_infos:
            infos |= final_infos
        return observations, rewards, terminated, truncated, infos

    def action_masks(self) -> Array:
        """Return a bool array of shape (num_envs, 4) that is True for each direction without a wall."""
        return make_info(self._get_statuses(self._full_mask))["action_mask"].view(bool)

    def get_action_meanings(self) -> list[str]:
        """Return the name of each action, in action order."""
        return self._single_env.get_action_meanings()

    def render(self) -> tuple[Any, ...] | None:
        """Return a frame of each game. In `human` mode, draw the first game in the window and return None."""
        if self.render_mode == "human":
            self._render_game(0)
            return None
        return tuple(map(self._render_game, range(self.num_envs)))

    def get_game_seeds(self) -> Array:
        """Return the seed of each game in progress, with which `reset` would start the same game."""
        return self._states["seed"].copy()

    def close_extras(self, **_options: Any) -> None:
        """Stop the threads and close the window."""
        self._workers.close()
        self._single_env.close()

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        fill_mazes(self._game.mazes, self._states["maze"])

    def _render_game(self, index: int) -> Any:
        game = self._game
        game.states[:] = self._states[index]
        # At a wall the sprite faces the last attempted move, which the renderer reads from the game's history.
        game.histories["steps"]["move"][0, game.time - 1] = self._episodes["last_move"][index]
        return self._single_env.render()

    def _validate_actions(self, actions: Any) -> Array:
        array = np.asarray(actions)
        if array.shape == (self.num_envs,) and array.dtype.kind in "iu":
            array = np.array(array, np.int64)
            if are_valid_actions(array):
                return array
        raise InputError(
            f"actions must be {self.num_envs} integers from 0 to {DIRECTION_COUNT - 1}, not {_format_value(actions)}"
        )

    def _resolve_seeds(self, seed: Any) -> tuple[Array, Array]:
        """Return each game's next seed, and a mask of the games for which `seed` specifies it."""
        seeds = self._states["rng_state"].copy()
        is_seeded = np.zeros(self.num_envs, bool)
        if not self._has_reset:
            seeds[:] = np.frombuffer(secrets.token_bytes(seeds.nbytes), np.uint64)
        if seed is None:
            return seeds, is_seeded
        requested_seeds = seed if np.ndim(seed) else range(validate_seed(seed), int(seed) + self.num_envs)
        if len(requested_seeds) != self.num_envs:
            raise InputError(f"seed has {len(requested_seeds)} elements, expected an integer or {self.num_envs}")
        for index, game_seed in enumerate(requested_seeds):
            if game_seed is not None:
                seeds[index] = validate_seed(game_seed)
                is_seeded[index] = True
        return seeds, is_seeded

    def _step_without_infos(self, actions: Any) -> tuple[Array, Array, Array, Array]:
        """Return the observations, rewards, `terminated` and `truncated`. A game that was done restarts instead."""
        actions = self._validate_actions(actions)
        states = self._states
        episodes = self._episodes
        observer = self._observer
        if not self._has_reset or (self.autoreset_mode is AutoresetMode.DISABLED and episodes["is_done"].any()):
            raise gymnasium.error.ResetNeeded("call reset() on every finished game before step()")

        rewards = np.empty(self.num_envs)
        ghost_rewards = np.empty(self.num_envs)
        terminated = np.empty(self.num_envs, bool)
        truncated = np.empty(self.num_envs, bool)
        arrays: tuple[Any, ...] = (states, episodes, actions, rewards, ghost_rewards, terminated, truncated)
        if self._team or len(self._chunks) == 1:  # slicing the arrays would take 10% of a small batch's time
            if self._team:
                self._step_with_team(self._team, arrays)
            else:
                self._step_games.call(self._game.mazes, *self._step_options, *arrays)
            is_first = episodes["step_count"] == 0 if observer.frame_stack else False
            observations = observer.observe(states, is_first)
        else:
            observations = self._step_in_threads(arrays)
        if self._single_env.vector_reward:
            rewards = make_vector_reward(rewards, ghost_rewards)
        return observations, rewards, terminated, truncated

    def _step_in_threads(self, arrays: tuple[Any, ...]) -> Array:
        """Step and observe each chunk of games in its own thread, and return the observations."""
        observer = self._observer
        frames = np.empty(observer.batch_shape, observer.dtype)

        def step_chunk(chunk: slice) -> None:
            self._step_games.call(self._game.mazes, *self._step_options, *(array[chunk] for array in arrays))
            observer.observe_into(self._states, frames, chunk)

        self._run_on_chunks(step_chunk)
        return observer.push_frames(frames, self._episodes["step_count"] == 0)

    def _step_with_team(self, team: TeamPlayer, arrays: tuple[Any, ...]) -> None:
        """Query `team` before each tick, after a step of zero ticks has done the autoreset and the step counting."""
        mazes = self._game.mazes
        frameskip, sticky_probability, episodic_life, level, max_steps = self._step_options
        self._step_games.call(mazes, 0, sticky_probability, episodic_life, level, max_steps, *arrays)
        for _ in range(frameskip):
            extend_steps(mazes, sticky_probability, episodic_life, team.choose_actions(self._states), *arrays[:-1])

    def _autoreset(self, indices: Array, observations: Array) -> None:
        """Start the next episode of each game in `indices`, and overwrite its element of `observations`."""
        seeds = self._states["rng_state"].copy()
        start_episodes(self._states, self._episodes, self._game.mazes, indices, seeds, self._single_env.level)
        self._observer.observe_restarted(self._states, observations, indices)

    def _get_game_summary(self, index: int) -> tuple[int, int, int, int, bool]:
        return read_game_summary(self._states, self._episodes, index, self._single_env.frameskip)

    def _run_on_chunks(self, function: Callable[[slice], None]) -> None:
        """Call `function` on each chunk in parallel. The calling thread runs the first chunk."""
        pending_results = self._workers.map(function, self._chunks[1:]) if len(self._chunks) > 1 else ()
        function(self._chunks[0])
        list(pending_results)  # waits for the other threads, and raises their exceptions

    def _get_statuses(self, mask: Array) -> Array:
        statuses = np.zeros((STATUS_SIZE, self.num_envs), int)
        self._read_statuses.call(self._states, self._game.mazes, mask, statuses)
        return statuses

    def _get_infos(self, mask: Array) -> dict[str, Any]:
        """Return the infos in Gymnasium's batched format, with zeros for the games outside `mask`."""
        infos = {}
        for name, values in make_info(self._get_statuses(mask)).items():
            infos[name] = values
            infos[f"_{name}"] = mask.copy()
        return infos


def _format_value(value: object) -> str:
    """Return the repr of `value` as one short line, for an error message."""
    return " ".join(repr(value).split())[:80]
