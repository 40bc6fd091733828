"""The built-in methods by name, and the settings of a training run."""

import os
import reprlib
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import msgspec
from msgspec import Meta

from agents.networks.module_rules import parse_rules
from evolution.modular.base import Method, TopLevelOptions, list_top_level_options
from evolution.modular.evolution_strategy import StrategyMethod
from evolution.modular.islands import Islands
from evolution.modular.mm_neat import MM_NEAT_METHODS as MM_NEAT_METHODS
from evolution.modular.plain_neat import PlainNeat
from evolution.modular.policy_gradient import Credit
from evolution.modular.run_files import BUDGET_SETTINGS, FRONT_FILE
from evolution.modular.settings import (
    GHOST_OBJECTIVES,
    MAX_GENERATIONS,
    MAX_OBJECTIVES,
    MAX_OPPONENTS,
    MUTATION_SETTINGS,
    MUTATIONS,
    OBJECTIVES,
    SELECTIONS,
    SIDES,
    Blueprint,
    CommonSettings,
)
from evolution.modular.settings import NetworkSettings as NetworkSettings
from evolution.modular.splits import Splits
from evolution.modular.start_from import embed_network, read_trained_game
from pacman_env.options import MAX_MODULES, GameOptions, get_team_source
from pacman_env.sensors.names import resolve_ghost_sensors, resolve_sensor_set
from pacman_env.utils.errors import InputError, validate_choice
from pacman_env.utils.plugins import get_short_name, import_stored_object, is_reference
from pacman_env.utils.settings import make_settings, to_builtin_value

METHODS: dict[str, type[Method]] = {
    "splits": Splits,
    "islands": Islands,
    "credit": Credit,
    **MM_NEAT_METHODS,
    "neat": PlainNeat,
}
EVOLUTION_STRATEGY_METHODS = tuple(name for name, cls in METHODS.items() if issubclass(cls, StrategyMethod))
PRESETS = {
    "paper": {
        "method": "2M",
        "rules": "one-life",
        "ghosts": "legacy",
        "generations": 200,
        "population": 100,
        "games": 10,
    }
}


class _DefaultText(str):
    """A default that is distinguishable from an equal value that the user set."""

    __slots__ = ()


class _DefaultTuple(tuple[str, ...]):
    """As `_DefaultText`, for a tuple."""

    __slots__ = ()


def _list_generated_fields() -> list[tuple[str, Any, Any]]:
    """Return the name, type and default of the fields that `TrainSettings` adds to or changes in `CommonSettings`."""
    method_help = (
        f"the search algorithm: {', '.join(METHODS)} or module:name (default: splits, or islands with module rules)"
    )
    fields = {"method": (Annotated[str, Meta(description=method_help)], "")}
    for field in msgspec.structs.fields(CommonSettings):
        if field.name in GameOptions.__struct_fields__:
            marker_class: Any = _DefaultText if isinstance(field.default, str) else _DefaultTuple
            fields[field.name] = (field.type, marker_class(field.default))
    for cls in reversed(METHODS.values()):
        if cls.Options and issubclass(cls.Options, TopLevelOptions):
            fields |= {field.name: (field.type, field.default) for field in msgspec.structs.fields(cls.Options)}
    return [(name, field_type, default) for name, (field_type, default) in fields.items()]


if TYPE_CHECKING:
    _SettingsFields = CommonSettings
else:
    _SettingsFields = msgspec.defstruct("Settings", _list_generated_fields(), bases=(CommonSettings,), kw_only=True)


class TrainSettings(_SettingsFields, kw_only=True):
    """Everything that determines a training run. `python -m evolution.train --help` describes each setting.

    A setting that accepts `module:name` also accepts the function or class, and `start_from` accepts a `Network`.

        TrainSettings(method="MMD", ghosts=["legacy", "starter"], objectives=["ghost_score", survival], seed=1)
        TrainSettings(side="ghosts", against=["champion", "starter"])

    Raises:
        InputError: If a name is unknown, or a setting conflicts with another or has no effect on the method.
    """

    if TYPE_CHECKING:

        def __init__(self, **settings: Any) -> None: ...

    def __post_init__(self) -> None:
        self.side = validate_choice(self.side, SIDES, "side")
        if self.method:
            self.method = _parse_name(self.method, METHODS, "method")
        self._apply_start_from()
        self._resolve_game()
        self.method = self.method or ("islands" if self.module_rules else "splits")
        if self.is_for_ghosts:
            self.sensors = resolve_ghost_sensors(self.sensors)
        else:
            self.sensors = resolve_sensor_set(self.mode, self.sensors)
        # Settings may come from an untrusted file, so a reference is not loaded here. `resolve_settings` does that.
        method_class = METHODS.get(self.method, Method)
        self._resolve_operators(method_class)
        self._fill_in_defaults(method_class)
        self.validate_for_method(method_class)
        if method_class is not Method:
            self.reject_changes(self.find_unused_settings(method_class))

    def __repr__(self) -> str:
        changed = {name: value for name, value in msgspec.structs.asdict(self).items() if value != _DEFAULTS[name]}
        arguments = [f"{name}={reprlib.repr(value)}" for name, value in changed.items() if value not in ((), {})]
        return f"TrainSettings({', '.join(arguments)})"

    @property
    def method_class(self) -> type[Method]:
        """The class of `method`. Raises InputError if that is untrusted code, or is not a `Method`."""
        cls = METHODS.get(self.method) or import_stored_object(self.method)
        if not (isinstance(cls, type) and issubclass(cls, Method)):
            raise InputError(f"the method {self.method} must be a subclass of evolution.modular.Method")
        return cls

    @property
    def blueprint(self) -> Blueprint:
        """The structure of the method's initial networks."""
        if self.module_rules:
            return Blueprint(len(self.module_rules) + 1, "rules")
        return self.method_class.blueprint

    def make_ghost_settings(self, parameters: dict[str, Any]) -> TrainSettings:
        """Return the ghosts' settings in a run of both sides, with default sensors, module rules and objectives.

        `parameters` replaces the setting of that name, so that it can omit those of Ms. Pac-Man's objectives.
        """
        pacman_only = ("ghosts", "hall_size", "hall_opponents", "sensors", "module_rules", "start_from", "objectives")
        shared = {name: value for name, value in msgspec.structs.asdict(self).items() if name not in pacman_only}
        # `against` needs a placeholder, although such a run sets the opponents of each generation.
        ghost_only = {"side": "ghosts", "against": self.against or ("random",), "parameters": parameters}
        return make_settings(TrainSettings, shared | ghost_only)

    def validate_for_method(self, method_class: type[Method]) -> None:
        """Let `method_class` complete the settings, and raise InputError for those that it cannot run."""
        if self.module_rules and not method_class.accepts_module_rules:
            method_names = ", ".join(name for name, cls in METHODS.items() if cls.accepts_module_rules)
            raise InputError(f"module rules need one of the methods {method_names}, not {self.method}")
        method_class.complete_settings(self)
        rule_count = len(parse_rules(self.module_rules, self.sensor_names, self.mazes))
        if rule_count >= MAX_MODULES:
            raise InputError(f"module_rules must have at most {MAX_MODULES - 1} rules, not {rule_count}")
        if self.population * self.games > method_class.max_games_per_batch:
            raise InputError(
                f"population {self.population:,} times games {self.games:,} "
                f"is over the limit of {method_class.max_games_per_batch:,}"
            )

    def find_unused_settings(self, method_class: type[Method]) -> dict[str, str]:
        """Return, by name, the reason for each setting that neither `method_class` nor a mutation reads."""
        other_options = set(_TOP_LEVEL_OPTIONS) - set(list_top_level_options(method_class.Options, self))
        reasons = dict.fromkeys([*other_options, *method_class.unused_settings], f"on the method {self.method}")
        for mutation, names in MUTATION_SETTINGS.items():
            if mutation not in (self.mutations or ()):
                reasons |= dict.fromkeys(names, f"on the method {self.method} without the mutation {mutation}")
        if not method_class.blueprint.module_mutations.strip("S"):
            reasons["module_chance"] = f"on the method {self.method}, which has no module mutation"
        return reasons

    def list_changed_settings(self, names: Collection[str]) -> list[str]:
        """Return those of `names` whose value is not the default."""
        defaults = _DEFAULTS | dict(METHODS.get(self.method, Method).default_settings)
        return [name for name in sorted(names) if getattr(self, name) not in (_DEFAULTS[name], defaults[name])]

    def reject_changes(self, reasons: Mapping[str, str]) -> None:
        """Raise InputError if a setting in `reasons`, which explains why it has no effect, has been changed."""
        for name in self.list_changed_settings(reasons):
            raise InputError(f"the setting {name} has no effect {reasons[name]}")

    def _apply_start_from(self) -> None:
        """Embed the network, so that the run needs no other file, and take from it the settings that were not set."""
        if self.start_from is None:
            return
        self.start_from, network = embed_network(self.start_from, is_for_ghosts=self.is_for_ghosts)
        unset_names = [name for name in GameOptions.__struct_fields__ if _is_unset(getattr(self, name))]
        for name, value in read_trained_game(network, unset_names).items():
            setattr(self, name, value)
        self.sensors = self.sensors or network.sensors
        if not self.method or (self.method in METHODS and METHODS[self.method].accepts_module_rules):
            self.module_rules = self.module_rules or network.rules

    def _resolve_game(self) -> None:
        teams = [get_team_source(team) for team in _as_sequence(self.ghosts) or [""]]
        self.against = tuple(map(_format_agent, _as_sequence(self.against)))
        if self.is_for_ghosts and not self.against:
            self.against = ("builtin:champion",)
        for name, opponents in (("ghosts", teams), ("against", self.against)):
            if len(opponents) > MAX_OPPONENTS:
                raise InputError(f"{name} must have at most {MAX_OPPONENTS} opponents, not {len(opponents)}")
        if self.side == "pacman" and self.against:
            raise InputError("the setting against is for the side ghosts or both; the side pacman plays against ghosts")
        if self.is_for_ghosts and teams != [_DEFAULTS["ghosts"]]:
            raise InputError("the setting ghosts has no effect on the side ghosts, whose opponents are in against")
        if self.side != "both":
            self.reject_changes(dict.fromkeys(("hall_size", "hall_opponents"), "unless the side is both"))
        self.ghosts = teams[0]  # GameOptions validates a single team
        super().__post_init__()
        self.ghosts = teams[0] if len(teams) == 1 else tuple(teams)

    def _resolve_operators(self, method_class: type[Method]) -> None:
        has_default_objectives = self.objectives is OBJECTIVES
        if has_default_objectives and self.is_for_ghosts and "objectives" not in method_class.unused_settings:
            self.objectives = GHOST_OBJECTIVES
        self.objectives = tuple(_parse_name(name, None, "objective") for name in _as_sequence(self.objectives))
        if not 1 <= len(self.objectives) <= MAX_OBJECTIVES:
            raise InputError(f"objectives must have 1 to {MAX_OBJECTIVES} entries, not {len(self.objectives)}")
        column_names = [get_short_name(name) for name in self.objectives]
        for name, column_name in zip(self.objectives, column_names, strict=True):
            if column_names.count(column_name) > 1:
                raise InputError(f"two objectives have the same name, {column_name}")
            if is_reference(name) and column_name in ("file", "score"):
                raise InputError(f"the objective {name} needs another name: {FRONT_FILE} has a column {column_name}")
        if self.mutations is not None:
            self.mutations = tuple(_parse_name(name, MUTATIONS, "mutation") for name in _as_sequence(self.mutations))
        self.selection = _parse_name(self.selection, SELECTIONS, "selection")
        self.parameters = parse_parameters(self.parameters)

    def _fill_in_defaults(self, method_class: type[Method]) -> None:
        defaults = dict(method_class.default_settings)
        if self.minutes:
            defaults["generations"] = MAX_GENERATIONS
        for name, default in defaults.items():
            if getattr(self, name) is None:
                setattr(self, name, default)
        for name in ("generations", "minutes", "games"):
            value = getattr(self, name)
            if isinstance(value, int | float) and value <= 0:
                raise InputError(f"{name} must be positive, not {value!r}")


_DEFAULTS = {field.name: field.default for field in msgspec.structs.fields(TrainSettings)}
_TOP_LEVEL_OPTIONS = [name for name in _DEFAULTS if name not in CommonSettings.__struct_fields__]


def merge_settings_layers(layers: Sequence[Mapping[str, Any]]) -> TrainSettings:
    """Build settings from several sources.

    Args:
        layers: Values by name, from the lowest precedence to the highest. A layer's `minutes` replace a lower
            layer's `generations`, and the reverse. `start_from` may be a `Network` or an `Agent`.

    Returns:
        The validated settings.

    Raises:
        InputError: If a name or a value is invalid.
    """
    values: dict[str, Any] = {}
    for layer in layers:
        if layer.keys() & BUDGET_SETTINGS:
            values = {name: value for name, value in values.items() if name not in BUDGET_SETTINGS}
        values |= layer
    if not isinstance(values.get("start_from"), str | os.PathLike | None):
        is_for_ghosts = validate_choice(values.get("side", "pacman"), SIDES, "side") == "ghosts"
        _, network = embed_network(values["start_from"], is_for_ghosts=is_for_ghosts)
        values["start_from"] = network.to_json()  # with its origin, which names its game
    return make_settings(TrainSettings, values)


def parse_parameters(parameters: Any) -> dict[str, Any]:
    """Convert the setting `parameters` to a dictionary.

    Args:
        parameters: A dictionary, or one or more strings of the form `name=value`.

    Returns:
        The values by name. A value that is a JSON number or boolean is converted.

    Raises:
        InputError: If a string has no `=`.
    """
    if isinstance(parameters, dict):
        return to_builtin_value(parameters)
    values = {}
    for text in _as_sequence(parameters):
        name, separator, raw_value = str(text).partition("=")
        if not separator:
            raise InputError(f"an entry of parameters must have the form name=value, not {text!r}")
        try:
            values[name.strip()] = msgspec.json.decode(raw_value, type=int | float | bool)
        except msgspec.DecodeError:
            values[name.strip()] = raw_value.strip()
    return values


def _is_unset(value: object) -> bool:
    return isinstance(value, _DefaultText | _DefaultTuple)


def _as_sequence(value: Any) -> Sequence[Any]:
    return value if isinstance(value, list | tuple) else [value]


def _format_agent(agent: object) -> str:
    """Return the text that settings store for `agent`. A file or a reference in a string is not loaded."""
    if isinstance(agent, str):
        return agent
    if isinstance(agent, os.PathLike):
        return str(Path(agent).absolute())
    from agents.agent import get_agent_source

    return get_agent_source(agent)


def _parse_name(value: object, choices: Collection[str] | None, setting: str) -> str:
    """Return a reference, or the entry of `choices` that `value` spells. No code is loaded."""
    text = to_builtin_value(value)
    if is_reference(text):
        return text
    return str(text).strip().lower() if choices is None else validate_choice(text, choices, setting)
