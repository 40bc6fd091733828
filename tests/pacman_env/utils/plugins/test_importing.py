"""Each user's file imports the modules beside it."""

import importlib
import pickle
import random
import shutil
import sys

import cloudpickle
import pytest

from pacman_env.utils.errors import UserCodeError
from pacman_env.utils.pickling import dumps
from pacman_env.utils.plugins import (
    get_import_reference,
    import_object,
    import_stored_object,
    importing,
    make_plugin_payload,
    pickle_user_modules_by_value,
)
from pacman_env.utils.workers import WorkerPool
from tests.helpers.commands import run_python
from tests.helpers.files import write_files

AGENT_SOURCE = """\
import importlib, pickle
import helpers
import lab.parts
from models.small import OWNER
unpickled_owner = pickle.loads(b"cweights\\nOWNER\\n.")
def list_owners():
    from late import OWNER as late_owner
    dynamic_owners = [importlib.import_module("dynamic").OWNER, __import__("dynamic").OWNER]
    return [helpers.OWNER, lab.parts.OWNER, OWNER, unpickled_owner, late_owner, *dynamic_owners]
"""
HELPER_FILES = ("helpers.py", "lab/parts.py", "models/small.py", "weights.py", "late.py", "dynamic.py")
IMPORT_FORM_COUNT = 7


def write_submission(directory):
    """Write an agent whose helpers each define OWNER as the directory's name, and return its reference."""
    write_files(directory, {"agent.py": AGENT_SOURCE, "lab/__init__.py": ""})
    write_files(directory, dict.fromkeys(HELPER_FILES, f"OWNER = {directory.name!r}"))
    return f"{directory / 'agent.py'}:list_owners"


def import_value(directory, files):
    """Write `files`, and return the variable `value` of the first."""
    write_files(directory, files)
    return import_object(f"{directory / next(iter(files))}:value")


def test_helpers_of_same_name_are_separate_in_parent_and_worker(tmp_path):
    references = [get_import_reference(write_submission(tmp_path / owner)) for owner in ("alice", "bob")]
    references.reverse()
    expected = [["bob"] * IMPORT_FORM_COUNT, ["alice"] * IMPORT_FORM_COUNT]
    functions = [import_object(reference) for reference in references]
    assert [function() for function in functions] == expected
    with WorkerPool(1, processes=True) as pool:
        pickled_future = pool.submit(lambda: [function() for function in functions])
        imported_future = pool.submit(lambda: [import_stored_object(reference)() for reference in references])
        assert pickled_future.result() == expected
        assert imported_future.result() == expected


def test_helper_earlier_on_import_path_replaces_no_helper(tmp_path, monkeypatch):
    write_submission(tmp_path / "grader")
    monkeypatch.syspath_prepend(tmp_path / "grader")
    list_owners = import_object(write_submission(tmp_path / "carol"))
    assert set(list_owners()) == {"carol"}


def test_missing_helper_is_not_imported_from_another_submission(tmp_path):
    import_value(tmp_path / "dana", {"agent.py": "from only_here import value", "only_here.py": "value = 1"})
    with pytest.raises(UserCodeError, match="No module named 'only_here'"):
        import_value(tmp_path / "eve", {"agent.py": "from only_here import value"})


def test_file_imports_from_its_package_and_import_root(tmp_path):
    files = {
        "lab/idea.py": "from .part import value",
        "lab/__init__.py": "",
        "lab/part.py": "from lab_tools import value",
        "lab_tools.py": "value = 1",
    }
    assert import_value(tmp_path, files) == 1


def test_script_style_imports_work_in_directory_with_init_file(tmp_path):
    agent_source = "import helpers, lab.parts\nvalue = [helpers.OWNER, lab.parts.OWNER]"
    import_object(write_submission(tmp_path / "other"))
    for owner in ("frank", "team.v2"):
        files = {"agent.py": agent_source, "__init__.py": "", "lab/__init__.py": ""}
        files |= dict.fromkeys(HELPER_FILES, f"OWNER = {owner!r}")
        assert import_value(tmp_path / "submissions" / owner, files) == [owner, owner]


@pytest.mark.parametrize("name", ["agents", "random", "time"])
@pytest.mark.parametrize("code", ["import {} as helper\nvalue = helper.pick()", "from {} import *\nvalue = pick()"])
@pytest.mark.parametrize("is_working_directory", [False, True])
def test_helper_with_installed_name_is_found(name, code, is_working_directory, tmp_path, monkeypatch):
    if is_working_directory:
        monkeypatch.chdir(tmp_path)
    assert import_value(tmp_path, {"agent.py": code.format(name), f"{name}.py": "def pick(): return 3"}) == 3
    assert sys.modules["random"] is random


def test_unrelated_file_hides_no_installed_module(tmp_path):
    files = {"agent.py": "from random import choice as value", "random.py": "def act(_): pass"}
    assert import_value(tmp_path, files) == random.choice


def test_built_in_and_frozen_modules_import_after_file_in_working_directory_is_named(plugin_file):
    import_object("plugin.py:get_seven")
    files = {"team.py": "import os, sys, time\nvalue = sys"}
    assert import_value(plugin_file.parent / "lab", files) is sys


def test_file_name_may_contain_dot(tmp_path):
    assert import_value(tmp_path, {"agent.v2.py": "from costs import value", "costs.py": "value = 2"}) == 2


def test_naming_library_file_by_path_leaves_other_libraries_unchanged():
    import_object(f"{cloudpickle.__file__}:dumps")
    assert importing.get_root(vars(pytest)) is None
    with pickle_user_modules_by_value():
        assert "pytest" not in cloudpickle.list_registry_pickle_by_value()


def test_import_wrappers_pickle_as_original_functions(plugin_file):
    import_object("plugin.py:get_seven")
    assert b"pacman_env" not in pickle.dumps([importlib.import_module, __import__])


def test_remote_worker_receives_helpers_that_functions_import(tmp_path):
    references = [get_import_reference(write_submission(tmp_path / "sender" / owner)) for owner in ("alice", "bob")]
    with pickle_user_modules_by_value():
        (tmp_path / "job").write_bytes(dumps((make_plugin_payload(references), references)))
    shutil.rmtree(tmp_path / "sender")
    code = """
import pathlib, pickle
from pacman_env.utils.plugins import import_stored_object
payload, references = pickle.loads(pathlib.Path("job").read_bytes())
payload.receive()
print([set(import_stored_object(reference)()) for reference in references])
"""
    assert run_python("-c", code, cwd=tmp_path).stdout.strip() == "[{'alice'}, {'bob'}]"


def test_import_is_seeded_and_restores_global_rng(tmp_path):
    files = {"agent.py": "import random, numpy\nvalue = random.random(), numpy.random.random()"}
    values = set()
    for name in ("first", "second"):
        expected_state = random.getstate()
        values.add(import_value(tmp_path / name, files))
        assert random.getstate() == expected_state
        random.random()
    assert len(values) == 1


@pytest.mark.extra
def test_torch_is_seeded_when_user_file_imports_it_first(tmp_path):
    pytest.importorskip("torch")
    write_files(tmp_path, dict.fromkeys(["a/agent.py", "b/agent.py"], "import torch\nvalue = torch.rand(1).item()"))
    code = """
from pacman_env.utils.plugins import import_object
print(import_object("a/agent.py:value") == import_object("b/agent.py:value"))
"""
    assert run_python("-c", code, cwd=tmp_path).stdout.strip() == "True"
