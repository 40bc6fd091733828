"""Find replay files, and open them for playback."""

from collections.abc import Iterable
from pathlib import Path

from pacman_env.utils.directories import list_content
from pacman_env.utils.errors import InputError
from pacman_env.utils.files import AnyPath, prefix_errors
from replays.replay import read_replay
from replays.simulation import Playback


def open_replay(path: AnyPath) -> Playback:
    """Read a replay file and verify it.

    Args:
        path: The file.

    Returns:
        A playback positioned at the last tick.

    Raises:
        InputError: If the file was truncated, edited or recorded under other rules.
    """
    replay = read_replay(path)
    with prefix_errors(path):
        return Playback(replay)


def replay_files(paths: Iterable[AnyPath]) -> list[Path]:
    """Expand each directory to the replay files in it, ignoring system files such as `._name.replay`.

    Args:
        paths: Files and directories.

    Returns:
        The files, with each directory's in name order.

    Raises:
        InputError: If a directory contains no replay file.
    """
    files: list[Path] = []
    for path in map(Path, paths):
        matches = list_content(path, "*.replay") if path.is_dir() else [path]
        if not matches:
            raise InputError(f"the directory {path} contains no .replay files")
        files += matches
    return files
