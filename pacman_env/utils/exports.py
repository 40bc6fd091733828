"""Lazy exports for a package in which a function has the name of a command module, as `evolution.train` does."""

import importlib
import sys
from types import ModuleType
from typing import Any

import lazy_loader


class _CallableModule(ModuleType):
    """A command module that, when called, calls the function that its package exports under the same name."""

    @property
    def __wrapped__(self) -> Any:
        package_name, _, name = self.__name__.rpartition(".")
        return sys.modules[package_name].__getattr__(name)

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        return self.__wrapped__(*arguments, **keywords)

    def __reduce__(self) -> Any:
        return importlib.import_module, (self.__name__,)


class _Package(ModuleType):
    def __setattr__(self, name: str, value: object) -> None:
        # Importing a submodule binds it in its package, where it replaces the exported function.
        if isinstance(value, ModuleType) and name in self.__all__:
            value.__class__ = _CallableModule
        super().__setattr__(name, value)


def attach_lazy_exports(package: str, file: str) -> Any:
    """Export the names in a package's `__init__.pyi` lazily.

    Args:
        package: The package's `__name__`.
        file: The package's `__file__`.

    Returns:
        The package's `__getattr__`, `__dir__` and `__all__`.
    """
    sys.modules[package].__class__ = _Package
    return lazy_loader.attach_stub(package, file)
