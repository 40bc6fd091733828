"""Replay files: recording, verification, playback and export."""

import lazy_loader

from pacman_env.utils.provenance import __version__ as __version__

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
