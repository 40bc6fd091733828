"""One interface for every type of ghost team."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from agents.custom.python_files import find_agent_reference
from agents.engine.ghost_network import NetworkTeam
from agents.engine.policy import build_network_policy
from agents.networks.network import Network, load_network, parse_network
from pacman_env.game import Game, TeamPlayer
from pacman_env.options import SCRIPTED_TEAMS, SHIPPED_TEAMS, get_source_name, get_team_source
from pacman_env.utils.errors import InputError
from pacman_env.utils.player_spec import PlayerKind, parse_player_spec
from pacman_env.utils.plugins import get_import_reference, import_object

TEAM_CHAMPION = "champion-ghosts.json"  # in the directory of a coevolution run
_SHIPPED_DIRECTORY = Path(__file__).with_name("shipped") / "ghosts"


@dataclass(frozen=True, repr=False)
class GhostTeam:
    """A named ghost team, as `load_team` returns it. A scripted team has neither `network` nor `custom`.

        team = load_team("runs/ghosts-1")
        evaluate("champion", ghosts=team)

    Attributes:
        name: The name in reports and replays.
        source: A value for the option `ghosts` that is valid in any directory and process: a built-in name, an
            absolute import reference, or the network as inline JSON.
        network: A direction-evaluator network with ghost sensors.
        custom: A user's function, class or object.
    """

    name: str
    source: str
    network: Network | None = None
    custom: Any = None

    def make_player(self, game: Game, count: int = 1) -> TeamPlayer | None:
        """Bind the team to games.

        Args:
            game: A game with the options to play.
            count: The number of games in which the player chooses actions at once.

        Returns:
            The player, or None for a scripted team, which the rules play themselves.
        """
        if self.custom is not None:
            from agents.custom.team import CustomTeam  # imports the observation code, which networks do not need

            return CustomTeam(self.name, self.custom, game, count)
        if self.network:
            return NetworkTeam(build_network_policy(self.network), game, count)
        return None

    def __repr__(self) -> str:
        if self.network:
            description = repr(self.network).strip("<>")
        else:
            description = "scripted" if self.custom is None else "in Python"
        return f"<GhostTeam {self.name}: {description}>"


def load_team(source: object) -> GhostTeam:
    """Load a ghost team.

    Args:
        source: A built-in name, a network file, a run directory, a Python file that defines `act`, an import
            reference, a `Network`, a `GhostTeam`, or a Python function, class or object. A built-in name is never a
            path: write `./legacy` for the path.

    Returns:
        The team.

    Raises:
        InputError: If `source` is missing or invalid, or is a network that plays Ms. Pac-Man.
    """
    if isinstance(source, GhostTeam):
        return source
    if isinstance(source, Network):
        source.check()
        return _make_network_team("network", source)
    if not isinstance(source, str | os.PathLike):
        reference = get_import_reference(source)
        return GhostTeam(get_source_name(reference), reference, custom=source)
    text = get_team_source(source)
    if text in SCRIPTED_TEAMS:
        return GhostTeam(text, text)
    if text in SHIPPED_TEAMS:
        return GhostTeam(text, text, load_network(_SHIPPED_DIRECTORY / f"{text}.json"))
    spec = parse_player_spec(text)
    if spec.kind is PlayerKind.INLINE_NETWORK:
        return _make_network_team(get_source_name(text), parse_network(text))
    if spec.kind is PlayerKind.REFERENCE:
        return _import_team(text)
    path = Path(text)
    if spec.kind is PlayerKind.PYTHON_FILE and path.is_file():
        return load_team(find_agent_reference(path))
    if path.is_dir():
        path /= TEAM_CHAMPION if (path / TEAM_CHAMPION).exists() else "champion.json"
    return _make_network_team(get_source_name(text), load_network(path))


def _import_team(reference: str) -> GhostTeam:
    imported = import_object(reference)
    if isinstance(imported, Network | GhostTeam):
        return load_team(imported)
    if imported is None:
        raise InputError(f"{reference} is None; expected a ghost team")
    return GhostTeam(get_source_name(reference), get_import_reference(reference), custom=imported)


def _make_network_team(name: str, network: Network) -> GhostTeam:
    if network.side != "ghosts":
        raise InputError(f"{name} plays Ms. Pac-Man; expected a ghost team")
    return GhostTeam(name, network.as_text(name), network)
