"""The per-direction inputs of a network: the built-in sensors, and the extension point for user-defined ones."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
