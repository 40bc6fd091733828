"""The compiled game loop, which every evaluation and training run uses."""

import numpy as np

from agents.engine.episode_stats import EpisodeStats, count_tick, count_totals
from agents.engine.forward_pass import clear_neurons, evaluate_directions, select_best_direction, tanh
from agents.engine.ghost_network import choose_ghost_actions
from agents.engine.policy import Policy, PolicyState, PolicyType
from agents.engine.starter import compute_starter_values
from pacman_env.compiled.jit import inlined, kernel, outlined
from pacman_env.compiled.records import U64, Array, Table
from pacman_env.compiled.rng import mix64
from pacman_env.compiled.simd import store
from pacman_env.ghosts import NO_GHOST_ACTIONS, advance_and_log
from pacman_env.mazes.layout import Maze
from pacman_env.rules import is_over, start_game
from pacman_env.sensors.names import Row
from pacman_env.sensors.pacman_sensors import read_sensors
from pacman_env.sensors.pills import invalidate_pill_cache
from pacman_env.sensors.user_sensors import read_user_sensor
from pacman_env.state import History, State

# Separates the agent's RNG stream from the game's, which starts from the same seed.
_AGENT_STREAM = np.uint64(0xA5A5A5A5A5A5A5A5)


@kernel
def play_games(
    policies: Table[Policy],
    policy_states: Table[PolicyState],
    games: Table[State],
    mazes: Table[Maze],
    seeds: Table[U64],
    outcomes: Table[EpisodeStats],
    histories: Table[History],
    team_policies: Table[Policy] | None,
    team_usage: Array,
) -> None:
    """Play one game per seed.

    Args:
        policies: The agent's policy, at index 0.
        policy_states: The agent's state at index 0, and the ghost network's at index 1.
        games: The game state to play in, at index 0.
        mazes: The maze tables.
        seeds: The seed of each game.
        outcomes: Zeroed records that receive each game's statistics.
        histories: Receives each game's steps. With a single history, each game overwrites the previous one.
        team_policies: A ghost network's policy at index 0, or None for a scripted team. With None, the loop is
            compiled without the ghost network's code.
        team_usage: Shape (games, modules). Receives the number of decisions of each module of the ghost network.
    """
    policy = policies[0]
    policy_state = policy_states[0]
    game = games[0]
    for index in range(len(seeds)):
        outcome = outcomes[index]
        history = histories[index % len(histories)]
        start_game(game, mazes, seeds[index], 0)
        while not is_over(game):
            move = choose_direction(policy, policy_state, game, mazes[game.maze])
            ghost_actions = NO_GHOST_ACTIONS
            if team_policies is not None:
                ghost_actions = choose_ghost_actions(
                    team_policies[0], policy_states[1], game, mazes[game.maze], team_usage[index]
                )
            _play_tick(game, mazes, move, policy_state.modules[0, move], ghost_actions, outcome, history)
        count_totals(outcome, game)


@kernel
def choose_move(
    policies: Table[Policy], policy_states: Table[PolicyState], games: Table[State], mazes: Table[Maze]
) -> tuple[int, int]:
    """Choose a policy's move in one game.

    Args:
        policies: The policy, at index 0.
        policy_states: Its state, at index 0.
        games: The game state, at index 0.
        mazes: The maze tables.

    Returns:
        The direction, and the index of the module that chose it.
    """
    move = choose_direction(policies[0], policy_states[0], games[0], mazes[games[0].maze])
    return move, policy_states[0].modules[0, move]


@kernel
def play_move(
    games: Table[State],
    mazes: Table[Maze],
    move: int,
    module: int,
    ghost_actions: int,
    outcomes: Table[EpisodeStats],
    histories: Table[History],
) -> None:
    """Play and count one tick for an agent that chooses outside the compiled loop.

    Args:
        games: The game state, at index 0.
        mazes: The maze tables.
        move: The agent's direction.
        module: The index of the module that chose it.
        ghost_actions: The result of `encode_ghost_actions`.
        outcomes: The game's statistics, at index 0.
        histories: The game's steps, at index 0.
    """
    _play_tick(games[0], mazes, move, module, ghost_actions, outcomes[0], histories[0])
    count_totals(outcomes[0], games[0])


@inlined
def _play_tick(
    game: State, mazes: Table[Maze], move: int, module: int, ghost_actions: int, outcome: EpisodeStats, history: History
) -> None:
    count_tick(outcome, game, mazes[game.maze], module)
    advance_and_log(game, mazes, history, move, module, ghost_actions)


@outlined
def choose_direction(policy: Policy, policy_state: PolicyState, game: State, maze: Maze) -> int:
    """Return the move of `policy` in `game`, whose current maze is `maze`.

    Each direction's value and module are left in `policy_state`.
    """
    if game.time == 0:
        policy_state.rng_state = mix64(game.seed ^ _AGENT_STREAM)
        invalidate_pill_cache(policy_state.scratch)  # another type of policy may have used this state last
    if game.time == 0 or game.spawn_time != policy_state.spawn_time:
        policy_state.spawn_time = game.spawn_time
        clear_neurons(policy, policy_state)
    open_directions = maze.nodes[game.node].open_directions
    if policy.type == PolicyType.NETWORK:
        read_sensors(policy_state.activations, policy_state.scratch, policy.scales, game, maze, policy.sensor_groups)
        for index in range(policy.user_sensors.count):
            reading = read_user_sensor(
                policy.user_sensors, index, policy_state.activations, policy_state.scratch, game, maze
            )
            store(policy_state.activations, Row.USER_READINGS.value + index, tanh(reading))
        evaluate_directions(policy, policy_state, open_directions)
    elif policy.type == PolicyType.STARTER:
        compute_starter_values(policy_state, game, maze)
    return select_best_direction(policy_state, open_directions)  # for the random agent, all values are tied
