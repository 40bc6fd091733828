from .domain import SoftRobot as SoftRobot
