"""Quality diversity: MAP-Elites and its relatives, for any domain."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
