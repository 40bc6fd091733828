"""The setting `start_from`: the network to fine-tune, and the game that it was trained in."""

from collections.abc import Collection
from typing import Any

from agents.networks.network import Network, parse_network
from pacman_env.mazes.grid import validate_inline_mazes
from pacman_env.options import is_network_text, validate_stored_team
from pacman_env.utils.errors import InputError
from pacman_env.utils.files import prefix_errors


def embed_network(source: object, *, is_for_ghosts: bool) -> tuple[str, Network]:
    """Load the network that a run starts from.

    Args:
        source: Anything that `load_agent` accepts, or `load_team` for the ghosts.
        is_for_ghosts: Whether the run trains the ghosts.

    Returns:
        The text that the settings store, and the network with its origin.

    Raises:
        InputError: If `source` is not a network of that side.
    """
    if isinstance(source, str) and not source.strip():
        raise InputError(f"start_from must name an agent or a ghost team, not {source!r}")
    if isinstance(source, str) and is_network_text(source):
        with prefix_errors("start_from"):
            network = parse_network(source)
        text = network.as_text() if network.origin.keys() - {"name"} else source
    else:
        network = _load_network(source, is_for_ghosts)
        text = network.as_text()
    if (network.side == "ghosts") != is_for_ghosts:
        raise InputError(f"start_from is a network of the side {network.side}, but the run trains the other side")
    return text, network


def read_trained_game(network: Network, names: Collection[str]) -> dict[str, Any]:
    """Read the game options that a network was trained with.

    Args:
        network: The network, which may come from an untrusted file.
        names: The fields of `GameOptions` to read.

    Returns:
        The values that the network records, by name. `ghosts` lists every team that an agent was trained against.

    Raises:
        InputError: If a value names another file, or code that is not trusted.
    """
    game = {name: value for name, value in network.game.items() if name in names}
    if network.side == "ghosts":
        game.pop("ghosts", None)
    with prefix_errors("the game of start_from"):
        if "mazes" in game:
            game["mazes"] = _as_strings(game["mazes"])
            validate_inline_mazes(game["mazes"])
        if "ghosts" in game:
            training_settings = network.origin.get("settings")
            teams = training_settings["ghosts"] if isinstance(training_settings, dict) else game["ghosts"]
            game["ghosts"] = tuple(map(validate_stored_team, _as_strings(teams)))
    return game


def _load_network(source: object, is_for_ghosts: bool) -> Network:
    from agents.agent import load_agent
    from agents.teams import load_team

    player = load_team(source) if is_for_ghosts else load_agent(source)
    if not player.network or getattr(player, "budget", None):
        raise InputError(f"training can start only from a network, which {player.name} is not")
    return player.network


def _as_strings(value: Any) -> tuple[str, ...]:
    return tuple(map(str, value if isinstance(value, list | tuple) else [value]))
