"""The options of a game. This module does not import numba, so `--help` stays fast."""

import os
from collections.abc import Mapping, Sequence
from enum import IntEnum
from typing import Annotated, Any, NamedTuple

import msgspec
from msgspec import Meta

from pacman_env.mazes.pools import is_generated, is_pool, validate_maze_count
from pacman_env.players import get_player_loader
from pacman_env.utils.errors import InputError, validate_choice
from pacman_env.utils.player_spec import PlayerKind, parse_player_spec
from pacman_env.utils.plugins import require_trusted

MAX_TICKS = 24_000
TICKS_PER_SECOND = 25
MAX_MAZES = 16  # entries in a list of mazes; a pool is one entry
MAX_MODULES = 32
ARCADE_MAZES = ("1", "2", "3", "4")
MODES = ("blended", "interleaved")
MAZE_ORDERS = ("listed", "random")


class RuleSet(NamedTuple):
    """The parameters that differ between rule sets.

    Attributes:
        lives: The initial number of lives.
        has_extra_life: Whether reaching `EXTRA_LIFE_SCORE` awards a life.
        levels: The number of levels.
        level_ticks: The time limit of a level, in ticks.
        skips_slow_levels: Whether reaching that limit awards half the points of the remaining pills and starts the
            next level. Otherwise it ends the game.
    """

    lives: int
    has_extra_life: bool
    levels: int
    level_ticks: int
    skips_slow_levels: bool


RULE_SETS = {
    "one-life": RuleSet(lives=1, has_extra_life=False, levels=4, level_ticks=8_000, skips_slow_levels=False),
    "four-maze": RuleSet(lives=3, has_extra_life=True, levels=4, level_ticks=MAX_TICKS, skips_slow_levels=False),
    "competition": RuleSet(lives=3, has_extra_life=True, levels=16, level_ticks=3_000, skips_slow_levels=True),
}


class Team(IntEnum):
    """The scripted ghost teams."""

    LEGACY = 0
    RANDOM = 1
    AGGRESSIVE = 2
    STARTER = 3


SCRIPTED_TEAMS = tuple(team.name.lower() for team in Team)
SHIPPED_TEAMS = ("champion-ghosts",)
_BUILT_IN_TEAMS = SCRIPTED_TEAMS + SHIPPED_TEAMS
FALLBACK_TEAM = "aggressive"  # replaces a team that is not scripted in simulated copies of a game
TEAM_HELP = f"{', '.join(_BUILT_IN_TEAMS)}, an evolved team's file or run, module:name or file.py"


class GameOptions(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    """The variant of the game to play. The defaults are those of the published scores.

        GameOptions(rules="four-maze", mazes=[1, 2, "mine.txt"], maze_order="random")

    Args:
        mode: "blended", or "interleaved", in which ghosts stay in the lair while any ghost is edible.
        rules: The rule set: "one-life", "four-maze" or "competition".
        ghosts: The ghost team, as any source that `agents.load_team` accepts.
        mazes: One maze or a list of up to 16. Each is an arcade maze from 1 to 4, a path, the text of a maze,
            `random:SEED`, or a pool such as `random:0-999`.
        maze_order: "listed" to cycle through `mazes`, or "random" to sample each level's maze from the game's seed.

    Raises:
        InputError: If a name is unknown, or `mazes` is empty, exceeds its limit or has a maze that no level uses.
    """

    mode: Annotated[str, Meta(description="ghost mode: blended or interleaved")] = "blended"
    rules: Annotated[str, Meta(description=f"rule set: {', '.join(RULE_SETS)}")] = "one-life"
    ghosts: Annotated[str, Meta(description=f"ghost team: {TEAM_HELP}")] = "legacy"
    mazes: Annotated[
        tuple[str, ...],
        Meta(description="1 to 4 for the arcade mazes, text or .lay files, random:SEED, or a pool like random:0-999"),
    ] = ARCADE_MAZES
    maze_order: Annotated[
        str, Meta(description="listed cycles through the mazes; random samples each level's maze from the game's seed")
    ] = "listed"

    def __post_init__(self) -> None:
        self.mode = validate_choice(self.mode, MODES, "mode")
        self.rules = validate_choice(self.rules, RULE_SETS, "rule set")
        self.ghosts = get_team_source(self.ghosts)
        self.maze_order = validate_choice(self.maze_order, MAZE_ORDERS, "maze order")
        mazes = self.mazes if isinstance(self.mazes, list | tuple) else [self.mazes]
        self.mazes = tuple(map(_get_maze_source, mazes))
        if not 1 <= len(self.mazes) <= MAX_MAZES:
            raise InputError(f"mazes must list 1 to {MAX_MAZES} mazes, not {len(self.mazes)}")
        level_count = None if self.draws_mazes else RULE_SETS[self.rules].levels
        validate_maze_count(self.mazes, level_count, self.rules)

    @property
    def draws_mazes(self) -> bool:
        """Whether each level's maze is sampled from the game's seed. It always is if `mazes` includes a pool."""
        return self.maze_order == "random" or any(map(is_pool, self.mazes))

    def __repr__(self) -> str:
        values = msgspec.structs.asdict(self)
        values["mazes"] = tuple("<drawing>" if "\n" in maze else maze for maze in self.mazes)
        if is_network_text(self.ghosts):
            values["ghosts"] = f"<{get_source_name(self.ghosts)}>"
        arguments = ", ".join(f"{name}={value!r}" for name, value in values.items())
        return f"{type(self).__name__}({arguments})"


def get_game_fields(options: GameOptions) -> dict[str, Any]:
    """Return the `GameOptions` fields of `options` by name, without the fields that a subclass adds."""
    return {name: getattr(options, name) for name in GameOptions.__struct_fields__}


def replace_options(options: GameOptions, changes: Mapping[str, Any]) -> GameOptions:
    """Return a `GameOptions` with the game fields of `options`, overridden by `changes`.

    Raises:
        InputError: If a key of `changes` is not a game option, or the resulting options are invalid.
    """
    fields = get_game_fields(options)
    for name, value in changes.items():
        fields[validate_choice(name, GameOptions.__struct_fields__, "game option")] = value
    return GameOptions(**fields)


def describe_game(mode: str, rules: str, ghosts: str, mazes: Sequence[str], maze_order: str) -> str:
    """Return a description such as `blended one-life, legacy ghosts, mazes 1 2 3 4`.

    `mode`, `rules` and `maze_order` are the fields of `GameOptions`. `ghosts` and `mazes` are display names.
    """
    team = ghosts if ghosts.endswith("ghosts") else f"{ghosts} ghosts"
    description = f"{mode} {rules}, {team}"
    if mazes:
        noun = "mazes" if len(mazes) > 1 or any(map(is_pool, mazes)) else "maze"
        description += f", {noun} {' '.join(mazes)}"
        if maze_order == "random":
            description += " at random"
    return description


def get_team_source(team: object) -> str:
    """Return the string that identifies a ghost team in `GameOptions.ghosts`.

    Args:
        team: Any source that `agents.load_team` accepts. For a string or a path, no file or code is loaded.

    Raises:
        InputError: If `team` is not a built-in name, an inline network, an import reference or an existing path.
    """
    if not isinstance(team, str | os.PathLike | int | float | list | tuple | None):
        return str(get_player_loader().load_team(team).source)
    text = os.fspath(team) if isinstance(team, os.PathLike) else str(team)
    spec = parse_player_spec(text, _BUILT_IN_TEAMS)
    if spec.kind is PlayerKind.BUILT_IN and spec.text in _BUILT_IN_TEAMS:
        return f"./{text}" if isinstance(team, os.PathLike) else spec.text
    is_self_contained = spec.kind in (PlayerKind.INLINE_NETWORK, PlayerKind.REFERENCE)
    if is_self_contained or os.path.exists(text):  # noqa: PTH110 - it accepts any text
        return text
    raise InputError(f"unknown ghost team {team!r:.200}; choose from {TEAM_HELP}")


def validate_stored_team(source: str) -> str:
    """Return `source`, a ghost team that was read from a stored file.

    Raises:
        InputError: If `source` is a path, or references code that the user has not trusted.
    """
    if parse_player_spec(source, _BUILT_IN_TEAMS).is_storable:
        return str(require_trusted(source))
    raise InputError(
        f"a stored ghost team must be a built-in name, an import reference or an inline network, not {source!r:.200}"
    )


def get_scripted_team(source: str) -> str:
    """Return the team that controls a ghost without an action: `source` if it is scripted, or `FALLBACK_TEAM`."""
    return source if source in SCRIPTED_TEAMS else FALLBACK_TEAM


def is_network_text(source: object) -> bool:
    """Return whether `source` is an inline network, as JSON text."""
    return isinstance(source, str) and source.startswith("{")


def get_source_name(source: str) -> str:
    """Return a display name for the team or agent `source`: its base name, or the name stored in an inline network."""
    if not is_network_text(source):
        return os.path.basename(os.path.normpath(source))  # noqa: PTH119
    try:
        return str(msgspec.json.decode(source)["origin"]["name"])
    except msgspec.DecodeError, KeyError, TypeError:
        return "network"


def _get_maze_source(maze: object) -> str:
    text = str(maze)
    if isinstance(maze, os.PathLike) and (text in ARCADE_MAZES or is_generated(text)):
        return f"./{text}"  # a path object always names a file
    return text.lower() if is_generated(text) else text
