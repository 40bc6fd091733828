"""Training: modular networks, the methods that evolve them, and the extension points for users' code."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
