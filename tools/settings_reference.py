"""Write the manual's settings tables from the settings classes: python -m tools.settings_reference"""

import re
from collections.abc import Container
from pathlib import Path
from typing import Any

import msgspec
from msgspec import inspect

from agents.tournaments.settings import TournamentSettings
from evolution.modular.methods import METHODS, TrainSettings
from evolution.ppo import PPOSettings
from evolution.qd.settings import SearchSettings
from pacman_env.options import GameOptions
from pacman_env.utils.files import write_file

PAGE = Path(__file__).parents[1] / "docs/reference/settings.md"

_INTRODUCTION = """# Settings

A setting is a keyword argument in Python, a key in a settings file, and a flag with `-` in place of `_`.
`python -m tools.settings_reference` generates this page from the settings classes."""
_TYPE_NAMES: dict[type, str] = {
    inspect.BoolType: "bool",
    inspect.IntType: "int",
    inspect.FloatType: "float",
    inspect.StrType: "str",
    inspect.ListType: "list",
    inspect.VarTupleType: "list",
    inspect.DictType: "table",
}
_STATED_DEFAULT = re.compile(r"\s*\(default: (.*)\)$")


def render_page() -> str:
    """Return the page as Markdown."""
    game_fields = GameOptions.__struct_fields__
    training_fields = TrainSettings.__struct_fields__
    sections = [
        _INTRODUCTION,
        "## The game\n\n`GameOptions`. Every command and environment that plays the game accepts these.",
        _render_table(GameOptions),
        "## Training\n\n`TrainSettings` and `evolution.train`. `ghosts` may be a list of teams.",
        _render_table(TrainSettings, excluded=game_fields),
    ]
    for method in ("credit", "neat"):
        sections.append(f"### Options of `{method}`\n\nThese are flags, or entries of `parameters`.")
        sections.append(_render_table(METHODS[method].Options, excluded=training_fields))
    sections += [
        "## PPO\n\n`PPOSettings` and `evolution.ppo`.",
        _render_table(PPOSettings, excluded=game_fields),
        "## MAP-Elites\n\n`SearchSettings`, `illuminate` and `evolution.illuminate`. A domain overrides some of these "
        "defaults, and\n`evolution.illuminate DOMAIN --help` shows its defaults and its own options.",
        _render_table(SearchSettings),
        "## Tournaments\n\n`run_tournament` and `agents.tournament`.",
        _render_table(TournamentSettings, excluded=game_fields),
    ]
    return "\n\n".join(sections) + "\n"


def _render_table(cls: type[msgspec.Struct], excluded: Container[str] = ()) -> str:
    struct_info: Any = inspect.type_info(cls)
    rows = [_render_row(field) for field in struct_info.fields if field.name not in excluded]
    return "\n".join(["| Name | Type | Default | Meaning |", "|---|---|---|---|", *rows])


def _render_row(field: Any) -> str:
    meaning = field.type.extra_json_schema["description"]
    default = ""
    if match := _STATED_DEFAULT.search(meaning):
        default = match[1]
        meaning = meaning[: match.start()]
    elif isinstance(field.default, tuple):
        default = " ".join(map(str, field.default))
    elif field.default not in (None, msgspec.NODEFAULT):
        default = str(field.default)
    return f"| `{field.name}` | {_describe_type(field.type.type)} | {default} | {meaning} |"


def _describe_type(type_info: Any) -> str:
    if isinstance(type_info, inspect.Metadata):
        return _describe_type(type_info.type)
    if isinstance(type_info, inspect.UnionType):
        members = [member for member in type_info.types if not isinstance(member, inspect.NoneType)]
        return " or ".join(map(_describe_type, members))
    return _TYPE_NAMES[type(type_info)]


if __name__ == "__main__":
    write_file(PAGE, render_page())
