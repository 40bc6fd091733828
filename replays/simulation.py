"""Simulate a replay's moves: verify it, seek to a tick, and record the events of each tick."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pacman_env.compiled.jit import inlined, kernel
from pacman_env.compiled.records import U8, U16, Array, Flag, Record, RecordArray, Table, allocate
from pacman_env.compiled.rng import mix64
from pacman_env.game import MAX_GAME_SEED, Game
from pacman_env.ghosts import advance_and_log, decode_ghost_actions
from pacman_env.mazes.layout import Maze
from pacman_env.rules import is_over
from pacman_env.state import GHOST_COUNT, History, State
from pacman_env.tasks import is_outside_lair
from pacman_env.utils.errors import InputError, validate_integer
from replays.formats import CHECKSUM_DTYPE, CHECKSUM_INTERVAL, ReplayData


class TickRecord(Record):
    """Ms. Pac-Man's position at the start of one tick, and the tick's inputs and events."""

    checksum: U16  # of all states up to the end of this tick
    node: U16
    ghost_actions: U16
    maze: U16
    module: U8
    died: Flag
    ate_power_pill: Flag
    changed_level: Flag


class Playback:
    """A verified replay, with a game that can be positioned at any tick. A notebook displays it as a video.

    Args:
        replay: The replay to simulate and verify.

    Attributes:
        replay: The replay.
        game: The game, which is initially at the last tick.
        moves: Ms. Pac-Man's move on each tick.
        modules: The module that chose each move.
        ghost_actions: The ghosts' encoded actions on each tick.
        tick_records: The position and the events of each tick, as a record array with the fields `node`, `maze`,
            `module`, `died`, `ate_power_pill` and `changed_level`, among others.

    Raises:
        InputError: If the replay is corrupt, was edited, or was recorded under other rules.

    Example:
        playback = open_replay("mine.replay")
        playback.seek(250)
        print(playback.game.state.score)
    """

    def __init__(self, replay: ReplayData) -> None:
        self.replay = replay
        self.moves, self.modules = replay.decode_steps()
        self.ghost_actions = replay.decode_ghost_actions()
        self.game = Game(replay.game, replay.seed, replay.level)
        self._reseeds = dict(replay.reseeds)
        self.tick_records = self.seek(replay.ticks)
        self._verify()

    def seek(self, tick: int) -> RecordArray[TickRecord]:
        """Set `game` to its state at a tick. This simulates from the start, which takes milliseconds.

        Args:
            tick: From 0 to `replay.ticks`.

        Returns:
            The records of the ticks before `tick`.

        Raises:
            InputError: If `tick` is out of range.
        """
        replay = self.replay
        tick = validate_integer(tick, 0, replay.ticks, "tick")
        self.game.reset(replay.seed, replay.level)
        return simulate(self.game, self.moves[:tick], self.modules[:tick], self.ghost_actions[:tick], replay.reseeds)

    def step(self) -> bool:
        """Play the next tick if there is one, and return whether there was."""
        tick = self.game.time
        if tick >= self.replay.ticks:
            return False
        if tick in self._reseeds:
            self.game.set_rng_state(self._reseeds[tick])
        self.game.step(self.moves[tick], self.modules[tick], decode_ghost_actions(self.ghost_actions[tick]))
        return True

    def __repr__(self) -> str:
        return repr(self.replay)

    def _repr_html_(self) -> str | None:
        return self.replay._repr_html_()

    def _verify(self) -> None:
        replay = self.replay
        self._verify_checksums()
        if len(self.tick_records) != replay.ticks:
            raise InputError(f"ticks is {replay.ticks}, but the simulated game ends at tick {len(self.tick_records)}")
        if self.game.state.score != replay.score:
            raise InputError(f"score is {replay.score}, but the simulated game scores {self.game.state.score}")
        if replay.digest != replay.compute_digest():
            raise InputError("the replay was edited: digest does not match the other fields")

    def _verify_checksums(self) -> None:
        checksum_ticks = _get_checksum_ticks(self.replay.ticks)
        byte_count = len(self.replay.checksums)
        expected_byte_count = CHECKSUM_DTYPE.itemsize * len(checksum_ticks)
        if byte_count != expected_byte_count:
            raise InputError(f"checksums has {byte_count} bytes, expected {expected_byte_count}")
        actual = get_checksums(self.tick_records)
        expected = np.frombuffer(self.replay.checksums, CHECKSUM_DTYPE)[: len(actual)]
        mismatches = np.flatnonzero(actual != expected)
        if len(mismatches):
            index = mismatches[0]
            mismatch_tick = min(checksum_ticks[index], len(self.tick_records))
            last_match_tick = checksum_ticks[index - 1] if index else 0
            raise InputError(
                f"the game differs at tick {mismatch_tick} (last matching checksum at tick {last_match_tick}): "
                "the replay was edited, or recorded under other rules"
            )


def simulate(
    game: Game, moves: Array, modules: Array, ghost_actions: Array, reseeds: Sequence[tuple[int, int]]
) -> RecordArray[TickRecord]:
    """Play a sequence of moves in one compiled call. The arrays are not validated.

    Args:
        game: A game at tick 0, which is advanced in place.
        moves: Ms. Pac-Man's move on each tick.
        modules: The module that chose each move.
        ghost_actions: The ghosts' encoded actions on each tick.
        reseeds: The tick and the new RNG state of each reseeding. Those after the last move are ignored.

    Returns:
        A record for each tick played. There are fewer records than moves if the game ends early.

    Raises:
        InputError: If an RNG state in `reseeds` is out of range.
    """
    rng_states = np.zeros(len(moves), np.uint64)
    is_reseeded = np.zeros(len(moves), bool)
    game.reseeds = tuple((tick, rng_state) for tick, rng_state in reseeds if tick < len(moves))
    for tick, rng_state in game.reseeds:
        rng_states[tick] = validate_integer(rng_state, 0, MAX_GAME_SEED, "an RNG state in reseeds")
        is_reseeded[tick] = True
    records = allocate(TickRecord, len(moves))
    records["module"] = modules
    records["ghost_actions"] = ghost_actions
    _simulate(game.states, game.mazes, game.histories, np.array(moves, np.uint8), is_reseeded, rng_states, records)
    return records[: game.time]


def get_checksums(tick_records: RecordArray[TickRecord]) -> Array:
    """Return the checksums of `tick_records` that a replay stores."""
    checksum_ticks = _get_checksum_ticks(len(tick_records))
    return np.array(tick_records["checksum"][checksum_ticks - 1], CHECKSUM_DTYPE)


def _get_checksum_ticks(tick_count: int) -> Array:
    """Return the multiples of `CHECKSUM_INTERVAL` below `tick_count`, followed by `tick_count` unless it is 0."""
    return np.minimum(np.arange(CHECKSUM_INTERVAL, tick_count + CHECKSUM_INTERVAL, CHECKSUM_INTERVAL), tick_count)


@kernel
def _simulate(
    games: Table[State],
    mazes: Table[Maze],
    histories: Table[History],
    moves: Array,
    is_reseeded: Array,
    rng_states: Array,
    records: Table[TickRecord],
) -> None:
    game = games[0]
    checksum: Any = np.uint64(0)
    while game.time < len(moves) and not is_over(game):
        tick = game.time
        previous_deaths = game.deaths
        previous_power_pills_eaten = game.power_pills_eaten
        previous_level = game.level
        record = records[tick]
        record.node = game.node
        record.maze = game.maze

        if is_reseeded[tick]:
            game.rng_state = rng_states[tick]
        advance_and_log(game, mazes, histories[0], moves[tick], record.module, record.ghost_actions)

        checksum = _hash_state(checksum, game, mazes[game.maze])
        record.checksum = checksum & np.uint64(0xFFFF)
        record.died = game.deaths != previous_deaths
        record.ate_power_pill = game.power_pills_eaten != previous_power_pills_eaten
        record.changed_level = game.level != previous_level


@inlined
def _hash_state(checksum: np.uint64, game: State, maze: Maze) -> np.uint64:
    """Mix `game` into `checksum`. Positions are hashed as coordinates, so that replays do not depend on node ids."""
    checksum = _hash_pair(checksum, game.score, game.pills_left)
    checksum = _hash_pair(checksum, game.lives, game.level)
    checksum = _hash_pair(checksum, maze.nodes[game.node].x, maze.nodes[game.node].y)
    for index in range(GHOST_COUNT):
        ghost = game.ghosts[index]
        checksum = _hash_pair(checksum, ghost.edible_time, ghost.lair_time)
        if is_outside_lair(ghost):
            checksum = _hash_pair(checksum, maze.nodes[ghost.node].x, maze.nodes[ghost.node].y)
    return checksum


@inlined
def _hash_pair(checksum: np.uint64, high: int, low: int) -> np.uint64:
    return mix64(checksum + (np.uint64(high) << np.uint64(32) | np.uint64(low)))
