"""User-defined ghost teams.

This directory is not a package. Otherwise each evaluation would snapshot the module state of every imported test.
"""

import random


def act(view):
    """Move each ghost to its neighboring node that is nearest to Ms. Pac-Man."""
    return [
        min(
            view.ghost_moves(index),
            key=lambda direction: view.distance(view.neighbour(ghost.node, direction), view.node),
            default=None,
        )
        for index, ghost in enumerate(view.ghosts)
    ]


def wandering(_view):
    return [random.randrange(5) for _ in range(4)]


class Seeded:
    def reset(self, seed):
        self.rng = random.Random(seed)

    def act(self, view):
        return [self.rng.choice([action, action, self.rng.randrange(4)]) for action in act(view)]


def return_three_actions(_view):
    return [0, 1, 2]


def divide_by_zero(_view):
    return 1 / 0
