"""Classify the text that names an agent or a ghost team. Nothing is loaded, and the file system is not read."""

import os
from collections.abc import Container
from enum import Enum, auto
from pathlib import Path
from typing import NamedTuple

from pacman_env.utils.plugins.references import get_local_file, is_reference, split_reference

BUILT_IN_PREFIX = "builtin:"
SB3_PREFIX = "sb3:"


class PlayerKind(Enum):
    """The forms in which text names a player."""

    BUILT_IN = auto()  # champion, builtin:champion
    INLINE_NETWORK = auto()  # a network as JSON
    SB3_MODEL = auto()  # sb3:model.zip
    PYTHON_FILE = auto()  # mine.py
    REFERENCE = auto()  # mine:act, lab/mine.py:act
    PATH = auto()  # any other text: a network file or a run directory


class PlayerSpec(NamedTuple):
    """The result of `parse_player_spec`.

    Attributes:
        kind: The form of the text.
        text: The original text, or for a built-in its lowercase name without the prefix.
        path: The file or directory that the text names, which need not exist. For `module:name` it is `module.py`
            in the working directory. None for a built-in or an inline network.
        attribute: The part of a reference after the colon, otherwise empty.
    """

    kind: PlayerKind
    text: str
    path: Path | None = None
    attribute: str = ""

    @property
    def is_code(self) -> bool:
        """Whether loading the player runs code that is not this project's."""
        return self.kind in (PlayerKind.SB3_MODEL, PlayerKind.PYTHON_FILE, PlayerKind.REFERENCE)

    @property
    def is_storable(self) -> bool:
        """Whether a stored file may contain it. The other kinds name files that no trust check covers."""
        return self.kind in (PlayerKind.BUILT_IN, PlayerKind.INLINE_NETWORK, PlayerKind.REFERENCE)


def parse_player_spec(source: str | os.PathLike[str], built_in_names: Container[str] = ()) -> PlayerSpec:
    """Classify the name of an agent or a ghost team.

    Args:
        source: The text. A path object is always a `PYTHON_FILE` or a `PATH`.
        built_in_names: The lowercase names that are built-ins without the prefix `builtin:`.

    Returns:
        The kind and the parts of the text. A name after `builtin:` is not checked against `built_in_names`.
    """
    text = os.fspath(source)
    if isinstance(source, str):
        name = text.strip().lower()
        if text.startswith("{"):
            return PlayerSpec(PlayerKind.INLINE_NETWORK, text)
        if name in built_in_names or name.startswith(BUILT_IN_PREFIX):
            return PlayerSpec(PlayerKind.BUILT_IN, name.removeprefix(BUILT_IN_PREFIX))
        if name.startswith(SB3_PREFIX):
            return PlayerSpec(PlayerKind.SB3_MODEL, text, Path(text.strip()[len(SB3_PREFIX) :]))
        # `C:mine.py` also has the form of a reference, but no attribute is called `py`.
        if is_reference(text) and not text.endswith(".py"):
            location, attribute = split_reference(text)
            return PlayerSpec(PlayerKind.REFERENCE, text, get_local_file(location), attribute)
    path = Path(text)
    return PlayerSpec(PlayerKind.PYTHON_FILE if path.suffix == ".py" else PlayerKind.PATH, text, path)
