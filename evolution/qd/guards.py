"""Wrappers around the code of a domain, an emitter or an archive, and the decorator that omits them."""

from collections.abc import Callable
from copy import deepcopy
from functools import partial
from types import FunctionType
from typing import Any

from pacman_env.utils.errors import wrap_user_errors

_UNCHECKED_ATTRIBUTE = "_is_unchecked"


def unchecked[Code](code: Code) -> Code:
    """Declare that a domain, emitter or archive class, or a variation function, needs no copies and no validation.

    The search then passes its own arrays, and compiled code uses the results as they are. The code must not modify
    its arguments, must return valid results, and must not use the global RNGs or module-level state. An emitter must
    read the search's settings through `Emitter.resolve_setting`. Subclasses do not inherit the declaration.

    Args:
        code: The class or function.

    Returns:
        `code` itself.
    """
    setattr(code, _UNCHECKED_ATTRIBUTE, True)
    for member in vars(code).values():
        function = member.__func__ if isinstance(member, classmethod) else member
        if isinstance(function, FunctionType):
            setattr(function, _UNCHECKED_ATTRIBUTE, True)
    return code


def is_unchecked(code: object) -> bool:
    """Return whether `unchecked` was applied to `code`: a function, a class, a method or an instance's class."""
    function = getattr(code, "__func__", code)
    owner = function if isinstance(function, type | FunctionType) else type(function)
    return _UNCHECKED_ATTRIBUTE in vars(owner)


def wrap_errors(function: Callable[..., Any]) -> Callable[..., Any]:
    """Wrap `function` so that it raises `UserCodeError` for any exception, unless it is `unchecked`."""
    return function if is_unchecked(function) else partial(_call_user_code, function)


def wrap_with_copies(function: Callable[..., Any]) -> Callable[..., Any]:
    """Wrap `function` as `wrap_errors` does, and also pass it deep copies of its arguments."""
    if is_unchecked(function):
        return function
    return lambda *arguments: _call_user_code(function, *deepcopy(arguments))


def get_display_name(function: object) -> str:
    """Return the name of `function`, or of a class, for an error message."""
    qualified_name = getattr(function, "__qualname__", type(function).__name__)
    return qualified_name.rpartition("<locals>.")[2]


def _call_user_code(function: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Any:
    with wrap_user_errors(get_display_name(function)):
        return function(*arguments, **keywords)
