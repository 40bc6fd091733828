"""A vector environment that can be checkpointed as plain arrays, for training runs that resume exactly."""

from collections import deque
from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np

from pacman_env.compiled.records import Array
from pacman_env.gym.vector import MsPacManVectorEnv
from pacman_env.utils.errors import InputError
from pacman_env.utils.plugins import is_reference
from pacman_env.utils.seeds import SeedStream, seed_global_rngs


class ResumableVectorEnv:
    """Games with same-step autoreset, whose state is each game's seed and the actions taken since.

    Loading a state replays those actions. A checkpoint is therefore independent of the memory layout of a game, and
    no unvalidated bytes reach compiled code. A ghost team written in Python can carry state and global random
    numbers from one game to another, so with such a team all actions since the first step are stored.

    Args:
        seeds: The seed of each environment's first game, as uint64.
        **options: The options of `MsPacManVectorEnv`, except `num_envs` and `autoreset_mode`.

    Attributes:
        observations: The games' current observations.
        action_masks: The games' current action masks.
    """

    def __init__(self, seeds: Array, **options: Any) -> None:
        self._envs = MsPacManVectorEnv(len(seeds), autoreset_mode="SameStep", **options)
        self._has_python_team = is_reference(self._envs.game_options.ghosts)
        self._seeds = seeds.copy()
        self._step_counts = np.zeros(len(seeds), np.int64)  # since each game was reset with its entry of `_seeds`
        self._action_log: deque[Array] = deque()  # the last `_step_counts.max()` steps
        self._reset_games(np.ones(len(seeds), bool))

    def step(self, actions: Array) -> tuple[Array, Array]:
        """Take one action in each game, and update `observations` and `action_masks`.

        Args:
            actions: A direction for each game.

        Returns:
            The rewards, and a mask of the games that terminated and were restarted.
        """
        rewards, terminated = self._step_and_log(actions)
        self._step_counts += 1
        if not self._has_python_team and terminated.any():
            self._seeds[terminated] = self._envs.get_game_seeds()[terminated]
            self._step_counts[terminated] = 0
            for _ in range(len(self._action_log) - self._step_counts.max()):
                self._action_log.popleft()
        return rewards, terminated

    def state_dict(self) -> dict[str, Array]:
        """Return the arrays that `load_state_dict` needs."""
        actions = np.array(self._action_log, np.uint8).reshape(-1, len(self._seeds))
        return {"seeds": self._seeds.copy(), "step_counts": self._step_counts.copy(), "actions": actions}

    def load_state_dict(self, state: Mapping[str, Array]) -> None:
        """Replay the games of `state`. Call it before the first `step`.

        Args:
            state: The result of `state_dict`, from an environment with the same options and number of games.

        Raises:
            InputError: If an array is missing, or has an unexpected shape, type or value.
        """
        for name, template in self.state_dict().items():
            array = state.get(name)
            expected = f"a {template.ndim}-dimensional {template.dtype} array for {len(self._seeds)} games"
            if array is None:
                raise InputError(f"{name} is missing, expected {expected}")
            if array.dtype != template.dtype or array.ndim != template.ndim or array.shape[-1] != len(self._seeds):
                raise InputError(f"{name} must be {expected}, not {array.dtype} of shape {array.shape}")
        actions = state["actions"]
        step_counts = state["step_counts"]
        if step_counts.min() < 0 or step_counts.max() != len(actions):
            raise InputError(
                f"step_counts ranges from {step_counts.min()} to {step_counts.max()}, expected a minimum of at least 0 "
                f"and a maximum of {len(actions)}, the number of stored steps"
            )
        self._seeds = state["seeds"].copy()
        self._step_counts = step_counts.copy()
        for index, step_actions in enumerate(actions):
            self._reset_games(step_counts == len(actions) - index)
            self._step_and_log(step_actions)
        self._reset_games(step_counts == 0)

    def _reset_games(self, mask: Array) -> None:
        if mask.any():
            self.observations, _ = self._envs.reset(seed=self._seeds.tolist(), options={"reset_mask": mask})
            self.action_masks = self._envs.action_masks()

    def _step_and_log(self, actions: Array) -> tuple[Array, Array]:
        rng_context: AbstractContextManager[object] = nullcontext()
        if self._has_python_team:
            rng_context = seed_global_rngs(int(self._seeds[0]), SeedStream.VECTOR_TEAM, len(self._action_log))
        with rng_context:
            self.observations, rewards, terminated, _, infos = self._envs.step(actions)
        self.action_masks = infos["action_mask"].view(bool)
        self._action_log.append(actions.astype(np.uint8))
        return rewards, terminated
