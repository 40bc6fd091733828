from .domain import Arm as Arm
from .domain import ReachingArm as ReachingArm
