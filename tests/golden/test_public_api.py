"""Every name and flag in public_api.toml exists."""

import annotationlib
import importlib
import pkgutil
import re
import tomllib
from pathlib import Path

import pytest

from tests.golden.cases import run_command

PUBLIC_API = tomllib.loads(Path(__file__).with_name("public_api.toml").read_text(encoding="utf-8"))
# These import MuJoCo or Stable-Baselines3.
NEEDS_EXTRA = {
    ("evolution.domains", "Hexapod"),
    ("evolution.domains.hexapod.injury", "SHIPPED_MAP"),
    ("pacman_env.gym.sb3", "MsPacManVecEnv"),
}
DEFAULT_NAMES = {
    module_name: [name for name in names if (module_name, name) not in NEEDS_EXTRA]
    for module_name, names in PUBLIC_API["modules"].items()
}


def find_missing_names(module_name, names):
    module = importlib.import_module(module_name)
    return [name for name in names if not hasattr(module, name)]


@pytest.mark.parametrize("module_name", [module_name for module_name, names in DEFAULT_NAMES.items() if names])
def test_module_exports_its_names(module_name):
    assert find_missing_names(module_name, DEFAULT_NAMES[module_name]) == []


@pytest.mark.extra
@pytest.mark.parametrize(("module_name", "name"), sorted(NEEDS_EXTRA))
def test_module_exports_a_name_that_needs_an_extra(module_name, name):
    assert find_missing_names(module_name, [name]) == []


@pytest.mark.parametrize("class_name", PUBLIC_API["members"])
def test_class_has_its_members(class_name):
    public_class = pkgutil.resolve_name(class_name)
    members = set(dir(public_class))
    for base in public_class.__mro__:
        members.update(annotationlib.get_annotations(base, format=annotationlib.Format.STRING))
    assert set(PUBLIC_API["members"][class_name]) - members == set()


@pytest.mark.parametrize("command", PUBLIC_API["commands"])
def test_command_lists_its_flags(command, capsys):
    run_command(*command.split(), "--help")
    listed_flags = set(re.findall(r"(?:^ +|, )(?:\x1b\[[\d;]*m)*(--[\w-]+)", capsys.readouterr().out, re.MULTILINE))
    assert set(PUBLIC_API["commands"][command]) - listed_flags == set()


@pytest.mark.extra
def test_parallel_environment_has_a_state_view():
    from pacman_env import StateView, parallel_env

    env = parallel_env()
    env.reset(seed=1)
    assert isinstance(env.view(), StateView)
