"""Parse module rules: conditions on named sensors that select a module of a Multitask network.

A condition compares a sensor's raw count, before scaling, with a threshold.
"""

import math
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import NamedTuple

from pacman_env.mazes.graph import MAX_PILLS, get_max_pill_counts
from pacman_env.sensors.names import GHOST_SENSORS, SENSORS, Row, Sensor, are_ghost_sensors
from pacman_env.utils.errors import InputError, validate_choice
from pacman_env.utils.plugins import get_short_name, is_reference

MAX_CONDITIONS = 128
# The outcomes of comparing a count with a threshold, as bit flags.
BELOW = 1
EQUAL = 2
ABOVE = 4
PAPER_RULES = {"any-edible": ("any_edible == 1",), "threat-edible-mixed": ("any_edible == 0", "threats >= 1")}

_OPERATORS = {"<": BELOW, "<=": BELOW | EQUAL, "==": EQUAL, "!=": BELOW | ABOVE, ">=": EQUAL | ABOVE, ">": ABOVE}
_CONSTANTS = {"always": BELOW | EQUAL | ABOVE, "never": 0}
_CONDITION_PATTERN = re.compile(r"\s*(\S[^<>=!]*?)\s*([<>]=?|[=!]=)\s*(-?(?:\d{1,9}(?:\.\d*)?|\.\d+))\s*")
_AND_PATTERN = re.compile(r"\band\b", re.IGNORECASE)
_PILL_COUNT_SENSOR = Sensor(Row.PILL_COUNT, is_directed=False, highest=MAX_PILLS)
_UNLOADED_SENSOR = Sensor(Row.USER_READINGS, lowest=-math.inf, highest=math.inf, step=0)


class Condition(NamedTuple):
    """A comparison of one sensor's count with a threshold.

    Attributes:
        name: The sensor's short name.
        sensor: The sensor.
        accepts: The flags, of `BELOW`, `EQUAL` and `ABOVE`, for which the condition is true.
        threshold: The count to compare with.
    """

    name: str
    sensor: Sensor
    accepts: int
    threshold: float

    @property
    def constant(self) -> str | None:
        """The string "always" or "never" if the result is the same for every count of the sensor, or else None."""
        sensor = self.sensor
        possible_outcomes = 0
        if sensor.lowest < self.threshold:
            possible_outcomes |= BELOW
        if sensor.highest > self.threshold:
            possible_outcomes |= ABOVE
        is_on_step = not sensor.step or self.threshold % sensor.step == 0
        if is_on_step and sensor.lowest <= self.threshold <= sensor.highest:
            possible_outcomes |= EQUAL
        if not possible_outcomes & self.accepts:
            return "never"
        return None if possible_outcomes & ~self.accepts else "always"


def parse_rules(
    rules: Sequence[str], sensors: Collection[str] = (), mazes: Sequence[str] = ()
) -> list[list[Condition]]:
    """Parse module rules. `rules[i]` selects module i + 1, and module 0 is the fallback.

    Args:
        rules: Each rule is conditions joined by `and`, such as "options == 0 and threats >= 1". A condition may name
            any built-in sensor of the network's side, or a user-defined sensor in `sensors`.
        sensors: The network's sensor names. With their `sensor_table`, user-defined sensors' ranges are checked too.
        mazes: The mazes to be played, whose pill counts then limit the thresholds.

    Returns:
        The conditions of each rule.

    Raises:
        InputError: If a condition is malformed, names an unknown sensor or is constant, or there are more than
            `MAX_CONDITIONS`.
    """
    if not rules:
        return []
    if are_ghost_sensors(sensors):
        known_sensors = GHOST_SENSORS
    else:
        table = sensors if isinstance(sensors, Mapping) else dict.fromkeys(sensors, _UNLOADED_SENSOR)
        user_sensors = {get_short_name(name): sensor for name, sensor in table.items() if name not in SENSORS}
        known_sensors = SENSORS | user_sensors
    parsed_rules = [
        [_parse_and_validate(text, rule, known_sensors, mazes) for text in _split_rule(rule)] for rule in rules
    ]
    condition_count = sum(map(len, parsed_rules))
    if condition_count > MAX_CONDITIONS:
        raise InputError(f"module rules have {condition_count} conditions, over the limit of {MAX_CONDITIONS}")
    return parsed_rules


def parse_condition(text: str, rule: str, known_sensors: Mapping[str, Sensor], mazes: Sequence[str]) -> Condition:
    """Parse one comparison, which may be constant.

    Args:
        text: The comparison, such as "options == 0".
        rule: The rule that contains `text`, for error messages.
        known_sensors: The sensors that it may name, by short name.
        mazes: The mazes to be played, if known.

    Raises:
        InputError: If `text` is malformed or names an unknown sensor.
    """
    match = _CONDITION_PATTERN.fullmatch(text)
    if not match:
        raise InputError(f"cannot parse the module rule {rule!r}; expected a form like 'threat_1_distance <= 20'")
    raw_name, operator, raw_threshold = match.groups()
    short_name = get_short_name(raw_name)
    is_user_sensor = short_name in known_sensors and short_name not in SENSORS
    if is_reference(raw_name) and not is_user_sensor:
        raise InputError(f"the module rule {rule!r} needs {raw_name} among the network's sensors")
    name = validate_choice(short_name, known_sensors, "sensor")
    threshold = float(raw_threshold)
    is_fraction = 0 < threshold < 1
    sensor = _PILL_COUNT_SENSOR if name == "pills_left" and not is_fraction else known_sensors[name]
    # A comparison with 0 is valid in any maze, since the default rules contain one.
    if mazes and threshold >= 1 and name in ("pills_left", "power_pills_left"):
        sensor = sensor._replace(highest=get_max_pill_counts(mazes)[name.removesuffix("_left")])
    return Condition(name, sensor, _OPERATORS[operator], threshold)


def rewrite_rules_for_zero_sensor(rules: Sequence[str], sensors: Collection[str], zero_sensor: str) -> tuple[str, ...]:
    """Return `rules` with each condition on one sensor replaced by its result for a count of 0.

    Args:
        rules: Valid module rules.
        sensors: The network's sensor names.
        zero_sensor: The short name of the sensor that always reads 0.
    """

    def substitute_zero(text: str) -> str:
        ((condition,),) = parse_rules([text], sensors)
        if condition.name != zero_sensor or text.lower() in _CONSTANTS:
            return text
        sensor = condition.sensor._replace(lowest=0, highest=0)
        return condition._replace(sensor=sensor).constant or text

    return transform_conditions(rules, substitute_zero)


def transform_conditions(rules: Sequence[str], transform: Callable[[str], str]) -> tuple[str, ...]:
    """Return `rules` with `transform` applied to each condition's text. An unchanged rule keeps its formatting."""
    transformed_rules = []
    for rule in rules:
        conditions = _split_rule(rule)
        transformed = list(map(transform, conditions))
        transformed_rules.append(rule if transformed == conditions else " and ".join(transformed))
    return tuple(transformed_rules)


def _split_rule(rule: str) -> list[str]:
    return [text.strip() for text in _AND_PATTERN.split(rule)]


def _parse_and_validate(text: str, rule: str, known_sensors: Mapping[str, Sensor], mazes: Sequence[str]) -> Condition:
    """Parse a condition, which may be constant only as the literal `always` or `never`."""
    if text.lower() in _CONSTANTS:
        return Condition("bias", SENSORS["bias"], _CONSTANTS[text.lower()], 0)
    condition = parse_condition(text, rule, known_sensors, mazes)
    if constant := condition.constant:
        sensor = condition.sensor
        count_range = f"from {sensor.lowest:g} to {sensor.highest:g}"
        if sensor.step:
            count_range += f" in steps of {sensor.step:g}"
        raise InputError(f"the condition {text!r} is {constant} true: {condition.name} counts {count_range}")
    return condition
