"""A tournament's entry: its name, its file name on disk, and the fingerprint that detects changes to it."""

import ntpath
import string
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from pacman_env.utils.dependencies import split_import_path
from pacman_env.utils.directories import is_system_file, list_content
from pacman_env.utils.fingerprint import Fingerprint, fingerprint_file, hash_bytes, hash_file
from pacman_env.utils.player_spec import parse_player_spec

_ASCII_SLUG_CHARACTERS = frozenset(string.ascii_letters + string.digits + "_-")
_MAX_SLUG_LENGTH = 60
_MAX_SLUG_BYTES = 100  # a match's file name contains two slugs, and is limited to 255 bytes
_JOINERS = "\u200c\u200d"  # part of the spelling of Persian and Indic names


@dataclass(frozen=True)
class Entry:
    """An agent or a ghost team.

    Attributes:
        name: Its name in the results, which is unique on its side.
        source: The argument for `load_agent` or `load_team`.
        file: The file or run directory that contains it, unless it is built in or in an installed module.
        checksum: The checksum of that file, or of a built-in network.
        team_directory: The directory that its authors submitted, if it is not a single file.
        output_directory: The tournament's directory, which is never part of an entry.
    """

    name: str
    source: str
    file: Path | None = None
    checksum: str = ""
    team_directory: Path | None = None
    output_directory: Path | None = None

    @property
    def is_python(self) -> bool:
        """Whether it is users' code."""
        return parse_player_spec(self.source).is_code

    @property
    def directory(self) -> Path:
        """The directory from which it imports its helpers."""
        return split_import_path(self.file)[0] if self.file else Path.cwd()

    def compute_fingerprint(self, dependencies: Iterable[str] = ()) -> Fingerprint:
        """Compute the checksums of the entry and of the files that it depends on.

        Args:
            dependencies: The files that it was seen to open, relative to `directory`. They need not exist.

        Returns:
            The entry's checksum under the key "", and each other file's under its path from `directory`.
        """
        names = {name for name in dependencies if name and name == escape_text(name)}
        checksums: Fingerprint = {}
        if self.file and self.file.suffix == ".py":
            excluded = [self.output_directory] if self.output_directory else []
            extra_files: list[str | Path] = [*names, *self._list_submitted_files()]
            checksums = fingerprint_file(self.file, extra_files=extra_files, excluded=excluded)
        for name in names - checksums.keys():
            path = self.directory / name
            checksums[name] = hash_file(path) if path.is_file() else "missing"
        if self.file:
            checksums.pop(self.file.relative_to(self.directory).as_posix(), None)
        return {"": self.checksum} | {escape_text(name): checksums[name] for name in sorted(checksums)}

    def _list_submitted_files(self) -> list[Path]:
        """Return the files that are the entry's own even if its code computes their names."""
        if self.file is None:
            return []
        if self.team_directory is None:
            return [path for path in list_content(self.file.parent) if path.stem == self.file.stem]
        submitted_files = []
        for directory, subdirectories, file_names in self.team_directory.walk():
            subdirectories[:] = [name for name in subdirectories if self._is_submitted(directory / name)]
            submitted_files += [directory / name for name in file_names if self._is_submitted(directory / name)]
        return submitted_files

    def _is_submitted(self, path: Path) -> bool:
        return not is_ignored(path) and path != self.output_directory


def is_ignored(path: Path) -> bool:
    """Return whether `path` is hidden, a system file, a bytecode cache or a virtual environment."""
    is_hidden = path.name.startswith(".") or path.name == "__pycache__"
    return is_hidden or is_system_file(path) or (path / "pyvenv.cfg").is_file()


def make_slug(name: str) -> str:
    """Return a file name for `name` that is valid on Windows and keeps the letters of every script.

    Unless `name` is lowercase ASCII, a checksum follows, so that no two slugs collide on a file system that ignores
    letter case or normalizes Unicode.
    """
    characters = (character if _is_slug_character(character) else "_" for character in name[:_MAX_SLUG_LENGTH])
    slug = "".join(characters).encode()[:_MAX_SLUG_BYTES].decode(errors="ignore")
    if name.isascii() and slug.lower() == name and not ntpath.isreserved(name):
        return slug
    return f"{slug}-{hash_bytes(name.encode())[:8]}"


def escape_text(text: str) -> str:
    """Return `text` with the characters escaped that would disturb a terminal or a text file."""
    return "".join(character if _is_printable(character) else ascii(character)[1:-1] for character in text)


def _is_printable(character: str) -> bool:
    return character.isprintable() or character in _JOINERS or unicodedata.category(character) == "Zs"


def _is_slug_character(character: str) -> bool:
    if character.isascii():
        return character in _ASCII_SLUG_CHARACTERS
    return unicodedata.category(character)[0] in "LMN"  # letters, combining marks and digits
