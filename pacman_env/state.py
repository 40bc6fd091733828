"""The records of a game: its complete state, including the RNG state, and its history."""

from enum import IntEnum
from typing import Annotated

from pacman_env.compiled.records import I16, I32, U8, U16, U64, Flag, Record, RecordArray, Table, allocate
from pacman_env.mazes.layout import PILL_WORDS
from pacman_env.options import MAX_TICKS, RULE_SETS, GameOptions, Team, get_scripted_team

GHOST_COUNT = 4
GHOST_NAMES = ("Blinky", "Pinky", "Inky", "Sue")


class EndReason(IntEnum):
    """Why a game ended. `NONE` means that it is still running."""

    NONE = 0
    CAUGHT = 1
    CLEARED = 2
    OUT_OF_TIME = 3


class Ghost(Record):
    """The state of one ghost."""

    node: U16  # the lair exit while the ghost is in the lair
    edible_time: I16  # the remaining ticks as an edible ghost, or 0
    lair_time: I16  # the remaining ticks in the lair, or 0
    last_move: U8


class Rules(Record):
    """The game options that compiled code reads. See `RuleSet` and `GameOptions`."""

    level_ticks: I32
    lives: U8
    levels: U8
    has_extra_life: Flag
    skips_slow_levels: Flag
    interleaved: Flag
    draws_mazes: Flag
    team: U8  # a `Team`


class State(Record):
    """Everything that determines the rest of a game, apart from the players' moves. Times are in ticks."""

    seed: U64
    rng_state: U64
    pills: Annotated[Table[U64], PILL_WORDS]  # the bit set of the remaining pills
    score: I32
    pill_score: I32  # the number of pills and power pills eaten
    ghost_score: I32  # the points from eaten ghosts, in units of `GHOST_POINTS`
    ghosts_eaten: I32
    power_pills_eaten: I32
    time: I32
    level_time: I32
    spawn_time: I32  # the time at which the current level or life began
    pills_left: I32
    multiplier: I32  # of the points for the next eaten ghost
    lives: I16
    deaths: I16
    levels_cleared: I16
    power_pills: U16  # the bit set of the remaining power pills
    maze: U16  # the index of the current maze
    node: U16  # Ms. Pac-Man's position
    last_move: U8
    level: U8  # 0-based; equal to `rules.levels` after the last level
    end_reason: U8  # an `EndReason`
    had_extra_life: Flag
    rules: Rules
    ghosts: Annotated[Table[Ghost], GHOST_COUNT]


class Step(Record):
    """The actions of Ms. Pac-Man and the ghosts on one tick."""

    node: U16  # Ms. Pac-Man's position before the tick
    ghost_actions: U16  # encoded as in `pacman_env.ghosts`, for only the ghosts that had a choice
    move: U8
    module: U8  # the network module that chose `move`


class History(Record):
    """The step of each tick. It is separate from `State` so that a state is cheap to copy."""

    steps: Annotated[Table[Step], MAX_TICKS]


def allocate_states(options: GameOptions, count: int = 1) -> RecordArray[State]:
    """Return `count` states with the rules of `options`, ready for `start_game`."""
    states = allocate(State, count)
    rules = states["rules"]
    for name, value in RULE_SETS[options.rules]._asdict().items():
        rules[name] = value
    rules["interleaved"] = options.mode == "interleaved"
    rules["draws_mazes"] = options.draws_mazes
    rules["team"] = Team[get_scripted_team(options.ghosts).upper()]
    return states
