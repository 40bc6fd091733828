from .domain import Hexapod as Hexapod
