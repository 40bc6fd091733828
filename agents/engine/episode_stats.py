"""The statistics that are collected for each game."""

from typing import Annotated

from pacman_env.compiled.jit import inlined
from pacman_env.compiled.records import I32, U64, Array, Record, Table
from pacman_env.mazes.layout import Maze
from pacman_env.options import MAX_MODULES
from pacman_env.state import State
from pacman_env.tasks import NO_GHOST, find_nearest_ghost, has_edible_ghost, has_threat

COUNT_COLUMNS = (
    "score",
    "pill_score",
    "ghost_score",
    "ghosts_eaten",
    "power_pills_eaten",
    "levels_cleared",
    "deaths",
    "last_maze",
    "ticks",
    "task_changes",
    "blended_ticks",
)
_THREAT_TASK = 1  # bits of `EpisodeStats.tasks`
_EDIBLE_TASK = 2
_TICKS_PER_THREAT_SAMPLE = 16


class EpisodeStats(Record):
    """The counters of one game. `to_game_columns` converts them to the public table."""

    seed: U64
    score: I32
    pill_score: I32
    ghost_score: I32
    ghosts_eaten: I32
    power_pills_eaten: I32
    levels_cleared: I32
    deaths: I32
    last_maze: I32  # one-based
    ticks: I32
    tasks: I32  # the latest non-empty set of tasks
    task_changes: I32
    blended_ticks: I32
    threat_samples: I32
    threat_distance: I32  # of the nearest threat, summed over the samples
    module_ticks: Annotated[Table[I32], MAX_MODULES]


@inlined
def count_tick(outcome: EpisodeStats, game: State, maze: Maze, module: int) -> None:
    """Add to `outcome` the tick that `module` is about to play in `game`, whose current maze is `maze`."""
    outcome.module_ticks[module] += 1
    tasks = has_threat(game) * _THREAT_TASK | has_edible_ghost(game) * _EDIBLE_TASK
    outcome.blended_ticks += tasks == _THREAT_TASK | _EDIBLE_TASK
    if tasks != outcome.tasks and tasks != 0:
        outcome.task_changes += outcome.tasks != 0
        outcome.tasks = tasks
    if game.time % _TICKS_PER_THREAT_SAMPLE == 0:
        _, distance = find_nearest_ghost(game, maze, edible=False)
        if distance < NO_GHOST:
            outcome.threat_samples += 1
            outcome.threat_distance += distance


@inlined
def count_totals(outcome: EpisodeStats, game: State) -> None:
    """Copy the counters of `game` to `outcome`."""
    outcome.seed = game.seed
    outcome.score = game.score
    outcome.pill_score = game.pill_score
    outcome.ghost_score = game.ghost_score
    outcome.ghosts_eaten = game.ghosts_eaten
    outcome.power_pills_eaten = game.power_pills_eaten
    outcome.levels_cleared = game.levels_cleared
    outcome.deaths = game.deaths
    outcome.last_maze = game.maze + 1
    outcome.ticks = game.time


def to_game_columns(outcomes: Array, module_count: int = 0) -> dict[str, Array]:
    """Convert `EpisodeStats` records to named columns, which `pandas.DataFrame` accepts.

    Args:
        outcomes: The records, in an array of any shape.
        module_count: The number of `module_N_ticks` columns.

    Returns:
        Arrays of the shape of `outcomes`: `seed`, the `COUNT_COLUMNS`, `mean_threat_distance` and the modules' ticks.
    """
    columns = {"seed": outcomes["seed"].copy()}
    for name in COUNT_COLUMNS:
        columns[name] = outcomes[name].astype(int)
    columns["mean_threat_distance"] = outcomes["threat_distance"] / outcomes["threat_samples"].clip(1)
    for module in range(module_count):
        columns[f"module_{module}_ticks"] = outcomes["module_ticks"][..., module].astype(int)
    return columns
