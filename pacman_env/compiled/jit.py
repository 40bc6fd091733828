"""The decorators that compile functions with numba."""

import pkgutil
from collections.abc import Callable
from functools import cached_property
from typing import Any, cast

import numba
from numba.core import config

from pacman_env.compiled.dependencies import HelperDispatcher, discard_stale_helpers
from pacman_env.compiled.kernel_cache import KernelCache
from pacman_env.compiled.pipeline import HelperCompiler, KernelCompiler
from pacman_env.utils.errors import PACKAGES

# Without its runtime (NRT), numba does no reference counting, and rejects code that allocates memory.
_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


def inlined[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile `function` as a helper that is inlined into each compiled caller.

    Python code can call the result too, at the cost of a separate compilation.
    """
    return _make_helper(function, forceinline=True)


def outlined[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile `function` like `inlined`, but without forced inlining.

    Use it for large or rarely executed code, whose inlined copies would only increase the compile time.
    """
    return _make_helper(function)


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile `function` as a kernel: an entry point that Python calls, which is cached on disk and releases the GIL.

    The globals that the kernel and its helpers read are frozen at its first call with each signature.
    """
    dispatcher = numba.njit(nogil=True, pipeline_class=KernelCompiler, **_OPTIONS)(function)
    if dispatcher is not function:  # under NUMBA_DISABLE_JIT, njit returns the function itself
        dispatcher._cache = KernelCache(function, _OPTIONS)
    return cast(Function, dispatcher)


class DirectKernelCall:
    """Calls a kernel without numba's dispatch on argument types, which takes longer than a tick.

    Every call must have the same argument types as the first. They are not checked.

    Args:
        function: A module-level kernel.
    """

    def __init__(self, function: Any) -> None:
        self._name = f"{function.__module__}:{function.__name__}"

    def call(self, *arguments: Any) -> Any:
        """Return the kernel's result for `arguments`. The first call replaces this method with the compiled code."""
        function = pkgutil.resolve_name(self._name)
        if not config.DISABLE_JIT:
            argument_types = tuple(map(numba.typeof, arguments))
            function = function.compile(argument_types)
        vars(self)["call"] = function
        return function(*arguments)

    def __getstate__(self) -> dict[str, str]:
        return {"_name": self._name}


def _make_helper[Function: Callable[..., Any]](function: Function, **options: bool) -> Function:
    dispatcher = numba.njit(no_cpython_wrapper=True, pipeline_class=HelperCompiler, **options, **_OPTIONS)(function)
    if dispatcher is not function:
        dispatcher.__class__ = _Helper
    return cast(Function, dispatcher)


class _Helper(HelperDispatcher):
    """A dispatcher that compiles no CPython wrapper, which saves much compile time.

    Numba would still jump to the missing wrapper on a call from Python, so such calls use a second dispatcher.
    """

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._python_dispatcher(*args, **kwargs)

    def get_call_template(self, argument_types: Any, keyword_types: Any) -> Any:
        """Drop literal types: numba would compile a copy per constant, although inlining folds constants anyway."""
        non_literal_types = tuple(map(numba.types.unliteral, argument_types))
        return super().get_call_template(non_literal_types, keyword_types)

    def __reduce__(self) -> Any:
        is_importable = self.__module__.partition(".")[0] in PACKAGES and "<" not in self.__qualname__
        return self.__qualname__ if is_importable else super().__reduce__()

    @cached_property
    def _python_dispatcher(self) -> Any:
        discard_stale_helpers()
        return numba.njit(error_model="numpy")(self.py_func)
