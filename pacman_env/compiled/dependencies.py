"""What a function's machine code depends on: its bytecode, and the values of the globals that it reads.

Numba freezes each global at compile time. Comments, docstrings and line numbers have no effect on the code.
"""

import hashlib
import inspect
import re
from enum import Enum, EnumType
from functools import cache
from opcode import opmap
from types import CodeType, FunctionType, ModuleType
from typing import Any, ClassVar, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from numba import types
from numba.core import registry
from numba.core.compiler_lock import global_compiler_lock

# The modules that define intrinsics and the compiler's passes. Their source is part of every cache key.
COMPILER_MODULES = tuple(f"pacman_env.compiled.{name}" for name in ("bits", "simd", "opaque", "pipeline"))
# Numba implements the callables of these packages itself, so a name identifies one.
_LIBRARY_PACKAGES = frozenset({"builtins", "cmath", "math", "numba", "numpy", "_operator"})
_SCALAR_TYPES = frozenset({type(None), type(...), bool, int, float, complex, str, bytes, slice})
# Patterns for the sequence of a code object's opcodes.
_LOAD_GLOBAL, _LOAD_ATTR, _EXTENDED_ARG, _CACHE = (
    re.escape(bytes([opmap[name]])) for name in ("LOAD_GLOBAL", "LOAD_ATTR", "EXTENDED_ARG", "CACHE")
)
_NAME_LOAD = re.compile(b"%b*[%b%b]" % (_EXTENDED_ARG, _LOAD_GLOBAL, _LOAD_ATTR))
_GLOBAL_PATH = re.compile(b"%b*%b(?:%b*%b*%b)*" % (_EXTENDED_ARG, _LOAD_GLOBAL, _CACHE, _EXTENDED_ARG, _LOAD_ATTR))
_UNDEFINED = object()


class Dependencies(NamedTuple):
    """The direct dependencies of one function."""

    description: str  # of its bytecode and the values that it reads; a helper appears as its index in `helpers`
    helpers: tuple[HelperDispatcher, ...]
    is_cacheable: bool  # whether `description` identifies the values in other processes too


class HelperDispatcher(registry.CPUDispatcher):
    """The dispatcher of a function that kernels call. It records the dependencies that it was compiled with."""

    compiled_dependencies: ClassVar[WeakKeyDictionary[HelperDispatcher, set[Dependencies]]] = WeakKeyDictionary()

    def add_overload(self, result: Any) -> None:
        """Register `result`, numba's newly compiled code, and record the dependencies that it was compiled with."""
        super().add_overload(result)
        self.compiled_dependencies.setdefault(self, set()).add(find_dependencies(self.py_func))

    def discard_overloads(self) -> None:
        """Discard the compiled code, so that the next caller compiles it again."""
        self._make_finalizer()()
        self._reset_overloads()
        del self.compiled_dependencies[self]


def has_stale_helpers() -> bool:
    """Return whether a dependency of any helper has changed since this process compiled that helper."""
    records = list(HelperDispatcher.compiled_dependencies.items())
    return any(recorded != {find_dependencies(helper.py_func)} for helper, recorded in records)


def discard_stale_helpers() -> None:
    """Make the next compilation use the current value of every global. Callers embed helpers, so discard all."""
    with global_compiler_lock:
        if has_stale_helpers():
            for helper in list(HelperDispatcher.compiled_dependencies):
                helper.discard_overloads()


def compute_fingerprint(function: Any) -> str | None:
    """Return a checksum of `function` and of all that it reaches, or None if some value cannot be identified."""
    checksum = hashlib.sha256()
    functions = [function]
    indices: dict[HelperDispatcher, int] = {}
    for caller in functions:
        dependencies = find_dependencies(caller)
        if not dependencies.is_cacheable:
            return None
        for helper in dependencies.helpers:
            if helper not in indices:
                indices[helper] = len(functions)
                functions.append(helper.py_func)
        callee_indices = [indices[helper] for helper in dependencies.helpers]
        checksum.update(f"{dependencies.description}{callee_indices}".encode())
    return checksum.hexdigest()


def find_dependencies(function: Any) -> Dependencies:
    """Return the current direct dependencies of a Python function."""
    code_checksum, global_paths = analyze_code(function.__code__)
    values = [_resolve_global(function, path) for path in global_paths]
    values += [cell.cell_contents for cell in function.__closure__ or ()]
    values += [function.__defaults__, tuple((function.__kwdefaults__ or {}).items())]
    describer = _ValueDescriber()
    descriptions = [describer.describe(value) for value in values]
    description = repr((function.__module__, function.__qualname__, code_checksum, descriptions))
    return Dependencies(description, tuple(describer.helpers), describer.is_cacheable)


def describe_argument_type(numba_type: Any) -> str:
    """Return the name of `numba_type`, with the field names of named tuples, which numba's name omits."""
    if not isinstance(numba_type, types.BaseTuple):
        return str(numba_type)
    tuple_class: Any = getattr(numba_type, "instance_class", tuple)
    item_types = [describe_argument_type(item_type) for item_type in numba_type]
    return repr((tuple_class, getattr(tuple_class, "_fields", ()), item_types))


@cache
def analyze_code(code: CodeType) -> tuple[str, tuple[tuple[str, ...], ...]]:
    """Return a checksum of a code object, and each global that it loads, with the attributes that follow the load."""
    paths = _find_global_paths(code)
    constants = []
    first_index = 1 if code.co_flags & inspect.CO_HAS_DOCSTRING else 0
    for constant in code.co_consts[first_index:]:
        if isinstance(constant, CodeType):
            nested_checksum, nested_paths = analyze_code(constant)
            constants.append(nested_checksum)
            paths += nested_paths
        elif isinstance(constant, frozenset):
            constants.append(repr(sorted(map(repr, constant))))
        else:
            constants.append(repr(constant))
    parameters = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    content = repr((code.co_code, code.co_exceptiontable, code.co_flags, code.co_names, parameters, constants))
    return hashlib.sha256(content.encode()).hexdigest(), tuple(dict.fromkeys(paths))


def _find_global_paths(code: CodeType) -> list[tuple[str, ...]]:
    """Decode the bytecode directly: `dis` would add tens of milliseconds to each start-up."""
    opcodes = code.co_code[::2]
    arguments = code.co_code[1::2]
    paths = []
    for path_match in _GLOBAL_PATH.finditer(opcodes):
        loads = _NAME_LOAD.finditer(opcodes, path_match.start(), path_match.end())
        name_indices = [int.from_bytes(arguments[load.start() : load.end()]) >> 1 for load in loads]  # bit 0 is a flag
        paths.append(tuple([code.co_names[index] for index in name_indices]))
    return paths


def _resolve_global(function: Any, path: tuple[str, ...]) -> object:
    """Return the first value along `path` that is neither a module nor an enum class."""
    name, *attributes = path
    value = function.__globals__.get(name, function.__builtins__.get(name, _UNDEFINED))
    for attribute in attributes:
        if isinstance(value, (ModuleType, EnumType)):
            value = getattr(value, attribute, _UNDEFINED)
    return value


class _ValueDescriber:
    """Converts values to plain data whose `repr` is equal only if numba compiles them to the same code."""

    def __init__(self) -> None:
        self.helpers: list[HelperDispatcher] = []
        self.is_cacheable = True

    def describe(self, value: Any) -> object:
        if type(value) in _SCALAR_TYPES:
            return value
        if isinstance(value, HelperDispatcher):
            self.helpers.append(value)
            return ["helper", len(self.helpers) - 1, value.targetoptions.get("forceinline")]
        if isinstance(value, Enum):
            return [value.__module__, type(value).__qualname__, isinstance(value, int), self.describe(value.value)]
        if isinstance(value, tuple):
            return [self.describe(type(value)), *map(self.describe, value)]
        if isinstance(value, (np.ndarray, np.generic)):
            checksum = hashlib.sha256(value.tobytes()).hexdigest()
            return [repr(type(value)), str(value.dtype), value.shape, value.strides, checksum]
        if isinstance(value, EnumType):
            members: dict[str, Enum] = dict(value.__members__)
            return [(name, self.describe(member)) for name, member in members.items()]
        if isinstance(value, type) and issubclass(value, tuple) and hasattr(value, "_fields"):
            return [value.__module__, value.__qualname__, value._fields, self.describe(value.__new__.__defaults__)]
        if _is_intrinsic(value):
            return [value.__module__, value.__name__]
        # For example a function with a dispatcher of its own, which may have frozen earlier values of its globals.
        self.is_cacheable = False
        return ["object", id(value)]


def _is_intrinsic(value: object) -> bool:
    """Return whether numba or one of `COMPILER_MODULES` implements `value`."""
    module = getattr(value, "__module__", None) or ""
    if isinstance(value, FunctionType) and module in COMPILER_MODULES:
        return True
    return callable(value) and hasattr(value, "__name__") and module.partition(".")[0] in _LIBRARY_PACKAGES
