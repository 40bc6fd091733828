"""The argument of a user-defined sensor: a read-only, bounds-checked view of the game without its RNG state."""

from typing import NamedTuple

from numba.extending import register_jitable

from pacman_env.compiled.bits import count_bits, find_lowest_bit, has_bit
from pacman_env.compiled.opaque import INLINE_OPTIONS, Opaque, get_records
from pacman_env.compiled.records import allocate, to_int64
from pacman_env.directions import DIRECTION_COUNT
from pacman_env.game import Game
from pacman_env.mazes.distances import get_path_distance, get_route_distance
from pacman_env.mazes.layout import Maze
from pacman_env.rules import has_pill
from pacman_env.sensors.pills import NO_PILL, find_pill_distance, find_power_pill_distance, update_pill_cache
from pacman_env.sensors.scratch import Scratch
from pacman_env.state import Ghost, State

NO_ROUTE = NO_PILL
_jitable = register_jitable(**INLINE_OPTIONS)


class ViewRecords(NamedTuple):
    """The records that a `GameView` wraps."""

    state: State
    maze: Maze
    scratch: Scratch


class GhostView(NamedTuple):
    """The state of one ghost.

    Attributes:
        node: The ghost's node. In the lair, it is the lair's exit.
        last_move: The ghost's last direction, or 4 if it has none.
        edible_time: The remaining ticks as edible.
        lair_time: The remaining ticks in the lair.
        is_edible: Whether Ms. Pac-Man can eat the ghost.
        is_threat: Whether the ghost is outside the lair and not edible.
    """

    node: int
    last_move: int
    edible_time: int
    lair_time: int
    is_edible: bool
    is_threat: bool


class GameView(Opaque):
    """The read-only game state that a user-defined sensor receives. It works in compiled code and in Python.

    Adjacent nodes are one step apart. Directions are 0 (up), 1 (right), 2 (down) and 3 (left). A distance is 1,000,000
    if there is no route or no target. An invalid node or direction raises IndexError.

    Example:
        ```python
        def nearby_threats(game):
            count = 0
            for ghost in game.ghosts:
                count += ghost.is_threat and game.distance(game.node, ghost.node) < 30
            return count
        ```
    """

    __slots__ = ()

    @property
    def node(self) -> int:
        """Ms. Pac-Man's node."""
        return _to_int(get_records(self).state.node)

    @property
    def last_move(self) -> int:
        """Ms. Pac-Man's last direction, or 4 when stationary."""
        return _to_int(get_records(self).state.last_move)

    @property
    def ghosts(self) -> tuple[GhostView, GhostView, GhostView, GhostView]:
        """Blinky, Pinky, Inky and Sue."""
        ghosts = get_records(self).state.ghosts
        return (
            _make_ghost_view(ghosts[0]),
            _make_ghost_view(ghosts[1]),
            _make_ghost_view(ghosts[2]),
            _make_ghost_view(ghosts[3]),
        )

    @property
    def score(self) -> int:
        """The score in points."""
        return _to_int(get_records(self).state.score)

    @property
    def lives(self) -> int:
        """The remaining lives, including the current life."""
        return _to_int(get_records(self).state.lives)

    @property
    def level(self) -> int:
        """The zero-based index of the level."""
        return _to_int(get_records(self).state.level)

    @property
    def time(self) -> int:
        """The ticks since the start of the game."""
        return _to_int(get_records(self).state.time)

    @property
    def level_time(self) -> int:
        """The ticks since the start of the level."""
        return _to_int(get_records(self).state.level_time)

    @property
    def pills_left(self) -> int:
        """The number of remaining pills, excluding power pills."""
        return _to_int(get_records(self).state.pills_left)

    @property
    def power_pills_left(self) -> int:
        """The number of remaining power pills."""
        return count_bits(get_records(self).state.power_pills)

    @property
    def node_count(self) -> int:
        """The number of nodes in the maze. Valid nodes are 0 to `node_count - 1`."""
        return _to_int(get_records(self).maze.node_count)

    def distance(self, origin: int, target: int) -> int:
        """Return the length in steps of the shortest path from the node `origin` to the node `target`."""
        maze = get_records(self).maze
        return _to_int(get_path_distance(maze, _validate_node(self, origin), _validate_node(self, target)))

    def route_distance(self, direction: int, target: int) -> int:
        """Return the length of Ms. Pac-Man's shortest route to a node. A route reverses only at a dead end.

        Args:
            direction: The direction of the first step.
            target: The node.

        Returns:
            The length in steps, or 1,000,000 if there is a wall in `direction`.
        """
        maze = get_records(self).maze
        target_node = _validate_node(self, target)
        if self.neighbour(self.node, direction) < 0:
            return NO_ROUTE
        edge = maze.edges[self.node, direction]
        return _to_int(get_route_distance(maze, edge.corridor, edge.steps_left, target_node))

    def pill_distance(self, direction: int) -> int:
        """Return the route distance in `direction` to the nearest pill."""
        state, maze, scratch = get_records(self)
        if self.neighbour(self.node, direction) < 0:
            return NO_ROUTE
        return _to_int(find_pill_distance(scratch, state, maze, maze.edges[self.node, direction]))

    def power_pill_distance(self, direction: int) -> int:
        """Return the route distance in `direction` to the nearest power pill."""
        state, maze, _ = get_records(self)
        if self.neighbour(self.node, direction) < 0:
            return NO_ROUTE
        return _to_int(find_power_pill_distance(state, maze, maze.edges[self.node, direction]))

    def power_pill_node(self, number: int) -> int:
        """Return the node of a remaining power pill.

        Args:
            number: The zero-based index among the remaining power pills.

        Raises:
            IndexError: If `number` is not from 0 to `power_pills_left - 1`.
        """
        if not 0 <= number < self.power_pills_left:
            raise IndexError("number must be from 0 to power_pills_left - 1")
        remaining = _to_int(get_records(self).state.power_pills)
        for _ in range(number):
            remaining &= remaining - 1
        return _to_int(get_records(self).maze.power_pill_nodes[find_lowest_bit(remaining)])

    def neighbour(self, node: int, direction: int) -> int:
        """Return the node one step from `node` in `direction`, or -1 if there is a wall."""
        if not 0 <= direction < DIRECTION_COUNT:
            raise IndexError("direction must be from 0 to 3")
        maze = get_records(self).maze
        is_open = has_bit(maze.nodes[_validate_node(self, node)].open_directions, direction)
        return _to_int(maze.edges[node, direction].neighbor) if is_open else -1

    def position(self, node: int) -> tuple[int, int]:
        """Return the x and y coordinates of `node`, in steps from the top left corner."""
        node_record = get_records(self).maze.nodes[_validate_node(self, node)]
        return _to_int(node_record.x), _to_int(node_record.y)

    def is_junction(self, node: int) -> bool:
        """Return whether `node` has three or four neighbors."""
        return bool(get_records(self).maze.nodes[_validate_node(self, node)].is_junction)

    def has_pill(self, node: int) -> bool:
        """Return whether `node` has an uneaten pill."""
        pill = _to_int(get_records(self).maze.nodes[_validate_node(self, node)].pill)
        return pill >= 0 and has_pill(get_records(self).state, pill)


def view_of(game: Game) -> GameView:
    """Create a view for calling a sensor from Python, as in a test or a debugger.

    Args:
        game: The game.

    Returns:
        A view of a copy of the current state.
    """
    state = game.states.copy()[0]
    maze = game.mazes[game.state.maze]
    scratch = allocate(Scratch)[0]
    update_pill_cache(scratch, state, maze)
    return GameView(ViewRecords(state, maze, scratch))


@_jitable
def _to_int(value: int) -> int:
    """Convert to int64 in compiled code and to `int` in Python, so that a sensor's arithmetic cannot wrap around."""
    return int(to_int64(value))


@_jitable
def _validate_node(view: GameView, node: int) -> int:
    if not 0 <= node < get_records(view).maze.node_count:
        raise IndexError("node must be from 0 to node_count - 1")  # formatting the value would slow compiled sensors
    return node


@_jitable
def _make_ghost_view(ghost: Ghost) -> GhostView:
    edible_time = _to_int(ghost.edible_time)
    lair_time = _to_int(ghost.lair_time)
    is_edible = edible_time > 0
    is_threat = edible_time + lair_time == 0
    return GhostView(_to_int(ghost.node), _to_int(ghost.last_move), edible_time, lair_time, is_edible, is_threat)
