"""The flags that all long-running commands share, and the precedence of their settings sources."""

import argparse
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec

from evolution.runs.directory import require_run
from evolution.runs.settings_files import SettingsRules, read_run_settings, read_settings_file
from pacman_env.utils.commands import FIGURE_FORMATS, format_command_line
from pacman_env.utils.directories import list_content
from pacman_env.utils.errors import InputError, quote_argument, validate_choice
from pacman_env.utils.plugins import require_trusted
from pacman_env.utils.settings import get_explicit_flags
from pacman_env.utils.workers import WORKERS_HELP


def add_run_flags(parser: argparse.ArgumentParser) -> None:
    """Add the flags for a run's settings sources, output directory and execution to `parser`."""
    parser.add_argument("--preset", help="a named set of settings: 'paper' for the published procedure and budget")
    parser.add_argument("--config", type=Path, metavar="FILE.toml", help="a settings file; flags override it")
    parser.add_argument("--out", type=Path, metavar="DIR", help="the run directory (default: a new one under runs/)")
    parser.add_argument("--resume", action="store_true", help="continue the run in --out, or extend its budget")
    add_code_change_flag(parser)
    parser.add_argument("--workers", type=int, help=WORKERS_HELP)
    parser.add_argument("--json", action="store_true", help="print only the result, as JSON")


def add_code_change_flag(parser: argparse.ArgumentParser) -> None:
    """Add `--allow-code-change` to `parser`."""
    help_text = "continue although your code has changed; provenance.json records the change"
    parser.add_argument("--allow-code-change", action="store_true", help=help_text)


def add_scheduler_flag(parser: argparse.ArgumentParser) -> None:
    """Add `--scheduler`, the address of a Dask cluster, to `parser`."""
    parser.add_argument("--scheduler", metavar="ADDRESS", help="run on this Dask cluster, such as tcp://host:8786")


def add_format_flag(parser: argparse.ArgumentParser) -> None:
    """Add `--format`, the file format of figures, to `parser`."""
    help_text = "the file format of the figures (default: png)"
    parser.add_argument("--format", type=str.lower, choices=FIGURE_FORMATS, default="png", help=help_text)


def collect_settings_layers(
    args: argparse.Namespace,
    settings_type: type[msgspec.Struct],
    presets: Mapping[str, Mapping[str, Any]],
    rules: SettingsRules,
) -> list[Mapping[str, Any]]:
    """Read the settings of a command from all its sources.

    Args:
        args: The parsed flags, including those of `add_run_flags`.
        settings_type: The class whose fields are the settings.
        presets: The settings of each preset, by name.
        rules: Migrates the stored settings, and resolves the paths in `--config`.

    Returns:
        The settings of the resumed run, the preset, the settings file and the flags, in order of increasing precedence.

    Raises:
        InputError: If a source cannot be read, the preset is unknown, or the resumed run needs untrusted code.
    """
    if args.resume and not args.out:
        raise InputError("--resume needs --out DIR, the directory of the run to continue")
    flag_settings = get_explicit_flags(args, settings_type)
    file_settings = read_settings_file(args.config, rules) if args.config else {}
    file_preset = file_settings.pop("preset", None)
    resumed_settings = {}
    if args.resume:
        require_run(args.out)
        overrides = flag_settings | file_settings
        stored = read_run_settings(args.out, rules)
        resumed_settings = require_trusted({name: value for name, value in stored.items() if name not in overrides})
    preset_settings = get_preset_settings(args.preset or file_preset, presets)
    return [resumed_settings, preset_settings, file_settings, flag_settings]


def get_preset_settings(name: object, presets: Mapping[str, Mapping[str, Any]]) -> Mapping[str, Any]:
    """Look up a preset.

    Args:
        name: The preset's name, or None.
        presets: The settings of each preset, by name.

    Returns:
        The preset's settings, or an empty mapping if `name` is None.

    Raises:
        InputError: If `presets` does not contain `name`.
    """
    if not name:
        return {}
    if not presets:
        raise InputError(f"unknown preset {name!r}: this domain has no presets")
    return presets[validate_choice(name, presets, "preset")]


@contextmanager
def add_resume_hint(command: str, run_directory: Path) -> Iterator[None]:
    """Add the command line that resumes the run to a KeyboardInterrupt from the block.

    Args:
        command: The command's module, optionally followed by a space and its positional argument.
        run_directory: The run's directory. If it is empty, there is nothing to resume and no hint is added.
    """
    try:
        yield
    except KeyboardInterrupt:
        if not list_content(run_directory):
            raise
        module_name, _, positional_argument = command.partition(" ")
        words = [format_command_line(module_name)]
        if positional_argument:
            words.append(quote_argument(positional_argument))
        words += ["--out", quote_path(run_directory), "--resume"]
        raise KeyboardInterrupt(f"To continue: {' '.join(words)}") from None


def quote_path(path: Path) -> str:
    """Return `path` quoted as a shell argument."""
    return quote_argument(path.as_posix())
