"""Write a tournament's results: the tables, the page, and each entry's log and replays."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import msgspec

from agents.tournaments.entries import Entry, escape_text, make_slug
from agents.tournaments.formats import Fault, Match
from agents.tournaments.leaderboard import AGENTS, TEAMS, Comparison, Leaderboard, Matches, Standing
from agents.tournaments.page import render_leaderboard
from agents.tournaments.supervisor import get_match_seeds
from pacman_env.utils.files import write_csv, write_file

PAGE_FILE = "leaderboard.html"
_LOG_FILE = "log.txt"
_BEST_REPLAY_FILE = "best.replay"
_WORST_REPLAY_FILE = "worst.replay"
_STANDING_COLUMNS = ("rank", "name", "mean_score", "margin_95", "games", "late_moves", "best_score", "worst_score")
_GAME_COLUMNS = ("agent", "team", "game", "seed", "score", "ticks")
_SIDE_COLUMNS = ("late_moves", "fault", "team_late_moves", "team_fault")


def write_results(
    directory: Path, board: Leaderboard, agents: Sequence[Entry], teams: Sequence[Entry], matches: Matches
) -> None:
    """Write all files that derive from `matches` in `directory`, and set their paths in the standings of `board`.

    `matches` has a match for each pair of `agents` and `teams`.
    """
    seeds = get_match_seeds(board.settings)
    agent_matches = {agent.name: [matches[agent, team] for team in teams] for agent in agents}
    team_matches = {team.name: [matches[agent, team] for agent in agents] for team in teams}
    for side, standings, matches_by_name, table_file in (
        (AGENTS, board.agents, agent_matches, "leaderboard.csv"),
        (TEAMS, board.teams, team_matches, "teams.csv"),
    ):
        _remove_entry_files(directory / side)
        for standing in standings:
            _write_entry_files(directory, side, standing, matches_by_name[standing.name], seeds)
        _write_standings(directory / table_file, standings)
    comparison_rows = map(msgspec.structs.astuple, board.comparisons)
    write_csv(directory / "comparisons.csv", Comparison.__struct_fields__, comparison_rows)
    game_rows = (row for match in matches.values() for row in _iterate_game_rows(match, seeds))
    write_csv(directory / "games.csv", _GAME_COLUMNS + _SIDE_COLUMNS, game_rows)
    write_file(directory / PAGE_FILE, render_leaderboard(board, directory))


def _remove_entry_files(side_directory: Path) -> None:
    """The files of an earlier leaderboard would mislead. The matches that they derive from stay."""
    for name in (_LOG_FILE, _BEST_REPLAY_FILE, _WORST_REPLAY_FILE):
        for path in list(side_directory.glob(f"*/{name}")):
            path.unlink()
            with suppress(OSError):  # it is not empty
                path.parent.rmdir()


def _write_entry_files(directory: Path, side: str, standing: Standing, matches: list[Match], seeds: list[int]) -> None:
    entry_directory = f"{side}/{make_slug(standing.name)}"
    standing.log = f"{entry_directory}/{_LOG_FILE}"
    write_file(directory / standing.log, "".join(text for match in matches for text in _format_log(match, side, seeds)))
    replays = [replay for match in matches for replay in match.replays]
    if not replays:
        return
    replays.sort(key=lambda replay: replay.score, reverse=side == TEAMS)
    standing.best_score = replays[-1].score
    standing.best_replay = f"{entry_directory}/{_BEST_REPLAY_FILE}"
    replays[-1].save(directory / standing.best_replay)
    standing.worst_score = replays[0].score
    standing.worst_replay = f"{entry_directory}/{_WORST_REPLAY_FILE}"
    replays[0].save(directory / standing.worst_replay)


def _format_log(match: Match, side: str, seeds: list[int]) -> Iterator[str]:
    """Yield one side's faults, late moves and output, game by game."""
    side_log = match.team if side == TEAMS else match.agent
    opponent = match.agent if side == TEAMS else match.team
    faults = {fault.game: fault for fault in side_log.faults}
    output = dict(side_log.output)
    yield f"{side_log.name} against {opponent.name}: {len(match.scores):,} games, {len(side_log.faults):,} faults\n"
    for game, late_count in enumerate([0, *side_log.late_moves]):
        if not (late_count or game in faults or game in output):
            continue
        heading = f"Game {game}, seed {seeds[game - 1]}: {match.scores[game - 1]:,} points" if game else "Loading"
        if late_count:
            heading += f", {late_count:,} late moves"
        yield f"\n--- {heading}\n"
        if game in output:
            yield "\n".join(map(escape_text, output[game].expandtabs().splitlines())) + "\n"
        if game in faults:
            yield _format_fault(faults[game])
    yield "\n"


def _format_fault(fault: Fault) -> str:
    traceback = f"Traceback of your code:\n{fault.frames}" if fault.frames else ""
    tick = f" at tick {fault.tick:,}" if fault.game and f"tick {fault.tick}:" not in fault.message else ""
    return f"{traceback}{fault.category.capitalize()}{tick}: {escape_text(fault.message)}\n"


def _write_standings(path: Path, standings: list[Standing]) -> None:
    opponents = list(dict.fromkeys(name for standing in standings for name in standing.against))
    rows = []
    for standing in standings:
        row = [getattr(standing, column) for column in _STANDING_COLUMNS]
        row += [sum(standing.faults.values()), standing.first_fault]
        row += [standing.against.get(name) for name in opponents]
        rows.append(row)
    write_csv(path, [*_STANDING_COLUMNS, "faults", "first_fault", *(f"against {name}" for name in opponents)], rows)


def _iterate_game_rows(match: Match, seeds: list[int]) -> Iterator[list[object]]:
    side_logs = (match.agent, match.team)
    fault_categories = [{fault.game: fault.category for fault in side_log.faults} for side_log in side_logs]
    for index, (score, ticks) in enumerate(zip(match.scores, match.ticks, strict=True)):
        row: list[object] = [match.agent.name, match.team.name, index + 1, seeds[index], score, ticks]
        for side_log, category_by_game in zip(side_logs, fault_categories, strict=True):
            row += [side_log.late_moves[index] if side_log.late_moves else 0, category_by_game.get(index + 1, "")]
        yield row
