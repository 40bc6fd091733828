"""Remove the host's absolute paths from the faults and output that students see."""

import os
import re
import sys
import tempfile
from pathlib import Path

from agents.tournaments.formats import SideLog

_PROJECT_ROOT = Path(__file__).parents[2]


def redact_side_log(side_log: SideLog, entry_directory: Path) -> None:
    """Rewrite the paths in `side_log` in place, relative to `entry_directory` or to their library's directory."""
    if not (side_log.faults or side_log.output):
        return
    redactor = PathRedactor(entry_directory)
    for fault in side_log.faults:
        fault.message = redactor.redact(fault.message)
        fault.frames = redactor.redact(fault.frames)
    side_log.output = [(game, redactor.redact(text)) for game, text in side_log.output]


class PathRedactor:
    """Replaces the longest known directory at the start of each absolute path in a text."""

    def __init__(self, entry_directory: Path) -> None:
        prefixes = {Path(tempfile.gettempdir()): "<temp>/"}
        for depth, parent in enumerate(entry_directory.parents, 1):
            prefixes[parent] = depth * "../"
        prefixes[Path("~").expanduser()] = "~/"
        for directory in (*map(Path, sys.path), _PROJECT_ROOT, Path.cwd(), entry_directory):
            prefixes[directory.absolute()] = ""
        self._prefixes = {
            spelling: prefix
            for directory, prefix in prefixes.items()
            for path in (directory.resolve(), directory)
            for spelling in (str(path), path.as_posix(), repr(str(path))[1:-1])
            if path != path.parent  # the root would match any slash
        }
        alternatives = "|".join(map(re.escape, sorted(self._prefixes, key=len, reverse=True)))
        separator = r"/|\\\\?" if os.sep == "\\" else "/"
        self._pattern = re.compile(rf"(?<![\w.~>])({alternatives})(?:({separator})|(?![\w.-]))")

    def redact(self, text: str) -> str:
        """Return `text` with its absolute paths made relative."""
        return self._pattern.sub(self._replace_prefix, text)

    def _replace_prefix(self, match: re.Match[str]) -> str:
        prefix = self._prefixes[match[1]]
        return prefix if match[2] else prefix.removesuffix("/") or "."
