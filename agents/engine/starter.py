"""The rule-based baseline: flee a nearby threat, else chase an edible ghost, else go to the nearest pill."""

from agents.engine.policy import PolicyState
from pacman_env.compiled.bits import has_bit
from pacman_env.compiled.jit import outlined
from pacman_env.directions import DIRECTION_COUNT
from pacman_env.mazes.distances import get_path_distance
from pacman_env.mazes.layout import Maze
from pacman_env.sensors.pills import find_pill_distance, find_power_pill_distance, update_pill_cache
from pacman_env.state import State
from pacman_env.tasks import NO_GHOST, find_nearest_ghost

FLEE_DISTANCE = 20


@outlined
def compute_starter_values(policy_state: PolicyState, game: State, maze: Maze) -> None:
    """Write the baseline's value of each open direction in `game` to `policy_state.values`.

    `maze` is the current maze. A value is the distance from a near threat, or else minus that to the nearest edible
    ghost, or else minus that to the nearest pill or power pill.
    """
    update_pill_cache(policy_state.scratch, game, maze)
    threat_node, threat_distance = find_nearest_ghost(game, maze, edible=False)
    edible_node, edible_distance = find_nearest_ghost(game, maze, edible=True)
    for direction in range(DIRECTION_COUNT):
        if has_bit(maze.nodes[game.node].open_directions, direction):
            edge = maze.edges[game.node, direction]
            if threat_distance < FLEE_DISTANCE:
                value = get_path_distance(maze, edge.neighbor, threat_node)
            elif edible_distance < NO_GHOST:
                value = -get_path_distance(maze, edge.neighbor, edible_node)
            else:
                pill_distance = find_pill_distance(policy_state.scratch, game, maze, edge)
                power_pill_distance = find_power_pill_distance(game, maze, edge)
                value = -min(pill_distance, power_pill_distance)
            policy_state.values[0, direction] = value
