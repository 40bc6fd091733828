"""Neuroevolution, MAP-Elites, and multi-seed studies of either. Importing the package registers Hexapod-v0."""

import gymnasium

from pacman_env.utils.exports import attach_lazy_exports
from pacman_env.utils.provenance import __version__ as __version__

__getattr__, __dir__, __all__ = attach_lazy_exports(__name__, __file__)

# 333 steps of 15 ms are one five-second trial.
gymnasium.register("Hexapod-v0", "evolution.domains.hexapod.env:HexapodEnv", max_episode_steps=333)
