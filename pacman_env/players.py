"""The extension point through which a game loads a ghost team or an agent that is not scripted.

This package imports none of the packages above it. `agents` registers itself under the entry point group
`pacman_evolution.players`, so `gym.make(..., ghosts="champion-ghosts")` works without importing it first.
"""

from functools import cache
from typing import Any, Protocol

from pacman_env.utils.errors import InputError

_ENTRY_POINT_GROUP = "pacman_evolution.players"


class PlayerLoader(Protocol):
    """The functions that the registered package provides."""

    def load_team(self, source: object) -> Any:
        """Return the ghost team that `source` names."""

    def load_agent(self, source: object) -> Any:
        """Return the agent that `source` names."""

    def make_player(self, agent: Any, game: Any) -> Any:
        """Return an object that chooses `agent`'s moves in `game`."""


@cache
def get_player_loader() -> PlayerLoader:
    """Import and return the registered loader.

    Raises:
        InputError: If no loader is registered, because the project is not installed.
    """
    from importlib import metadata

    for entry_point in metadata.entry_points(group=_ENTRY_POINT_GROUP):
        return entry_point.load()
    raise InputError(
        f"no package is registered under the entry point {_ENTRY_POINT_GROUP}; "
        "in the project's directory, run: pip install -e ."
    )
