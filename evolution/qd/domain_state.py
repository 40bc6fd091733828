"""Detect and copy the state, in a user's domain or its modules, that would make results depend on the workers."""

import sys
from collections import deque
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from evolution.qd.domain import Domain
from pacman_env.compiled.records import Array
from pacman_env.utils.dependencies import split_import_path
from pacman_env.utils.errors import PACKAGES
from pacman_env.utils.files import MEGABYTE
from pacman_env.utils.module_state import StateSnapshot
from pacman_env.utils.plugins.importing import add_root
from pacman_env.utils.plugins.locations import get_module_file, is_library_path

_MAX_COPIED_BYTES = 16 * MEGABYTE  # a larger value is assumed to be a data set, which each worker loads itself
_SCALAR_TYPES = (bool, int, float, complex, str, bytes, type(None))
_CONTAINER_TYPES = (list, tuple, set, frozenset, deque, dict)
_BYTES_PER_OBJECT = 64


class ModuleValue(NamedTuple):
    """A variable of a user's module, or an attribute of a class at its top level."""

    module_name: str
    class_name: str | None
    name: str
    value: Any


def collect_module_values(domain: Domain) -> list[ModuleValue]:
    """Return the plain data in the modules of `domain`.

    A worker imports the modules again, and would otherwise have other values for those that were drawn at random or
    assigned after the import.
    """
    values = []
    for module_name in sorted(_take_snapshot(domain, type(domain)).module_names & sys.modules.keys()):
        module = sys.modules[module_name]
        owners: dict[str | None, Any] = {None: module}
        for name, value in vars(module).items():
            if isinstance(value, type) and value.__module__ == module_name and _has_assignable_attributes(value):
                owners[name] = value
        for class_name, owner in owners.items():
            for name, value in vars(owner).items():
                if not name.startswith("__") and _is_small_plain_data(value):
                    values.append(ModuleValue(module_name, class_name, name, value))
    return values


def assign_module_values(values: list[ModuleValue]) -> None:
    """Assign `values`, a result of `collect_module_values`, in a worker, to the modules that it has imported."""
    for module_name, class_name, name, value in values:
        owner = sys.modules.get(module_name)
        if owner and class_name:
            owner = getattr(owner, class_name, None)
        if owner is not None:
            setattr(owner, name, value)


def is_history_dependent(domain: Domain, evaluate: Callable[[], tuple[Array, Array]]) -> bool:
    """Return whether an evaluation changes state in the domain or its modules that affects the next evaluation.

    A domain whose results vary for another reason, such as a clock or hardware, does not count.

    Args:
        domain: The domain. If the result is true, its state is as it was before the call.
        evaluate: Evaluates the same genomes with the same seeds at each call.
    """
    initial_state = _take_snapshot(domain, domain)
    first_results = evaluate()
    warm_state = _take_snapshot(domain, domain)  # restoring it keeps what the first call opened, such as a simulator
    second_results = evaluate()
    if _are_equal(second_results, first_results) or not warm_state.restore():
        return False
    if not _are_equal(evaluate(), second_results):
        return False
    initial_state.restore()
    return True


def _take_snapshot(domain: Domain, root: object) -> StateSnapshot:
    """The modules beside the domain's file count as user code, even if the caller imported that file directly."""
    module_name = type(domain).__module__
    package = module_name.partition(".")[0]
    file = get_module_file(sys.modules.get(module_name))
    if file and package not in PACKAGES and not is_library_path(file):
        add_root(split_import_path(file)[0])
    return StateSnapshot([root], package)


def _are_equal(first: tuple[Array, Array], second: tuple[Array, Array]) -> bool:
    return all(map(np.array_equal, first, second, strict=True))


def _has_assignable_attributes(cls: type) -> bool:
    """The metaclasses of enums and structs keep their own tables in the class."""
    return type(cls) is type


def _is_small_plain_data(root: object) -> bool:
    pending = [root]
    byte_count = 0
    while pending and byte_count <= _MAX_COPIED_BYTES:
        value: Any = pending.pop()
        if type(value) in _CONTAINER_TYPES:
            byte_count += _BYTES_PER_OBJECT * len(value)
            pending += [*value, *value.values()] if type(value) is dict else value
        elif type(value) in _SCALAR_TYPES:
            byte_count += sys.getsizeof(value)
        elif (type(value) is np.ndarray or isinstance(value, np.generic)) and not value.dtype.hasobject:
            byte_count += value.nbytes
        else:
            return False
    return byte_count <= _MAX_COPIED_BYTES
