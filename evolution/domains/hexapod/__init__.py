"""The six-legged robot of Cully et al. (2015), in MuJoCo."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
