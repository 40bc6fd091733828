"""Agents and ghost teams (networks, baselines, the planner and Python code), their evaluation and tournaments."""

from pacman_env.utils.exports import attach_lazy_exports
from pacman_env.utils.provenance import __version__ as __version__

__getattr__, __dir__, __all__ = attach_lazy_exports(__name__, __file__)
