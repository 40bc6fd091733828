"""Helpers that put a game into a known state."""

from pacman_env.directions import Direction


def set_positions(game, pacman_point, ghost_point=None, last_move=Direction.RIGHT, edible_time=0):
    """Move Ms. Pac-Man, and Blinky if `ghost_point` is set, to (x, y) points. The other ghosts stay in the lair."""
    game.state.node = game.graph.points.index(pacman_point)
    game.state.level_time = 10
    game.state.ghosts["lair_time"] = 9_000
    if ghost_point:
        game.state.ghosts[0] = (game.graph.points.index(ghost_point), edible_time, 0, last_move)
