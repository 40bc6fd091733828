"""The code that runs in an entry's own process.

An agent's process plays whole games, so that a tick costs no message. A Python ghost team's process receives the
state, through the supervisor, whenever a ghost has a choice. This isolates faults, but it is not a sandbox.
"""

import gc
import importlib.util
import os
import sys
import sysconfig
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import replace
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from agents.agent import load_agent, make_player
from agents.custom.isolation import isolate_agent, isolate_team
from agents.custom.player import seed_agent_generators
from agents.custom.team import KEEP_DIRECTIONS, fill_decision_masks
from agents.teams import load_team
from agents.tournaments.entries import Entry
from agents.tournaments.formats import Fault
from agents.tournaments.move_timer import MoveTimeoutError, MoveTimer, Progress, Slot
from agents.tournaments.output import ReportingFile, find_storage_errno, redirect_standard_streams
from agents.tournaments.settings import TournamentSettings
from pacman_env.compiled.records import Array, RecordArray
from pacman_env.directions import Direction
from pacman_env.game import Game
from pacman_env.mazes.tables import fill_mazes
from pacman_env.options import RULE_SETS, GameOptions
from pacman_env.state import State
from pacman_env.utils.errors import PACKAGES, UserCodeError, format_error

# The files in an entry's scratch directory.
PROGRESS_FILE = "progress"
OUTPUT_FILE = "output"
DEPENDENCY_FILE = "dependencies"
PACKAGE_DIRECTORIES = tuple(f"{Path(__file__).parents[2] / package}{os.sep}" for package in PACKAGES)
_MAX_ERROR_LENGTH = 5_000
_REPEAT_MOVE = (Direction.NONE.value, 0)


class Job(NamedTuple):
    """The arguments of an entry's process."""

    entry: Entry
    is_team: bool
    options: GameOptions  # with a scripted team, if the ghosts are in another process
    relays_ghosts: bool
    settings: TournamentSettings
    scratch_directory: Path


def serve_requests(connection: Connection, job: Job) -> None:
    """Set up the game and load the entry of `job`, and answer requests on `connection` until the process is killed.

    Each of these steps sends one reply: a `Fault`, or else None or the ghosts' encoded actions. A request contains the
    game's seed, the timeout of its first move, and for a team the state's bytes.
    """
    try:
        side = _TeamSide(job) if job.is_team else _AgentSide(job, connection)
    except Exception as error:
        connection.send(make_fault(error))
        return
    connection.send(None)
    handler: Callable[..., object] = side.load
    request = ()
    while True:
        try:
            reply = handler(*request)
        except BaseException as error:
            side.report_storage_error(error)
            reply = make_fault(error)
        for stream in (sys.stdout, sys.stderr):
            with suppress(Exception):  # the entry may have closed or replaced it
                stream.flush()
        connection.send(reply)
        handler = side.handle_request
        request = connection.recv()


def make_fault(error: BaseException) -> Fault:
    """Return the fault that describes `error` to the entry's author."""
    if isinstance(error, MemoryError):
        return Fault(category="memory", message="it ran out of memory")
    if isinstance(error, MoveTimeoutError):
        return Fault(category="slow", message=str(error))
    frames = error.frames if isinstance(error, UserCodeError) else ""
    return Fault(
        category="exit" if isinstance(error.__cause__, SystemExit) else "error",
        message=_escape_surrogates(format_error(error)[:_MAX_ERROR_LENGTH]),
        frames=_escape_surrogates(frames[-_MAX_ERROR_LENGTH:]),
    )


def _escape_surrogates(text: str) -> str:
    return text.encode(errors="backslashreplace").decode()


class _Side:
    """The base class of the request handlers for agents and for teams."""

    def __init__(self, job: Job) -> None:
        self.job = job
        self.progress = Progress(job.scratch_directory / PROGRESS_FILE)
        redirect_standard_streams(job.scratch_directory / OUTPUT_FILE, self.report_storage_error)
        self.game = Game(job.options)
        self.report_maze_memory()
        self.timer = MoveTimer(self.progress, job.settings)
        self._dependency_log = ReportingFile(job.scratch_directory / DEPENDENCY_FILE, self.report_storage_error)
        self._has_moved = False

    def load(self) -> None:
        sys.dont_write_bytecode = True  # leave submissions unmodified; stale bytecode could also hide an edit
        _trace_dependencies(self.job.entry.directory, self._dependency_log)
        self.timer.call_untimed(self.load_entry, self.job.settings.startup_seconds)

    def load_entry(self) -> None:
        raise NotImplementedError

    def make_first_move[Move](self, choose_move: Callable[[], Move], timeout: float) -> Move:
        move = self.timer.call_untimed(choose_move, timeout)
        if not self._has_moved:
            gc.freeze()  # or a collection that traverses everything loaded would make some move late
            self._has_moved = True
        return move

    def report_storage_error(self, error: BaseException) -> None:
        if code := find_storage_errno(error):
            self.progress.values[Slot.STORAGE_ERRNO] = code

    def report_maze_memory(self) -> None:
        """Publish the size of the maze tables that are filled, or that the next game can fill."""
        mazes = self.game.mazes
        filled_count = int(np.count_nonzero(mazes["is_filled"]))
        maze_count = min(len(mazes), filled_count + RULE_SETS[self.job.options.rules].levels)
        self.progress.values[Slot.MAZE_BYTES] = maze_count * mazes.itemsize


class _AgentSide(_Side):
    def __init__(self, job: Job, connection: Connection) -> None:
        super().__init__(job)
        self.game.histories = self.progress.histories
        if job.relays_ghosts:
            self.game.team = _RelayedTeam(self.game, connection)

    def load_entry(self) -> None:
        self._agent = replace(load_agent(self.job.entry.source), name=self.job.entry.name)

    def handle_request(self, seed: int, first_move_timeout: float) -> None:
        game = self.game
        shared = self.progress.values
        call_timed = self.timer.call_timed
        tick_slot = Slot.TICK.value
        self.report_maze_memory()
        game.reset(seed)
        with seed_agent_generators(seed), isolate_agent(self._agent, self) as self._agent:
            choose_move, (move, module) = self.make_first_move(self._start_player, first_move_timeout)
            while True:
                game.step(move, module)
                shared[tick_slot] += 1
                if game.over:
                    return
                move, module = call_timed(choose_move, _REPEAT_MOVE)

    def _start_player(self) -> tuple[Callable[[], tuple[int, int]], tuple[int, int]]:
        player = make_player(self._agent, self.game)
        return player.choose, player.choose()


class _RelayedTeam:
    """A proxy, in the agent's game, for a team that runs in another process."""

    def __init__(self, game: Game, connection: Connection) -> None:
        self._game = game
        self._connection = connection
        self._actions = np.zeros(1, np.uint16)

    def choose_actions(self, states: RecordArray[State]) -> Array:
        if fill_decision_masks(states, self._game.mazes, self._actions):
            self._connection.send(states.tobytes())
            self._actions[0] = self._connection.recv()
        return self._actions


class _TeamSide(_Side):
    def __init__(self, job: Job) -> None:
        super().__init__(job)
        self._seed: int | None = None
        self._seeding = ExitStack()

    def load_entry(self) -> None:
        self._team = replace(load_team(self.job.entry.source), name=self.job.entry.name)

    def handle_request(self, seed: int, first_move_timeout: float, state: bytes) -> int:
        game = self.game
        is_new_game = seed != self._seed
        if is_new_game:
            self._seed = seed
            self._seeding.close()
            self._seeding.enter_context(seed_agent_generators(seed))
            self._seeding.enter_context(isolate_team(self._team.source, self))
            self.load_entry()  # the team's module is new if the previous game's changes could not be undone
            self.report_maze_memory()
            game.reset(seed)
        game.states.view(np.uint8).data[:] = state
        fill_mazes(game.mazes, game.states["maze"])
        self.progress.values[Slot.TICK] = game.time
        if is_new_game:
            return self.make_first_move(self._start_player, first_move_timeout)
        return self.timer.call_timed(game.get_team_actions, KEEP_DIRECTIONS)

    def _start_player(self) -> int:
        self.game.team = self._team.make_player(self.game)
        return self.game.get_team_actions()


def _trace_dependencies(entry_directory: Path, log: ReportingFile) -> None:
    """From now on, append to `log` the path of each module or data file of its own that the entry tries to read."""
    seen_paths = set[Any]()
    installed_directories = (*PACKAGE_DIRECTORIES, sysconfig.get_path("stdlib") + os.sep)

    def audit_open(event: str, arguments: tuple[Any, ...]) -> None:
        if event != "open":
            return
        raw_path, _, flags = arguments
        if isinstance(raw_path, int) or flags & os.O_WRONLY or raw_path in seen_paths:
            return
        seen_paths.add(raw_path)
        with suppress(ValueError, TypeError, OSError):
            name = os.fsdecode(raw_path)
            if "__pycache__" in name:
                name = importlib.util.source_from_cache(name)
            path = Path(os.path.abspath(name))  # noqa: PTH100
            if str(path).startswith(installed_directories) or {"site-packages", "dist-packages"} & set(path.parts):
                return
            is_hidden = any(part.startswith(".") for part in path.parts[len(entry_directory.parts) :])
            is_beside_entry = path.is_relative_to(entry_directory) and not is_hidden
            if is_beside_entry or path.suffix == ".py" or not Path(name).is_absolute():
                log.write(os.fsencode(path.relative_to(entry_directory, walk_up=True).as_posix()) + b"\0")

    sys.addaudithook(audit_open)
