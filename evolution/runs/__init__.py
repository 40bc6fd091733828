"""What all long runs share: the run driver, run directories, checkpoints, settings files and the Dask executor."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
