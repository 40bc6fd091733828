"""The files that a tournament stores, and their migrations."""

from pathlib import Path
from typing import Any

import msgspec

from agents.tournaments.entries import make_slug
from pacman_env.utils.directories import list_content
from pacman_env.utils.errors import InputError
from pacman_env.utils.files import MEGABYTE, read_versioned, write_file
from pacman_env.utils.fingerprint import hash_bytes
from replays.replay import Replay

VERSION = 2
HEADER_FILE = "tournament.json"
_HEADER_FORMAT = "tournament"
_MATCH_FORMAT = "tournament-match"
_MATCH_DIRECTORY = "matches"
_MATCH_MIGRATIONS = {1: lambda document: document | {"provenance": {}}}


class Fault(msgspec.Struct, kw_only=True):
    """Why an entry lost a game. `game` counts from 1, and is 0 if the entry could not be loaded."""

    category: str = msgspec.field(name="kind")  # error, exit, crash, hang, slow or memory
    message: str
    frames: str = ""
    game: int = 0
    tick: int = 0


class SideLog(msgspec.Struct, kw_only=True):
    """One side's record in a match. `output` pairs a game number, or 0 for loading, with the printed text."""

    name: str
    fingerprint: dict[str, str] = {}
    late_moves: list[int] = []  # in each game
    faults: list[Fault] = []
    output: list[tuple[int, str]] = []

    @property
    def load_fault(self) -> Fault | None:
        """Why the entry could not be loaded, or None if it was loaded."""
        return self.faults[0] if self.faults and self.faults[0].game == 0 else None


class Match(msgspec.Struct, kw_only=True):
    """The games of one agent against one team. There are none if either could not be loaded."""

    format: str = _MATCH_FORMAT
    version: int = VERSION
    conditions: str = ""  # `Header.checksum`
    provenance: dict[str, str] = {}  # the versions that played it; version 1 recorded none
    agent: SideLog
    team: SideLog
    scores: list[int] = []
    ticks: list[int] = []
    replays: list[Replay] = []  # of the lowest and the highest score

    def is_consistent(self, game_count: int) -> bool:
        """Return whether all fields agree with `game_count`, which they may not in an edited file."""
        expected = 0 if self.agent.load_fault or self.team.load_fault else game_count
        lengths = {len(self.scores), len(self.ticks), len(self.agent.late_moves), len(self.team.late_moves) or expected}
        faults = self.agent.faults + self.team.faults
        return lengths == {expected} and all(0 <= fault.game <= expected for fault in faults)


class Header(msgspec.Struct, kw_only=True):
    """The `settings` that all matches of a tournament share, and the versions that last wrote its results."""

    format: str = _HEADER_FORMAT
    version: int = VERSION
    settings: dict[str, Any]
    provenance: dict[str, str] = {}

    @property
    def checksum(self) -> str:
        """The checksum that ties a match to these settings. It covers the header as version 1 encodes it."""
        document = {"format": _HEADER_FORMAT, "version": 1, "settings": self.settings}
        return hash_bytes(msgspec.json.encode(document))


def read_header(path: Path) -> Header:
    """Read a tournament's header, and move the match files beside a version 1 header to their current names.

    Raises:
        InputError: If `path` is not a header of a supported version.
    """

    def migrate_version_1(document: dict[str, Any]) -> dict[str, Any]:
        _rename_match_files(path.parent)
        return document

    return read_versioned(path, Header, _HEADER_FORMAT, VERSION, 20 * MEGABYTE, {1: migrate_version_1})


def write_header(path: Path, header: Header) -> None:
    """Write `header` to `path` atomically."""
    write_file(path, msgspec.json.format(msgspec.json.encode(header), indent=1) + b"\n")


def get_match_path(directory: Path, agent_name: str, team_name: str) -> Path:
    """Return the path of the match of `agent_name` against `team_name` in the tournament's `directory`."""
    return directory / _MATCH_DIRECTORY / f"{make_slug(agent_name)}.{make_slug(team_name)}.json"


def list_match_files(directory: Path) -> list[Path]:
    """Return the match files in the tournament's `directory`."""
    return list_content(directory / _MATCH_DIRECTORY, "*.json")


def read_match(path: Path) -> Match | None:
    """Return the match in `path`, or None if the file is missing or corrupt."""
    try:
        return read_versioned(path, Match, _MATCH_FORMAT, VERSION, 2_000 * MEGABYTE, _MATCH_MIGRATIONS)
    except InputError:
        return None


def write_match(directory: Path, match: Match) -> None:
    """Write `match` atomically in the tournament's `directory`."""
    write_file(get_match_path(directory, match.agent.name, match.team.name), msgspec.json.encode(match))


def _rename_match_files(directory: Path) -> None:
    """Version 1 replaced each non-ASCII character of a file name with an underscore."""
    for path in list_match_files(directory):
        if match := read_match(path):
            path.replace(get_match_path(directory, match.agent.name, match.team.name))
