"""Archives, which partition a feature space into cells and store the best genome of each."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
