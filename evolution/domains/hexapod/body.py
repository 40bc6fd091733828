"""The MuJoCo model of the robot, with or without damage.

Forward is +y. Legs 0 to 2 are on the right, from front to rear. Lengths are in meters.
"""

from collections.abc import Sequence
from typing import NamedTuple

from evolution.domains.hexapod.gait import LEG_COUNT
from pacman_env.utils.errors import InputError, validate_choice, validate_integer

STEP_MILLISECONDS = 15  # as in the original simulator
TRUNK_HALF_SIZE = (0.10, 0.12, 0.02)
HIP_LENGTH = 0.06
THIGH_LENGTH = 0.085
SHIN_LENGTH = 0.145
LINK_RADIUS = 0.02
SHIN_RADIUS = 0.025
# Each hip's x and y, and its leg's heading in degrees clockwise from forward.
HIPS = (
    (0.06, 0.12, 67.5),
    (0.10, 0, 90),
    (0.06, -0.12, 112.5),
    (-0.06, -0.12, -112.5),
    (-0.10, 0, -90),
    (-0.06, 0.12, -67.5),
)
JOINT_NAMES = ("swing", "lift", "knee")
DEFAULT_DAMAGED_LEGS = {
    "none": (),
    "leg-removed": (1,),
    "two-legs-removed": (1, 5),
    "leg-shortened": (1,),
    "leg-unpowered": (1,),
}
_SERVO_GAIN = 25
_TRUNK_SENSOR_MARGIN = 0.015


class Damage(NamedTuple):
    """A damage's name, which is a key of `DEFAULT_DAMAGED_LEGS`, and the indices of the damaged legs."""

    name: str = "none"
    legs: tuple[int, ...] = ()

    def get_fault(self, leg: int) -> str:
        """Return the fault of `leg`: "none", "removed", "shortened" or "unpowered"."""
        return self.name.rpartition("-")[2] if leg in self.legs else "none"

    @property
    def remaining_legs(self) -> list[int]:
        """The indices of the legs that are not removed."""
        return [leg for leg in range(LEG_COUNT) if self.get_fault(leg) != "removed"]


def make_damage(name: str, legs: Sequence[int] | None = None) -> Damage:
    """Validate a damage.

    Args:
        name: A key of `DEFAULT_DAMAGED_LEGS`.
        legs: The indices of the damaged legs, from 0 to 5, instead of the default ones.

    Returns:
        The damage.

    Raises:
        InputError: If `name` is unknown, or `legs` has an invalid index or the wrong number of distinct indices.
    """
    name = validate_choice(name, DEFAULT_DAMAGED_LEGS, "damage")
    default_legs = DEFAULT_DAMAGED_LEGS[name]
    requested_legs = default_legs if legs is None else legs
    damaged_legs = sorted({validate_integer(leg, 0, LEG_COUNT - 1, "a leg") for leg in requested_legs})
    if len(damaged_legs) != len(default_legs):
        raise InputError(f"the damage {name} needs {len(default_legs)} distinct legs, not {list(requested_legs)}")
    return Damage(name, tuple(damaged_legs))


def build_model_xml(damage: Damage) -> str:
    """Return the MJCF of the robot with `damage`.

    Bodies collide only with the floor, because the legs cannot reach each other within their joint ranges.
    """
    legs_xml = ""
    actuators_xml = ""
    sensors_xml = ""
    for leg in damage.remaining_legs:
        fault = damage.get_fault(leg)
        legs_xml += _build_leg_xml(leg, shin_scale=0.5 if fault == "shortened" else 1)
        gain = 0 if fault == "unpowered" else _SERVO_GAIN
        for joint_name in JOINT_NAMES:
            actuators_xml += f'<position joint="{joint_name}{leg}" kp="{gain}" forcerange="-3.1 3.1"/>'
        sensors_xml += f'<touch site="shin{leg}"/>'
    trunk_size = " ".join(map(str, TRUNK_HALF_SIZE))
    trunk_sensor_size = " ".join(str(half_size + _TRUNK_SENSOR_MARGIN) for half_size in TRUNK_HALF_SIZE)
    return f"""
<mujoco model="hexapod">
  <option timestep="{STEP_MILLISECONDS / 1_000}" integrator="Euler" solver="PGS" iterations="12" jacobian="dense">
    <flag island="disable" midphase="disable" limit="disable" equality="disable" frictionloss="disable"/>
  </option>
  <default>
    <geom contype="1" conaffinity="0" friction="0.9" solref="{2 * STEP_MILLISECONDS / 1_000} 1"/>
    <joint axis="-1 0 0" damping="0.6" armature="0.01"/>
  </default>
  <worldbody>
    <geom type="plane" size="0 0 1" contype="0" conaffinity="1"/>
    <body name="trunk" pos="0 0 {SHIN_LENGTH}">
      <freejoint/>
      <geom type="box" size="{trunk_size}" mass="1.6"/>
      <site name="trunk" type="box" size="{trunk_sensor_size}"/>
      {legs_xml}
    </body>
  </worldbody>
  <actuator>{actuators_xml}</actuator>
  <sensor><touch site="trunk"/>{sensors_xml}</sensor>
</mujoco>"""


def _build_leg_xml(leg: int, shin_scale: float) -> str:
    x, y, heading = HIPS[leg]
    shin_ends = f"0 0 {-SHIN_RADIUS} 0 0 {SHIN_RADIUS - SHIN_LENGTH * shin_scale}"
    return f"""
      <body pos="{x} {y} 0" euler="0 0 {-heading}">
        <joint name="swing{leg}" axis="0 0 -1"/>{_build_horizontal_link_xml(HIP_LENGTH, 0.02)}
        <body pos="0 {HIP_LENGTH} 0">
          <joint name="lift{leg}"/>{_build_horizontal_link_xml(THIGH_LENGTH, 0.18)}
          <body pos="0 {THIGH_LENGTH} 0">
            <joint name="knee{leg}"/>
            <geom type="capsule" fromto="{shin_ends}" size="{SHIN_RADIUS}" mass="{0.06 * shin_scale}"/>
            <site name="shin{leg}" type="capsule" fromto="{shin_ends}" size="{SHIN_RADIUS + 0.01}"/>
          </body>
        </body>
      </body>"""


def _build_horizontal_link_xml(length: float, mass: float) -> str:
    ends = f"0 {LINK_RADIUS} 0 0 {length - LINK_RADIUS} 0"
    return f'<geom type="capsule" fromto="{ends}" size="{LINK_RADIUS}" mass="{mass}"/>'
