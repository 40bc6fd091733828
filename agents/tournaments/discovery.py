"""Find a tournament's entries among the submitted files, and name them. None of their code runs here."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import msgspec

from agents.agent import list_built_in_names, load_agent
from agents.custom.python_files import list_agent_names
from agents.teams import load_team
from agents.tournaments.entries import Entry, escape_text, is_ignored
from agents.tournaments.formats import HEADER_FILE
from pacman_env.options import SCRIPTED_TEAMS, SHIPPED_TEAMS
from pacman_env.utils.errors import InputError
from pacman_env.utils.fingerprint import hash_bytes, hash_file
from pacman_env.utils.player_spec import BUILT_IN_PREFIX, SB3_PREFIX, PlayerKind, PlayerSpec, parse_player_spec
from pacman_env.utils.plugins import get_import_reference

_MAIN_FILE = "player.py"  # a team's entry, if its directory has several candidates
_MAX_TEAM_DEPTH = 3  # an extracted archive often adds a level, as in TEAM/TEAM/src/player.py


def find_entries(
    sources: Iterable[object], output_directory: Path, *, are_teams: bool
) -> tuple[list[Entry], dict[str, str]]:
    """Find the entries of one side.

    Args:
        sources: Directories of submissions, files, references, built-in names or Python objects.
        output_directory: The tournament's directory, which is not searched.
        are_teams: Whether the entries are ghost teams.

    Returns:
        The entries, with unique names, and why each other path in the directories is not an entry.

    Raises:
        InputError: If a source does not exist, or there is no entry.
    """
    finder = _EntryFinder(_make_absolute(output_directory), are_teams)
    entries: dict[str, Entry] = {}
    for source in sources:
        for entry in finder.find(source):
            entries.setdefault(entry.source, replace(entry, output_directory=finder.output_directory))
    if not entries:
        side = "ghost teams" if are_teams else "agents"
        raise InputError(
            f"there are no {side} to play: expected .py files that define act, network files or built-in names"
        )
    return _assign_unique_names(list(entries.values())), finder.skipped


class _EntryFinder:
    def __init__(self, output_directory: Path, are_teams: bool) -> None:
        self.output_directory = output_directory
        self.skipped: dict[str, str] = {}
        self._are_teams = are_teams

    def find(self, source: object) -> list[Entry]:
        if not isinstance(source, str | os.PathLike):
            source = get_import_reference(source)
        spec = parse_player_spec(source, SCRIPTED_TEAMS + SHIPPED_TEAMS if self._are_teams else list_built_in_names())
        if spec.kind is PlayerKind.BUILT_IN:
            return [self._make_built_in_entry(source)]
        if spec.kind is PlayerKind.REFERENCE:
            return [_make_reference_entry(spec)]
        if spec.path and spec.path.exists():
            path = _make_absolute(spec.path)
            if spec.kind is PlayerKind.SB3_MODEL:
                return [Entry(escape_text(SB3_PREFIX + path.name), SB3_PREFIX + path.as_posix(), path, hash_file(path))]
            return self._find_in_submissions(path) if _is_plain_directory(path) else [_make_file_entry(path)]
        (load_team if self._are_teams else load_agent)(source)  # raises an error that names the problem
        expected = "a file, a directory, module:name or a built-in name"
        raise InputError(f"{spec.text!r:.200} cannot be an entry; expected {expected}")

    def _make_built_in_entry(self, source: object) -> Entry:
        player = load_team(source) if self._are_teams else load_agent(source)
        prefix = "" if self._are_teams else BUILT_IN_PREFIX
        return Entry(player.name, prefix + player.name, checksum=hash_bytes(msgspec.json.encode(player.network)))

    def _find_in_submissions(self, directory: Path) -> list[Entry]:
        entries = []
        for path in self._list_directory(directory):
            if _is_plain_directory(path):
                team_entries = self._find_in_team_directory(path)
                entries += team_entries
                reason = "" if team_entries else "a directory without an entry"
            elif not (reason := _get_skip_reason(path)):
                entries.append(_make_file_entry(path))
            if reason:
                self.skipped[escape_text(path.relative_to(directory.parent).as_posix())] = reason
        return entries

    def _find_in_team_directory(self, team_directory: Path) -> list[Entry]:
        files = self._find_team_files(team_directory)
        entries = []
        for file in files:
            name = team_directory.name
            if len(files) > 1:
                name += f"/{file.relative_to(team_directory).with_suffix('').as_posix()}"
            entries.append(replace(_make_file_entry(file), name=escape_text(name), team_directory=team_directory))
        return entries

    def _find_team_files(self, team_directory: Path) -> list[Path]:
        """Prefer player.py to other code, code to the networks that it may load, and then the shallowest files."""
        levels = []
        directories = [team_directory]
        for _ in range(_MAX_TEAM_DEPTH):
            paths = [path for directory in directories for path in self._list_directory(directory)]
            directories = [path for path in paths if _is_plain_directory(path)]
            levels.append([path for path in paths if path not in directories and not _get_skip_reason(path)])
        for is_preferred in (_is_main_file, _is_script, _is_network):
            for candidates in levels:
                if files := list(filter(is_preferred, candidates)):
                    return files
        return []

    def _list_directory(self, directory: Path) -> list[Path]:
        return [
            path
            for path in sorted(directory.glob("*"))
            if not (is_ignored(path) or path.name.startswith("__") or (path / HEADER_FILE).is_file())
            if path.resolve() != self.output_directory.resolve()
        ]


def _is_main_file(path: Path) -> bool:
    return path.name.lower() == _MAIN_FILE


def _is_script(path: Path) -> bool:
    """A module of a package is a helper, such as a base class that several entries share."""
    return path.suffix == ".py" and not path.with_name("__init__.py").is_file()


def _is_network(path: Path) -> bool:
    return path.suffix != ".py"


def _is_plain_directory(path: Path) -> bool:
    is_run = (path / "champion.json").is_file() and (path / "settings.toml").is_file()
    return path.is_dir() and not is_run


def _get_skip_reason(path: Path) -> str:
    """Return "" for anything that resembles an entry, so that the leaderboard shows a corrupt file's error."""
    if path.is_dir():  # a run
        return ""
    if not path.is_file() or path.suffix.lower() not in (".py", ".json"):
        return "neither a .py nor a .json file"
    if path.suffix.lower() == ".py" and path.suffix != ".py":
        return "Python needs its name to end in .py, in lower case"
    try:
        if path.suffix == ".py":
            return "" if list_agent_names(path) else "it has no act"
        with path.open("rb") as file:
            return "" if re.search(rb'"(format|neurons|links)"', file.read(1_000_000)) else "it contains no network"
    except InputError, OSError:
        return ""


def _make_absolute(path: Path) -> Path:
    """Symbolic links are not followed, so that an entry keeps the name and the helpers that it was submitted with."""
    return Path(os.path.abspath(path))  # noqa: PTH100


def _make_file_entry(path: Path) -> Entry:
    if path.is_dir():
        checksum = " ".join(map(hash_file, sorted(path.glob("champion*.json"))))
        return Entry(escape_text(path.name), path.as_posix(), path, checksum)
    return Entry(escape_text(path.stem), path.as_posix(), path, hash_file(path))


def _make_reference_entry(spec: PlayerSpec) -> Entry:
    location = spec.text.rpartition(":")[0]
    if spec.path and spec.path.is_file():
        entry = _make_file_entry(_make_absolute(spec.path))
        name = f"{entry.name}:{spec.attribute}"
        return Entry(name, f"{entry.source}:{spec.attribute}", entry.file, f"{spec.attribute} {entry.checksum}")
    if location.endswith(".py"):
        raise InputError(f"there is no file {location}")
    return Entry(spec.attribute if location == "__main__" else spec.text, spec.text)


def _assign_unique_names(entries: list[Entry]) -> list[Entry]:
    """Replace each duplicate name with that entry's next alternative, until all names are unique."""
    entries_by_directory = Counter(entry.file.parent for entry in entries if entry.file)
    directories_by_name = defaultdict(set)
    for entry in entries:
        if entry.file and not entry.team_directory:
            directories_by_name[entry.name].add(entry.file.parent)
    candidates = []
    for entry in entries:
        names = [entry.name, *_list_path_names(entry)]
        # The shell expands submissions/*/player.py to files that differ only in their directories.
        is_alone = entry.file and not entry.team_directory and entries_by_directory[entry.file.parent] == 1
        if entry.file and is_alone and len(directories_by_name[entry.name]) > 1:
            names.insert(1, escape_text(entry.file.parent.name))
        candidates.append(names)
    while True:
        counts = Counter(names[0] for names in candidates)
        duplicates = [names for names in candidates if counts[names[0]] > 1 and len(names) > 1]
        if not duplicates:
            return [replace(entry, name=names[0]) for entry, names in zip(entries, candidates, strict=True)]
        for names in duplicates:
            del names[0]


def _list_path_names(entry: Entry) -> list[str]:
    """Return the suffixes of the entry's path, shortest first."""
    if entry.file is None:
        return [entry.source] if entry.source.startswith("__main__:") else []
    parts = entry.source.split("/")
    min_length = len(entry.file.relative_to(entry.team_directory.parent).parts) if entry.team_directory else 1
    return [escape_text("/".join(parts[-length:])) for length in range(min_length, len(parts) + 1)]
