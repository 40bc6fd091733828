"""The games on which a report scores champions, and the cache of those scores."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Annotated, Any, Self

import msgspec

from agents.agent import get_agent_source
from agents.evaluation import MAX_GAMES, Report, evaluate
from agents.networks.network import Network
from agents.teams import load_team
from evolution.modular.training_run import make_held_out_match
from evolution.studies.code_changes import compute_fingerprint_if_trusted
from evolution.studies.formats import REPORT_DIRECTORY, SCORE_CACHE_FILE, SCORE_CACHE_FORMAT, SCORE_CACHE_VERSION
from evolution.studies.jobs import Condition
from pacman_env.mazes.grid import inline_maze_files
from pacman_env.mazes.tables import load_mazes
from pacman_env.options import GameOptions, validate_stored_team
from pacman_env.utils.errors import InputError
from pacman_env.utils.files import MEGABYTE, read_versioned, write_file
from pacman_env.utils.fingerprint import Fingerprint, hash_bytes
from pacman_env.utils.plugins import map_references
from pacman_env.utils.provenance import get_provenance
from pacman_env.utils.seeds import Seed
from pacman_env.utils.settings import make_settings

GAME_SETTINGS = GameOptions.__struct_fields__


class _TestGame(GameOptions, kw_only=True):
    against: tuple[str, ...] = ()  # for the champions that are ghost teams
    games: Annotated[int, msgspec.Meta(ge=1, le=MAX_GAMES)] = 1_000
    seed: Seed = 0


class _CacheEntry(msgspec.Struct):
    report: Report
    code: Fingerprint
    versions: dict[str, str]


class _CacheFile(msgspec.Struct, kw_only=True):
    format: str = SCORE_CACHE_FORMAT
    version: int = SCORE_CACHE_VERSION
    entries: dict[str, _CacheEntry]


def resolve_test_game(requested: Mapping[str, Any]) -> dict[str, Any]:
    """Validate `requested`, a test game's table, and inline its mazes and players.

    Returns:
        The settings of `requested` as JSON values, plus `games` and `seed`. Others that it omits stay omitted.

    Raises:
        InputError: If a setting, maze or player is invalid, or if `against` does not name exactly one agent.
    """
    test_game = make_settings(_TestGame, requested)
    load_mazes(test_game.mazes)
    test_game.mazes = inline_maze_files(test_game.mazes)
    test_game.ghosts = load_team(test_game.ghosts).source
    if "against" in requested and len(test_game.against) != 1:
        raise InputError(f"against names {len(test_game.against)} agents, but a test game is against one agent")
    test_game.against = tuple(map(get_agent_source, test_game.against))
    values = msgspec.json.decode(msgspec.json.encode(test_game))
    return {name: values[name] for name in (*requested, "games", "seed")}


def get_evaluation_game(condition: Condition) -> dict[str, Any]:
    """Return the settings of a condition's held-out evaluation games, which are against its first opponent."""
    game = {name: condition[name] for name in GAME_SETTINGS}
    if condition.get("side") == "ghosts":
        return game | {"ghosts": "evolved", "against": condition["against"][:1]}
    teams = condition["ghosts"]
    return game | {"ghosts": teams if isinstance(teams, str) else teams[0]}


class Scorer:
    """Scores champions for a report. A score is cached until the users' code or a library's version changes."""

    def __init__(self, output_directory: Path, workers: int | None) -> None:
        self._output_directory = output_directory
        self._cache_path = output_directory / REPORT_DIRECTORY / SCORE_CACHE_FILE
        self._workers = workers
        self._fingerprints: dict[bytes, Fingerprint | None] = {}
        self._used_keys: set[str] = set()
        self._entries: dict[str, _CacheEntry] = {}
        with suppress(InputError):  # without a readable cache, the games are played again
            self._entries = read_versioned(
                self._cache_path, _CacheFile, SCORE_CACHE_FORMAT, SCORE_CACHE_VERSION, 1_000 * MEGABYTE
            ).entries

    def compute_score(self, champion: Network, game: Mapping[str, Any]) -> Report:
        """Return the score of `champion` on `game`, which has a game's settings, `games` and `seed`."""
        key = hash_bytes(msgspec.json.encode([champion, game], order="sorted"))
        code = self.compute_players_fingerprint(champion, game)
        versions = get_provenance()
        entry = self._entries.get(key)
        # Without the code, the games cannot be played again, and the cached score is the only one.
        if entry is None or (code is not None and (entry.code != code or entry.versions != versions)):
            entry = _CacheEntry(self._play_games(champion, game), code or {}, versions)
            self._entries[key] = entry
        self._used_keys.add(key)
        return entry.report

    def compute_players_fingerprint(self, champion: Network, game: Mapping[str, Any]) -> Fingerprint | None:
        """Return the fingerprint of the users' code that plays in `game`, or None if it is missing or not trusted.

        It covers the references in the network `champion`, and its opponent.
        """
        references: list[str] = []
        map_references(references.append, msgspec.to_builtins(champion) | {"origin": None, "game": None})
        players = [references, game.get("against") if champion.side == "ghosts" else game["ghosts"]]
        key = msgspec.json.encode(players)
        if key not in self._fingerprints:
            self._fingerprints[key] = compute_fingerprint_if_trusted(players, self._output_directory)
        return self._fingerprints[key]

    @contextmanager
    def save_on_exit(self) -> Iterator[Self]:
        """Write the cache when the block ends. Unused entries are dropped unless the block raised."""
        try:
            yield self
            self._entries = {key: entry for key, entry in self._entries.items() if key in self._used_keys}
        finally:
            if self._entries:
                write_file(self._cache_path, msgspec.json.encode(_CacheFile(entries=self._entries)))

    def _play_games(self, champion: Network, game: Mapping[str, Any]) -> Report:
        settings = {name: game[name] for name in GAME_SETTINGS if name != "ghosts"}
        if champion.side != "ghosts":
            settings["ghosts"] = validate_stored_team(game["ghosts"])
        agent, options = make_held_out_match(champion, make_settings(GameOptions, settings), game.get("against", ()))
        report = evaluate(agent, options, games=game["games"], seed=game["seed"], workers=self._workers)
        return msgspec.structs.replace(report, seconds=0.0)
