"""The format of a training run's checkpoint, and its migrations."""

from typing import Any

import msgspec

from agents.formats import migrate_game_settings
from agents.networks.network import Network
from evolution.modular.selection import Result
from evolution.runs.checkpoint import CheckpointFormat
from evolution.runs.directory import LogRow

_FORMAT = "training-run"
_VERSION = 2
_VERSION_1_OBJECTIVES = ("pill_score", "ghost_score")


class ChampionPair(msgspec.Struct):
    """The best network of each side in one generation."""

    generation: int
    pacman: Network
    ghosts: Network


class Checkpoint(msgspec.Struct, kw_only=True):
    """The header of a training run's checkpoint.zip. `method` is the `state_dict` of the run's `Method`."""

    format: str = _FORMAT
    version: int = _VERSION
    settings: dict[str, Any]
    method: dict[str, Any]
    front: list[Result]
    log: list[LogRow]
    ghosts: Checkpoint | None = None  # `ghosts` and `hall` are for a run of both sides
    hall: list[ChampionPair] = []


def _migrate_version_1(header: dict[str, Any]) -> dict[str, Any]:
    """Version 1 has fixed objectives, and calls the method's state `population`. `Genome` converts its own links."""
    front = [result | {"objectives": [result[name] for name in _VERSION_1_OBJECTIVES]} for result in header["front"]]
    settings = migrate_game_settings(msgspec.convert(header["settings"], dict[str, Any]))
    return header | {"settings": settings, "method": header["population"], "front": front}


CHECKPOINT_FORMAT = CheckpointFormat(Checkpoint, _FORMAT, _VERSION, {1: _migrate_version_1})
