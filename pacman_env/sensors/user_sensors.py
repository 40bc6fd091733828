"""User-defined sensors: each is compiled once per process, and the cached kernels call it by its address."""

import math
import numbers
import re
import threading
import traceback
from collections.abc import Mapping
from functools import cache
from typing import Annotated, Any

import numba
import numpy as np

from pacman_env.compiled.bits import has_bit
from pacman_env.compiled.jit import inlined
from pacman_env.compiled.opaque import INLINE_OPTIONS, call_address, call_python, get_function_address
from pacman_env.compiled.records import F32, I32, U64, Record, RecordArray, Table, allocate, get_dtype, to_int64
from pacman_env.compiled.simd import Lanes, load, store
from pacman_env.directions import DIRECTION_COUNT, Direction
from pacman_env.mazes.layout import MAZE_LAYOUTS, CompactMaze, Maze
from pacman_env.sensors.game_view import GameView, ViewRecords
from pacman_env.sensors.names import MAX_USER_SENSORS, Row, Sensor
from pacman_env.sensors.scratch import Readings, Scratch
from pacman_env.state import State
from pacman_env.utils.errors import InputError, UserCodeError, wrap_user_errors
from pacman_env.utils.plugins import get_short_name

_MAX_RAW_VALUE = 1e20  # its reading fits in a float32 at any valid scale
_LAYOUT_COUNT = len(MAZE_LAYOUTS)
_ANSI_ESCAPE = re.compile(r"\x1b\[\d*m")
_compile_lock = threading.Lock()
_sensors_by_address: dict[int, tuple[str, Sensor]] = {}


class UserSensors(Record):
    """The compiled user-defined sensors of a policy or an observer. The addresses are valid only in this process."""

    count: I32
    # One row for each of `MAZE_LAYOUTS`. A sensor is compiled for a larger layout on first use.
    addresses: Annotated[Table[U64], _LAYOUT_COUNT, MAX_USER_SENSORS]
    scales: Annotated[Table[F32], MAX_USER_SENSORS]
    compiler_address: U64  # of `_compile_for_layout`


def compile_user_sensors(sensors: Mapping[str, Sensor]) -> RecordArray[UserSensors]:
    """Compile the user-defined sensors of a table.

    Args:
        sensors: A result of `sensor_table`. Its built-in sensors are skipped.

    Returns:
        An array of one record.

    Raises:
        InputError: If a sensor cannot be compiled, or uses a random number generator.
    """
    user_sensors = allocate(UserSensors)
    for reference, sensor in sensors.items():
        if sensor.function is None:
            continue
        cache_key = get_short_name(reference), sensor._replace(row=0)  # the compiled code is the same for every row
        with _compile_lock:
            address, _ = _compile_sensor(*cache_key, CompactMaze)
        _sensors_by_address[address] = cache_key
        index = sensor.row - Row.USER_READINGS
        user_sensors["compiler_address"] = id(_compile_for_layout)
        user_sensors["addresses"][0, 0, index] = address
        user_sensors["scales"][0, index] = sensor.scale
        user_sensors["count"] += 1
    return user_sensors


@inlined
def read_user_sensor(
    user_sensors: UserSensors, index: int, readings: Readings, scratch: Scratch, state: State, maze: Maze
) -> Lanes:
    """Evaluate a user-defined sensor in every open direction. Call `read_sensors` first.

    Args:
        user_sensors: The compiled sensors.
        index: The sensor's index in `user_sensors`.
        readings: Receives the raw values in row `Row.USER_COUNTS + index`, for module rules.
        scratch: The scratch memory.
        state: The game state.
        maze: The current maze of `state`.

    Returns:
        The readings, with one lane per direction.
    """
    if not user_sensors.addresses[maze.layout_index, index]:
        request = to_int64(user_sensors.addresses[0, index]) * _LAYOUT_COUNT + to_int64(maze.layout_index)
        user_sensors.addresses[maze.layout_index, index] = call_python(user_sensors.compiler_address, request)
    call_address(user_sensors.addresses[maze.layout_index, index], (state, maze, scratch))
    raw_values = load(scratch.user_values, 0)
    store(readings, Row.USER_COUNTS.value + index, raw_values)
    return raw_values / user_sensors.scales[index]


def _compile_for_layout(request: int) -> int:
    """Return a sensor's address for another layout. `request` packs its compact address and that layout's index."""
    compact_address, layout_index = divmod(request, _LAYOUT_COUNT)
    with _compile_lock:
        address, _ = _compile_sensor(*_sensors_by_address[compact_address], MAZE_LAYOUTS[layout_index])
    return address


@cache
def _compile_sensor(name: str, sensor: Sensor, maze_type: type) -> tuple[int, object]:
    """Compile a function that fills `Scratch.user_values`. Return its address, and itself to keep it alive."""
    function = numba.njit(boundscheck=True, **INLINE_OPTIONS)(_get_python_function(sensor))
    is_directed = sensor.is_directed
    directed_function = function
    if not is_directed:
        directed_function = numba.njit(inline="always")(lambda view, _direction: function(view))
    lowest = sensor.lowest
    highest = sensor.highest
    record_types = State, maze_type, Scratch

    def raise_from_python(state: np.void, maze: np.void, scratch: np.void, direction: int) -> None:
        _raise_sensor_error(name, sensor, _restore_records((state, maze, scratch), record_types), direction)

    @numba.njit(no_cpython_wrapper=True, no_cfunc_wrapper=True)
    def raise_error(state: np.void, maze: np.void, scratch: np.void, direction: int) -> None:
        with numba.objmode():
            raise_from_python(state, maze, scratch, direction)

    @numba.njit(**INLINE_OPTIONS)
    def call_sensor(view: GameView, direction: int) -> float:
        try:  # numba would not catch the exception if this were inside the loop of `fill_values`
            value = directed_function(view, direction) + 0.0
        except Exception:
            value = math.nan
        return value

    @numba.njit(no_cpython_wrapper=True, no_cfunc_wrapper=True)
    def fill_values(state: State, maze: Maze, scratch: Scratch) -> None:
        view = GameView(ViewRecords(state, maze, scratch))
        value = math.nan
        for direction in range(DIRECTION_COUNT):
            if has_bit(maze.nodes[state.node].open_directions, direction):
                if is_directed or math.isnan(value):
                    value = call_sensor(view, direction)
                    if value < lowest:
                        value = lowest
                    elif value > highest:
                        value = highest
                    if not abs(value) <= _MAX_RAW_VALUE:  # also true for NaN
                        raise_error(state, maze, scratch, direction)
                scratch.user_values[0, direction] = value

    argument_types = tuple(numba.from_dtype(get_dtype(record_type)) for record_type in record_types)
    try:
        address = get_function_address(fill_values, argument_types)
    except Exception as error:  # numba's errors have no common base class
        raise _make_compile_error(name, sensor, error) from error
    if _uses_rng(function):
        raise InputError(f"the sensor {name} draws random numbers, so its games would not be reproducible")
    return address, fill_values


def _get_python_function(sensor: Sensor) -> Any:
    return getattr(sensor.function, "py_func", sensor.function)


def _uses_rng(function: object) -> bool:
    overloads = getattr(function, "overloads", {})  # absent under NUMBA_DISABLE_JIT
    return any("_random_state" in overload.library.get_llvm_str() for overload in overloads.values())


def _restore_records(records: tuple[np.void, ...], record_types: tuple[type, ...]) -> ViewRecords:
    """Copy records that come from compiled code, where they lose attribute access to their fields."""
    copies = [
        np.frombuffer(bytearray(record.tobytes()), get_dtype(record_type))[0]
        for record, record_type in zip(records, record_types, strict=True)
    ]
    return ViewRecords(*copies)


def _raise_sensor_error(name: str, sensor: Sensor, records: ViewRecords, direction: int) -> None:
    """Call the sensor in Python on the state that it failed on, because compiled code has no traceback."""
    function = _get_python_function(sensor)
    context = f"the sensor {name}, seed {records.state.seed}, tick {records.state.time}"
    arguments: list[object] = [GameView(records)]
    if sensor.is_directed:
        context += f", direction {Direction(direction).name.lower()}"
        arguments.append(direction)
    with wrap_user_errors(context):
        value = function(*arguments)
        if isinstance(value, numbers.Real) and abs(float(value)) <= _MAX_RAW_VALUE:
            raise InputError(f"it fails when compiled, although it returns {value!r} in Python")
        raise InputError(f"it must return a finite number, not {value!r}")


def _make_compile_error(name: str, sensor: Sensor, error: Exception) -> UserCodeError:
    """Reduce numba's multi-page report to its first cause and the user's source line."""
    code = _get_python_function(sensor).__code__
    report = _ANSI_ESCAPE.sub("", str(error))
    causes = [line.strip() for line in report.splitlines() if line.strip() and not line.startswith("Failed in")]
    cause = causes[0] if causes else type(error).__name__
    line_numbers = re.findall(rf"{re.escape(code.co_filename)} \((\d+)\)", report)
    if cause.startswith("Untyped global name"):
        cause += "; a function that a sensor calls needs @numba.njit"
    elif cause.startswith("No definition for lowering GameView."):
        cause = "it must not modify the game"
    elif not line_numbers and "function add" in cause:
        cause = "it must return a single number"
    line_number = int(line_numbers[0]) if line_numbers else code.co_firstlineno
    frame = traceback.FrameSummary(code.co_filename, line_number, code.co_name)
    return UserCodeError(f"the sensor {name} cannot be compiled: {cause}", "".join(traceback.format_list([frame])))
