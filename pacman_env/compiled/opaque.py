"""The interface between the project's compiled code and users' code: opaque wrappers, and calls by address."""

import ctypes
import inspect
from collections.abc import Callable
from typing import Any

from numba import types
from numba.core import cgutils
from numba.extending import (
    intrinsic,
    lower_builtin,
    models,
    overload,
    overload_attribute,
    overload_method,
    register_model,
    type_callable,
)

from pacman_env.compiled.dependencies import discard_stale_helpers

INLINE_OPTIONS: dict[str, Any] = {"forceinline": True, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}


class Opaque:
    """A read-only wrapper of records. Compiled code can access only the public methods and properties of a subclass.

    Each of those has one implementation for Python and compiled callers, which reads the records with `get_records`.

    Args:
        records: The records to wrap.
    """

    __slots__ = ("_records",)

    def __init__(self, records: tuple[Any, ...]) -> None:
        self._records = records

    def __init_subclass__(cls) -> None:
        type_class = type(cls.__name__, (_OpaqueType,), {})
        register_model(type_class)(_OpaqueModel)
        type_callable(cls)(lambda _context: lambda records: type_class(records))
        lower_builtin(cls, types.BaseTuple)(_emit_identity)
        for name, member in vars(cls).items():
            if isinstance(member, property):
                overload_attribute(type_class, name, jit_options=INLINE_OPTIONS)(_make_overload(member.fget))
            elif inspect.isfunction(member) and not name.startswith("_"):
                overload_method(type_class, name, jit_options=INLINE_OPTIONS)(_make_overload(member))


def get_records(opaque: Opaque) -> Any:
    """Return the tuple of records that `opaque` wraps."""
    return opaque._records


def get_function_address(function: Any, argument_types: tuple[Any, ...]) -> int:
    """Compile a function for `call_address`.

    Args:
        function: A numba dispatcher of a function that returns None. The caller must keep it alive.
        argument_types: The numba type of each argument.

    Returns:
        The address of the machine code.
    """
    if inspect.isfunction(function):  # under NUMBA_DISABLE_JIT, njit returns the function itself
        return id(function)
    discard_stale_helpers()
    function.compile(argument_types)
    result = function.overloads[argument_types]
    return result.library.get_pointer_to_function(result.fndesc.llvm_func_name)


def call_address(address: int, arguments: tuple[Any, ...]) -> None:
    """Call a compiled function by its address, and propagate its exceptions.

    An address is an ordinary integer argument, so one cached kernel can call any function.

    Args:
        address: A result of `get_function_address`.
        arguments: Values of the types that the function was compiled for.
    """
    ctypes.cast(int(address), ctypes.py_object).value(*arguments)


def call_python(address: int, argument: int) -> int:
    """Call a Python function from an integer to an integer, and propagate its exceptions.

    Compiled code acquires the GIL for the call.

    Args:
        address: The `id` of the function. The caller must keep the function alive.
        argument: The function's argument.

    Returns:
        The function's result.
    """
    return int(ctypes.cast(int(address), ctypes.py_object).value(int(argument)))


class _OpaqueType(types.Type):
    def __init__(self, tuple_type: Any) -> None:
        self.tuple_type = tuple_type
        super().__init__(name=type(self).__name__)

    @property
    def key(self) -> Any:
        return self.tuple_type


class _OpaqueModel(models.TupleModel):
    def __init__(self, manager: Any, opaque_type: _OpaqueType) -> None:
        super().__init__(manager, opaque_type.tuple_type)


def _make_overload(function: Any) -> Callable[..., Any]:
    """Return the selector that numba calls to get the implementation. It must have the signature of `function`."""

    def get_implementation(*_argument_types: Any, **_keyword_types: Any) -> Any:
        return function

    vars(get_implementation)["__signature__"] = inspect.signature(function)
    return get_implementation


def _emit_identity(_context: Any, _builder: Any, _signature: Any, args: Any) -> Any:
    return args[0]


type_callable(get_records)(lambda _context: lambda opaque: opaque.tuple_type)
lower_builtin(get_records, _OpaqueType)(_emit_identity)


@intrinsic
def _call_address_intrinsic(_typing_context: Any, address: Any, arguments: Any) -> Any:
    def emit(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        convention = context.call_conv
        argument_types = tuple(arguments)
        function_type = convention.get_function_type(types.none, argument_types)
        function = builder.inttoptr(args[0], function_type.as_pointer())
        values = cgutils.unpack_tuple(builder, args[1])
        status, _ = convention.call_function(builder, function, types.none, argument_types, values)
        with cgutils.if_unlikely(builder, status.is_error):
            convention.return_status_propagate(builder, status)
        return context.get_dummy_value()

    return types.none(types.uint64, arguments), emit


@overload(call_address, inline="always")
def _overload_call_address(address: int, arguments: tuple[Any, ...]) -> Any:
    def call(address: int, arguments: tuple[Any, ...]) -> None:
        _call_address_intrinsic(address, arguments)

    return call


@intrinsic
def _call_python_intrinsic(_typing_context: Any, address: Any, argument: Any) -> Any:
    def emit(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        python_api = context.get_python_api(builder)
        gil_state = python_api.gil_ensure()
        boxed_argument = python_api.long_from_longlong(args[1])
        function = builder.inttoptr(args[0], python_api.pyobj)
        boxed_result = python_api.call_function_objargs(function, [boxed_argument])
        python_api.decref(boxed_argument)
        with cgutils.if_unlikely(builder, cgutils.is_null(builder, boxed_result)):
            python_api.gil_release(gil_state)
            context.call_conv.return_exc(builder)
        result = python_api.long_as_longlong(boxed_result)
        python_api.decref(boxed_result)
        python_api.gil_release(gil_state)
        return result

    return types.int64(types.uint64, types.int64), emit


@overload(call_python, jit_options={"no_cpython_wrapper": True, "no_cfunc_wrapper": True})
def _overload_call_python(address: int, argument: int) -> Any:
    def call(address: int, argument: int) -> int:
        return _call_python_intrinsic(address, argument)

    return call
