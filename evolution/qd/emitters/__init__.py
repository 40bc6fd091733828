"""Emitters, which propose the genomes to evaluate, and the selection of their parents."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
