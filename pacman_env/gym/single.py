"""The Gymnasium environment for one game."""

import secrets
from itertools import combinations
from typing import Any, NamedTuple

import gymnasium

from pacman_env.compiled.jit import DirectKernelCall
from pacman_env.compiled.records import Array
from pacman_env.directions import DIRECTION_COUNT, Direction
from pacman_env.game import Game, Snapshot, validate_level
from pacman_env.ghosts import NO_GHOST_ACTIONS
from pacman_env.gym.stepping import (
    MAX_FRAMESKIP,
    get_info,
    make_info,
    make_reward_space,
    make_vector_reward,
    step_game,
    step_game_with_team,
)
from pacman_env.gym.validation import get_start_level, validate_bool, validate_probability, validate_seed
from pacman_env.observations.observer import Observer
from pacman_env.options import TICKS_PER_SECOND, GameOptions, get_game_fields, replace_options
from pacman_env.sensors.names import SensorSelection
from pacman_env.utils.errors import InputError, validate_integer
from pacman_env.view.renderer import RENDER_MODES, Renderer


class _NoOpAction(int):
    """The action for no key press. It equals 0, because `gymnasium.utils.play` requires a member of the space."""


class EnvState(NamedTuple):
    """The result of `MsPacManEnv.clone_state`.

    Attributes:
        game: The game's snapshot, which `Game.restore` accepts.
        last_move: The move of the last tick, which a sticky action repeats.
        lost_life: Whether `episodic_life` has just terminated an episode, so that a reset continues the game.
        frames: The frame stack, or None without `frame_stack`.
    """

    game: Snapshot
    last_move: int
    lost_life: bool
    frames: Array | None


class MsPacManEnv(gymnasium.Env[Array, int]):
    """Ms. Pac-Man as a Gymnasium environment.

    The actions are 0 up, 1 right, 2 down and 3 left, and the reward is the change in score. The time limit is a rule
    of the game, so every ending sets `terminated`.

    Args:
        sensors: Sensor sets, sensor names or sensor functions, for `obs_type="sensors"`. The default is the mode's set.
        obs_type: `sensors`, `flat`, `grid`, `rgb` or `grayscale`.
        frameskip: The number of ticks for which a step repeats its action.
        frame_stack: The number of frames to stack along a new first axis, or None for a single frame.
        repeat_action_probability: The probability on each tick that the previous move replaces the action.
        episodic_life: Whether the loss of a life terminates the episode.
        level: The zero-based level on which games start.
        vector_reward: Whether the reward is an array of two objectives: other points, and points from ghosts.
        render_mode: `human`, `rgb_array`, `ansi` or None.
        **game_fields: The fields of `GameOptions`.

    Attributes:
        game: The underlying `Game`.
        sensor_names: The name of each column of a `sensors` observation, or of each element of a `flat` one.

    Raises:
        InputError: If an option is unknown or out of range.

    Example:
        env = gymnasium.make("pacman_env:MsPacMan-Blended-v0", rules="four-maze", frameskip=2)
        observation, info = env.reset(seed=0)
        observation, reward, terminated, truncated, info = env.step(1)
    """

    metadata = {"render_modes": list(RENDER_MODES), "render_fps": TICKS_PER_SECOND}

    def __init__(
        self,
        *,
        sensors: SensorSelection | None = None,
        obs_type: str = "sensors",
        frameskip: int = 1,
        frame_stack: int | None = None,
        repeat_action_probability: float = 0.0,
        episodic_life: bool = False,
        level: int = 0,
        vector_reward: bool = False,
        render_mode: str | None = None,
        **game_fields: Any,
    ) -> None:
        self.game = Game(replace_options(GameOptions(), game_fields))
        self.observer = Observer(self.game.options, obs_type, sensors, frame_stack=frame_stack)
        self.sensor_names = self.observer.sensor_names
        self.frame_stack = self.observer.frame_stack
        self.observation_space = self.observer.space

        self.frameskip = validate_integer(frameskip, 1, MAX_FRAMESKIP, "frameskip")
        self.repeat_action_probability = validate_probability(repeat_action_probability, "repeat_action_probability")
        self.episodic_life = validate_bool(episodic_life, "episodic_life")
        self.level = validate_level(self.game.options, level)
        self.vector_reward = validate_bool(vector_reward, "vector_reward")
        if vector_reward:
            self.reward_space = make_reward_space()
            self.reward_dim = 2

        self.action_space = gymnasium.spaces.Discrete(DIRECTION_COUNT)  # type: ignore[assignment]
        # Wrappers forward this space and Stable-Baselines3 saves it, so a model stores its training options.
        vars(self.action_space)["env_options"] = get_game_fields(self.game.options) | {
            "obs_type": self.observer.obs_type,
            "sensors": tuple(self.observer.sensors),
            "frameskip": self.frameskip,
            "frame_stack": self.frame_stack,
        }

        self.metadata = self.metadata | {"render_fps": max(1, round(TICKS_PER_SECOND / self.frameskip))}
        self._renderer = Renderer(render_mode, self.frameskip)
        self.render_mode = self._renderer.mode

        self._step_game = DirectKernelCall(step_game)
        self._has_reset = False
        self._last_move = Direction.NONE.value
        self._lost_life = False

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Array, dict[str, Any]]:
        """Start an episode.

        Directly after `episodic_life` has terminated an episode, a reset without `seed` and `options` continues the
        game with the next life. Any other reset starts a new game.

        Args:
            seed: The game's seed. The default is the previous game's RNG state, or a random seed for the first game.
            options: `level` selects the start level of this game.

        Returns:
            The observation and the info.

        Raises:
            InputError: If `seed` or the level is out of range, or `options` has another key.
        """
        level = get_start_level(self.game.options, options, self.level)
        if seed is not None:
            seed = validate_seed(seed)
            super().reset(seed=seed)
            self.game.reset(seed, level)
        elif options or not self._lost_life:
            # Unlike `np_random`, the game's RNG state is available to the vector environment's compiled autoreset.
            seed = int(self.game.state.rng_state) if self._has_reset else secrets.randbits(64)
            self.game.reset(seed, level)
        self._has_reset = True
        self._lost_life = False
        return self._observe_initial_state()

    def step(self, action: int) -> tuple[Array, Any, bool, bool, dict[str, Any]]:
        """Repeat an action for `frameskip` ticks, or until the episode ends.

        Args:
            action: 0 up, 1 right, 2 down or 3 left.

        Returns:
            The observation, the reward, `terminated`, `truncated` (always False) and the info, which contains
            `action_mask`, `score`, `lives` and `level`.

        Raises:
            InputError: If `action` is not an integer from 0 to 3.
            gymnasium.error.ResetNeeded: If `reset` has not been called.
        """
        if type(action) is not int or not 0 <= action < DIRECTION_COUNT:
            is_no_op = type(action) is _NoOpAction
            action = Direction.NONE.value if is_no_op else validate_integer(action, 0, DIRECTION_COUNT - 1, "action")
        if not self._has_reset:
            raise gymnasium.error.ResetNeeded("call reset() before step()")
        game = self.game
        if game.team is None:
            result = self._step_game.call(
                game.states,
                game.mazes,
                game.histories,
                action,
                self._last_move,
                self.frameskip,
                self.repeat_action_probability,
                self.episodic_life,
                NO_GHOST_ACTIONS,
            )
        else:
            result = step_game_with_team(
                game, action, self._last_move, self.frameskip, self.repeat_action_probability, self.episodic_life
            )
        points, ghost_points, self._last_move, self._lost_life, terminated, status = result
        if self.render_mode == "human":
            self.render()
        reward = make_vector_reward(points, ghost_points) if self.vector_reward else points
        return self.observer.observe(game.states)[0], reward, terminated, False, make_info(status)

    def action_masks(self) -> Array:
        """Return a bool array of shape (4,) that is True for each direction without a wall."""
        return get_info(self.game)["action_mask"].astype(bool)

    def get_action_meanings(self) -> list[str]:
        """Return the name of each action, in action order."""
        return [Direction(action).name for action in range(DIRECTION_COUNT)]

    def get_keys_to_action(self) -> dict[tuple[int, ...] | str, int]:
        """Return the key map for `gymnasium.utils.play`: the arrow keys and W, A, S and D.

        With no key, or with keys of different directions, Ms. Pac-Man keeps the current direction.
        """
        import pygame

        keys = (pygame.K_UP, pygame.K_RIGHT, pygame.K_DOWN, pygame.K_LEFT, *b"wdsa")
        actions: dict[tuple[int, ...] | str, int] = {"": _NoOpAction()}  # `play` rejects an empty tuple
        for key_count in range(1, len(keys) + 1):
            for pressed_keys in combinations(sorted(keys), key_count):
                directions = {keys.index(key) % DIRECTION_COUNT for key in pressed_keys}
                actions[pressed_keys] = directions.pop() if len(directions) == 1 else _NoOpAction()
        return actions

    def clone_state(self) -> EnvState:
        """Return a snapshot of the complete state, for `restore_state`."""
        frames = self.observer.get_stacks() if self.frame_stack else None
        return EnvState(self.game.clone(), self._last_move, self._lost_life, frames)

    def restore_state(self, state: EnvState, *, seed: int | None = None) -> tuple[Array, dict[str, Any]]:
        """Restore a snapshot.

        Args:
            state: The result of `clone_state`, from an environment with the same game options.
            seed: A seed that replaces the snapshot's RNG state. By default the ghosts repeat their random choices.

        Returns:
            The observation and the info of the restored state.

        Raises:
            InputError: If `state` was modified or is from a different game variant, or `seed` is out of range.
        """
        if not isinstance(state, EnvState):
            raise InputError(f"state must be an EnvState from clone_state, not a {type(state).__name__}")
        last_move = validate_integer(state.last_move, 0, Direction.NONE, "state.last_move")
        self.game.restore(state.game, seed)
        self._has_reset = True
        self._last_move = last_move
        self._lost_life = state.lost_life and self.episodic_life
        observation, info = self._observe_initial_state()
        if self.frame_stack and state.frames is not None and state.frames.shape[1:] == observation.shape:
            self.observer.set_stacks(state.frames)
            observation = state.frames[0].copy()
        return observation, info

    def render(self) -> Any:
        """Return an RGB array or a string, depending on `render_mode`. In `human` mode, draw and return None."""
        return self._renderer.render(self.game)

    def close(self) -> None:
        """Close the window, if one is open."""
        self._renderer.close()

    def _observe_initial_state(self) -> tuple[Array, dict[str, Any]]:
        """Return the observation and the info, with the frame stack filled with the current frame."""
        if self.render_mode == "human":
            self.render()
        return self.observer.observe(self.game.states, is_first=True)[0], get_info(self.game)
