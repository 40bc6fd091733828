"""Ms. Pac-Man and the four ghosts as PettingZoo agents. Importing this module requires the extra `pettingzoo`."""

import secrets
from collections.abc import Mapping
from typing import Annotated, Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary
from gymnasium.utils import seeding
from pettingzoo import ParallelEnv

from pacman_env.compiled.bits import has_bit
from pacman_env.compiled.jit import DirectKernelCall, kernel
from pacman_env.compiled.records import F32, U8, Array, Record, Table, allocate
from pacman_env.directions import DIRECTION_COUNT
from pacman_env.game import Game, validate_level
from pacman_env.ghosts import has_choice
from pacman_env.gym.stepping import ACTION_MASKS, get_info
from pacman_env.gym.validation import validate_bool, validate_seed
from pacman_env.mazes.layout import Maze
from pacman_env.observations.images import OUTLINE_COLORS, append_observer_plane, outline_ghosts
from pacman_env.observations.observer import Observer
from pacman_env.options import TICKS_PER_SECOND, GameOptions, replace_options
from pacman_env.players import get_player_loader
from pacman_env.sensors.ghost_sensors import read_ghost_sensors
from pacman_env.sensors.names import GHOST_SENSORS, ROW_COUNT, SensorSelection
from pacman_env.sensors.scratch import Scales, Scratch, make_scales
from pacman_env.state import GHOST_COUNT, GHOST_NAMES, State
from pacman_env.state_view import StateView
from pacman_env.tasks import is_outside_lair
from pacman_env.utils.errors import InputError, validate_integer
from pacman_env.view.renderer import RENDER_MODES, Renderer

PACMAN = "pacman"
GHOST_AGENTS = tuple(name.lower() for name in GHOST_NAMES)
ByAgent = dict[str, Any]
# Appended to a flat observation: a one-hot ghost index, which is all zeros for Ms. Pac-Man.
_IDENTITY_NAMES = tuple(f"is_{ghost}" for ghost in GHOST_AGENTS)
_IDENTITIES = np.eye(GHOST_COUNT, dtype=np.float32)
_NO_IDENTITY = np.zeros(GHOST_COUNT, np.float32)


class MsPacManParallelEnv(ParallelEnv):
    """The environment that `parallel_env` creates and documents.

    A step is one tick. Ms. Pac-Man's reward is the change in score, and each ghost's reward is its negative.
    """

    metadata = {
        "name": "ms_pacman_vs_ghosts_v0",
        "render_modes": list(RENDER_MODES),
        "render_fps": TICKS_PER_SECOND,
        "is_parallelizable": True,
    }

    def __init__(
        self,
        *,
        pacman: object = None,
        ghosts: object = None,
        obs_type: str = "sensors",
        sensors: SensorSelection | None = None,
        dict_observations: bool = True,
        render_mode: str | None = None,
        **game_fields: Any,
    ) -> None:
        if pacman is not None and ghosts is not None:
            raise InputError("pacman and ghosts are both set, so no agent remains to act; omit one of them")
        if ghosts is not None:
            game_fields["ghosts"] = ghosts
        self.game = Game(replace_options(GameOptions(), game_fields))
        # The package of the agents lies above this one, so it is found by name, and only when needed.
        self._pacman_agent = None if pacman is None else get_player_loader().load_agent(pacman)
        self._pacman_player: Any = None
        self._ghost_agents = GHOST_AGENTS if ghosts is None else ()
        self.possible_agents = [PACMAN, *self._ghost_agents] if pacman is None else list(self._ghost_agents)
        self.agents: list[str] = []
        self.dict_observations = validate_bool(dict_observations, "dict_observations")
        self.np_random, _ = seeding.np_random()  # for wrappers; the game has a separate RNG state

        self._observer = Observer(self.game.options, obs_type, sensors)
        self._grid_observer = Observer(self.game.options, "grid")
        self._obs_type = self._observer.obs_type
        self._outline_ghosts = DirectKernelCall(outline_ghosts)
        self._sensor_buffers = allocate(_GhostSensorBuffers)
        self._sensor_buffers["scales"] = make_scales(apply_tanh=False)
        self._sensor_buffers["rows"] = [sensor.row for sensor in GHOST_SENSORS.values()]
        self.sensor_names = {agent: self._get_sensor_names(agent) for agent in (PACMAN, *GHOST_AGENTS)}
        self.state_space = self._grid_observer.space
        self.action_spaces = {agent: Discrete(DIRECTION_COUNT) for agent in self.possible_agents}
        self.observation_spaces = {agent: self._make_observation_space(agent) for agent in self.possible_agents}
        self._renderer = Renderer(render_mode, frameskip=1)
        self.render_mode = self._renderer.mode
        self._has_reset = False

    def observation_space(self, agent: str) -> Any:
        """Return the `Dict` of `observation` and `action_mask` for `agent`, or a `Box` without `dict_observations`."""
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> Any:
        """Return the action space of `agent`: 0 up, 1 right, 2 down and 3 left."""
        return self.action_spaces[agent]

    def reset(self, seed: int | None = None, options: Mapping[str, Any] | None = None) -> tuple[ByAgent, ByAgent]:
        """Start a game.

        Args:
            seed: The seed of the game and of `np_random`. By default both continue from the previous game.
            options: `level` selects the first level. Other keys are ignored, as PettingZoo requires.

        Returns:
            The observations and the infos, by agent.

        Raises:
            InputError: If `seed` or the level is out of range.
        """
        level = validate_level(self.game.options, (options or {}).get("level", 0))
        if seed is None:
            seed = int(self.game.state.rng_state) if self._has_reset else secrets.randbits(64)
        else:
            seed = validate_seed(seed)
            self.np_random, _ = seeding.np_random(seed)
        self.game.reset(seed, level)
        self.agents = list(self.possible_agents)
        self._has_reset = True
        if self._pacman_agent:
            self._pacman_player = get_player_loader().make_player(self._pacman_agent, self.game)
        return self._observe()

    def step(self, actions: Mapping[str, int]) -> tuple[ByAgent, ByAgent, ByAgent, ByAgent, ByAgent]:
        """Play one tick.

        Args:
            actions: A direction from 0 to 3 for each name in `agents`.

        Returns:
            The observations, the rewards, the terminations, the truncations and the infos, by agent.

        Raises:
            InputError: If the keys of `actions` differ from `agents`, or an action is out of range.
            gymnasium.error.ResetNeeded: If no game is in progress.
        """
        if not self.agents:
            raise gymnasium.error.ResetNeeded("call reset() before step(), and again after a game has ended")
        if not isinstance(actions, Mapping) or actions.keys() != set(self.agents):
            raise InputError(f"actions must be a dict with the keys {', '.join(self.agents)}, not {actions!r:.80}")
        moves = {
            agent: validate_integer(action, 0, DIRECTION_COUNT - 1, f"{agent}'s action")
            for agent, action in actions.items()
        }
        game = self.game
        previous_score = int(game.state.score)
        move, module = self._pacman_player.choose() if self._pacman_player else (moves[PACMAN], 0)
        ghost_moves = [moves[ghost] for ghost in self._ghost_agents]
        game.step(move, module, ghost_moves or None)

        points = int(game.state.score) - previous_score
        observations, infos = self._observe()
        rewards = {agent: float(points if agent == PACMAN else -points) for agent in self.agents}
        terminations = dict.fromkeys(self.agents, game.over)
        truncations = dict.fromkeys(self.agents, False)
        if game.over:
            self.agents = []
        return observations, rewards, terminations, truncations, infos

    def state(self) -> Array:
        """Return the global state as a `grid` observation, for a centralized critic."""
        return self._grid_observer.observe(self.game.states)[0]

    def view(self) -> StateView:
        """Return the read-only view of the game that a Python agent or ghost team receives."""
        return StateView(self.game)

    def render(self) -> Any:
        """Return an RGB array or a string, depending on `render_mode`. In `human` mode, draw and return None."""
        return self._renderer.render(self.game)

    def close(self) -> None:
        """Close the window, if one is open."""
        self._renderer.close()

    def _get_sensor_names(self, agent: str) -> tuple[str, ...]:
        if self._obs_type == "flat":
            identity_names = _IDENTITY_NAMES if self._ghost_agents else ()
            return self._observer.sensor_names + identity_names
        return self._observer.sensor_names if agent == PACMAN else tuple(GHOST_SENSORS)

    def _make_observation_space(self, agent: str) -> Box | Dict:
        """Create a new space on each call, so that each agent's can be seeded separately."""
        shared_space = self._observer.space
        box: Box
        if self._obs_type == "grid":
            plane_count, *plane_shape = shared_space.shape
            box = Box(0, 255, (plane_count + 1, *plane_shape), np.uint8)
        elif self._obs_type == "flat":
            box = Box(0, 1, (len(self.sensor_names[agent]),), np.float32)
        elif self._obs_type == "sensors" and agent != PACMAN:
            bounds = np.array([[sensor.bounds for sensor in GHOST_SENSORS.values()]] * DIRECTION_COUNT, np.float32)
            box = Box(bounds[..., 0], bounds[..., 1])
        else:
            box = Box(shared_space.low, shared_space.high, dtype=shared_space.dtype.type)
        if not self.dict_observations:
            return box
        return Dict(observation=box, action_mask=MultiBinary(DIRECTION_COUNT))

    def _observe(self) -> tuple[ByAgent, ByAgent]:
        """Return the observations and the infos. Only one of them has the action mask, as TorchRL requires."""
        game = self.game
        if self.render_mode == "human":
            self.render()
        has_sensors = self._obs_type == "sensors"
        frame: Any = None if has_sensors and self._pacman_agent else self._observer.observe(game.states)[0]
        game_info = get_info(game)
        observations: ByAgent = {}
        infos: ByAgent = {}
        if not self._pacman_agent:
            observations[PACMAN] = self._mark_pacman(frame)
            infos[PACMAN] = game_info | {"has_choice": True}
        if self._ghost_agents:
            sensor_count = len(GHOST_SENSORS) if has_sensors else 0
            readings = np.zeros((GHOST_COUNT, DIRECTION_COUNT, sensor_count), np.float32)
            statuses = np.zeros((GHOST_COUNT, 3), np.int64)
            _observe_ghosts(game.states, game.mazes, self._sensor_buffers, readings, statuses)
            ghost_observations = readings if has_sensors else self._mark_ghosts(frame, statuses[:, 0])
            for index, (_, exits, can_choose) in enumerate(statuses.tolist()):
                ghost = GHOST_AGENTS[index]
                observations[ghost] = ghost_observations[index]
                infos[ghost] = game_info | {"action_mask": ACTION_MASKS[exits].copy(), "has_choice": bool(can_choose)}
        if self.dict_observations:
            for agent, info in infos.items():
                observations[agent] = {"observation": observations[agent], "action_mask": info.pop("action_mask")}
        return observations, infos

    def _mark_pacman(self, frame: Array) -> Array:
        """Return Ms. Pac-Man's observation, which has the shape of a ghost's unless `obs_type` is `sensors`."""
        if self._obs_type == "grid":
            return append_observer_plane(frame, self.game.graph.points[self.game.state.node])
        if self._obs_type == "flat" and self._ghost_agents:
            return np.concatenate([frame, _NO_IDENTITY])
        return frame

    def _mark_ghosts(self, frame: Array, nodes: Array) -> Array | list[Array]:
        """Return a copy of the shared frame for each ghost, marked so that it identifies that ghost."""
        if self._obs_type == "grid":
            points = self.game.graph.points
            return [append_observer_plane(frame, points[node]) for node in nodes.tolist()]
        if self._obs_type == "flat":
            rows = np.empty((GHOST_COUNT, len(frame) + GHOST_COUNT), np.float32)
            rows[:, :-GHOST_COUNT] = frame
            rows[:, -GHOST_COUNT:] = _IDENTITIES
            return rows
        frames = np.empty((GHOST_COUNT, *frame.shape), np.uint8)
        frames[:] = frame
        channel_frames = frames[..., None] if frame.ndim == 2 else frames
        self._outline_ghosts.call(self.game.states, self.game.mazes, OUTLINE_COLORS[self._obs_type], channel_frames)
        return frames


class _GhostSensorBuffers(Record):
    readings: Annotated[Table[F32], ROW_COUNT, DIRECTION_COUNT]
    rows: Annotated[Table[U8], len(GHOST_SENSORS)]  # the row of `readings` for each column of the observation
    scales: Scales
    scratch: Scratch


@kernel
def _observe_ghosts(
    games: Table[State], mazes: Table[Maze], sensor_buffers: Table[_GhostSensorBuffers], out: Array, statuses: Array
) -> None:
    """Write each ghost's readings to `out`, and its node, exit bit set and `has_choice` to its row of `statuses`.

    `out` has shape (ghosts, directions, sensors), and only the rows of a ghost's exits are written.
    """
    game = games[0]
    maze = mazes[game.maze]
    buffers = sensor_buffers[0]
    sensor_count = out.shape[2]
    for index in range(GHOST_COUNT):
        ghost = game.ghosts[index]
        exits = maze.headings[ghost.node, ghost.last_move].exits
        statuses[index, 0] = ghost.node
        statuses[index, 1] = exits
        statuses[index, 2] = has_choice(ghost, maze)
        if is_outside_lair(ghost) and sensor_count:
            read_ghost_sensors(buffers.readings, buffers.scratch, buffers.scales, game, maze, index, exits)
            for direction in range(DIRECTION_COUNT):
                if has_bit(exits, direction):
                    for column in range(sensor_count):
                        out[index, direction, column] = buffers.readings[buffers.rows[column], direction]
