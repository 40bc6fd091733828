"""Sample a game from a stochastic version of a network's policy, and record what a policy gradient needs.

The policy takes its second-best direction with probability sigmoid(-(best value - second-best value) / temperature).
"""

import math
from typing import NamedTuple

import numpy as np

from agents.engine.episode_stats import EpisodeStats, count_tick, count_totals
from agents.engine.ghost_network import choose_ghost_actions
from agents.engine.loop import choose_direction
from agents.engine.policy import Policy, PolicyState
from pacman_env.compiled.bits import has_bit
from pacman_env.compiled.jit import inlined, kernel
from pacman_env.compiled.records import F32, I32, U8, U64, Array, Record, RecordArray, Table, allocate, get_dtype
from pacman_env.compiled.rng import sample_uniform
from pacman_env.directions import DIRECTION_COUNT
from pacman_env.ghosts import NO_GHOST_ACTIONS, advance
from pacman_env.mazes.layout import Maze
from pacman_env.options import MAX_MODULES, MAX_TICKS
from pacman_env.rules import is_over, start_game
from pacman_env.sensors.names import GROUP_RICH, GROUP_SPLIT_RANKING, Row
from pacman_env.sensors.pacman_sensors import read_sensors
from pacman_env.state import State

SEGMENT_TICKS = 8
MAX_VALUE_GAP = 4.0  # in temperatures; with a larger gap, the best direction is always taken
_READING_COUNT = Row.PILL_COUNT.value  # the rows before this one are sensor readings
_ALL_SENSOR_GROUPS = GROUP_SPLIT_RANKING | GROUP_RICH
_AGENT_STATE = 0  # indices of the policy states
_SENSOR_STATE = 1
_TEAM_STATE = 2


class Decision(Record):
    """A tick on which the two best directions had similar values, so the move was sampled."""

    log_prob_gradient: F32  # d log P(action) / d(best value - second-best value)
    segment: I32
    best_module: U8
    second_module: U8


class Segment(Record):
    """The game's counters at the start of an interval of `SEGMENT_TICKS` ticks."""

    score: I32
    time: I32
    multiplier: I32
    lives: I32
    level: I32


class Trajectory(NamedTuple):
    """One sampled game.

    Attributes:
        outcomes: One `EpisodeStats` record.
        decisions: The `Decision` records.
        activations: Shape (decisions, 2, neurons), for the best and the second-best direction.
        segments: The `Segment` records.
        readings: Shape (segments, 2, sensors): each sensor's reading in the best direction, and its maximum over the
            other directions.
    """

    outcomes: RecordArray[EpisodeStats]
    decisions: Array
    activations: Array
    segments: Array
    readings: Array


def sample_trajectory(
    policies: RecordArray[Policy],
    team_policies: RecordArray[Policy] | None,
    rows: Array,
    temperature: float,
    states: RecordArray[State],
    mazes: RecordArray[Maze],
    seed: int,
) -> Trajectory:
    """Play one game with the stochastic policy.

    Args:
        policies: The agent's policy, at index 0.
        team_policies: A ghost network's policy at index 0, or None for a scripted team.
        rows: The result of `get_activation_rows` for the agent's network.
        temperature: The scale of the value gaps at which the second-best direction is sampled. 0 is the greedy policy.
        states: The game state to play in, at index 0.
        mazes: The maze tables.
        seed: The game's seed.

    Returns:
        The recorded game.
    """
    max_segment_count = MAX_TICKS // SEGMENT_TICKS + 1
    buffers = Trajectory(
        outcomes=allocate(EpisodeStats),
        decisions=np.empty(MAX_TICKS, get_dtype(Decision)),
        activations=np.empty((MAX_TICKS, 2, len(rows)), np.float32),
        segments=np.empty(max_segment_count, get_dtype(Segment)),
        readings=np.empty((max_segment_count, 2, _READING_COUNT), np.float32),
    )
    team_usage = np.zeros(MAX_MODULES, np.int32)
    policy_states = allocate(PolicyState, 2 if team_policies is None else 3)
    decision_count, segment_count = _play_game(
        policies, team_policies, team_usage, policy_states, states, mazes, np.uint64(seed), rows, temperature, *buffers
    )
    return Trajectory(
        outcomes=buffers.outcomes,
        decisions=buffers.decisions[:decision_count],
        activations=buffers.activations[:decision_count],
        segments=buffers.segments[:segment_count],
        readings=buffers.readings[:segment_count],
    )


@kernel
def _play_game(
    policies: Table[Policy],
    team_policies: Table[Policy] | None,
    team_usage: Table[int],
    policy_states: Table[PolicyState],
    games: Table[State],
    mazes: Table[Maze],
    seed: U64,
    rows: Table[int],
    temperature: float,
    outcomes: Table[EpisodeStats],
    decisions: Table[Decision],
    activations: Table[float],
    segments: Table[Segment],
    readings: Table[float],
) -> tuple[int, int]:
    policy = policies[0]
    policy_state = policy_states[_AGENT_STATE]
    sensor_state = policy_states[_SENSOR_STATE]
    game = games[0]
    decision_count = 0
    segment_index = -1
    start_game(game, mazes, seed, 0)
    while not is_over(game):
        maze = mazes[game.maze]
        move = choose_direction(policy, policy_state, game, maze)
        other_directions = maze.nodes[game.node].open_directions & ~(1 << move)
        if game.time % SEGMENT_TICKS == 0:
            segment_index += 1
            read_sensors(sensor_state.activations, policy_state.scratch, policy.scales, game, maze, _ALL_SENSOR_GROUPS)
            _record_segment(segments[segment_index], game)
            _record_readings(readings, segment_index, sensor_state, move, other_directions)

        second_move, value_gap = _find_second_best(policy_state, move, other_directions)
        if value_gap < MAX_VALUE_GAP * temperature:
            second_probability = 1 / (1 + math.exp(value_gap / temperature))
            takes_second = sample_uniform(policy_state) < second_probability
            decision = decisions[decision_count]
            decision.log_prob_gradient = (second_probability - takes_second) / temperature
            decision.segment = segment_index
            decision.best_module = policy_state.modules[0, move]
            decision.second_module = policy_state.modules[0, second_move]
            for neuron in range(len(rows)):
                activations[decision_count, 0, neuron] = policy_state.activations[rows[neuron], move]
                activations[decision_count, 1, neuron] = policy_state.activations[rows[neuron], second_move]
            decision_count += 1
            if takes_second:
                move = second_move

        count_tick(outcomes[0], game, maze, policy_state.modules[0, move])
        ghost_actions = NO_GHOST_ACTIONS
        if team_policies is not None:
            ghost_actions = choose_ghost_actions(team_policies[0], policy_states[_TEAM_STATE], game, maze, team_usage)
        advance(game, mazes, move, ghost_actions)
    count_totals(outcomes[0], game)
    return decision_count, segment_index + 1


@inlined
def _find_second_best(policy_state: PolicyState, best_move: int, other_directions: int) -> tuple[int, float]:
    """Return the best of `other_directions` and its value gap to `best_move`, which is infinite in a dead end."""
    second_move = best_move
    min_gap = math.inf
    for direction in range(DIRECTION_COUNT):
        gap = policy_state.values[0, best_move] - policy_state.values[0, direction]
        if has_bit(other_directions, direction) and gap < min_gap:
            second_move = direction
            min_gap = gap
    return second_move, min_gap


@inlined
def _record_segment(segment: Segment, game: State) -> None:
    segment.score = game.score
    segment.time = game.time
    segment.multiplier = game.multiplier
    segment.lives = game.lives
    segment.level = game.level


@inlined
def _record_readings(
    readings: Table[float], segment_index: int, sensor_state: PolicyState, best_move: int, other_directions: int
) -> None:
    for row in range(_READING_COUNT):
        readings[segment_index, 0, row] = sensor_state.activations[row, best_move]
        readings[segment_index, 1, row] = 0
    for direction in range(DIRECTION_COUNT):
        if has_bit(other_directions, direction):
            for row in range(_READING_COUNT):
                reading = sensor_state.activations[row, direction]
                readings[segment_index, 1, row] = max(readings[segment_index, 1, row], reading)
