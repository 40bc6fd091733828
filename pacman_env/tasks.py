"""Predicates for the game's two tasks: escaping threats and eating edible ghosts.

A state with both a threat and an edible ghost is in the blended region.
"""

from pacman_env.compiled.jit import inlined
from pacman_env.mazes.distances import get_path_distance
from pacman_env.mazes.layout import Maze
from pacman_env.state import GHOST_COUNT, Ghost, State

NO_GHOST = 1_000_000  # the distance to a ghost that does not exist


@inlined
def is_outside_lair(ghost: Ghost) -> bool:
    """Return whether `ghost` is in the maze."""
    return ghost.lair_time == 0


@inlined
def is_edible(ghost: Ghost) -> bool:
    """Return whether Ms. Pac-Man can eat `ghost`."""
    return ghost.edible_time > 0


@inlined
def is_threat(ghost: Ghost) -> bool:
    """Return whether `ghost` can catch Ms. Pac-Man."""
    return is_outside_lair(ghost) & (ghost.edible_time == 0)


@inlined
def has_threat(game: State) -> bool:
    """Return whether any ghost of `game` is a threat."""
    result = False
    for index in range(GHOST_COUNT):
        result |= is_threat(game.ghosts[index])
    return result


@inlined
def has_edible_ghost(game: State) -> bool:
    """Return whether any ghost of `game` is edible."""
    result = False
    for index in range(GHOST_COUNT):
        result |= is_edible(game.ghosts[index])
    return result


@inlined
def find_nearest_ghost(game: State, maze: Maze, edible: bool) -> tuple[int, int]:
    """Find the edible ghost or the threat that is nearest to Ms. Pac-Man.

    Args:
        game: The game state.
        maze: The tables of the current maze.
        edible: True to search the edible ghosts, False to search the threats.

    Returns:
        The ghost's node and its path distance, or Ms. Pac-Man's node and `NO_GHOST` if there is no such ghost.
    """
    nearest_node = game.node
    min_distance = NO_GHOST
    for index in range(GHOST_COUNT):
        ghost = game.ghosts[index]
        if is_outside_lair(ghost) and is_edible(ghost) == edible:
            distance = get_path_distance(maze, game.node, ghost.node)
            if distance < min_distance:
                nearest_node = ghost.node
                min_distance = distance
    return nearest_node, min_distance
