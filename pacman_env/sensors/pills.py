"""The sensors for pills and power pills."""

from pacman_env.compiled.bits import count_bits, find_lowest_bit
from pacman_env.compiled.jit import inlined, outlined
from pacman_env.compiled.records import to_int64, to_uint8
from pacman_env.mazes.distances import get_route_distance
from pacman_env.mazes.layout import COMPACT_CORRIDORS, LOOKAHEAD_STEPS, Edge, Maze
from pacman_env.rules import has_pill
from pacman_env.sensors.scratch import CACHED_GAP_COUNT, PillGap, Scratch
from pacman_env.state import State

NO_PILL = 1_000_000
_NO_MAZE = -1


@inlined
def update_pill_cache(scratch: Scratch, state: State, maze: Maze) -> bool:
    """Cache the pills of `state` in `scratch`, and return whether they changed.

    The gaps are cleared if a pill reappeared, or if `maze`, the current maze, is not the cached one.
    """
    has_changed = scratch.cached_maze != state.maze
    has_new_pills = has_changed
    for word_index in range(maze.pill_words):
        if state.pills[word_index] != scratch.cached_pills[word_index]:
            has_changed = True
            has_new_pills |= state.pills[word_index] & ~scratch.cached_pills[word_index] != 0
            scratch.cached_pills[word_index] = state.pills[word_index]
    if has_new_pills:
        scratch.cached_maze = state.maze
        for corridor in range(CACHED_GAP_COUNT):
            _clear_gap(scratch.pill_gaps[corridor])
    return has_changed


@inlined
def invalidate_pill_cache(scratch: Scratch) -> None:
    """Make the next `update_pill_cache` of `scratch` report a change."""
    scratch.cached_maze = _NO_MAZE


@inlined
def find_pill_distance(scratch: Scratch, state: State, maze: Maze, edge: Edge) -> int:
    """Return the route distance along `edge` of `maze` to the nearest pill in `state`, or `NO_PILL`.

    Call `update_pill_cache` on `scratch` first.
    """
    if state.pills_left == 0:
        return NO_PILL
    corridor = edge.corridor
    gap = _get_gap(scratch, maze, corridor)
    # All values are signed, because numba unifies signed and unsigned integers to float.
    corridor_pill_count = to_int64(maze.corridors[corridor].pill_count)
    index = to_int64(edge.next_pill)
    gap_start = corridor_pill_count - to_int64(gap.before)
    while index < gap_start and not has_pill(state, maze.pill_order[corridor, index]):
        index += 1
    if index >= gap_start:
        index = corridor_pill_count + to_int64(gap.after)
        gap.before = corridor_pill_count - min(gap_start, to_int64(edge.next_pill))
        while not has_pill(state, maze.pill_order[corridor, index]):
            index += 1
        gap.after = index - corridor_pill_count
    return get_route_distance(maze, corridor, edge.steps_left, maze.pill_nodes[maze.pill_order[corridor, index]])


@inlined
def find_power_pill_distance(state: State, maze: Maze, edge: Edge) -> int:
    """Return the route distance along `edge` of `maze` to the nearest power pill in `state`, or `NO_PILL`."""
    min_distance = NO_PILL
    remaining = to_int64(state.power_pills)
    while remaining:
        node = maze.power_pill_nodes[to_uint8(find_lowest_bit(remaining))]
        remaining &= remaining - 1
        min_distance = min(min_distance, get_route_distance(maze, edge.corridor, edge.steps_left, node))
    return min_distance


@inlined
def count_pills_ahead(scratch: Scratch, state: State, maze: Maze, direction: int) -> int:
    """Return the maximum number of pills on any route of `LOOKAHEAD_STEPS` that starts in `direction`.

    The routes start at Ms. Pac-Man's node in `state`. If `maze` has no pill masks, they are searched with the stack in
    `scratch`.
    """
    if len(maze.corridors) > COMPACT_CORRIDORS and not maze.has_pill_masks:  # the first test is a compile-time constant
        return _search_pills_ahead(scratch, state, maze, direction)
    edge = maze.edges[state.node, direction]
    max_count = 0
    route_pill_count = 0
    for index in range(edge.first_mask, edge.end_mask):
        mask = maze.pill_masks[index]
        route_pill_count = route_pill_count * mask.is_continuation + count_bits(state.pills[mask.word] & mask.pills)
        max_count = max(max_count, route_pill_count)
    return max_count


@inlined
def _get_gap(scratch: Scratch, maze: Maze, corridor: int) -> PillGap:
    # The first test is a compile-time constant.
    if len(maze.corridors) <= CACHED_GAP_COUNT or corridor < CACHED_GAP_COUNT:
        return scratch.pill_gaps[corridor]
    gap = scratch.pill_gaps[CACHED_GAP_COUNT]
    _clear_gap(gap)
    return gap


@inlined
def _clear_gap(gap: PillGap) -> None:
    gap.before = 0
    gap.after = 0


@outlined
def _search_pills_ahead(scratch: Scratch, state: State, maze: Maze, direction: int) -> int:
    """Compute `count_pills_ahead` without masks, by depth-first branch and bound."""
    route = scratch.route
    route[0].node = state.node
    route[0].exits = 1 << direction
    route[0].pill_count = 0
    max_count = 0
    depth = 0
    while depth >= 0 and max_count < state.pills_left:
        current_step = route[depth]
        # Pills are at least `pill_spacing` apart, so the route needs this many more steps to exceed `max_count`.
        required_steps = 1 + (max_count - to_int64(current_step.pill_count)) * to_int64(maze.pill_spacing)
        if current_step.exits == 0 or depth + required_steps > LOOKAHEAD_STEPS:
            depth -= 1
            continue
        move = to_uint8(find_lowest_bit(current_step.exits))
        current_step.exits &= current_step.exits - 1
        depth += 1
        next_step = route[depth]
        next_step.node = maze.edges[current_step.node, move].neighbor
        next_step.exits = maze.headings[next_step.node, move].exits
        next_step.pill_count = current_step.pill_count + _has_new_pill(scratch, state, maze, depth)
        max_count = max(max_count, to_int64(next_step.pill_count))
    return max_count


@inlined
def _has_new_pill(scratch: Scratch, state: State, maze: Maze, depth: int) -> bool:
    """Return whether the route's node at `depth` has a pill that the route has not passed before."""
    node = scratch.route[depth].node
    pill = maze.nodes[node].pill
    if pill < 0 or not has_pill(state, pill):
        return False
    is_new = True
    for earlier_depth in range(1, depth):
        is_new &= scratch.route[earlier_depth].node != node
    return is_new
