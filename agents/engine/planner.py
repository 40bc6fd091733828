"""The planner: Monte Carlo rollouts on copies of the game, with a network as the rollout policy.

A *plan* is a few forced moves, after which the network takes over. Every few ticks, the current plan competes with
new random plans by successive halving. The rollouts' seeds come from the planner's RNG, never from the game's.
"""

from typing import Annotated, NamedTuple

import numpy as np

from agents.engine.loop import choose_direction
from agents.engine.policy import Policy, PolicyState
from pacman_env.compiled.bits import has_bit
from pacman_env.compiled.jit import inlined, kernel, outlined
from pacman_env.compiled.records import F64, I32, I64, U64, Flag, Record, RecordArray, Table, allocate
from pacman_env.compiled.rng import mix64, sample_integer, sample_set_bit, sample_uint64
from pacman_env.compiled.simd import load, store
from pacman_env.directions import DIRECTION_COUNT, Direction
from pacman_env.ghosts import advance
from pacman_env.mazes.layout import Maze
from pacman_env.options import MAX_TICKS
from pacman_env.rules import is_over
from pacman_env.state import State
from pacman_env.tasks import has_edible_ghost

DEFAULT_BUDGET = 1_000  # simulated ticks per real tick
MAX_BUDGET = 1_000_000
SAVED_TICKS = 20  # unused budget accumulates for at most this many ticks
REPLAN_INTERVAL = 6  # in ticks; also the maximum length of a short plan
LONG_PLAN_RANGE = 24  # a long plan has up to this many moves more than REPLAN_INTERVAL
HORIZON = 120  # ticks per rollout
CHASE_HORIZON = 240  # while a ghost is edible
SCREENING_ROLLOUTS = 3  # if this many gain points and eat no power pill, the current plan is kept without a search

# Values in game points. A plan gets only tens of rollouts, so one death among them must outweigh any ghost eaten.
LIFE_VALUE = 200_000
POWER_PILL_VALUE = 2_500
LEVEL_VALUE = 500
SWITCH_MARGIN = 300  # a new plan must lead by this much, so that noise does not cause oscillation
SAVING_TIME_FRACTION = 0.6  # of a level's share of the time limit; after it, power pills are no longer saved

_PLANNER_STREAM = np.uint64(0x5A5A5A5A5A5A5A5A)
_PLANS_PER_DIRECTION = 2  # one short and one long
_MAX_PLANS = 2 + DIRECTION_COUNT * _PLANS_PER_DIRECTION
_CURRENT_PLAN = 0  # indices in `Planner.plans`
_EMPTY_PLAN = 1
_ROLLOUT_PLAN = _MAX_PLANS


class Plan(Record):
    """A sequence of forced moves, and its result in the current search."""

    rng_state: U64  # selects the turns at junctions, identically in every rollout
    total_value: F64  # summed over the rollouts of the current search
    moves_left: I32
    first_move: I32  # Direction.NONE once it has been played
    is_candidate: Flag


class Planner(Record):
    """A planner's budget and plans, which persist between ticks."""

    rng_state: U64
    budget: I64  # simulated ticks per real tick
    available_ticks: I64
    simulated: I64  # the total number of simulated ticks
    spawn_time: I32
    plans: Annotated[Table[Plan], _MAX_PLANS + 1]


class Workspace(NamedTuple):
    """The real game and policy state, and the buffers in which a rollout copies them."""

    policy: Policy
    policy_state: PolicyState
    games: Table[State]
    rollout_policy_state: PolicyState
    rollout_games: Table[State]
    mazes: Table[Maze]


def create_planner(budget: int) -> RecordArray[Planner]:
    """Return an array of one `Planner` that may simulate `budget` ticks per real tick."""
    planners = allocate(Planner)
    planners["budget"] = budget
    return planners


@kernel
def plan_move(
    planners: Table[Planner],
    policies: Table[Policy],
    policy_states: Table[PolicyState],
    games: Table[State],
    rollout_policy_states: Table[PolicyState],
    rollout_games: Table[State],
    mazes: Table[Maze],
) -> tuple[int, int]:
    """Search for a better plan if a search is due, and take the current plan's next move.

    Args:
        planners: The planner, at index 0.
        policies: The rollout policy, at index 0.
        policy_states: Its state in the real game, at index 0.
        games: The real game state, at index 0.
        rollout_policy_states: A buffer of one policy state.
        rollout_games: A buffer of one game state.
        mazes: The maze tables.

    Returns:
        The direction, and the index of the network's module for it.
    """
    planner = planners[0]
    game = games[0]
    current_plan = planner.plans[_CURRENT_PLAN]
    if game.time == 0:
        planner.rng_state = mix64(game.seed ^ _PLANNER_STREAM)
        planner.available_ticks = 0
    if game.time == 0 or game.spawn_time != planner.spawn_time:
        planner.spawn_time = game.spawn_time
        current_plan.moves_left = 0
    planner.available_ticks = min(planner.available_ticks + planner.budget, SAVED_TICKS * planner.budget)
    if game.time % REPLAN_INTERVAL == 0 and planner.available_ticks > 0 and not is_over(game):
        workspace = Workspace(policies[0], policy_states[0], games, rollout_policy_states[0], rollout_games, mazes)
        _select_plan(planner, workspace)
    move = _take_next_move(current_plan, policies[0], policy_states[0], game, mazes[game.maze])
    return move, policy_states[0].modules[0, move]


@inlined
def _select_plan(planner: Planner, workspace: Workspace) -> None:
    """Run successive halving: the plans share one seed per round, and half are dropped after round 2, 4, 8, ..."""
    game = workspace.games[0]
    plans = planner.plans
    plan_count = _sample_plans(planner, workspace.mazes[game.maze].nodes[game.node].open_directions)

    skips_search = not has_edible_ghost(game)
    for _ in range(SCREENING_ROLLOUTS):
        skips_search = skips_search and _run_rollout(planner, _CURRENT_PLAN, workspace, sample_uint64(planner)) > 0
        skips_search = skips_search and workspace.rollout_games[0].power_pills_eaten == game.power_pills_eaten

    round_count = 0
    while not skips_search and (planner.available_ticks > 0 or round_count == 0):
        seed = sample_uint64(planner)
        for index in range(plan_count):
            if plans[index].is_candidate:
                plans[index].total_value += _run_rollout(planner, index, workspace, seed)
        round_count += 1
        is_power_of_two = round_count & (round_count - 1) == 0
        if round_count > 1 and is_power_of_two:
            _drop_worse_half(planner, plan_count)

    margin = SWITCH_MARGIN * round_count if _should_save_power_pills(game) else 0
    best_index = _CURRENT_PLAN
    value_to_beat = plans[_CURRENT_PLAN].total_value + margin
    for index in range(1, plan_count):
        if plans[index].is_candidate and plans[index].total_value > value_to_beat:
            best_index = index
            value_to_beat = plans[index].total_value
    plans[_CURRENT_PLAN] = plans[best_index]


@inlined
def _sample_plans(planner: Planner, open_directions: int) -> int:
    """Return the number of candidates: the current plan, the empty plan if that differs, and two per direction."""
    plans = planner.plans
    plans[_EMPTY_PLAN].moves_left = 0
    plan_count = 2 if plans[_CURRENT_PLAN].moves_left else 1
    for direction in range(DIRECTION_COUNT):
        if has_bit(open_directions, direction):
            for min_length, length_range in ((1, REPLAN_INTERVAL), (REPLAN_INTERVAL + 1, LONG_PLAN_RANGE)):
                plans[plan_count].rng_state = sample_uint64(planner)
                plans[plan_count].first_move = direction
                plans[plan_count].moves_left = min_length + sample_integer(planner, length_range)
                plan_count += 1
    for index in range(plan_count):
        plans[index].total_value = 0
        plans[index].is_candidate = True
    return plan_count


@inlined
def _drop_worse_half(planner: Planner, plan_count: int) -> None:
    """Drop the worse half of the new plans. The current plan and the best new plan always remain."""
    plans = planner.plans
    candidate_count = 0
    for index in range(1, plan_count):
        candidate_count += plans[index].is_candidate
    for _ in range(candidate_count // 2):
        worst_index = _CURRENT_PLAN  # no new plan has been examined yet
        for index in range(1, plan_count):
            is_worse = worst_index == _CURRENT_PLAN or plans[index].total_value < plans[worst_index].total_value
            if plans[index].is_candidate and is_worse:
                worst_index = index
        plans[worst_index].is_candidate = False


@outlined
def _run_rollout(planner: Planner, plan_index: int, workspace: Workspace, seed: U64) -> float:
    """Return a plan's value in one rollout, which continues past `HORIZON` while a ghost is edible."""
    workspace.rollout_games[0] = workspace.games[0]
    planner.plans[_ROLLOUT_PLAN] = planner.plans[plan_index]
    game = workspace.games[0]
    rollout_game = workspace.rollout_games[0]
    plan = planner.plans[_ROLLOUT_PLAN]
    policy = workspace.policy
    policy_state = workspace.rollout_policy_state
    mazes = workspace.mazes

    rollout_game.seed = seed
    rollout_game.rng_state = seed
    policy_state.rng_state = mix64(seed)
    policy_state.spawn_time = workspace.policy_state.spawn_time
    for neuron_index in range(policy.neuron_count):
        row = policy.neurons[neuron_index].row
        store(policy_state.activations, row, load(workspace.policy_state.activations, row))

    tick_count = 0
    while rollout_game.spawn_time == game.spawn_time and not is_over(rollout_game):
        if tick_count >= HORIZON and (tick_count >= CHASE_HORIZON or not has_edible_ghost(rollout_game)):
            break
        move = _take_next_move(plan, policy, policy_state, rollout_game, mazes[rollout_game.maze])
        advance(rollout_game, mazes, move)
        tick_count += 1
    planner.available_ticks -= tick_count
    planner.simulated += tick_count
    return _compute_rollout_value(game, rollout_game)


@inlined
def _compute_rollout_value(game: State, rollout_game: State) -> float:
    power_pill_count = rollout_game.power_pills_eaten - game.power_pills_eaten if _should_save_power_pills(game) else 0
    death_count = rollout_game.deaths - game.deaths
    gain = rollout_game.score - game.score + LEVEL_VALUE * (rollout_game.levels_cleared - game.levels_cleared)
    return gain - POWER_PILL_VALUE * power_pill_count - LIFE_VALUE * death_count


@inlined
def _should_save_power_pills(game: State) -> bool:
    ticks_per_remaining_level = (MAX_TICKS - game.time + game.level_time) // (game.rules.levels - game.level)
    return game.level_time < SAVING_TIME_FRACTION * min(game.rules.level_ticks, ticks_per_remaining_level)


@inlined
def _take_next_move(plan: Plan, policy: Policy, policy_state: PolicyState, game: State, maze: Maze) -> int:
    """Return the plan's next move. The network runs during forced moves too, to update its recurrent state."""
    move = choose_direction(policy, policy_state, game, maze)
    if plan.moves_left:
        plan.moves_left -= 1
        move = plan.first_move
        plan.first_move = Direction.NONE.value
        if move == Direction.NONE:
            move = sample_set_bit(plan, maze.headings[game.node, game.last_move].exits)
    return move
