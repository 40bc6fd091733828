"""The flags of the commands that run a domain, and the domain and search settings that those flags select."""

import argparse
import re
import sys
from collections.abc import Iterable, Mapping
from typing import Any

from evolution.domains.registry import BUILT_IN_DOMAINS, find_domain
from evolution.qd.domain import Domain, build_domain, get_default_settings
from evolution.qd.guards import wrap_errors
from evolution.qd.settings import EMITTER_HELP, SearchSettings
from evolution.runs.command import add_format_flag, add_run_flags, add_scheduler_flag, collect_settings_layers
from pacman_env.utils.errors import InputError
from pacman_env.utils.plugins import import_object, strip_reference_directories
from pacman_env.utils.settings import add_flags, normalize_keys

_OPTION_DEST_PREFIX = "option "  # distinguishes a domain's options in the argparse namespace


class _FlagPrefixer:
    """A proxy for a parser that inserts `flag_prefix` into the flags in `conflicting_names`."""

    def __init__(self, parser: Any, conflicting_names: Iterable[str], flag_prefix: str, dest_prefix: str = "") -> None:
        self._parser = parser
        self._conflicting_names = set(conflicting_names)
        self._flag_prefix = flag_prefix
        self._dest_prefix = dest_prefix

    def add_argument(self, flag: str, **keywords: Any) -> None:
        bare_flag = flag.removeprefix("--")
        name = bare_flag.replace("-", "_")
        if name in self._conflicting_names:
            flag = f"--{self._flag_prefix}{bare_flag}"
        self._parser.add_argument(flag, dest=self._dest_prefix + name, metavar=name.upper(), **keywords)


class _AmbiguousFlagAction(argparse.Action):
    def __call__(self, _parser: Any, _namespace: Any, _values: Any, flag: str | None = None) -> None:
        name = str(flag).removeprefix("--")
        raise InputError(
            f"{flag} is both a search setting and an option of this domain; write --search-{name} or --option-{name}"
        )


def add_domain_flags(parser: argparse.ArgumentParser) -> None:
    """Add the domain argument, the search settings, the run flags and the options of the domain in `sys.argv[1]`.

    An option that has the name of another flag becomes `--option-NAME`. A search setting that has the name of an
    option becomes `--search-NAME`.

    Args:
        parser: The command's parser.

    Raises:
        InputError: If `sys.argv[1]` is neither a flag nor a domain.
    """
    parser.add_argument(
        "domain", help=f"the first argument: {', '.join(BUILT_IN_DOMAINS)}, an installed plug-in, or module:name"
    )
    has_domain_argument = len(sys.argv) > 1 and not sys.argv[1].startswith("-")
    cls = find_domain(sys.argv[1])[1] if has_domain_argument else Domain
    ambiguous_names = set(SearchSettings.__struct_fields__) & set(cls.Options.__struct_fields__)
    search_flags = _FlagPrefixer(parser, ambiguous_names, "search-")
    defaults = get_default_settings(cls)
    add_flags(search_flags, SearchSettings, defaults)
    search_flags.add_argument(
        "--emitter", nargs="+", default=argparse.SUPPRESS, help=f"{EMITTER_HELP} (default: {defaults['emitter']})"
    )
    add_run_flags(parser)
    add_scheduler_flag(parser)
    add_format_flag(parser)
    if has_domain_argument:
        existing_names = {flag.replace("-", "_") for flag in re.findall(r"--([\w-]+)", parser.format_usage())}
        reserved_names = {"help", *ambiguous_names, *existing_names}
        group = parser.add_argument_group(f"options of {sys.argv[1]}", cls.__doc__)
        add_flags(_FlagPrefixer(group, reserved_names, "option-", _OPTION_DEST_PREFIX), cls.Options)
    for name in ambiguous_names:
        flag = f"--{name.replace('_', '-')}"
        parser.add_argument(
            flag, nargs="*", action=_AmbiguousFlagAction, default=argparse.SUPPRESS, help=argparse.SUPPRESS
        )


def build_domain_from_args(args: argparse.Namespace) -> tuple[str, Domain, dict[str, Any]]:
    """Build the domain that a command line selects.

    Args:
        args: The parsed flags of `add_domain_flags`.

    Returns:
        The domain's name, the domain, and the search settings from the flags, settings file, preset and resumed run.

    Raises:
        InputError: If the domain is unknown, or a settings file or an option is invalid.
    """
    name, cls = find_domain(args.domain)
    option_flags = {
        key.removeprefix(_OPTION_DEST_PREFIX): value
        for key, value in vars(args).items()
        if key.startswith(_OPTION_DEST_PREFIX)
    }
    stored_layer, *explicit_layers = collect_settings_layers(args, SearchSettings, cls.presets, cls.settings_rules)
    explicit_layers.append({"options": option_flags})
    if name == "gym":
        _trust_environment_modules(explicit_layers)
    domain, search_settings = build_domain_from_layers(name, cls, [stored_layer, *explicit_layers])
    return name, domain, search_settings


def build_domain_from_layers(
    name: str, cls: type[Domain], layers: Iterable[Mapping[str, Any]]
) -> tuple[Domain, dict[str, Any]]:
    """Merge layers of settings, and build the domain from the options among them.

    Args:
        name: The domain's name.
        cls: The domain's class.
        layers: The settings, in order of increasing precedence. An option is in the table `options`, or at the top
            level if no search setting has the same name.

    Returns:
        The domain, and the merged search settings.

    Raises:
        InputError: If a layer is for another domain, or an option is invalid.
    """
    search_settings: dict[str, Any] = {}
    options: dict[str, Any] = {}
    top_level_options = set(cls.Options.__struct_fields__) - {*SearchSettings.__struct_fields__, "domain", "options"}
    for layer in layers:
        _validate_layer(layer, name, cls)
        options |= normalize_keys(layer.get("options", {}))
        for key, value in layer.items():
            if key in top_level_options:
                options[key] = value
            elif key not in ("domain", "options"):
                search_settings[key] = value
    sources = search_settings.get("start_from") or ()
    if not isinstance(sources, list | tuple):
        sources = [sources]
    if sources and all(isinstance(source, str) for source in sources):
        search_settings["start_from"], options = wrap_errors(cls.resolve_start_from)(sources, options)
    return build_domain(cls, options), search_settings


def _validate_layer(layer: Mapping[str, Any], domain_name: str, cls: type[Domain]) -> None:
    layer_domain = str(layer.get("domain", domain_name))
    is_same_name = strip_reference_directories(layer_domain).lower() == strip_reference_directories(domain_name).lower()
    if not is_same_name and not layer_domain.endswith(f":{cls.__qualname__}"):
        raise InputError(f"these settings are for the domain {layer_domain}, not {domain_name}")
    options = layer.get("options", {})
    if not isinstance(options, dict):
        raise InputError(f"options must be a table, written under [options], not {options!r:.60}")


def _trust_environment_modules(layers: Iterable[Mapping[str, Any]]) -> None:
    """Import the module of each `env` option. Naming it in a flag or a settings file marks it as trusted."""
    from evolution.domains.gym_policy import get_module_reference

    for layer in layers:
        options = layer.get("options")
        for table in (layer, normalize_keys(options) if isinstance(options, dict) else {}):
            if module_reference := get_module_reference(str(table.get("env", ""))):
                import_object(module_reference)
