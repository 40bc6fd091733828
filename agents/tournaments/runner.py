"""Run a tournament: every agent against every ghost team, in a directory that stores the finished matches."""

import os
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import FIRST_COMPLETED, CancelledError, wait
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from typing import Any

import msgspec

from agents.tournaments.discovery import find_entries
from agents.tournaments.entries import Entry
from agents.tournaments.formats import (
    HEADER_FILE,
    Header,
    Match,
    SideLog,
    get_match_path,
    list_match_files,
    read_header,
    read_match,
    write_header,
    write_match,
)
from agents.tournaments.leaderboard import Leaderboard, build_leaderboard
from agents.tournaments.redaction import redact_side_log
from agents.tournaments.results import write_results
from agents.tournaments.settings import TournamentSettings
from agents.tournaments.supervisor import play_match
from pacman_env.game import Game
from pacman_env.options import GameOptions, get_game_fields, replace_options
from pacman_env.utils.commands import make_progress_bar
from pacman_env.utils.directories import claim_output_directory
from pacman_env.utils.errors import InputError, format_argument
from pacman_env.utils.files import AnyPath
from pacman_env.utils.provenance import get_provenance
from pacman_env.utils.settings import make_settings
from pacman_env.utils.workers import WorkerPool, resolve_worker_count
from replays.recording import record_game

Pairing = tuple[Entry, Entry]
_INTERRUPT_POLL_SECONDS = 0.1  # on Windows, Ctrl-C does not interrupt a wait


def run_tournament(
    entries: object,
    out: AnyPath,
    *,
    ghosts: object = "legacy",
    workers: int | None = None,
    overwrite: bool = False,
    progress: bool = False,
    **settings: Any,
) -> Leaderboard:
    """Play every agent against every ghost team on the same seeds, and write the leaderboard.

    Entries run with your permissions: there is no sandbox.

        board = run_tournament(["submissions", "starter"], "board", ghosts=["legacy", "random"], games=50)
        print(board.agents[0].name, board.agents[0].mean_score)

    Args:
        entries: The agents: a directory of submissions, a file, a reference, a built-in name, or a list of those.
        out: The output directory. A match that it already contains is played again only if an entry has changed.
        ghosts: The ghost teams, in the same forms as `entries`.
        workers: The number of matches to play at once. The default is the number of cores.
        overwrite: Whether to play every match again, and accept settings that differ from those stored in `out`.
        progress: Whether to show a progress bar on standard error.
        **settings: Fields of `TournamentSettings` and of `GameOptions`.

    Returns:
        The leaderboard.

    Raises:
        InputError: If an argument is invalid, `out` contains something else, or no ghost team can be loaded.
        OSError: If this machine fails, as with a full disk. The finished matches are kept.
    """
    output_directory = Path(out)
    thread_count = resolve_worker_count(workers)
    game_changes = {name: settings.pop(name) for name in GameOptions.__struct_fields__ if name in settings}
    tournament_settings = make_settings(TournamentSettings, settings)
    game = Game(replace_options(GameOptions(), game_changes))
    agents, skipped_agents = find_entries(_to_list(entries), output_directory, are_teams=False)
    teams, skipped_teams = find_entries(_to_list(ghosts), output_directory, are_teams=True)
    with claim_output_directory(output_directory, "a tournament", accepts_content=_is_tournament):
        header = _update_header(output_directory, game.options, tournament_settings, overwrite)
        runner = _MatchRunner(output_directory, header, game.options, tournament_settings)
        pairings = list(product(agents, teams))
        stored = {pairing: match for pairing in pairings if (match := runner.load_current_match(*pairing))}
        pending = [pairing for pairing in pairings if pairing not in stored or _needs_retry(stored[pairing])]
        record_game(game)  # compiles the replay kernels once, before the threads start
        played = runner.play_matches(pending, thread_count, progress)
        matches = {pairing: played.get(pairing) or stored[pairing] for pairing in pairings}
        board = build_leaderboard(agents, teams, matches, game.options, tournament_settings)
        board.provenance = header.provenance
        board.skipped = skipped_agents | skipped_teams
        changed = [pairing for pairing in pending if played[pairing] != stored.get(pairing)]
        board.played = [(agent.name, team.name) for agent, team in changed]
        write_results(output_directory, board, agents, teams, matches)
    if not board.agents[0].games:
        raise InputError(f"no ghost team could be loaded; {board.teams[0].name}: {board.teams[0].first_fault}")
    return board


def _to_list(sources: object) -> list[object]:
    return list(sources) if isinstance(sources, Iterable) and not isinstance(sources, str | os.PathLike) else [sources]


def _is_tournament(directory: Path) -> bool:
    return (directory / HEADER_FILE).exists()


def _update_header(directory: Path, options: GameOptions, settings: TournamentSettings, overwrite: bool) -> Header:
    """Check the requested settings against the stored ones, and write the header."""
    requested = msgspec.json.decode(msgspec.json.encode(msgspec.structs.asdict(settings) | get_game_fields(options)))
    del requested["ghosts"]
    if overwrite:  # now, or resuming after an interrupt would reuse the matches that were to be replaced
        for path in list_match_files(directory):
            path.unlink()
    elif _is_tournament(directory):
        stored = read_header(directory / HEADER_FILE).settings
        if name := next((name for name in requested if stored.get(name) != requested[name]), None):
            stored_value = "other mazes" if name == "mazes" else format_argument(name, stored.get(name))
            advice = f"choose another directory, or add {format_argument('overwrite')} to replace it"
            raise InputError(f"{directory} contains a tournament with {stored_value}; {advice}")
    header = Header(settings=requested, provenance=get_provenance())
    write_header(directory / HEADER_FILE, header)
    return header


def _needs_retry(match: Match) -> bool:
    """A missing library may have been installed since, which no fingerprint shows."""
    return any(
        fault.category == "error" and (fault.game == 0 or ModuleNotFoundError.__name__ in fault.message)
        for fault in match.agent.faults + match.team.faults
    )


def _is_unchanged(entry: Entry, side_log: SideLog) -> bool:
    has_files = bool(entry.checksum) or len(side_log.fingerprint) > 1  # a notebook's object has none to compare
    return has_files and side_log.fingerprint == entry.compute_fingerprint(side_log.fingerprint)


def _redact_match(match: Match, agent: Entry, team: Entry) -> None:
    redact_side_log(match.agent, agent.directory)
    redact_side_log(match.team, team.directory)


@dataclass
class _MatchRunner:
    """Loads, plays and stores the matches of one output directory."""

    directory: Path
    header: Header
    options: GameOptions
    settings: TournamentSettings
    stop_event: threading.Event = field(default_factory=threading.Event)

    def load_current_match(self, agent: Entry, team: Entry) -> Match | None:
        """Return the stored match, unless it is missing, corrupt or outdated."""
        match = read_match(get_match_path(self.directory, agent.name, team.name))
        if not match or match.conditions != self.header.checksum or not match.is_consistent(self.settings.games):
            return None
        if not (_is_unchanged(agent, match.agent) and _is_unchanged(team, match.team)):
            return None
        _redact_match(match, agent, team)  # version 1 stored absolute paths
        return match

    def play_matches(self, pairings: list[Pairing], thread_count: int, progress: bool) -> dict[Pairing, Match]:
        """Each thread supervises one match at a time, and mostly waits for its processes."""
        game_count = self.settings.games
        with (
            WorkerPool(thread_count) as pool,
            make_progress_bar(len(pairings) * game_count, "games", show=progress, transient=True) as progress_bar,
        ):
            try:
                futures = {pairing: pool.submit(self._play, *pairing, progress_bar.update) for pairing in pairings}
                running = set(futures.values())
                while running:
                    finished, running = wait(running, _INTERRUPT_POLL_SECONDS, FIRST_COMPLETED)
                    for future in finished:
                        progress_bar.update(game_count - len(future.result().scores))
            except KeyboardInterrupt:
                raise KeyboardInterrupt("The finished matches are kept, and the same command plays the rest.") from None
            finally:
                self.stop_event.set()
        return {pairing: future.result() for pairing, future in futures.items()}

    def _play(self, agent: Entry, team: Entry, on_game: Callable[[], object]) -> Match:
        match = play_match(agent, team, self.options, self.settings, self.stop_event, on_game)
        if self.stop_event.is_set():  # whatever stopped the tournament may have caused a fault
            raise CancelledError
        match.conditions = self.header.checksum
        match.provenance = self.header.provenance
        _redact_match(match, agent, team)
        write_match(self.directory, match)
        return match
