"""Monte Carlo tree search (UCT) on the forward model.

The ghosts are stochastic, so the search is open-loop: the tree contains only Ms. Pac-Man's moves.
"""

import math
import random

obs_type = "state"
frameskip = 4  # the ticks of one move in the tree, which is the distance between two pills
ROLLOUTS = 50
MAX_DEPTH = 16
EXPLORATION = 0.3
DISCOUNT = 0.93


class Node:
    def __init__(self):
        self.visit_count = 0
        self.value_sum = 0.0
        self.children = {}

    @property
    def mean_value(self):
        return self.value_sum / self.visit_count

    def compute_ucb(self, move):
        """Return the UCB1 bound of `move`: its mean value plus an exploration bonus."""
        child = self.children.get(move)
        if child is None:
            return math.inf
        return child.mean_value + EXPLORATION * math.sqrt(math.log(self.visit_count) / child.visit_count)


def run_rollout(view, root):
    """Select and expand a path from `root`, continue with random moves, and backpropagate the value."""
    model = view.copy()
    path = [root]
    points = 0.0
    for depth in range(MAX_DEPTH):
        moves = model.legal_moves
        if depth > 0:  # reversing only at the root keeps the tree narrow
            moves = [move for move in moves if move != model.last_move ^ 2] or moves
        node = path[-1]
        if node.visit_count > 0 or depth == 0:
            move = max(moves, key=node.compute_ucb)
            path.append(node.children.setdefault(move, Node()))
        else:
            move = random.choice(moves)
        points += model.step(move, ticks=frameskip) * DISCOUNT**depth
        if model.deaths > view.deaths or model.level > view.level or model.over:
            break
    has_survived = model.deaths == view.deaths
    value = 0.6 + 0.4 * points / (points + 200) if has_survived else 0.0
    for node in path:
        node.visit_count += 1
        node.value_sum += value


def act(view):
    root = Node()
    for _ in range(ROLLOUTS):
        run_rollout(view, root)
    # A small bonus toward the nearest pill decides the move if no rollout reaches one.
    pill_move = view.toward(view.node, view.nearest(view.pills or view.power_pills))
    return max(root.children, key=lambda move: root.children[move].mean_value + 0.02 * (move == pill_move))
