"""The names that the packages export."""

import importlib
from types import SimpleNamespace

import pytest

from pacman_env.utils.errors import PACKAGES
from tests.helpers.commands import run_python
from tools.api_reference import find_undocumented_names, load_exporting_packages


@pytest.mark.extra  # the hexapod needs MuJoCo
def test_every_public_name_loads_and_has_docstring():
    packages = load_exporting_packages()
    assert {package.__name__ for package in packages} >= set(PACKAGES)
    assert [name for package in packages for name in find_undocumented_names(package)] == []


def test_missing_docstring_is_detected():
    cls = type("Undocumented", (), {"__module__": "agents", "act": lambda self: 0})
    package = SimpleNamespace(__name__="package", __all__=["Undocumented"], Undocumented=cls)
    assert list(find_undocumented_names(package)) == ["package.Undocumented", "package.Undocumented.act"]


def test_command_module_does_not_hide_function_of_same_name():
    code = """
import agents.evaluate, evolution.train
from agents import evaluate
from evolution import train
print(callable(evaluate), callable(train))
"""
    assert run_python("-c", code).stdout == "True True\n"
    assert callable(importlib.import_module("evolution.train").main)
