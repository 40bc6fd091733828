"""The sensor registry: built-in sensors by name, user-defined sensors by reference, and the named sets.

A sensor computes a *raw value*, such as a distance in steps. Its *reading* is the raw value divided by its scale.
"""

import inspect
import itertools
import math
import numbers
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from enum import IntEnum, auto
from typing import Any, NamedTuple

from pacman_env.utils.errors import InputError, validate_choice
from pacman_env.utils.plugins import get_import_reference, get_short_name, import_stored_object, is_reference

SensorSelection = str | Callable[..., Any] | Sequence[str | Callable[..., Any]]

MAX_USER_SENSORS = 32
MAX_DISTANCE = 200
PILLS_AHEAD_SCALE = 8
JUNCTIONS_AHEAD_SCALE = 5
COUNT_SCALE = 4
SAFE_JUNCTIONS_SCALE = 20
LEAD_SCALE = 20
TOUR_SCALE = 300
LEVEL_TIME_SCALE = 4_000
_MAX_EDIBLE_TIME = 199  # the tick that starts the 200-tick timer also decrements it

# Bit flags of the expensive sensor groups, which are computed only on request.
GROUP_COMBINED_RANKING = 1
GROUP_SPLIT_RANKING = 2
GROUP_RICH = 4


class Row(IntEnum):
    """The rows of Ms. Pac-Man's readings. `GHOST`, `THREAT` and `EDIBLE` each start four ranks of `RankRow`."""

    BIAS = 0
    PILL_DISTANCE = 1
    POWER_PILL_DISTANCE = 2
    JUNCTION_DISTANCE = 3
    PILLS_AHEAD = 4
    JUNCTIONS_AHEAD = 5
    POWER_PILLS_LEFT = 6
    PILLS_LEFT = 7
    EDIBLE_GHOSTS = 8
    EDIBLE_TIME = 9
    ANY_EDIBLE = 10
    ALL_THREATS = 11
    POWER_PILL_NEAR = 12
    OPTIONS = 13
    THREATS = 14
    GHOST = 15
    THREAT = 31
    EDIBLE = 47
    SAFE_JUNCTIONS = 63
    SAFE_DEPTH = 64
    JUNCTION_LEAD = 65
    POWER_PILL_LEAD = 66
    SAFE_POWER_PILL_DISTANCE = 67
    CATCH_DISTANCE = 68
    EDIBLE_TOUR = 69
    LURE_TOUR = 70
    EATS_POWER_PILL = 71
    EATING_TOUR = 72
    TURNS_BACK = 73
    LEVEL_TIME = 74
    SAFE = 75
    REFUGES = 76
    # Module rules compare raw values from here on, because the tanh of a large value saturates at 1.
    PILL_COUNT = 77
    USER_READINGS = 78
    USER_COUNTS = USER_READINGS + MAX_USER_SENSORS


class RankRow(IntEnum):
    """The row offsets within one rank of a ghost ranking."""

    DISTANCE = 0
    INCOMING = 1
    TRAPPED = 2
    EDIBLE = 3


class GhostRow(IntEnum):
    """The rows of a ghost's readings. Sensors that both sides have keep their `Row`, which is lower than these."""

    CHASE_DISTANCE = Row.GHOST.value
    AMBUSH_DISTANCE = auto()
    CUTOFF_DISTANCE = auto()
    GUARD_DISTANCE = auto()
    ALLY_DISTANCE = auto()
    PACMAN_DISTANCE = auto()
    PACMAN_POWER_PILL_DISTANCE = auto()
    CORRIDOR_LENGTH = auto()
    CORRIDOR_END_GAP = auto()
    PACMAN_REFUGES = auto()
    PACMAN_REFUGE_DEPTH = auto()
    REFUGES_TAKEN = auto()
    CLOSES_IN = auto()
    FLANKS = auto()
    MEETS_HEAD_ON = auto()
    FOLLOWS_ALLY = auto()
    IS_EDIBLE = auto()
    EDIBLE_TIME = auto()
    NEARER_THREATS = auto()
    POWER_PILL_OPEN = auto()


ROWS_PER_RANK = len(RankRow)
ROW_COUNT = Row.USER_COUNTS + MAX_USER_SENSORS


class Sensor(NamedTuple):
    """The specification of a built-in or user-defined sensor.

    Attributes:
        row: The sensor's row in the table of readings.
        scale: The divisor that converts a raw value to a reading.
        is_distance: Whether module rules use the minimum raw value over the directions, instead of the maximum.
        is_directed: Whether the value can differ between directions.
        lowest: The minimum raw value, in any valid maze.
        highest: The maximum raw value, in any valid maze.
        step: The spacing of the possible raw values, or 0 if they are continuous.
        group: The bit flag of the optional group that computes the sensor, or 0 if it is always computed.
        function: The function of a user-defined sensor, or None.
    """

    row: int
    scale: float = 1
    is_distance: bool = False
    is_directed: bool = True
    lowest: float = 0
    highest: float = 1
    step: float = 1
    group: int = 0
    function: Callable[..., Any] | None = None

    @property
    def bounds(self) -> tuple[float, float]:
        """The minimum and maximum of the reading in an observation, where a wall reads 0."""
        return min(0, self.lowest / self.scale), max(1, self.highest / self.scale)


def _define_distance(row: int, *, lowest: int = 0, group: int = 0, is_directed: bool = True) -> Sensor:
    return Sensor(
        row, MAX_DISTANCE, is_distance=True, is_directed=is_directed, lowest=lowest, highest=MAX_DISTANCE, group=group
    )


def _define_undirected(row: int, scale: int = 1, *, highest: int = 1) -> Sensor:
    return Sensor(row, scale, is_directed=False, highest=highest)


def _define_rich(row: Row, scale: int = 1, *, is_directed: bool = True) -> Sensor:
    step = max(1, scale / MAX_DISTANCE)
    return Sensor(row, scale, is_directed=is_directed, highest=scale, step=step, group=GROUP_RICH)


def _define_ranking(first_row: Row, group: int, rank_rows: Iterable[RankRow]) -> dict[str, Sensor]:
    sensors = {}
    for rank_row, rank in itertools.product(rank_rows, _RANKS):
        name = f"{first_row.name}_{rank}_{rank_row.name}".lower()
        row = first_row + (rank - 1) * ROWS_PER_RANK + rank_row
        sensors[name] = _define_distance(row, group=group) if rank_row is RankRow.DISTANCE else Sensor(row, group=group)
    return sensors


def _index_by_name(*sensors: Sensor) -> dict[str, Sensor]:
    return {Row(sensor.row).name.lower(): sensor for sensor in sensors}


def _build_paper_set(rankings: tuple[str, ...], rank_rows: Iterable[RankRow]) -> tuple[str, ...]:
    ranking_names = [
        f"{ranking}_{rank}_{rank_row.name.lower()}"
        for rank, rank_row, ranking in itertools.product(_RANKS, rank_rows, rankings)
    ]
    return (*_LEADING_SENSORS, *ranking_names, *_TRAILING_SENSORS)


_RANKS = (1, 2, 3, 4)
_POSITION_ROWS = (RankRow.DISTANCE, RankRow.INCOMING, RankRow.TRAPPED)
_LEADING_SENSORS = _index_by_name(
    Sensor(Row.BIAS, is_directed=False, lowest=1),
    _define_distance(Row.PILL_DISTANCE, lowest=1),
    _define_distance(Row.POWER_PILL_DISTANCE, lowest=1),
    _define_distance(Row.JUNCTION_DISTANCE, lowest=1),
)
_TRAILING_SENSORS = _index_by_name(
    Sensor(Row.PILLS_AHEAD, PILLS_AHEAD_SCALE, highest=30),
    Sensor(Row.JUNCTIONS_AHEAD, JUNCTIONS_AHEAD_SCALE, highest=30),
    _define_undirected(Row.POWER_PILLS_LEFT, COUNT_SCALE, highest=16),
    Sensor(Row.PILLS_LEFT, is_directed=False, step=0),  # a fraction of the maze's pills
    _define_undirected(Row.EDIBLE_GHOSTS, COUNT_SCALE, highest=4),
    _define_undirected(Row.EDIBLE_TIME, MAX_DISTANCE, highest=_MAX_EDIBLE_TIME),
    _define_undirected(Row.ANY_EDIBLE),
    _define_undirected(Row.ALL_THREATS),
    _define_undirected(Row.POWER_PILL_NEAR),
    Sensor(Row.OPTIONS, COUNT_SCALE, highest=3),
)
_RICH_SENSORS = _index_by_name(
    _define_rich(Row.SAFE),
    _define_rich(Row.REFUGES, COUNT_SCALE),
    _define_rich(Row.SAFE_JUNCTIONS, SAFE_JUNCTIONS_SCALE),
    _define_rich(Row.SAFE_DEPTH, MAX_DISTANCE),
    _define_rich(Row.JUNCTION_LEAD, LEAD_SCALE),
    _define_rich(Row.POWER_PILL_LEAD, LEAD_SCALE),
    _define_distance(Row.SAFE_POWER_PILL_DISTANCE, lowest=1, group=GROUP_RICH),
    _define_distance(Row.CATCH_DISTANCE, group=GROUP_RICH),
    _define_rich(Row.EDIBLE_TOUR, TOUR_SCALE),
    _define_rich(Row.LURE_TOUR, TOUR_SCALE, is_directed=False),
    _define_rich(Row.EATS_POWER_PILL),
    _define_rich(Row.EATING_TOUR, TOUR_SCALE),
    _define_rich(Row.TURNS_BACK),
    _define_rich(Row.LEVEL_TIME, LEVEL_TIME_SCALE, is_directed=False),
)

SENSORS = {
    **_LEADING_SENSORS,
    **_TRAILING_SENSORS,
    **_RICH_SENSORS,
    "threats": _define_undirected(Row.THREATS, COUNT_SCALE, highest=4),
    **_define_ranking(Row.GHOST, GROUP_COMBINED_RANKING, RankRow),
    **_define_ranking(Row.THREAT, GROUP_SPLIT_RANKING, _POSITION_ROWS),
    **_define_ranking(Row.EDIBLE, GROUP_SPLIT_RANKING, _POSITION_ROWS),
}
"""Ms. Pac-Man's built-in sensors by name."""

SENSOR_SETS = {
    "conflict": _build_paper_set(("ghost",), RankRow),
    "conflict-interleaved": _build_paper_set(("ghost",), _POSITION_ROWS),
    "split": _build_paper_set(("threat", "edible"), _POSITION_ROWS),
    "rich": (
        *_LEADING_SENSORS,
        *("threat_1_distance", "threat_1_incoming", "threat_1_trapped", "threat_2_distance", "threat_2_incoming"),
        *("threat_4_distance", "edible_1_distance", "edible_1_incoming"),
        *("pills_ahead", "power_pills_left", "pills_left", "edible_time", "any_edible", "options"),
        *_RICH_SENSORS,
    ),
}
"""The sensor names of each named set, in input order. Agent files depend on that order, so a set never changes."""

GHOST_SENSORS = {
    "bias": SENSORS["bias"],
    "chase_distance": _define_distance(GhostRow.CHASE_DISTANCE),
    "ambush_distance": _define_distance(GhostRow.AMBUSH_DISTANCE),
    "cutoff_distance": _define_distance(GhostRow.CUTOFF_DISTANCE),
    "guard_distance": _define_distance(GhostRow.GUARD_DISTANCE),
    "ally_distance": _define_distance(GhostRow.ALLY_DISTANCE),
    "pacman_distance": _define_distance(GhostRow.PACMAN_DISTANCE, is_directed=False),
    "her_power_pill_distance": _define_distance(GhostRow.PACMAN_POWER_PILL_DISTANCE, is_directed=False),
    "corridor_length": Sensor(GhostRow.CORRIDOR_LENGTH, MAX_DISTANCE, lowest=1, highest=MAX_DISTANCE),
    "corridor_end_gap": Sensor(GhostRow.CORRIDOR_END_GAP, MAX_DISTANCE, highest=MAX_DISTANCE),
    "her_refuges": Sensor(GhostRow.PACMAN_REFUGES, SAFE_JUNCTIONS_SCALE, highest=SAFE_JUNCTIONS_SCALE),
    "her_refuge_depth": Sensor(GhostRow.PACMAN_REFUGE_DEPTH, MAX_DISTANCE, highest=MAX_DISTANCE),
    "refuges_taken": Sensor(GhostRow.REFUGES_TAKEN, step=0),  # a fraction
    "closes_in": Sensor(GhostRow.CLOSES_IN),
    "flanks": Sensor(GhostRow.FLANKS),
    "meets_head_on": Sensor(GhostRow.MEETS_HEAD_ON),
    "follows_ally": Sensor(GhostRow.FOLLOWS_ALLY),
    "is_edible": _define_undirected(GhostRow.IS_EDIBLE),
    "own_edible_time": _define_undirected(GhostRow.EDIBLE_TIME, MAX_DISTANCE, highest=_MAX_EDIBLE_TIME),
    "nearer_threats": _define_undirected(GhostRow.NEARER_THREATS, COUNT_SCALE, highest=3),
    "power_pill_open": _define_undirected(GhostRow.POWER_PILL_OPEN),
    "threats": SENSORS["threats"],
    "any_edible": SENSORS["any_edible"],
    "power_pills_left": SENSORS["power_pills_left"],
}
"""The sensors of a ghost network by name, in the default input order."""

_GHOST_ONLY_NAMES = frozenset(GHOST_SENSORS.keys() - SENSORS.keys())


class _SensorOptions(NamedTuple):
    """The arguments of the `sensor` decorator, which stores them as the function's attribute `sensor`."""

    scale: float = 1.0
    lowest: float = -math.inf
    highest: float = math.inf
    is_distance: bool | None = None


def sensor[Function: Callable[..., Any]](
    scale: float = 1, *, lowest: float = -math.inf, highest: float = math.inf, is_distance: bool | None = None
) -> Callable[[Function], Function]:
    """Declare the scale and range of a user-defined sensor.

    A sensor is a function of a `GameView` and a direction, or of the view alone, that returns a raw value. The reading
    is that value clipped to [`lowest`, `highest`] and divided by `scale`. An undecorated function has the defaults.

    Args:
        scale: The divisor, from 1e-9 to 1e9.
        lowest: The minimum raw value.
        highest: The maximum raw value.
        is_distance: Whether module rules use the minimum over the directions, instead of the maximum. By default, it
            is true if the function's name ends in `_distance`.

    Returns:
        A decorator that annotates the function and returns it.

    Raises:
        InputError: If an argument is invalid, or the decorator is used without parentheses.

    Example:
        ```python
        @sensor(scale=200, lowest=0, highest=200)
        def blinky_distance(game, direction):
            return game.route_distance(direction, game.ghosts[0].node)
        ```
    """
    if callable(scale):
        raise InputError("@sensor must be called: write @sensor() with parentheses, or omit the decorator")
    for name, value in (("scale", scale), ("lowest", lowest), ("highest", highest)):
        if not isinstance(value, numbers.Real):
            raise InputError(f"a sensor's {name} must be a number, not {value!r}")
    if not 1e-9 <= scale <= 1e9:
        raise InputError(f"a sensor's scale must be from 1e-9 to 1e9, not {scale!r}")
    if not lowest < highest:
        raise InputError(f"a sensor's lowest ({lowest!r}) must be less than its highest ({highest!r})")

    def attach_options(function: Function) -> Function:
        vars(function)["sensor"] = _SensorOptions(float(scale), float(lowest), float(highest), is_distance)
        return function

    return attach_options


def resolve_sensor_set(mode: str, sensors: SensorSelection | None) -> str | tuple[str, ...]:
    """Validate a selection of Ms. Pac-Man's sensors. It imports no code, so the selection may be untrusted.

    Args:
        mode: The ghost mode.
        sensors: Names of sensors and sensor sets, references and functions. None selects the default set of `mode`.

    Returns:
        The form to store: the name of a set, or a tuple of names and references.

    Raises:
        InputError: If the selection is empty, has too many user-defined sensors, or has an unknown or repeated name.
    """
    if sensors is None:
        return "conflict-interleaved" if mode == "interleaved" else "conflict"
    entries = [_resolve_entry(entry) for entry in _to_list(sensors)]
    if len(entries) == 1 and entries[0] in SENSOR_SETS:
        return entries[0]
    names = tuple(name for entry in entries for name in SENSOR_SETS.get(entry, [entry]))
    if not names:
        raise InputError("sensors is empty; it must contain at least one sensor or sensor set")
    references = [name for name in names if name not in SENSORS]
    if len(references) > MAX_USER_SENSORS:
        raise InputError(f"sensors has {len(references)} user-defined sensors, over the limit of {MAX_USER_SENSORS}")
    for reference in references:
        if get_short_name(reference).lower() in SENSORS:
            raise InputError(f"the sensor {reference} has the name of a built-in sensor; rename it")
    _require_unique_names(get_short_name(name).lower() for name in names)
    return names


def resolve_ghost_sensors(sensors: SensorSelection | None) -> tuple[str, ...]:
    """Validate a selection of a ghost network's sensors.

    Args:
        sensors: Names from `GHOST_SENSORS`. None selects all of them.

    Returns:
        The canonical names, in order.

    Raises:
        InputError: If a name is unknown or repeated, or if none is specific to the ghosts.
    """
    if sensors is None:
        return tuple(GHOST_SENSORS)
    names = tuple(
        str(entry) if entry in GHOST_SENSORS else validate_choice(entry, GHOST_SENSORS, "ghost sensor")
        for entry in _to_list(sensors)
    )
    _require_unique_names(names)
    if not are_ghost_sensors(names):
        raise InputError(
            f"a ghost network needs a sensor that only the ghosts have, such as chase_distance; got {list(names)}"
        )
    return names


def are_ghost_sensors(names: Iterable[str]) -> bool:
    """Return whether `names` belong to a ghost network, that is, whether any is specific to the ghosts."""
    return not _GHOST_ONLY_NAMES.isdisjoint(names)


def sensor_names(sensors: SensorSelection | None, mode: str = "blended") -> tuple[str, ...]:
    """Expand a selection of sensors to their names.

    Args:
        sensors: Names of sensors and sensor sets, references and functions. None selects the default set of `mode`.
        mode: The ghost mode.

    Returns:
        The names in input order. The name of a user-defined sensor is its reference.

    Raises:
        InputError: If the selection is invalid.
    """
    sensor_set = resolve_sensor_set(mode, sensors)
    return SENSOR_SETS[sensor_set] if isinstance(sensor_set, str) else sensor_set


def sensor_table(names: Iterable[str]) -> dict[str, Sensor]:
    """Look up the specifications of sensors, and import the user-defined ones.

    Args:
        names: A result of `sensor_names`, or names from `GHOST_SENSORS`.

    Returns:
        The specifications by name, in order.

    Raises:
        InputError: If a user-defined sensor is neither installed nor trusted, or is not a valid sensor function.
    """
    user_rows = itertools.count(Row.USER_READINGS)
    return {
        name: SENSORS.get(name) or GHOST_SENSORS.get(name) or _load_user_sensor(name, next(user_rows)) for name in names
    }


def get_sensor_groups(sensors: Iterable[Sensor]) -> int:
    """Return the bit set of the optional groups that `sensors` need."""
    return sum({sensor.group for sensor in sensors})


def _to_list(sensors: SensorSelection) -> list[object]:
    return list(sensors) if isinstance(sensors, list | tuple) else [sensors]


def _resolve_entry(entry: object) -> str:
    if callable(entry):
        return get_import_reference(entry)
    if is_reference(entry):
        return str(entry)
    return validate_choice(entry, [*SENSOR_SETS, *SENSORS], "sensor or sensor set")


def _require_unique_names(names: Iterable[str]) -> None:
    for name, count in Counter(names).most_common(1):
        if count > 1:
            raise InputError(f"the sensor {name} is listed twice")


def _load_user_sensor(reference: str, row: int) -> Sensor:
    function = import_stored_object(reference)
    python_function = getattr(function, "py_func", function)  # the user may have applied `numba.njit`
    if not inspect.isfunction(python_function):
        raise InputError(f"the sensor {reference} must be a function, not a {type(function).__name__}")
    code = python_function.__code__
    parameter_names = code.co_varnames[: code.co_argcount]
    required_count = len(parameter_names) - len(python_function.__defaults__ or ())
    if required_count not in (1, 2):
        raise InputError(
            f"the sensor {reference} must accept (game, direction) or (game), not ({', '.join(parameter_names)})"
        )
    options = getattr(function, "sensor", _SensorOptions())
    return Sensor(
        row,
        options.scale,
        is_distance=reference.endswith("_distance") if options.is_distance is None else bool(options.is_distance),
        is_directed=required_count == 2 or parameter_names[1:2] == ("direction",),
        lowest=options.lowest,
        highest=options.highest,
        step=0,
        function=function,
    )
