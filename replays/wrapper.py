"""The Gymnasium wrapper that records an RL agent's games."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium

from pacman_env.gym.single import MsPacManEnv
from pacman_env.utils.errors import InputError
from pacman_env.utils.files import AnyPath, validate_output_file
from replays.recording import record_game


class _SavedGame(NamedTuple):
    path: Path
    state: bytes
    owner: tuple[int, int]  # the process id and the wrapper's id, so that a copy or a fork does not write to `path`


class RecordReplays(gymnasium.Wrapper[Any, Any, Any, Any], gymnasium.utils.RecordConstructorArgs):
    """Saves episodes as replay files, whether or not they are finished.

    After `restore_state`, an episode's file contains the final trajectory. Under `episodic_life`, the lives of one
    game share one episode index and one file.

    Args:
        env: A `MsPacManEnv`, which may be wrapped.
        output_directory: The directory of the files. Any number of environments may share it, and none replaces
            another's file.
        episode_trigger: Called with each episode's zero-based index, and returns whether to save it. By default every
            episode is saved.

    Raises:
        InputError: If `env` is another environment, or `output_directory` is not writable.

    Example:
        env = RecordReplays(gymnasium.make("pacman_env:MsPacMan-Blended-v0"), "games", lambda index: index % 10 == 0)
    """

    def __init__(
        self,
        env: gymnasium.Env[Any, Any],
        output_directory: AnyPath,
        episode_trigger: Callable[[int], bool] | None = None,
    ) -> None:
        gymnasium.utils.RecordConstructorArgs.__init__(
            self, output_directory=output_directory, episode_trigger=episode_trigger
        )
        gymnasium.Wrapper.__init__(self, env)
        if not isinstance(env.unwrapped, MsPacManEnv):
            raise InputError(f"env must be a MsPacManEnv, not a {type(env.unwrapped).__name__}")
        self._game = env.unwrapped.game
        self._output_directory = Path(output_directory)
        self._episode_trigger = episode_trigger
        self._episode_index = -1
        self._is_recording = False
        self._next_file_index = 0
        self._saved_game: _SavedGame | None = None
        validate_output_file(self._output_directory / "game.replay", overwrite=True)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        """Save the game in progress, and return the result of the environment's `reset(seed, options)`."""
        self._save_game()
        result = super().reset(seed=seed, options=options)
        if self._game.time == 0 or self._episode_index < 0:  # under `episodic_life`, the same game may continue
            self._episode_index += 1
            self._is_recording = self._episode_trigger is None or self._episode_trigger(self._episode_index)
            self._saved_game = None
        return result

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        """Return the result of the environment's `step(action)`, and save the game if the episode ends."""
        result = super().step(action)
        _, _, terminated, truncated, _ = result
        if terminated or truncated:
            self._save_game()
        return result

    def close(self) -> None:
        """Save the game in progress, and close the environment."""
        self._save_game()
        super().close()

    def _save_game(self) -> None:
        if not self._is_recording or self._game.time == 0:
            return
        state = self._game.states.tobytes()
        saved_game = self._saved_game
        if saved_game and saved_game.state == state:
            return
        replay = record_game(self._game, "gymnasium")
        owner = (os.getpid(), id(self))
        if saved_game and saved_game.owner == owner:
            path = saved_game.path
            replay.save(path)
        else:
            path = replay.save_as_new(self._generate_paths())
        self._saved_game = _SavedGame(path, state, owner)

    def _generate_paths(self) -> Iterator[Path]:
        while True:
            name = f"game-{self._next_file_index:04d}-{int(self._game.state.seed):x}.replay"
            self._next_file_index += 1
            yield self._output_directory / name
