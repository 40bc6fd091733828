"""Load and compile the sensors that a user selects."""

from pacman_env.sensors.names import SENSORS, SensorSelection, resolve_sensor_set, sensor_table
from pacman_env.utils.plugins import get_import_reference


def load_sensors(sensors: SensorSelection | None, mode: str = "blended") -> str | tuple[str, ...]:
    """Validate a selection of sensors, and trust and compile the user-defined ones.

    Args:
        sensors: Names of sensors and sensor sets, references and functions. None selects the default set of `mode`.
        mode: The ghost mode.

    Returns:
        The form to store: the name of a set, or a tuple of names and references.

    Raises:
        InputError: If a name is unknown or repeated, or a user-defined sensor cannot be imported or compiled.
    """
    sensor_set = resolve_sensor_set(mode, sensors)
    if isinstance(sensor_set, str):
        return sensor_set
    from pacman_env.sensors.user_sensors import compile_user_sensors  # deferred, because it imports numba

    names = tuple(name if name in SENSORS else get_import_reference(name) for name in sensor_set)
    compile_user_sensors(sensor_table(names))
    return names
