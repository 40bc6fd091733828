"""The compiled package overrides and uses members that numba and llvmlite do not document.

An override whose original has been renamed is never called, and fails silently.
"""

import ast
import importlib
import inspect
import pkgutil
import re
import tomllib
from functools import cache
from importlib.metadata import version
from pathlib import Path

import llvmlite
import numba
import pytest
from numba.core import caching, compiler

import pacman_env.compiled
from pacman_env.compiled import pipeline
from pacman_env.compiled.jit import _OPTIONS
from pacman_env.compiled.opaque import INLINE_OPTIONS
from tests.helpers.commands import ROOT

MODULES = [
    importlib.import_module(f"pacman_env.compiled.{module.name}")
    for module in pkgutil.iter_modules(pacman_env.compiled.__path__)
]
CLASSES = [value for module in MODULES for value in vars(module).values() if inspect.isclass(value)]
SUBCLASSES = {
    cls.__name__: cls
    for cls in CLASSES
    if cls.__module__.startswith("pacman_env") and any(base.__module__.startswith("numba") for base in cls.__mro__)
}
# The members of those subclasses that override nothing.
NEW_MEMBERS = {
    "HelperCompiler": {"library_class"},
    "KernelCompiler": {"library_class"},
    "HelperDispatcher": {"compiled_dependencies", "discard_overloads"},
    "KernelCache": {"_get_entry_path"},
    "_Helper": {"_python_dispatcher"},
    "_HelperLibrary": {"set_env"},
}


def parse_module(module):
    return ast.parse(Path(module.__file__).read_bytes())


@cache
def find_library_names():
    """Return each function and attribute that numba's core or llvmlite defines."""
    directories = [Path(numba.__file__).with_name("core"), Path(llvmlite.__file__).with_name("binding")]
    sources = [path.read_text(encoding="utf-8") for directory in directories for path in directory.rglob("*.py")]
    return set(re.findall(r"(?:def |self\.)(\w+)(?:\(| =)", "\n".join(sources)))


@pytest.mark.parametrize("name", SUBCLASSES)
def test_each_override_exists_in_its_numba_base_class(name):
    cls = SUBCLASSES[name]
    base = next(base for base in cls.__mro__ if base.__module__.startswith("numba"))
    members = {member for member in vars(cls) if not member.startswith(("__", "_abc_")) and member != "_is_internal"}
    assert {member for member in members if not hasattr(base, member)} == NEW_MEMBERS.get(name, set())
    for member in members - NEW_MEMBERS.get(name, set()):
        original = getattr(base, member)
        if inspect.isfunction(original):
            inspect.signature(getattr(cls, member)).bind(*inspect.signature(original).parameters)


def test_introspection_finds_the_subclasses():
    assert NEW_MEMBERS.keys() < SUBCLASSES.keys()


def test_each_private_attribute_is_defined_here_or_in_the_libraries():
    nodes = [node for module in MODULES for node in ast.walk(parse_module(module))]
    used_names = {node.attr for node in nodes if isinstance(node, ast.Attribute) and re.match(r"_[a-z]", node.attr)}
    project_names = {"_fields", "_function", "_get_entry_path", "_missing_path", "_name", "_options", "_records"}
    project_names.add("_python_dispatcher")
    assert len(used_names - project_names) > 10
    assert used_names - project_names - find_library_names() == set()


def test_each_attribute_of_an_imported_module_exists():
    checked_count = 0
    for module in MODULES:
        for node in ast.walk(parse_module(module)):
            if isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name):
                owner = vars(module).get(node.value.id)
                if inspect.ismodule(owner) and owner.__name__.startswith(("numba", "llvmlite")):
                    assert hasattr(owner, node.attr), f"{module.__name__} uses {owner.__name__}.{node.attr}"
                    checked_count += 1
    assert checked_count > 100


def test_assigned_attributes_are_those_that_numba_reads():
    dispatcher = numba.njit(lambda: 0)
    assert isinstance(dispatcher._cache, caching.NullCache)
    assert hasattr(dispatcher.targetctx.codegen(), "set_env")
    assert dispatcher.targetctx.codegen().create_library("probe")._finalized is False


def test_jit_options_exist():
    options = numba.njit(lambda: 0).targetdescr.options
    assert {name for name in _OPTIONS | INLINE_OPTIONS if not hasattr(options, name)} == set()


def test_removed_passes_are_in_the_default_pipeline():
    dispatcher = numba.njit(lambda: 0)
    state = compiler.Compiler(dispatcher.typingctx, dispatcher.targetctx, None, (), None, compiler.Flags(), {}).state
    default_passes = compiler.DefaultPassBuilder.define_nopython_pipeline(state).passes
    assert set(pipeline._SKIPPED_PASSES) <= {pass_class for pass_class, _ in default_passes}


@pytest.mark.parametrize("package", ["numba", "llvmlite"])
def test_the_installed_minor_version_is_pinned(package):
    requirements = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]["dependencies"]
    major, minor, *_ = version(package).split(".")
    assert any(requirement.startswith(f"{package}~={major}.{minor}.") for requirement in requirements)
