"""Evolve an agent, a ghost team or both. With no arguments: an agent, by the method splits, in a new directory."""

import argparse
from functools import partial

import msgspec

from evolution.modular.base import TopLevelOptions
from evolution.modular.methods import METHODS, PRESETS, TrainSettings, merge_settings_layers, parse_parameters
from evolution.modular.run_files import CHAMPION_FILE
from evolution.modular.settings import CommonSettings
from evolution.modular.settings_rules import GAME_SETTINGS_RULES
from evolution.runs.command import add_resume_hint, add_run_flags, collect_settings_layers, quote_path
from evolution.runs.directory import create_run_directory
from pacman_env.utils.commands import CommandParser, format_command_line, print_json, run_command
from pacman_env.utils.plugins import get_short_name, import_object, is_reference
from pacman_env.utils.settings import add_flags
from pacman_env.utils.workers import resolve_worker_count


def run(args: argparse.Namespace) -> None:
    """Train with the settings in `args`, and print the champion's report."""
    from evolution.modular.training import resolve_settings, train

    settings = resolve_settings(_read_settings(args), is_resumed=args.resume)
    workers = resolve_worker_count(args.workers)
    side_prefix = "" if settings.side == "pacman" else f"{settings.side}-"
    run_directory = args.out or create_run_directory(f"{side_prefix}{settings.mode}-{get_short_name(settings.method)}")
    with add_resume_hint("evolution.train", run_directory):
        result = train(
            settings,
            run_directory,
            workers=workers,
            resume=args.resume,
            allow_code_change=args.allow_code_change,
            progress=not args.json,
        )
    if args.json:
        print_json({"out": str(run_directory), **msgspec.structs.asdict(result.fresh)})
        return
    title = "The champion"
    watch_arguments = quote_path(run_directory / CHAMPION_FILE)
    if settings.is_for_ghosts:
        title = "The ghosts' champion, with the agent's scores and the team's modules"
        watch_arguments = f"--ghosts {watch_arguments}"
    print(f"{title}, on held-out games:\n{result.fresh}")
    if settings.side == "both":
        report_command = f"{format_command_line('evolution.report')} {quote_path(run_directory)}"
        print(f"See each generation against the other side's:\n  {report_command}")
        watch_arguments += f" --ghosts {quote_path(run_directory)}"
    print(f"Watch it play:\n  {format_command_line('agents.watch')} {watch_arguments}")


def _read_settings(args: argparse.Namespace) -> TrainSettings:
    """Merge the sources of settings. The flag of an option that is stored in `parameters` is added to those."""
    *lower_layers, flags = collect_settings_layers(args, TrainSettings, PRESETS, GAME_SETTINGS_RULES)
    values = {name: value for layer in (*lower_layers, flags) for name, value in layer.items()}
    option_names = {*args.option_names, *_list_shadowed_settings(values.get("method"))}
    option_texts = [f"{name}={value}" for name, value in vars(args).items() if name in option_names]
    if option_texts:
        flags = {name: value for name, value in flags.items() if name not in option_names}
        flags["parameters"] = parse_parameters(values.get("parameters", ())) | parse_parameters(option_texts)
    return merge_settings_layers([*lower_layers, flags])


def _list_shadowed_settings(method: object) -> list[str]:
    """Return the method's options that share a flag with another method's, such as credit's `hot_steps`."""
    options_class = _get_options_class(method)
    if options_class is None or issubclass(options_class, TopLevelOptions):
        return []
    top_level_names = set(TrainSettings.__struct_fields__) - set(CommonSettings.__struct_fields__)
    return [name for name in options_class.__struct_fields__ if name in top_level_names]


def _get_options_class(method: object) -> type[msgspec.Struct] | None:
    """Return None for an invalid method, which the settings report."""
    built_ins = {name.lower(): cls for name, cls in METHODS.items()}
    cls = import_object(str(method)) if is_reference(method) else built_ins.get(str(method).strip().lower())
    options_class = getattr(cls, "Options", None)
    return options_class if isinstance(options_class, type) and issubclass(options_class, msgspec.Struct) else None


def _add_option_flags(parser: argparse.ArgumentParser, method: str) -> None:
    """Add a flag for each of the method's options that has none yet."""
    options_class = _get_options_class(method)
    option_names = parser.get_default("option_names")
    existing_names = {*TrainSettings.__struct_fields__, *vars(parser.parse_args([])), *option_names, "help"}
    fields = [
        (field.name, field.type, field.default)
        for field in (msgspec.structs.fields(options_class) if options_class else ())
        if field.name not in existing_names
    ]
    if fields:
        group = parser.add_argument_group(f"options of the method {get_short_name(method)}")
        add_flags(group, msgspec.defstruct("Options", fields, kw_only=True))
        parser.set_defaults(option_names=[*option_names, *(name for name, _, _ in fields)])


def _find_method_flag() -> str | None:
    """Return the value of `--method`, which is needed before the parser is complete."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--method", nargs="?")
    method: str | None = parser.parse_known_args()[0].method
    return method


def main() -> None:
    """Parse the command line, and train."""
    parser = CommandParser("evolution.train", __doc__)
    add_flags(parser, TrainSettings)
    add_run_flags(parser)
    parser.set_defaults(option_names=[])
    for name, cls in METHODS.items():
        if cls.Options and not issubclass(cls.Options, TopLevelOptions):
            _add_option_flags(parser, name)
    if (method := _find_method_flag()) and is_reference(method):
        parser.add_deferred_flags = partial(_add_option_flags, method=method)
    run_command(parser, run)


if __name__ == "__main__":
    main()
