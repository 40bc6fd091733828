"""The `sensors` observation: a row of sensor readings for each direction."""

from typing import Annotated

from pacman_env.compiled.bits import has_bit
from pacman_env.compiled.jit import kernel
from pacman_env.compiled.records import F32, I32, U8, Array, Record, RecordArray, Table, allocate
from pacman_env.compiled.simd import store
from pacman_env.directions import DIRECTION_COUNT
from pacman_env.mazes.layout import Maze
from pacman_env.sensors.names import ROW_COUNT, Row, Sensor, get_sensor_groups
from pacman_env.sensors.pacman_sensors import prefetch_scratch, read_sensors
from pacman_env.sensors.scratch import Scales, Scratch, make_scales
from pacman_env.sensors.user_sensors import UserSensors, compile_user_sensors, read_user_sensor
from pacman_env.state import State

_PREFETCH_DISTANCE = 2  # in games


class SensorBuffers(Record):
    """The sensor selection and the working memory of one game."""

    readings: Annotated[Table[F32], ROW_COUNT, DIRECTION_COUNT]
    rows: Annotated[Table[U8], ROW_COUNT]  # the row of `readings` for each column of the observation
    groups: I32
    user_sensors: UserSensors
    scales: Scales
    scratch: Scratch


def allocate_sensor_buffers(sensors: dict[str, Sensor], game_count: int) -> RecordArray[SensorBuffers]:
    """Allocate the `sensor_buffers` argument of `observe_sensors`, and compile any user-defined sensors.

    Args:
        sensors: The sensors by name, in column order.
        game_count: The number of games.

    Returns:
        One record for each game.
    """
    buffers = allocate(SensorBuffers, game_count)
    buffers["rows"][:, : len(sensors)] = [sensor.row for sensor in sensors.values()]
    buffers["groups"] = get_sensor_groups(sensors.values())
    buffers["scales"] = make_scales(apply_tanh=False)
    buffers["user_sensors"] = compile_user_sensors(sensors)
    return buffers


@kernel
def observe_sensors(games: Table[State], mazes: Table[Maze], sensor_buffers: Table[SensorBuffers], out: Array) -> None:
    """Write the readings to `out`, of shape (games, directions, sensors). The row of a direction with a wall is 0.

    `mazes` has the maze tables of `games`, and `sensor_buffers` has one record per game.
    """
    shared = sensor_buffers[0]  # only `scratch` is per game, so sharing the other fields keeps them in the CPU cache
    for index in range(len(games)):
        game = games[index]
        maze = mazes[game.maze]
        scratch = sensor_buffers[index].scratch
        ahead = min(index + _PREFETCH_DISTANCE, len(games) - 1)
        prefetch_scratch(sensor_buffers[ahead].scratch, games[ahead], mazes[games[ahead].maze])

        read_sensors(shared.readings, scratch, shared.scales, game, maze, shared.groups)
        for sensor_index in range(shared.user_sensors.count):
            reading = read_user_sensor(shared.user_sensors, sensor_index, shared.readings, scratch, game, maze)
            store(shared.readings, Row.USER_READINGS.value + sensor_index, reading)

        for direction in range(DIRECTION_COUNT):
            if has_bit(maze.nodes[game.node].open_directions, direction):
                for column in range(out.shape[2]):
                    out[index, direction, column] = shared.readings[shared.rows[column], direction]
            else:
                for column in range(out.shape[2]):
                    out[index, direction, column] = 0
