"""The entry point `pacman-evolution`, which lists the commands and dispatches to them."""

import ast
import importlib
import importlib.util
import re
import sys
from pathlib import Path

from pacman_env.utils.commands import PROGRAM, get_command_name, use_program_name
from pacman_env.utils.errors import InputError, validate_choice
from pacman_env.utils.provenance import __version__

COMMANDS = {
    "Agents": ("agents.play", "agents.watch", "agents.evaluate", "agents.tournament"),
    "Training": ("evolution.train", "evolution.ppo", "evolution.study", "evolution.report"),
    "MAP-Elites": ("evolution.illuminate", "evolution.compare", "evolution.elite", "evolution.adapt"),
    "Replays": ("replays.play", "replays.verify", "replays.export", "replays.heatmap"),
}
"""The modules of the commands, by their heading in `--help`."""


def main() -> None:
    """Run the command that the first argument names, or print the list of commands or the version."""
    first_argument = sys.argv[1] if len(sys.argv) > 1 else "--help"
    if first_argument in ("-h", "--help"):
        print(_format_help())
        return
    if first_argument == "--version":
        print(__version__)
        return
    module_names = {get_command_name(module_name): module_name for group in COMMANDS.values() for module_name in group}
    try:
        command_name = validate_choice(first_argument, module_names, "command")
    except InputError as error:
        sys.exit(f"error: {error}")
    del sys.argv[1]
    with use_program_name(PROGRAM):
        importlib.import_module(module_names[command_name]).main()


def _format_help() -> str:
    lines = [f"usage: {PROGRAM} COMMAND [--help] ..."]
    for heading, module_names in COMMANDS.items():
        lines += ["", heading]
        for module_name in module_names:
            lines.append(f"  {get_command_name(module_name):<12}{_read_summary(module_name)}")
    return "\n".join(lines)


def _read_summary(module_name: str) -> str:
    """Return the first sentence of a module's docstring. The file is parsed, as importing every command is slow."""
    spec = importlib.util.find_spec(module_name)
    source = Path(getattr(spec, "origin", "")).read_bytes()
    docstring = " ".join(str(ast.get_docstring(ast.parse(source))).split())
    return re.split(r"(?<!Ms)\.(?: |$)", docstring)[0]
