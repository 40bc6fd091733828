"""Undo the changes that a game makes to the module-level state of users' code.

Importing the code again for each game would repeat its model loading and compilation. Instead, the objects reachable
from its modules are recorded once, and restored in place. Only a change that cannot be undone causes a new import.
"""

import array
import copy
import functools
import gc
import io
import operator
import random
import sys
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from enum import Enum
from pathlib import Path
from types import (
    BuiltinMethodType,
    CellType,
    CodeType,
    FunctionType,
    MemberDescriptorType,
    MethodType,
    MethodWrapperType,
    ModuleType,
)
from typing import Any, NamedTuple

import numpy as np

from pacman_env.utils.dependencies import find_modules
from pacman_env.utils.errors import PACKAGES
from pacman_env.utils.plugins import find_code, import_stored_object, importing, loading
from pacman_env.utils.plugins.locations import get_module_file, is_library_path
from pacman_env.utils.plugins.references import SESSION, split_reference

_MAX_COPIED_BYTES = 2**20  # a larger array is only checksummed, so that a model's memory does not double
_CHECKSUM_WORDS = 4_099  # a prime, so that the columns of a table do not line up with it
_IMMUTABLE_TYPES = frozenset({int, float, complex, bool, str, bytes, range, type(None)})
# Their objects belong to the process (threads, handlers, compiled code), so resetting them would break or slow them.
_OPAQUE_PACKAGES = frozenset(
    {"asyncio", "concurrent", "joblib", "logging", "loky", "multiprocessing", "subprocess", "tempfile", "threading"}
    | {"ctypes", "importlib", "llvmlite", "matplotlib", "numba", "os", "pathlib", "tqdm", "typing", "weakref"}
)
_IGNORED_ATTRIBUTES = ("__builtins__", "__loader__", "__spec__", "__warningregistry__")
_MISSING = object()


class StateSnapshot:
    """The state of the objects that are reachable from some roots, excluding libraries' modules and classes.

    Args:
        roots: The objects to start from.
        package: The name of an installed package that counts as the user's code.

    Attributes:
        module_names: The names of the user's modules that were reached.
    """

    def __init__(self, roots: Iterable[object], package: str = "") -> None:
        self.module_names: set[str] = set()
        self._package = package
        self._restorers: list[Callable[[], object]] = []
        self._checks: list[Callable[[], object]] = []  # each is true while state that cannot be restored is unchanged
        # Storing the objects keeps their ids unique. The import system's state is excluded from the start.
        self._visited: dict[int, object] = {id(value): value for value in (sys.modules, sys.path)}
        pending = list(roots)
        while pending:
            value = pending.pop()
            if type(value) not in _IMMUTABLE_TYPES and id(value) not in self._visited:
                self._visited[id(value)] = value
                pending += self._record(value)

    def restore(self) -> bool:
        """Restore the recorded state in place, and return whether every change could be undone."""
        if not all(check() for check in self._checks):
            return False
        for restorer in self._restorers:
            restorer()
        return True

    def _record(self, value: Any) -> list[object]:
        """Record one object, and return the objects that it refers to."""
        cls = type(value)
        package = str(cls.__module__).partition(".")[0]
        if package in _OPAQUE_PACKAGES or issubclass(cls, io.IOBase | Enum):
            return []
        if issubclass(cls, ModuleType | type | FunctionType | MethodType | CellType | staticmethod | classmethod):
            return self._record_definition(value)
        if issubclass(cls, BuiltinMethodType | MethodWrapperType):
            return [value.__self__]
        if package in PACKAGES:
            # A game shares its arrays with the process's caches, so it is recreated and not restored.
            if any(isinstance(attribute, np.ndarray) for attribute in getattr(value, "__dict__", {}).values()):
                self._checks.append(lambda: False)
            return []
        return [*self._record_content(value), *self._record_attributes(value)]

    def _record_definition(self, value: Any) -> list[object]:
        if isinstance(value, ModuleType):
            return self._record_globals(vars(value))
        if isinstance(value, FunctionType):
            return self._record_function(value)
        if isinstance(value, CellType):
            with suppress(ValueError):  # the cell is empty
                self._restorers.append(functools.partial(setattr, value, "cell_contents", value.cell_contents))
                return [value.cell_contents]
            return []
        if isinstance(value, type):
            module = sys.modules.get(value.__module__)
            if module and module.__name__ != SESSION and not self._is_user_module(vars(module)):
                return []
            self._restorers.append(functools.partial(_restore_class, value, dict(vars(value))))
            return [*vars(value).values(), *value.__bases__, module]
        return [value.__func__, getattr(value, "__self__", None)]

    def _record_function(self, function: FunctionType) -> list[object]:
        module_globals = function.__globals__
        children = [function.__defaults__, function.__kwdefaults__, *(function.__closure__ or ()), vars(function)]
        if self._is_user_module(module_globals):
            return children + self._record_globals(module_globals)
        if module_globals.get("__name__") != SESSION:
            return [getattr(function, "__wrapped__", None)]
        # The main script also contains the caller's data, so only the variables that the function uses are recorded.
        variables = {name: module_globals[name] for name in _list_names(function.__code__) if name in module_globals}
        self._restorers.append(functools.partial(module_globals.update, variables))
        return [*children, *variables.values()]

    def _record_globals(self, module_globals: dict[str, Any]) -> list[object]:
        if id(module_globals) in self._visited or not self._is_user_module(module_globals):
            return []
        self._visited[id(module_globals)] = module_globals
        self.module_names.add(module_globals["__name__"])
        module_globals.setdefault("__warningregistry__", {})  # kept, so that a warning is not repeated in every game
        self._restorers.append(functools.partial(_restore_mapping, module_globals, dict(module_globals)))
        return [value for name, value in module_globals.items() if name not in _IGNORED_ATTRIBUTES]

    def _record_content(self, value: Any) -> Collection[object]:
        if isinstance(value, dict):
            self._restorers.append(functools.partial(_restore_mapping, value, dict(value)))
            return [*_filter_mutable(value.keys()), *_filter_mutable(value.values())]
        if isinstance(value, bytearray | array.array):
            self._restorers.append(functools.partial(operator.setitem, value, slice(None), copy.copy(value)))
            return []
        if isinstance(value, list | deque):
            self._restorers.append(functools.partial(_restore_sequence, value, list(value)))
            return _filter_mutable(value)
        if isinstance(value, tuple | frozenset):
            return _filter_mutable(value)
        if isinstance(value, set):
            items = list(value)
            if items:  # refilling it could change its iteration order
                self._checks.append(lambda: _is_same_sequence(value, items))
            else:
                self._restorers.append(value.clear)
            return _filter_mutable(items)
        if isinstance(value, np.ndarray):
            self._record_array(value)
            return list(value.flat) if value.dtype == object else []
        if isinstance(value, functools.partial):
            return [value.func, value.args, value.keywords]
        if isinstance(value, property):
            return [value.fget]
        if isinstance(value, functools._lru_cache_wrapper):
            return self._record_cache(value)
        if isinstance(value, Iterator):
            self._checks.append(lambda: False)
        self._record_rng(value)
        if (torch := sys.modules.get("torch")) and isinstance(value, torch.Tensor):
            self._record_tensor(value)
        return []

    def _record_attributes(self, value: Any) -> list[object]:
        children: list[object] = [type(value)]
        with suppress(AttributeError):  # bypassing __getattr__, which could load something
            children.append(object.__getattribute__(value, "__dict__"))
        for cls in type(value).__mro__:
            if "__slots__" not in vars(cls):
                continue
            for slot in vars(cls).values():
                if isinstance(slot, MemberDescriptorType):
                    slot_value = _read_slot(slot, value)
                    children.append(slot_value)
                    self._restorers.append(functools.partial(_restore_slot, slot, value, slot_value))
        return children

    def _record_array(self, values: np.ndarray[Any, Any]) -> None:
        is_broadcast = any(stride == 0 and size > 1 for stride, size in zip(values.strides, values.shape, strict=True))
        if is_broadcast or not values.flags.writeable:
            return
        if values.nbytes <= _MAX_COPIED_BYTES or values.dtype.hasobject:
            self._restorers.append(functools.partial(np.copyto, values, values.copy()))
        else:
            checksum = _compute_checksum(values)
            self._checks.append(lambda: _compute_checksum(values) == checksum)

    def _record_tensor(self, tensor: Any) -> None:
        if tensor.is_leaf and tensor.grad is None:
            self._restorers.append(functools.partial(setattr, tensor, "grad", None))
        try:
            self._record_array(tensor.detach().numpy())
            address = tensor.data_ptr()
            self._checks.append(lambda: tensor.data_ptr() == address)
        except TypeError, RuntimeError:  # it is on a GPU, or NumPy lacks its dtype
            if not tensor.is_inference():
                version = tensor._version
                self._checks.append(lambda: tensor._version == version)

    def _record_rng(self, value: Any) -> None:
        torch = sys.modules.get("torch")
        if value is random._inst or value is np.random.mtrand._rand or (torch and value is torch.default_generator):
            return  # `seed_global_rngs` manages these
        if isinstance(value, np.random.Generator):
            value = value.bit_generator
        if isinstance(value, np.random.BitGenerator):
            self._restorers.append(functools.partial(setattr, value, "state", value.state))
        elif isinstance(value, random.Random) and not isinstance(value, random.SystemRandom):
            self._restorers.append(functools.partial(value.setstate, value.getstate()))
        elif isinstance(value, np.random.RandomState) or (torch and isinstance(value, torch.Generator)):
            self._restorers.append(functools.partial(value.set_state, value.get_state()))

    def _record_cache(self, function: Any) -> list[object]:
        module = sys.modules.get(getattr(function, "__module__", ""))
        if module and not self._is_user_module(vars(module)):
            return []
        if not function.cache_info().currsize:
            self._restorers.append(function.cache_clear)
            return []
        miss_count = function.cache_info().misses
        self._checks.append(lambda: function.cache_info().misses == miss_count)
        return gc.get_referents(function)  # the cached results

    def _is_user_module(self, module_globals: Mapping[str, Any]) -> bool:
        name = str(module_globals.get("__name__"))
        file = module_globals.get("__file__")
        package = name.partition(".")[0]
        if package in (SESSION, *PACKAGES) or not isinstance(file, str):
            return False
        if package == self._package or importing.get_root(module_globals):
            return True
        path = _resolve_user_file(file)  # it may be in a subdirectory that the code has added to sys.path
        return path is not None and any(map(path.is_relative_to, importing.roots))


class _CodeSnapshot(NamedTuple):
    code_id: int  # the `id` of the object that the snapshot was taken of, which the snapshot keeps alive
    state: StateSnapshot


@contextmanager
def isolate_module_state(reference: str, scope: object) -> Iterator[Any]:
    """Load a reference for one game, and afterwards undo what the game changed in its modules.

    The state of a notebook's object is not restored, because no import defines it.

    Args:
        reference: A trusted reference.
        scope: A hashable value that is equal for all games of one evaluation. They share one snapshot.

    Yields:
        The object of the reference. It is a new one if the previous game made a change that could not be undone.

    Raises:
        InputError: If the code of `reference` is not trusted or cannot be loaded.
    """
    code = import_stored_object(reference)
    if split_reference(reference)[0] == SESSION:
        yield code
        return
    snapshots = _get_snapshots(scope)
    code_id = id(getattr(code, "__func__", code))  # each lookup of a method creates a new bound method
    if reference not in snapshots or snapshots[reference].code_id != code_id:
        snapshots[reference] = _CodeSnapshot(code_id, _take_snapshot(reference, code))
    snapshot = snapshots[reference].state
    loaded_names = set(sys.modules)
    try:
        yield code
    finally:
        # A helper that a function imported during the game has no snapshot, so the next game imports it again.
        # The modules of a nested block, such as an agent's within a ghost team's, have their own snapshot.
        new_names = sys.modules.keys() - loaded_names
        for other_snapshot in snapshots.values():
            new_names -= other_snapshot.state.module_names
        unloaded_names = list(filter(_is_in_import_root, new_names))
        if not snapshot.restore():
            unloaded_names += snapshot.module_names
            del snapshots[reference]
            if reference in loading.received_pickles:
                del loading.session_objects[reference]
        for name in unloaded_names:
            _unload_module(name)


@functools.lru_cache(maxsize=2)
def _get_snapshots(_scope: object) -> dict[str, _CodeSnapshot]:
    """Return the mutable table of a scope's snapshots, by reference."""
    return {}


def _take_snapshot(reference: str, code: object) -> StateSnapshot:
    location = find_code(reference)
    if location.is_installed:
        module_name = split_reference(reference)[0]
        return StateSnapshot([code, sys.modules[module_name]], module_name.partition(".")[0])
    if location.file is None or reference in loading.session_objects:
        return StateSnapshot([code])
    files = find_modules(location.file, PACKAGES)
    modules = [sys.modules[name] for name in list(sys.modules) if _is_in_import_root(name)]
    return StateSnapshot([code, *(module for module in modules if get_module_file(module) in files)])


def _is_in_import_root(module_name: str) -> bool:
    module = sys.modules.get(module_name)
    is_source = type(module) is ModuleType and str(vars(module).get("__file__")).endswith(".py")
    return is_source and importing.get_root(vars(module)) is not None


def _unload_module(name: str) -> None:
    module = sys.modules.pop(name, None)
    parent_name, _, attribute = name.rpartition(".")
    if module and (parent := sys.modules.get(parent_name)) and vars(parent).get(attribute) is module:
        delattr(parent, attribute)


@functools.cache
def _resolve_user_file(file: str) -> Path | None:
    path = Path(file).resolve()
    return None if is_library_path(path) else path


def _list_names(code: CodeType) -> list[str]:
    names = list(code.co_names)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            names += _list_names(constant)
    return names


def _filter_mutable(values: Collection[object]) -> Collection[object]:
    return () if _IMMUTABLE_TYPES.issuperset(map(type, values)) else values


def _is_same_sequence(actual: Collection[object], expected: Collection[object]) -> bool:
    return len(actual) == len(expected) and all(map(operator.is_, actual, expected, strict=True))


def _restore_sequence(sequence: Any, items: list[object]) -> None:
    if not _is_same_sequence(sequence, items):
        sequence.clear()
        sequence.extend(items)


def _restore_mapping(mapping: dict[Any, Any], items: dict[Any, Any]) -> None:
    if _is_same_sequence(mapping, items) and _is_same_sequence(mapping.values(), items.values()):
        return
    for key in mapping.keys() - items.keys():
        del mapping[key]
    if not _is_same_sequence(mapping, items):  # keys were removed or reordered
        mapping.clear()
    for key, item in items.items():
        mapping[key] = item


def _restore_class(cls: type, attributes: dict[str, Any]) -> None:
    for name in vars(cls).keys() - attributes.keys():
        delattr(cls, name)
    for name, attribute in attributes.items():
        if vars(cls).get(name, _MISSING) is not attribute:
            setattr(cls, name, attribute)


def _read_slot(slot: MemberDescriptorType, instance: object) -> object:
    try:
        return slot.__get__(instance)
    except AttributeError:
        return _MISSING


def _restore_slot(slot: MemberDescriptorType, instance: object, value: object) -> None:
    if _read_slot(slot, instance) is value:
        return
    if value is _MISSING:
        slot.__delete__(instance)
    else:
        slot.__set__(instance, value)


def _compute_checksum(values: np.ndarray[Any, Any]) -> bytes:
    """Return the column sums of the 64-bit words. They run at memory speed, several times faster than a CRC."""
    content = np.asarray(values).ravel(order="K").view(np.uint8)
    end = len(content) - len(content) % (8 * _CHECKSUM_WORDS)
    sums = content[:end].view(np.uint64).reshape(-1, _CHECKSUM_WORDS).sum(axis=0)
    return bytes(sums.tobytes() + content[end:].tobytes())
