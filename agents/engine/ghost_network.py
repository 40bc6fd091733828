"""A ghost team controlled by one network, which evaluates the exits of each ghost that has a choice.

The network keeps no state between decisions. The game state alone determines the ghosts' actions, so a snapshot of
the game is complete without the team.
"""

import numpy as np

from agents.engine.forward_pass import clear_neurons, evaluate_directions, select_best_direction
from agents.engine.policy import Policy, PolicyState
from pacman_env.compiled.jit import inlined, kernel, outlined
from pacman_env.compiled.records import Array, RecordArray, Table, allocate
from pacman_env.compiled.rng import mix64
from pacman_env.game import Game
from pacman_env.ghosts import GHOST_ACTION_BITS, NO_GHOST_ACTIONS, has_choice
from pacman_env.mazes.layout import Maze
from pacman_env.options import MAX_MODULES
from pacman_env.sensors.ghost_sensors import read_ghost_sensors
from pacman_env.state import GHOST_COUNT, State

_TEAM_STREAM = np.uint64(0x6969696969696969)


class NetworkTeam:
    """The `TeamPlayer` of a ghost network.

    Args:
        policies: The network's policy, at index 0.
        game: The game whose mazes the team plays in.
        count: The number of game states per call of `choose_actions`.

    Attributes:
        usage: The number of decisions that each module has made.
    """

    def __init__(self, policies: RecordArray[Policy], game: Game, count: int = 1) -> None:
        self._policies = policies
        self._policy_states = allocate(PolicyState)
        self._game = game
        self._actions = np.zeros(count, np.uint16)
        self.usage = np.zeros(MAX_MODULES, np.int32)

    def choose_actions(self, states: RecordArray[State]) -> Array:
        """Return the encoded ghost actions for each of `states`, in a buffer that the next call overwrites."""
        _fill_actions(self._policies, self._policy_states, states, self._game.mazes, self.usage, self._actions)
        return self._actions


@kernel
def _fill_actions(
    policies: Table[Policy],
    policy_states: Table[PolicyState],
    games: Table[State],
    mazes: Table[Maze],
    usage: Table[int],
    actions: Table[int],
) -> None:
    for index in range(len(games)):
        game = games[index]
        actions[index] = choose_ghost_actions(policies[0], policy_states[0], game, mazes[game.maze], usage)


@inlined
def choose_ghost_actions(policy: Policy, policy_state: PolicyState, game: State, maze: Maze, usage: Table[int]) -> int:
    """Return the encoded actions of the ghosts that have a choice on this tick.

    Args:
        policy: The network that all ghosts share.
        policy_state: The network's mutable state.
        game: The game state.
        maze: The tables of the current maze.
        usage: The number of decisions of each module, which is incremented in place.
    """
    actions = NO_GHOST_ACTIONS
    for ghost_index in range(GHOST_COUNT):
        if has_choice(game.ghosts[ghost_index], maze):
            direction = _choose_exit(policy, policy_state, game, maze, ghost_index)
            usage[policy_state.modules[0, direction]] += 1
            actions |= (direction + 1) << (GHOST_ACTION_BITS * ghost_index)
    return actions


@outlined
def _choose_exit(policy: Policy, policy_state: PolicyState, game: State, maze: Maze, ghost_index: int) -> int:
    ghost = game.ghosts[ghost_index]
    exits = maze.headings[ghost.node, ghost.last_move].exits
    # Tie-breaking must not advance the game's RNG, or a replay of the recorded actions would diverge.
    policy_state.rng_state = mix64((game.rng_state ^ _TEAM_STREAM) + np.uint64(ghost_index))
    clear_neurons(policy, policy_state)
    read_ghost_sensors(policy_state.activations, policy_state.scratch, policy.scales, game, maze, ghost_index, exits)
    evaluate_directions(policy, policy_state, exits)
    return select_best_direction(policy_state, exits)
