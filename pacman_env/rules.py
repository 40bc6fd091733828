"""The rules of the game. They never use the game's RNG: `tick` receives every decision as an argument."""

from typing import Any

import numpy as np

from pacman_env.compiled.bits import WORD_BITS, WORD_SHIFT, count_bits, has_bit
from pacman_env.compiled.jit import inlined
from pacman_env.compiled.opaque import call_python
from pacman_env.compiled.records import Table, to_int64
from pacman_env.compiled.rng import mix64
from pacman_env.directions import Direction
from pacman_env.mazes.distances import get_path_distance
from pacman_env.mazes.layout import PILL_WORDS, Maze
from pacman_env.options import MAX_TICKS
from pacman_env.state import GHOST_COUNT, EndReason, Ghost, State
from pacman_env.tasks import has_edible_ghost, is_edible, is_outside_lair

PILL_POINTS = 10
POWER_PILL_POINTS = 50
GHOST_POINTS = 200
POINTS_PER_SPARE_LIFE = 800
EXTRA_LIFE_SCORE = 10_000
CONTACT_DISTANCE = 2  # in steps
# Durations in ticks on level 0.
EDIBLE_TIME = 200
LAIR_TIME = 40
FIRST_LAIR_TIMES = (40, 60, 80, 100)
# The reference simulator stores 0.9 as a float32, which makes the edible time of level 1 179 ticks instead of 180.
TIMER_SCALES = tuple(float(np.float32(0.9)) ** level for level in range(6))
_MAZE_STREAM = np.uint64(0x3C3C3C3C3C3C3C3C)

GhostMoves = tuple[int, int, int, int]


@inlined
def start_game(game: State, mazes: Table[Maze], seed: Any, level: int) -> None:
    """Reset a state to the start of a game.

    Args:
        game: A state from `allocate_states`, which is updated in place.
        mazes: The game's maze tables.
        seed: The uint64 seed of the game's RNG and of its random mazes.
        level: The 0-based level to start on.
    """
    game.seed = seed
    game.rng_state = mix64(game.seed)
    game.score = game.pill_score = game.ghost_score = game.ghosts_eaten = game.power_pills_eaten = 0
    game.time = game.deaths = game.levels_cleared = 0
    game.lives = game.rules.lives
    game.had_extra_life = False
    game.end_reason = EndReason.NONE.value
    _start_level(game, mazes, level)


@inlined
def tick(game: State, mazes: Table[Maze], move: int, ghost_moves: GhostMoves, reversal: bool) -> None:
    """Apply the rules for one tick.

    Args:
        game: The state, which is updated in place.
        mazes: The game's maze tables.
        move: Ms. Pac-Man's direction.
        ghost_moves: Each ghost's direction. For a ghost that moves on this tick, it must be in its `Heading.exits`.
        reversal: Whether all ghosts reverse on this tick.
    """
    maze = mazes[game.maze]
    _move_pacman(game, maze, move)
    ate_power_pill = _eat_items(game, maze)
    if not ((ate_power_pill or reversal) and _reverse_ghosts(game, maze)):
        _move_ghosts(game, maze, ghost_moves)
    if _resolve_collisions(game, maze):
        _decrement_edible_times(game)
    _decrement_lair_times(game)
    _award_extra_life(game)
    _advance_clocks(game)
    _check_level_end(game, mazes)


@inlined
def is_over(game: State) -> bool:
    """Return whether `game` has ended, for any reason."""
    return game.end_reason != EndReason.NONE


@inlined
def has_pill(game: State, pill: int) -> bool:
    """Return whether the pill with index `pill` is uneaten in `game`."""
    return has_bit(game.pills[pill >> WORD_SHIFT], pill & WORD_BITS - 1)


@inlined
def can_move_this_tick(ghost: Ghost) -> bool:
    """Return whether `ghost` moves on this tick. An edible ghost moves on every second tick."""
    return is_outside_lair(ghost) & ((ghost.edible_time == 0) | (ghost.edible_time % 2 == 1))


@inlined
def reverse_direction(direction: int) -> int:
    """Return the opposite of `direction`."""
    return direction ^ 2


@inlined
def _scale_duration(game: State, ticks: int) -> int:
    return int(ticks * TIMER_SCALES[game.level % len(TIMER_SCALES)])


@inlined
def _start_level(game: State, mazes: Table[Maze], level: int) -> None:
    maze_index = (_hash_level(game, level) if game.rules.draws_mazes else level) % len(mazes)
    maze = mazes[maze_index]
    if not maze.is_filled:
        call_python(mazes[0].fill_callback, maze_index)
    game.level = level
    game.maze = maze_index
    game.level_time = 0
    for word in range(PILL_WORDS):
        game.pills[word] = maze.all_pills[word]
    game.pills_left = maze.pill_count
    game.power_pills = (1 << maze.power_pill_count) - 1
    _start_life(game, maze)


@inlined
def _hash_level(game: State, level: int) -> int:
    """Hash only the seed and `level`, so that all agents get the same mazes and the game's RNG does not advance."""
    stream = mix64(game.seed ^ _MAZE_STREAM)
    return to_int64(mix64(stream + np.uint64(level)) >> np.uint64(1))


@inlined
def _start_life(game: State, maze: Maze) -> None:
    game.spawn_time = game.time
    game.node = maze.start
    game.last_move = Direction.LEFT.value
    game.multiplier = 1
    for index in range(GHOST_COUNT):
        _send_to_lair(game.ghosts[index], maze, _scale_duration(game, FIRST_LAIR_TIMES[index]))


@inlined
def _send_to_lair(ghost: Ghost, maze: Maze, ticks: int) -> None:
    ghost.node = maze.lair_exit
    ghost.last_move = Direction.NONE.value
    ghost.edible_time = 0
    ghost.lair_time = ticks


@inlined
def _move_pacman(game: State, maze: Maze, move: int) -> None:
    open_directions = maze.nodes[game.node].open_directions
    if has_bit(open_directions, move):
        game.last_move = move
    if has_bit(open_directions, game.last_move):
        game.node = maze.edges[game.node, game.last_move].neighbor
    else:
        game.last_move = Direction.NONE.value


@inlined
def _eat_items(game: State, maze: Maze) -> bool:
    """Eat the pill or power pill on Ms. Pac-Man's node, and return whether a power pill was eaten."""
    node = maze.nodes[game.node]
    if node.pill >= 0 and has_pill(game, node.pill):
        game.pills[node.pill // WORD_BITS] ^= np.uint64(1) << np.uint64(node.pill % WORD_BITS)
        game.pills_left -= 1
        game.score += PILL_POINTS
        game.pill_score += 1
    if not node.power_pill & game.power_pills:
        return False
    game.power_pills ^= node.power_pill
    game.power_pills_eaten += 1
    game.score += POWER_PILL_POINTS
    game.pill_score += 1
    game.multiplier = 1
    for index in range(GHOST_COUNT):
        if is_outside_lair(game.ghosts[index]):
            game.ghosts[index].edible_time = _scale_duration(game, EDIBLE_TIME)
    return True


@inlined
def _step_ghost(ghost: Ghost, maze: Maze, move: int) -> None:
    ghost.last_move = move
    ghost.node = maze.edges[ghost.node, ghost.last_move].neighbor


@inlined
def _reverse_ghosts(game: State, maze: Maze) -> bool:
    """Move each ghost one step backward, and return whether any ghost reversed."""
    any_reversed = False
    for index in range(GHOST_COUNT):
        ghost = game.ghosts[index]
        if game.level_time > 1 and is_outside_lair(ghost) and ghost.last_move != Direction.NONE:
            _step_ghost(ghost, maze, reverse_direction(ghost.last_move))
            any_reversed = True
    return any_reversed


@inlined
def _move_ghosts(game: State, maze: Maze, ghost_moves: GhostMoves) -> None:
    for index in range(GHOST_COUNT):
        if can_move_this_tick(game.ghosts[index]):
            _step_ghost(game.ghosts[index], maze, ghost_moves[index])


@inlined
def _resolve_collisions(game: State, maze: Maze) -> bool:
    """Eat each edible ghost in contact, or lose a life to a threat. Return whether Ms. Pac-Man survived."""
    for index in range(GHOST_COUNT):
        ghost = game.ghosts[index]
        if is_outside_lair(ghost) and get_path_distance(maze, game.node, ghost.node) <= CONTACT_DISTANCE:
            if not is_edible(ghost):
                _lose_life(game, maze)
                return False
            game.score += GHOST_POINTS * game.multiplier
            game.ghost_score += game.multiplier
            game.ghosts_eaten += 1
            game.multiplier *= 2
            _send_to_lair(ghost, maze, _scale_duration(game, LAIR_TIME))
    return True


@inlined
def _lose_life(game: State, maze: Maze) -> None:
    game.lives -= 1
    game.deaths += 1
    if game.lives == 0:
        game.end_reason = EndReason.CAUGHT.value
    else:
        _start_life(game, maze)


@inlined
def _decrement_edible_times(game: State) -> None:
    for index in range(GHOST_COUNT):
        game.ghosts[index].edible_time = max(game.ghosts[index].edible_time - 1, 0)


@inlined
def _decrement_lair_times(game: State) -> None:
    for index in range(GHOST_COUNT):
        ghost = game.ghosts[index]
        if ghost.lair_time > 0:
            ghost.lair_time -= 1
            if ghost.lair_time == 0 and game.rules.interleaved and has_edible_ghost(game):
                ghost.lair_time = _scale_duration(game, LAIR_TIME)


@inlined
def _award_extra_life(game: State) -> None:
    if game.rules.has_extra_life and not game.had_extra_life and game.score >= EXTRA_LIFE_SCORE:
        game.had_extra_life = True
        game.lives += 1


@inlined
def _advance_clocks(game: State) -> None:
    game.time += 1
    game.level_time += 1
    if game.time == MAX_TICKS:
        game.score += POINTS_PER_SPARE_LIFE * game.lives
        _end_game(game, EndReason.OUT_OF_TIME.value)


@inlined
def _check_level_end(game: State, mazes: Table[Maze]) -> None:
    """If the level is cleared or its time limit is reached, start the next level or end the game."""
    is_cleared = game.pills_left == 0 and game.power_pills == 0
    if is_cleared:
        game.levels_cleared += 1
    elif game.level_time < game.rules.level_ticks:
        return
    elif game.rules.skips_slow_levels:
        power_pill_count = count_bits(game.power_pills)
        game.score += (PILL_POINTS * game.pills_left + POWER_PILL_POINTS * power_pill_count) // 2
        game.pill_score += (game.pills_left + power_pill_count) // 2
    else:
        _end_game(game, EndReason.OUT_OF_TIME.value)
        return
    if game.level + 1 < game.rules.levels:
        _start_level(game, mazes, game.level + 1)
    else:
        game.level = game.rules.levels
        game.level_time = 0
        _end_game(game, EndReason.CLEARED.value if is_cleared else EndReason.OUT_OF_TIME.value)


@inlined
def _end_game(game: State, end_reason: int) -> None:
    if not is_over(game):
        game.end_reason = end_reason
