"""The shortest tour from each ghost through all the others, without enumerating the 24 permutations.

A tour a, x, y, z has three legs. The first and the last, ax and yz, partition the four ghosts into two pairs, and
there are only three such partitions: ab + cd, ac + bd and ad + bc. For a fixed partition and start, the second ghost is
the start's partner, so only the middle leg remains to be chosen, from that partner to either ghost of the other pair.
From a, with the partition ab + cd, the shortest tour is thus ab + cd + min(bc, bd). The result is the minimum over the
three partitions, and each SIMD lane computes it for one start.
"""

from pacman_env.compiled.bits import find_lowest_bit, has_bit
from pacman_env.compiled.jit import inlined
from pacman_env.compiled.simd import Lanes, make_lanes, where
from pacman_env.mazes.distances import get_path_distance
from pacman_env.mazes.layout import Maze
from pacman_env.state import State


@inlined
def compute_tour_lengths(state: State, maze: Maze, ghost_mask: int) -> Lanes:
    """Return the length in steps of the shortest tour from each ghost in `ghost_mask` through the others.

    The ghosts are treated as stationary, at the nodes of `maze` that they have in `state`.
    """
    a = _get_tour_node(state, ghost_mask, 0)
    b = _get_tour_node(state, ghost_mask, 1)
    c = _get_tour_node(state, ghost_mask, 2)
    d = _get_tour_node(state, ghost_mask, 3)
    ab = get_path_distance(maze, a, b)
    ac = get_path_distance(maze, a, c)
    ad = get_path_distance(maze, a, d)
    bc = get_path_distance(maze, b, c)
    bd = get_path_distance(maze, b, d)
    cd = get_path_distance(maze, c, d)
    tours_ab_cd = _select_min(make_lanes(bc, ac, ad, ac), make_lanes(bd, ad, bd, bc)) + (ab + cd)
    tours_ac_bd = _select_min(make_lanes(bc, ad, ab, ab), make_lanes(cd, cd, ad, bc)) + (ac + bd)
    tours_ad_bc = _select_min(make_lanes(bd, ac, ab, ab), make_lanes(cd, cd, bd, ac)) + (ad + bc)
    return _select_min(_select_min(tours_ab_cd, tours_ac_bd), tours_ad_bc)


@inlined
def _get_tour_node(state: State, ghost_mask: int, index: int) -> int:
    """Return the ghost's node. A ghost outside `ghost_mask` gets a member's node, where it adds no length to a tour."""
    return state.ghosts[index if has_bit(ghost_mask, index) else find_lowest_bit(ghost_mask)].node


@inlined
def _select_min(a: Lanes, b: Lanes) -> Lanes:
    return where(a < b, a, b)
