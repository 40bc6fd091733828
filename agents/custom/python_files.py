"""Find the agent in a Python file without running the file, and read the settings at the file's top level."""

import ast
import inspect
import sys
import warnings
from collections.abc import Mapping
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from pacman_env.utils.dependencies import walk_scope
from pacman_env.utils.errors import InputError
from pacman_env.utils.files import MEGABYTE, read_bytes

_ACT = "act"
# A top-level variable of another type, such as an imported module `sensors`, is not a setting.
_SETTING_TYPES: dict[str, Any] = {
    "obs_type": str,
    "sensors": str | list | tuple,
    "frameskip": object,
    "frame_stack": int,
    "reset": object,
}


def find_agent_reference(file: Path) -> str:
    """Return the import reference of the only agent or ghost team in `file`, such as `file.py:act`.

    Raises:
        InputError: If `list_agent_names` finds none or several.
    """
    names = list_agent_names(file)
    if not names:
        raise InputError(f"{file} has no function or method called act; add one, or name the agent, as in {file}:NAME")
    if len(names) > 1:
        raise InputError(f"{file} has several agents ({', '.join(names)}); name one, as in {file}:{names[0]}")
    return f"{file.as_posix()}:{names[0]}"


def list_agent_names(file: Path) -> list[str]:
    """Return the top-level `act` of `file`, or else its most derived classes that have an `act` method.

    A file that cannot be parsed is assumed to define `act`, so that loading it reports the syntax error.

    Raises:
        InputError: If `file` cannot be read.
    """
    source = read_bytes(file, 50 * MEGABYTE)
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(source)
    except SyntaxError, ValueError, RecursionError, MemoryError:
        return [_ACT]
    if _has_act_binding(tree):
        return [_ACT]
    bases_by_class: dict[str, list[str]] = {}
    for node in walk_scope(tree):
        if isinstance(node, ast.ClassDef):
            bases = list(map(ast.unparse, node.bases))
            inherits_act = any(base in bases_by_class for base in bases)
            if inherits_act or _has_act_binding(node):
                bases_by_class[node.name] = bases
    all_bases = {base for bases in bases_by_class.values() for base in bases}
    return [name for name in bases_by_class if name not in all_bases]


def instantiate_agent(source: Any) -> Any:
    """Return the object that plays one game for a user's agent or ghost team.

    Args:
        source: A class, which is instantiated; a top-level function called `act`, which becomes an object with its
            file's settings and its own attributes; or any other object, which is returned unchanged.
    """
    if isinstance(source, type):
        return source()
    if not inspect.isfunction(inspect.unwrap(source)) or getattr(source, "__name__", None) != _ACT:
        return source
    variables = _get_module_variables(source.__module__)
    if variables.get(_ACT) is not source:
        return source
    attributes = _select_settings(variables) | vars(source) | {_ACT: source}
    return SimpleNamespace(**attributes)


def get_class_file_settings(agent: object) -> dict[str, Any]:
    """Return the top-level settings of the files that define the classes of `agent`, if it has an `act` method.

    A subclass's file takes precedence. A top-level `reset` is ignored, as it is not a method, and so are a notebook's
    variables.
    """
    if not hasattr(agent, _ACT):
        return {}
    settings: dict[str, Any] = {}
    for cls in reversed(type(agent).__mro__):
        variables = _get_module_variables(cls.__module__)
        if "__file__" in variables:
            settings |= _select_settings(variables)
    settings.pop("reset", None)
    return settings


def _get_module_variables(module_name: str) -> dict[str, Any]:
    return getattr(sys.modules.get(module_name), "__dict__", {})


def _select_settings(variables: Mapping[str, Any]) -> dict[str, Any]:
    return {
        name: variables[name]
        for name, expected_type in _SETTING_TYPES.items()
        if name in variables and isinstance(variables[name], expected_type)
    }


def _has_act_binding(scope: ast.AST) -> bool:
    return any(_get_bound_name(node) == _ACT for node in walk_scope(scope))


def _get_bound_name(node: ast.AST) -> str | None:
    match node:
        case ast.FunctionDef(name=name) | ast.AsyncFunctionDef(name=name) | ast.Name(id=name, ctx=ast.Store()):
            return name
        case ast.alias(name=name, asname=alias):
            return alias or name
    return None
