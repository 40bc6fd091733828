"""The read-only view of a game for Python agents and ghost teams, and the forward model that they plan with.

Both contain a copy of the `State` record with the seed and the RNG state erased, so user code cannot predict the
game's random events. Fields are read from the record's bytes with `struct`, which is several times faster than NumPy.
"""

import itertools
import struct
from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from pacman_env.action_repeat import repeat_action
from pacman_env.compiled.jit import kernel
from pacman_env.compiled.records import RecordArray, Table, get_dtype
from pacman_env.directions import DIRECTION_COUNT, Direction
from pacman_env.game import MAX_GAME_SEED, Game
from pacman_env.ghosts import NO_GHOST_ACTIONS, GhostActions, encode_ghost_actions
from pacman_env.mazes.distances import get_path_distance, get_route_distance
from pacman_env.mazes.graph import MazeGraph
from pacman_env.mazes.layout import Maze
from pacman_env.mazes.tables import fill_mazes, load_mazes
from pacman_env.options import MAX_MAZES, MAX_TICKS, GameOptions
from pacman_env.rules import GHOST_POINTS
from pacman_env.sensors.game_view import NO_ROUTE, GhostView
from pacman_env.state import GHOST_COUNT, Ghost, State
from pacman_env.utils.errors import InputError, validate_integer

_FieldReader = Callable[[bytes], tuple[int, ...]]

_STATE_DTYPE: Any = get_dtype(State)
_SEED_OFFSET = _STATE_DTYPE.fields["seed"][1]
_RNG_STATE_OFFSET = _STATE_DTYPE.fields["rng_state"][1]
_PILLS_OFFSET = _STATE_DTYPE.fields["pills"][1]
_GHOSTS_OFFSET = _STATE_DTYPE.fields["ghosts"][1]
_UINT64 = struct.Struct("=Q")
_NO_DIRECTION = Direction.NONE.value
_DIRECTIONS_BY_MASK = [
    tuple(move for move in range(DIRECTION_COUNT) if mask >> move & 1) for mask in range(2**DIRECTION_COUNT)
]
_MAX_CACHED_ROWS = 4_096  # rows of distances per maze: 20 MB in an arcade maze
# Any odd multiplier other than the RNG's own increment puts the streams of the copies far apart.
_STREAM_MULTIPLIER = 0xD1342543DE82EF95
_STREAMS_PER_TICK = 2**40


def _make_reader(dtype: Any, *names: str, record_offset: int = 0) -> _FieldReader:
    """Return a function that reads fields from a state's bytes. `names` must be in the order of their offsets."""
    struct_format = "="
    for name in names:
        field_dtype, field_offset = dtype.fields[name][:2]
        skipped_bytes = record_offset + field_offset - struct.calcsize(struct_format)
        struct_format += f"{skipped_bytes}x{field_dtype.char}"
    return struct.Struct(struct_format).unpack_from


def _make_ghost_reader(index: int) -> _FieldReader:
    dtype = get_dtype(Ghost)
    record_offset = _GHOSTS_OFFSET + index * dtype.itemsize
    return _make_reader(dtype, "node", "edible_time", "lair_time", "last_move", record_offset=record_offset)


def _make_property(name: str, doc: str) -> Any:
    read_field = _make_reader(_STATE_DTYPE, name)
    return property(lambda self: read_field(self._bytes)[0], doc=doc)


_read_maze_index = _make_reader(_STATE_DTYPE, "maze")
_read_end_reason = _make_reader(_STATE_DTYPE, "end_reason")
_read_power_pills = _make_reader(_STATE_DTYPE, "power_pills")
_read_multiplier = _make_reader(_STATE_DTYPE, "multiplier")
_GHOST_READERS = [_make_ghost_reader(index) for index in range(GHOST_COUNT)]


class _MazeCache:
    """The tables of one maze as Python lists, and the rows of distances computed so far."""

    def __init__(self) -> None:
        self.distance_rows: dict[tuple[int, int], array[int]] = {}
        self.node_count = 0  # until `fill` has finished

    def fill(self, maze: Maze) -> None:
        node_count = int(maze.node_count)
        nodes = maze["nodes"][:node_count]
        self.moves = [_DIRECTIONS_BY_MASK[mask] for mask in nodes["open_directions"].tolist()]
        neighbor_rows = maze["edges"]["neighbor"][:node_count].tolist()
        self.neighbors = [
            tuple(neighbor if move in moves else -1 for move, neighbor in enumerate(row))
            for moves, row in zip(self.moves, neighbor_rows, strict=True)
        ]
        self.exits = maze["headings"]["exits"][:node_count].tolist()
        self.positions = list(zip(nodes["x"].tolist(), nodes["y"].tolist(), strict=True))
        self.junctions = tuple(node for node, moves in enumerate(self.moves) if len(moves) > 2)
        self.pill_indices = nodes["pill"].tolist()
        self.pills = maze["pill_nodes"][: maze.pill_count].tolist()
        self.power_pills = maze["power_pill_nodes"][: maze.power_pill_count].tolist()
        self.start = int(maze.start)
        self.lair_exit = int(maze.lair_exit)
        self.node_count = node_count


@lru_cache(maxsize=MAX_MAZES)
def _get_maze_cache(_graph: MazeGraph) -> _MazeCache:
    return _MazeCache()


class StateView:
    """A read-only copy of a game's state. Agents with `obs_type = "state"` and Python ghost teams receive one.

    Adjacent nodes are one step apart. Directions are 0 up, 1 right, 2 down, 3 left and 4 none. Ghosts have the indices
    0 to 3. Every method raises `InputError` for a node, direction or ghost that does not exist. The view has every
    member of a sensor's `GameView`.

        view = StateView(game)
        move = view.toward(view.node, view.nearest(view.pills))
        future = view.copy()
        future.step(move)

    Args:
        game: The game whose current state is copied. Later steps of the game do not change the view.
    """

    __slots__ = ("_bytes", "_graphs", "_maze", "_mazes", "_options", "_stream_ids")
    _bytes: Any  # the `State` record: bytes, or a bytearray in a forward model
    _graphs: Sequence[MazeGraph]
    _maze: _MazeCache
    _mazes: RecordArray[Maze]
    _options: GameOptions
    _stream_ids: Iterator[int]  # shared with all direct and indirect copies, so that each gets another RNG stream

    def __init__(self, game: Game) -> None:
        state = bytearray(game.states.data)
        _reseed_state(state, 0)
        self._bytes = bytes(state)
        self._graphs = game.graphs
        self._mazes = game.mazes
        self._options = game.options
        self._stream_ids = itertools.count(game.time * _STREAMS_PER_TICK)
        self._load_maze()

    node = _make_property("node", "Ms. Pac-Man's node.")
    last_move = _make_property("last_move", "Ms. Pac-Man's direction on the last tick, or 4 if that tick had no move.")
    score = _make_property("score", "The points scored.")
    lives = _make_property("lives", "The number of lives left, including the current one.")
    deaths = _make_property("deaths", "The number of lives lost.")
    level = _make_property("level", "The 0-based level.")
    time = _make_property("time", "The ticks since the start of the game.")
    level_time = _make_property("level_time", "The ticks since the start of the level.")
    pills_left = _make_property("pills_left", "The number of remaining pills, excluding power pills.")

    @property
    def over(self) -> bool:
        """Whether the game has ended."""
        return _read_end_reason(self._bytes)[0] != 0

    @property
    def mode(self) -> str:
        """The ghost mode: blended or interleaved."""
        return self._options.mode

    @property
    def rules(self) -> str:
        """The name of the rule set."""
        return self._options.rules

    @property
    def ghost_points(self) -> int:
        """The points for the next eaten ghost."""
        return GHOST_POINTS * _read_multiplier(self._bytes)[0]

    @property
    def ghosts(self) -> tuple[GhostView, ...]:
        """The states of Blinky, Pinky, Inky and Sue."""
        return tuple([_make_ghost_view(*read_ghost(self._bytes)) for read_ghost in _GHOST_READERS])

    @property
    def pills(self) -> tuple[int, ...]:
        """The nodes of the remaining pills."""
        nodes = self._maze.pills
        packed_bits = np.frombuffer(self._bytes, np.uint8, (len(nodes) + 7) // 8, _PILLS_OFFSET)
        is_uneaten = np.unpackbits(packed_bits, bitorder="little").tobytes()
        return tuple(itertools.compress(nodes, is_uneaten))

    @property
    def power_pills(self) -> tuple[int, ...]:
        """The nodes of the remaining power pills."""
        (bits,) = _read_power_pills(self._bytes)
        return tuple([node for index, node in enumerate(self._maze.power_pills) if bits >> index & 1])

    @property
    def power_pills_left(self) -> int:
        """The number of remaining power pills."""
        return _read_power_pills(self._bytes)[0].bit_count()

    def power_pill_node(self, number: int) -> int:
        """Return the node of a remaining power pill. `number` is its 0-based index in `power_pills`."""
        return self.power_pills[validate_integer(number, 0, self.power_pills_left - 1, "the power pill's number")]

    def has_pill(self, node: int) -> bool:
        """Return whether `node` has an uneaten pill."""
        pill = self._maze.pill_indices[self._validate_node(node)]
        return pill >= 0 and self._bytes[_PILLS_OFFSET + (pill >> 3)] >> (pill & 7) & 1 == 1

    @property
    def legal_moves(self) -> tuple[int, ...]:
        """The directions without a wall at Ms. Pac-Man's node."""
        return self._maze.moves[self.node]

    def ghost_moves(self, ghost: int) -> tuple[int, ...]:
        """Return the legal directions of the ghost with index `ghost` on this tick.

        The result is empty if the ghost does not move: in the lair, and on every second tick while it is edible.
        """
        node, edible_time, lair_time, last_move = _GHOST_READERS[_validate_ghost(ghost)](self._bytes)
        if lair_time or (edible_time and edible_time % 2 == 0):
            return ()
        return _DIRECTIONS_BY_MASK[self._maze.exits[node][last_move]]

    @property
    def node_count(self) -> int:
        """The number of nodes in the maze. Node indices start at 0."""
        return self._maze.node_count

    @property
    def junctions(self) -> tuple[int, ...]:
        """The nodes with three or four neighbors."""
        return self._maze.junctions

    @property
    def start(self) -> int:
        """The node on which Ms. Pac-Man starts each level and life."""
        return self._maze.start

    @property
    def lair_exit(self) -> int:
        """The node on which ghosts enter the maze."""
        return self._maze.lair_exit

    def moves(self, node: int) -> tuple[int, ...]:
        """Return the directions without a wall at `node`."""
        return self._maze.moves[self._validate_node(node)]

    def neighbour(self, node: int, direction: int) -> int:
        """Return the node one step from `node` in `direction`, or -1 if there is a wall."""
        return self._maze.neighbors[self._validate_node(node)][_validate_direction(direction)]

    def position(self, node: int) -> tuple[int, int]:
        """Return the (x, y) coordinates of `node`, in steps from the top left corner."""
        return self._maze.positions[self._validate_node(node)]

    def is_junction(self, node: int) -> bool:
        """Return whether `node` has three or four neighbors."""
        return len(self._maze.moves[self._validate_node(node)]) > 2

    def distance(self, origin: int, target: int) -> int:
        """Return the length in steps of the shortest path from the node `origin` to the node `target`."""
        return self._get_distances(self._validate_node(origin))[self._validate_node(target)]

    def nearest(self, nodes: Iterable[int], origin: int | None = None) -> int | None:
        """Find the node with the shortest path from `origin`.

        Args:
            nodes: The candidate nodes.
            origin: The node to measure from. None selects Ms. Pac-Man's node.

        Returns:
            The nearest of `nodes`, the first one on a tie, or None if `nodes` is empty.

        Raises:
            InputError: If `nodes` is not iterable, or if one of them or `origin` is not a node of this maze.
        """
        distances = self._get_distances(self.node if origin is None else self._validate_node(origin))
        if not isinstance(nodes, Iterable):
            raise InputError(f"nodes must be an iterable of nodes, not {nodes!r}")
        nodes = tuple(nodes)
        if nodes and (set(map(type, nodes)) != {int} or min(nodes) < 0 or max(nodes) >= len(distances)):
            nodes = tuple(map(self._validate_node, nodes))
        return min(nodes, key=distances.__getitem__, default=None)

    def toward(self, origin: int, target: int) -> int:
        """Return the first direction of a shortest path from `origin` to `target`, or 4 if the nodes are equal.

        Of several shortest paths, the one with the lowest direction is chosen.
        """
        distances = self._get_distances(self._validate_node(target))
        origin = self._validate_node(origin)
        neighbors = self._maze.neighbors[origin]
        for move in self._maze.moves[origin]:
            if distances[neighbors[move]] < distances[origin]:
                return move
        return _NO_DIRECTION

    def path(self, origin: int, target: int) -> tuple[int, ...]:
        """Return the nodes of the shortest path that `toward` follows, excluding `origin` and including `target`."""
        distances = self._get_distances(self._validate_node(target))
        node = self._validate_node(origin)
        neighbors = self._maze.neighbors
        nodes = []
        for distance in reversed(range(distances[node])):
            node = next(neighbor for neighbor in neighbors[node] if neighbor >= 0 and distances[neighbor] == distance)
            nodes.append(node)
        return tuple(nodes)

    def route_distance(self, direction: int, target: int) -> int:
        """Return the length of Ms. Pac-Man's shortest route to a node. A route reverses only at a dead end.

        As in the sensors, a route to a node behind Ms. Pac-Man in the same corridor passes that corridor's start.

        Args:
            direction: The direction of the first step.
            target: The node to reach.

        Returns:
            The number of steps, or 1,000,000 if there is a wall in `direction`.
        """
        return self._find_min_route_distance(direction, [self._validate_node(target)])

    def pill_distance(self, direction: int) -> int:
        """Return the `route_distance` in `direction` to the nearest pill, or 1,000,000 for a wall or no pill."""
        return self._find_min_route_distance(direction, self.pills)

    def power_pill_distance(self, direction: int) -> int:
        """Return the `route_distance` in `direction` to the nearest power pill, or 1,000,000 for a wall or none."""
        return self._find_min_route_distance(direction, self.power_pills)

    def ghost_distance(self, ghost: int, target: int) -> int:
        """Return the route distance from ghost `ghost` to the node `target`. A ghost in the lair starts at the exit."""
        node, _, _, last_move = _GHOST_READERS[_validate_ghost(ghost)](self._bytes)
        target = self._validate_node(target)
        if node == target:
            return 0
        exits = _DIRECTIONS_BY_MASK[self._maze.exits[node][last_move]]
        return min([self._get_distances(node, move)[target] for move in exits])

    def copy(self, seed: int | None = None) -> ForwardModel:
        """Return a forward model that starts from this state. Its RNG never depends on the game's RNG.

        Args:
            seed: The seed of the model's RNG. With None, each copy gets a new stream, which is determined by the tick
                and the number of copies made so far.

        Raises:
            InputError: If `seed` is not an integer from 0 to 2**64 - 1.
        """
        stream_id = next(self._stream_ids) if seed is None else ~validate_integer(seed, 0, MAX_GAME_SEED, "seed")
        state = bytearray(self._bytes)
        _reseed_state(state, stream_id * _STREAM_MULTIPLIER & MAX_GAME_SEED)
        model = ForwardModel.__new__(ForwardModel)
        model._bytes = state
        model._states = np.frombuffer(state, _STATE_DTYPE)
        model._graphs = self._graphs
        model._maze = self._maze
        model._mazes = self._mazes
        model._options = self._options
        model._stream_ids = self._stream_ids
        return model

    __copy__ = copy

    def __deepcopy__(self, _memo: object) -> ForwardModel:
        return self.copy()

    def __reduce__(self) -> tuple[Any, ...]:
        """Omit the maze tables, which are large and contain addresses that are valid only in this process."""
        return _unpickle_view, (type(self), self._options, bytes(self._bytes))

    def __repr__(self) -> str:
        return f"<{type(self).__name__} at tick {self.time:,}: {self.score:,} points, Ms. Pac-Man on node {self.node}>"

    def _load_maze(self) -> None:
        (maze_index,) = _read_maze_index(self._bytes)
        self._maze = _get_maze_cache(self._graphs[maze_index])
        if not self._maze.node_count:
            self._maze.fill(self._mazes[maze_index])

    def _validate_node(self, node: int) -> int:
        if type(node) is int and 0 <= node < self._maze.node_count:
            return node
        return validate_integer(node, 0, self._maze.node_count - 1, "a node of this maze")

    def _get_distances(self, origin: int, direction: int = _NO_DIRECTION) -> array[int]:
        """Return the distance from the validated `origin` to each node: by route in an open `direction`, or by path."""
        rows = self._maze.distance_rows
        distances = rows.get((origin, direction))
        if distances is None:
            if len(rows) >= _MAX_CACHED_ROWS:
                rows.clear()
            distances = array("i", [0]) * self._maze.node_count
            (maze_index,) = _read_maze_index(self._bytes)
            _fill_distances(self._mazes, maze_index, origin, direction, np.frombuffer(distances, np.intc))
            rows[origin, direction] = distances
        return distances

    def _find_min_route_distance(self, direction: int, targets: Sequence[int]) -> int:
        direction = _validate_direction(direction)
        if direction not in self.legal_moves:
            return NO_ROUTE
        distances = self._get_distances(self.node, direction)
        return min(map(distances.__getitem__, targets), default=NO_ROUTE)


class ForwardModel(StateView):
    """A copy of a game that can be stepped. It follows the game's rules, with an independent RNG.

    `StateView.copy` creates it:

        future = view.copy()
        future.step(move, ticks=20)
        is_fatal = future.deaths > view.deaths
    """

    __slots__ = ("_states",)
    _states: Any  # an array over the memory of `_bytes`, for kernels

    def __init__(self, *_arguments: object) -> None:
        raise InputError("a ForwardModel cannot be constructed directly; call copy() on a StateView")

    def step(self, move: int, ghosts: GhostActions | None = None, *, ticks: int = 1) -> int:
        """Repeat a move for `ticks` ticks, or until a life is lost or the game ends.

        Args:
            move: Ms. Pac-Man's direction. With a direction into a wall, or 4, the previous direction continues.
            ghosts: An action for each ghost, as in `Game.step`. The scripted team of the game's options controls each
                ghost whose action is None, and all ghosts if `ghosts` is None.
            ticks: The maximum number of ticks.

        Returns:
            The points scored.

        Raises:
            InputError: If `move`, `ghosts` or `ticks` is invalid.
        """
        if type(move) is not int or not 0 <= move <= _NO_DIRECTION:
            move = validate_integer(move, 0, _NO_DIRECTION, "move")
        if type(ticks) is not int or not 0 < ticks <= MAX_TICKS:
            ticks = validate_integer(ticks, 1, MAX_TICKS, "ticks")
        ghost_actions = NO_GHOST_ACTIONS if ghosts is None else encode_ghost_actions(ghosts)
        points, has_maze_changed = _step_model(self._states, self._mazes, move, ghost_actions, ticks)
        if has_maze_changed:
            self._load_maze()
        return points


def _unpickle_view(cls: type[StateView], options: GameOptions, state: bytes) -> StateView:
    view = cls.__new__(cls)
    view._bytes = state
    if isinstance(view, ForwardModel):
        view._bytes = bytearray(state)
        view._states = np.frombuffer(view._bytes, _STATE_DTYPE)
    view._graphs, view._mazes = load_mazes(options.mazes)
    view._options = options
    view._stream_ids = itertools.count(view.time * _STREAMS_PER_TICK)
    fill_mazes(view._mazes, np.array(_read_maze_index(state)))
    view._load_maze()
    return view


def _reseed_state(state: bytearray, rng_state: int) -> None:
    """Overwrite the RNG state, and also the seed, which determines the random mazes of later levels."""
    _UINT64.pack_into(state, _SEED_OFFSET, rng_state)
    _UINT64.pack_into(state, _RNG_STATE_OFFSET, rng_state)


def _make_ghost_view(node: int, edible_time: int, lair_time: int, last_move: int) -> GhostView:
    is_threat = edible_time + lair_time == 0
    return tuple.__new__(GhostView, (node, last_move, edible_time, lair_time, edible_time > 0, is_threat))


def _validate_direction(direction: int) -> int:
    if type(direction) is int and 0 <= direction < DIRECTION_COUNT:
        return direction
    return validate_integer(direction, 0, DIRECTION_COUNT - 1, "direction")


def _validate_ghost(ghost: int) -> int:
    if type(ghost) is int and 0 <= ghost < GHOST_COUNT:
        return ghost
    return validate_integer(ghost, 0, GHOST_COUNT - 1, "the ghost index")


@kernel
def _step_model(games: Table[State], mazes: Table[Maze], move: int, ghost_actions: int, ticks: int) -> tuple[int, bool]:
    """Return the points scored, and whether the maze changed."""
    game = games[0]
    initial_maze = game.maze
    points = repeat_action(game, mazes, None, move, move, ticks, 0.0, True, ghost_actions)[0]
    return points, game.maze != initial_maze


@kernel
def _fill_distances(mazes: Table[Maze], maze_index: int, origin: int, direction: int, distances: Table[int]) -> None:
    maze = mazes[maze_index]
    for target in range(len(distances)):
        if direction == Direction.NONE:
            distances[target] = get_path_distance(maze, origin, target)
        else:
            edge = maze.edges[origin, direction]
            distances[target] = get_route_distance(maze, edge.corridor, edge.steps_left, target)
