"""A direction-evaluator network, and its file format.

The architecture follows the modular networks of Schrum and Miikkulainen (GECCO 2015; IEEE TCIAIG 2016).
"""

import json
from typing import Any

import msgspec

from agents.formats import migrate_game_settings, migrate_version_1_rules
from agents.networks.module_rules import PAPER_RULES, parse_rules
from pacman_env.options import MAX_MODULES, MODES, GameOptions
from pacman_env.sensors.names import SENSOR_SETS, are_ghost_sensors, resolve_ghost_sensors, resolve_sensor_set
from pacman_env.utils.errors import InputError, validate_choice
from pacman_env.utils.files import MEGABYTE, AnyPath, parse_versioned, prefix_errors, read_versioned, write_file

FORMAT = "direction-evaluator"
VERSION = 2
MAX_NEURONS = 1_024
MAX_LINKS = 16_384
MAX_WEIGHT = 1e9
ARBITRATIONS = ("preference", *PAPER_RULES, "rules")
_SETTINGS_KEYS = ("settings", "options")  # the keys in `origin` of a training run's settings and of a map's


class Module(msgspec.Struct, omit_defaults=True, forbid_unknown_fields=True):
    """The output neurons of one module.

    Attributes:
        policy: The index of the neuron whose output is the value of a direction.
        preference: The index of the preference neuron, if any. The module with the highest preference is selected.
    """

    policy: int
    preference: int | None = None


class Network(msgspec.Struct, kw_only=True):
    """A network that evaluates one direction at a time. It is an agent or a ghost team, and the content of its file.

        Network(sensors=["pill_distance"], arbitration="preference", neurons=2, modules=[Module(1)], links=[(0, 1, -1)])

    Attributes:
        format: The name of the file format.
        version: The version of the file format. Version 1 is migrated on construction.
        sensors: The name of a sensor set, or a sequence of names, import references and functions. A network may come
            from any file, so a reference must be installed or trusted before the network can play.
        arbitration: How a module is selected: "preference", "any-edible", "threat-edible-mixed" or "rules".
        module_rules: The rules of the arbitration "rules", as `parse_rules` describes them.
        mode: The game mode that it was trained in, if known.
        origin: Metadata, such as the settings of the run that evolved it.
        neurons: The number of neurons. They are indexed in evaluation order, with the sensors first.
        modules: The output neurons of each module.
        links: Each link's source index, target index and weight.
    """

    format: str = FORMAT
    version: int = VERSION
    sensors: str | tuple[str, ...]
    arbitration: str
    module_rules: tuple[str, ...] = ()
    mode: str | None = None
    origin: dict[str, Any] = {}
    neurons: int
    modules: list[Module]
    links: list[tuple[int, int, float]]

    def __post_init__(self) -> None:
        if self.version == 1:  # migrated here rather than in `load_network`, since checkpoints contain networks too
            self.version = VERSION
            self.module_rules = migrate_version_1_rules(self.module_rules)
            self.origin = {
                key: migrate_game_settings(value) if key in _SETTINGS_KEYS and isinstance(value, dict) else value
                for key, value in self.origin.items()
            }

    @property
    def sensor_names(self) -> tuple[str, ...]:
        """The name or import reference of each input. It is valid after `check`."""
        return SENSOR_SETS[self.sensors] if isinstance(self.sensors, str) else self.sensors

    @property
    def side(self) -> str:
        """The side that it controls, "pacman" or "ghosts", which its sensors determine."""
        return "ghosts" if not isinstance(self.sensors, str) and are_ghost_sensors(self.sensors) else "pacman"

    @property
    def inputs(self) -> int:
        """The number of sensors."""
        return len(self.sensor_names)

    @property
    def rules(self) -> tuple[str, ...]:
        """The rules that select the module. They are empty if preference neurons select it."""
        return PAPER_RULES.get(self.arbitration, self.module_rules)

    @property
    def game(self) -> dict[str, Any]:
        """The known options of the game that it was trained on, as unvalidated fields of `GameOptions`."""
        candidates = (self.origin.get(key) for key in _SETTINGS_KEYS)
        settings = next((candidate for candidate in candidates if isinstance(candidate, dict)), {})
        fields = {name: settings[name] for name in GameOptions.__struct_fields__ if settings.get(name) is not None}
        if isinstance(fields.get("ghosts"), list | tuple) and fields["ghosts"]:
            fields["ghosts"] = fields["ghosts"][0]  # it was trained against several teams
        default_mode = "interleaved" if self.sensors == "conflict-interleaved" else "blended"
        fields["mode"] = self.mode or fields.get("mode", default_mode)
        return fields

    def check(self) -> None:
        """Validate the network, and normalize `mode`, `sensors` and `arbitration` in place. It imports no sensor.

        Raises:
            InputError: If compiled code, which checks no bounds, could not run the network safely.
        """
        if self.mode is not None:
            self.mode = validate_choice(self.mode, MODES, "mode")
        if self.side == "ghosts":
            self.sensors = resolve_ghost_sensors(self.sensors)
        else:
            self.sensors = resolve_sensor_set(self.mode or "blended", self.sensors)
        self.arbitration = validate_choice(self.arbitration, ARBITRATIONS, "arbitration")
        for name, count, limit in (
            ("neurons", self.neurons, MAX_NEURONS),
            ("links", len(self.links), MAX_LINKS),
            ("modules", len(self.modules), MAX_MODULES),
        ):
            if count > limit:
                raise InputError(f"{count:,} {name} are over the limit of {limit:,}")
        self._check_modules()
        self._check_links()

    def to_json(self) -> str:
        """Return the text of its agent file, with one key per line."""
        document = msgspec.to_builtins(self)
        lines = (f" {json.dumps(key)}: {json.dumps(value)}" for key, value in document.items())
        return "{\n" + ",\n".join(lines) + "\n}\n"

    def as_text(self, name: str = "") -> str:
        """Return the network as one line of JSON, for self-contained settings. `parse_network` reads it.

        Args:
            name: The network's name, which replaces its `origin`.
        """
        origin = {"name": name} if name else {}
        return msgspec.json.encode(msgspec.structs.replace(self, origin=origin)).decode()

    def save(self, path: AnyPath) -> None:
        """Validate the network, and write its agent file atomically.

        Args:
            path: The file to create or replace.

        Raises:
            InputError: If `check` fails.
        """
        self.check()
        write_file(path, self.to_json())

    def _check_modules(self) -> None:
        if not self.modules:
            raise InputError("the network has no module; expected at least 1")
        for index, module in enumerate(self.modules):
            for neuron in (module.policy, module.preference):
                if neuron is not None and not self.inputs <= neuron < self.neurons:
                    raise InputError(
                        f"module {index} uses neuron {neuron}, but of {self.neurons} neurons the first "
                        f"{self.inputs} are its sensors"
                    )
            if self.arbitration == "preference" and len(self.modules) > 1 and module.preference is None:
                raise InputError(f"module {index} has no preference neuron")
        if self.module_rules and self.arbitration != "rules":
            raise InputError(f'module_rules need the arbitration "rules", not "{self.arbitration}"')
        expected_count = len(parse_rules(self.rules, self.sensor_names)) + 1
        if self.arbitration != "preference" and len(self.modules) != expected_count:
            raise InputError(
                f'the arbitration "{self.arbitration}" requires {expected_count} modules, not {len(self.modules)}'
            )

    def _check_links(self) -> None:
        input_count = self.inputs
        for source, target, weight in self.links:
            if not (0 <= source < self.neurons and 0 <= target < self.neurons):
                problem = f"names a missing neuron; there are {self.neurons}"
            elif target < input_count:
                problem = f"ends at a sensor; the first {input_count} neurons are sensors"
            elif not abs(weight) <= MAX_WEIGHT:  # also true of NaN
                problem = f"has the weight {weight}; it must be a number within +/-{MAX_WEIGHT:g}"
            else:
                continue
            raise InputError(f"the link from {source} to {target} {problem}")

    def __repr__(self) -> str:
        sensors = f"{self.sensors} sensors" if isinstance(self.sensors, str) else f"{len(self.sensors)} sensors"
        if self.side == "ghosts":
            sensors += " for the ghosts"
        modules = f"{len(self.modules)} modules by {self.arbitration}" if len(self.modules) > 1 else "one module"
        return f"<Network: {sensors}, {self.neurons} neurons, {len(self.links)} links, {modules}>"

    def _repr_html_(self) -> str:
        from agents.networks.diagram import network_figure
        from pacman_env.utils.figures import render_notebook_summary

        self.check()
        return render_notebook_summary([repr(self).strip("<>")], network_figure(self))


def load_network(path: AnyPath) -> Network:
    """Read and validate a network.

    Args:
        path: The file of an agent or a ghost team, of any supported version.

    Returns:
        The network.

    Raises:
        InputError: If the file is missing, corrupt or of another format, or the network fails `Network.check`.
    """
    network = read_versioned(path, Network, FORMAT, VERSION, 20 * MEGABYTE, {1: _migrate_version_1})
    with prefix_errors(path):
        network.check()
    return network


def parse_network(text: str) -> Network:
    """Parse and validate the result of `Network.as_text`.

    Raises:
        InputError: If `text` is malformed, or the network fails `Network.check`.
    """
    network = parse_versioned(text, Network, FORMAT, VERSION)
    network.check()
    return network


def _migrate_version_1(document: dict[str, Any]) -> dict[str, Any]:
    network = msgspec.convert(document | {"format": FORMAT}, Network)
    return dict(msgspec.to_builtins(network))
