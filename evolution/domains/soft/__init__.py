"""Soft voxel robots, after Cheney et al. (2013) and Mouret and Clune (2015)."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
