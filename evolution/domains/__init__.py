"""The MAP-Elites domains that ship, and how any domain is found by name."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
