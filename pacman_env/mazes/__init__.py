"""Maze parsing and generation, the graph of a maze, and the lookup tables that compiled code reads."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
