"""A single game that is stepped from Python. The window, the environments and replays are built on it."""

import operator
import zlib
from itertools import compress
from typing import Any, NamedTuple, Protocol, cast

import numpy as np

from pacman_env.compiled.jit import DirectKernelCall, kernel
from pacman_env.compiled.records import Array, RecordArray, Table, allocate, get_dtype
from pacman_env.directions import Direction
from pacman_env.ghosts import NO_GHOST_ACTIONS, GhostActions, advance_and_log, encode_ghost_actions
from pacman_env.mazes.graph import MazeGraph
from pacman_env.mazes.grid import inline_maze_files, maze_name
from pacman_env.mazes.layout import Maze
from pacman_env.mazes.tables import fill_mazes, load_mazes
from pacman_env.options import (
    MAX_MAZES,
    MAX_MODULES,
    RULE_SETS,
    SCRIPTED_TEAMS,
    GameOptions,
    describe_game,
    get_game_fields,
    get_source_name,
    replace_options,
)
from pacman_env.players import get_player_loader
from pacman_env.rules import is_over, start_game
from pacman_env.state import History, State, Step, allocate_states
from pacman_env.utils.errors import InputError, validate_integer
from pacman_env.utils.seeds import SeedStream, generate_game_seeds

MAX_GAME_SEED = 2**64 - 1
_STEP_BYTES = get_dtype(Step).itemsize
_PAGE_BYTES = 256 * _STEP_BYTES


class Snapshot(NamedTuple):
    """The state of a game at one tick, with the history that led to it. `Game.clone` creates it.

    Attributes:
        state: The bytes of the `State` record.
        start_level: The 0-based level on which the game started.
        pages: The history in full pages of 256 steps, which snapshots of one game share.
        last_page: The steps after the last full page.
        reseeds: The tick and the new RNG state of each reseeding.
        checksum: A CRC-32 of `state` and the game's options.
    """

    state: bytes
    start_level: int
    pages: tuple[bytes, ...]
    last_page: bytes
    reseeds: tuple[tuple[int, int], ...]
    checksum: int

    def __repr__(self) -> str:
        history_bytes = len(self.pages) * _PAGE_BYTES + len(self.last_page)
        return f"<Snapshot at tick {history_bytes // _STEP_BYTES:,}>"


class TeamPlayer(Protocol):
    """A ghost team that is not scripted, bound to a fixed number of games."""

    def choose_actions(self, states: RecordArray[State]) -> Array:
        """Return the encoded ghost actions for each of `states`. Call it once per tick."""


class Game:
    """A single game. A copy or an unpickled game continues independently of the original.

        game = Game(GameOptions(rules="four-maze"), seed=1)
        while not game.over:
            game.step(Direction.LEFT)
        print(game.state.score)

    Args:
        options: The variant to play. None selects the default `GameOptions`.
        seed: The seed of the ghosts' random decisions and of random mazes, from 0 to 2**64 - 1.
        level: The 0-based level to start on.

    Attributes:
        options: The variant, with maze files replaced by their text.
        state: The `State` record, which each step updates in place.
        team: The player that controls the ghosts, or None for a scripted team.

    Raises:
        InputError: If a maze or the ghost team cannot be loaded, or `seed` or `level` is out of range.
    """

    def __init__(self, options: GameOptions | None = None, seed: int = 0, level: int = 0) -> None:
        options = options or GameOptions()
        team_source = options.ghosts
        if team_source not in SCRIPTED_TEAMS:
            team_source = get_player_loader().load_team(team_source).source
        self.graphs, self.mazes = load_mazes(options.mazes)
        self.options = replace_options(options, {"mazes": inline_maze_files(options.mazes), "ghosts": team_source})
        self._options_checksum = zlib.crc32(repr(get_game_fields(self.options)).encode())

        self.states = allocate_states(options)
        self.histories = allocate(History)
        self.state: State = self.states[0]
        # Memory views are faster to read than NumPy fields.
        self._state_bytes = self.states.view(np.uint8).data
        self._history_bytes = self.histories.view(np.uint8).data
        self._time = self.states["time"].data
        self._end_reason = self.states["end_reason"].data

        self.team = make_team_player(self)
        self._step_kernel = DirectKernelCall(_step_game)
        self.reset(seed, level)

    def reset(self, seed: int, level: int = 0) -> None:
        """Start a new game.

        Args:
            seed: The seed of the ghosts' random decisions and of random mazes, from 0 to 2**64 - 1.
            level: The 0-based level to start on.

        Raises:
            InputError: If `seed` or `level` is out of range.
        """
        seed = validate_integer(seed, 0, MAX_GAME_SEED, "seed")
        self.start_level = validate_level(self.options, level)
        self.reseeds: tuple[tuple[int, int], ...] = ()  # (tick, RNG state) for each restore with a new seed
        self._pages: tuple[bytes, ...] = ()
        _reset_game(self.states, self.mazes, np.uint64(seed), self.start_level)

    def step(self, move: int, module: int = 0, ghosts: GhostActions | None = None) -> None:
        """Play one tick. If the game is over, the state does not change.

        Args:
            move: Ms. Pac-Man's `Direction`.
            module: The index of the network module that chose `move`. It is recorded for the trail and for replays.
            ghosts: An action for each ghost: a direction, or None to leave that ghost to the team in the options.
                A ghost whose action is a wall, a reversal or `Direction.NONE` continues straight if it can, and
                otherwise takes a random exit.

        Raises:
            InputError: If `move`, `module` or `ghosts` is invalid.
        """
        move = validate_integer(move, 0, Direction.NONE, "move")
        module = validate_integer(module, 0, MAX_MODULES - 1, "module")
        ghost_actions = NO_GHOST_ACTIONS if self.team is None else self.get_team_actions()
        if ghosts is not None:
            ghost_actions = encode_ghost_actions(ghosts, ghost_actions)
        self._step_kernel.call(self.states, self.mazes, self.histories, move, module, ghost_actions)

    def get_team_actions(self) -> int:
        """Return the encoded ghost actions of `team` for the next tick. Call it once per tick."""
        return NO_GHOST_ACTIONS if self.team is None else int(self.team.choose_actions(self.states)[0])

    @property
    def time(self) -> int:
        """The number of ticks played."""
        return operator.index(self._time[0])

    @property
    def over(self) -> bool:
        """Whether the game has ended."""
        return bool(self._end_reason[0])

    @property
    def graph(self) -> MazeGraph:
        """The graph of the current maze."""
        return self.graphs[self.state.maze]

    @property
    def level(self) -> int:
        """The current 0-based level. Unlike `state.level`, it does not advance past the last level."""
        return min(int(self.state.level), int(self.state.rules.levels) - 1)

    def get_pill_nodes(self) -> list[int]:
        """Return the nodes of the remaining pills."""
        is_uneaten = np.unpackbits(self.states["pills"].view(np.uint8), bitorder="little")
        return list(compress(self.graph.pills, is_uneaten))

    def get_power_pill_nodes(self) -> list[int]:
        """Return the nodes of the remaining power pills."""
        return [node for index, node in enumerate(self.graph.power_pills) if self.state.power_pills >> index & 1]

    def get_steps(self) -> RecordArray[Step]:
        """Return a read-only array with the `Step` of each tick that led to the current state."""
        content = b"".join([*self._pages, self._get_unpaged_bytes()])
        return cast("RecordArray[Step]", np.frombuffer(content, get_dtype(Step)))

    def clone(self) -> Snapshot:
        """Return a snapshot of the game for `restore`."""
        while len(unpaged_bytes := self._get_unpaged_bytes()) >= _PAGE_BYTES:
            self._pages += (bytes(unpaged_bytes[:_PAGE_BYTES]),)
        state = bytes(self._state_bytes)
        checksum = self._compute_checksum(state)
        return Snapshot(state, self.start_level, self._pages, bytes(unpaged_bytes), self.reseeds, checksum)

    def restore(self, snapshot: Snapshot, seed: int | None = None) -> None:
        """Restore the state and the history of a snapshot.

        Args:
            snapshot: A result of `clone`, from any game with the same options.
            seed: A new seed for the ghosts' random decisions. With None, the game continues with the snapshot's RNG
                state, so the same moves reproduce the same game.

        Raises:
            InputError: If `snapshot` is corrupt or from a game with other options, or `seed` is out of range.
        """
        if not isinstance(snapshot, Snapshot) or snapshot.checksum != self._compute_checksum(snapshot.state):
            raise InputError("the snapshot was altered, or is from a game with another mode, rule set, team or mazes")
        if seed is not None:
            seed = validate_integer(seed, 0, MAX_GAME_SEED, "seed")
        self._state_bytes[:] = snapshot.state
        if len(self.mazes) > MAX_MAZES:
            fill_mazes(self.mazes, self.states["maze"])
        self.start_level = snapshot.start_level
        self.reseeds = snapshot.reseeds
        self._pages = snapshot.pages
        self._get_unpaged_bytes()[:] = snapshot.last_page
        if seed is not None and not self.over:
            self.set_rng_state(int(generate_game_seeds(seed, SeedStream.RESEED, 1)[0]))

    def set_rng_state(self, rng_state: int) -> None:
        """Replace the game's RNG state with the uint64 `rng_state`, and record the change in `reseeds` for replays."""
        self.state.rng_state = rng_state
        earlier_reseeds = [reseed for reseed in self.reseeds if reseed[0] < self.time]
        self.reseeds = (*earlier_reseeds, (self.time, rng_state))

    def __repr__(self) -> str:
        return f"<Game of {describe_game_options(self.options)}: {self.state.score:,} points at tick {self.time:,}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return Game, (self.options,), self.clone()

    __setstate__ = restore

    def _get_unpaged_bytes(self) -> memoryview:
        """Return a writable view of the steps that are not yet in `_pages`."""
        return self._history_bytes[len(self._pages) * _PAGE_BYTES : self.time * _STEP_BYTES]

    def _compute_checksum(self, state: bytes) -> int:
        return zlib.crc32(state, self._options_checksum)


def make_team_player(game: Game, count: int = 1) -> TeamPlayer | None:
    """Return a player of the ghost team of `game` for `count` games of that variant, or None for a scripted team."""
    if game.options.ghosts in SCRIPTED_TEAMS:
        return None
    return get_player_loader().load_team(game.options.ghosts).make_player(game, count)


def describe_game_options(options: GameOptions, team: str = "") -> str:
    """Return the `describe_game` text of `options`. A non-empty `team` replaces the ghost team's display name."""
    team_name = team or get_source_name(options.ghosts)
    maze_names = list(map(maze_name, options.mazes))
    return describe_game(options.mode, options.rules, team_name, maze_names, options.maze_order)


def validate_level(options: GameOptions, level: object) -> int:
    """Return `level` as an int.

    Raises:
        InputError: If `level` is not a 0-based level of the rule set in `options`.
    """
    return validate_integer(level, 0, RULE_SETS[options.rules].levels - 1, "level")


@kernel
def _reset_game(games: Table[State], mazes: Table[Maze], seed: Any, level: int) -> None:
    start_game(games[0], mazes, seed, level)


@kernel
def _step_game(
    games: Table[State], mazes: Table[Maze], histories: Table[History], move: int, module: int, ghost_actions: int
) -> None:
    if not is_over(games[0]):
        advance_and_log(games[0], mazes, histories[0], move, module, ghost_actions)
