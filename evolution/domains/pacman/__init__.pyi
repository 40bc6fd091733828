from .domain import PacMan as PacMan
