"""Which code a stored reference may load."""

import math
import os
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType

import pytest

from pacman_env.utils.errors import InputError
from pacman_env.utils.plugins import (
    get_import_reference,
    import_object,
    import_stored_object,
    permissions,
    require_trusted,
    trust,
)
from tests.helpers.files import write_files


def start_later_session():
    """Clear the trust in memory, and keep the records on disk."""
    permissions.named_files.clear()
    permissions.trusted_names.clear()


@pytest.fixture
def sqrt_entry_point(tmp_path_factory, monkeypatch):
    directory = tmp_path_factory.mktemp("site")
    metadata = {
        "METADATA": "Name: lab\nVersion: 1\n",
        "entry_points.txt": "[pacman_evolution.plugins]\nf = math:sqrt\n",
    }
    write_files(directory / "lab-1.dist-info", metadata)
    monkeypatch.syspath_prepend(directory)


def test_naming_installed_code_trusts_only_that_reference():
    assert get_import_reference(math.dist) == "math:dist"
    start_later_session()
    assert import_stored_object("math:dist") is math.dist
    with pytest.raises(InputError, match=r"trust\('math'\)"):
        import_stored_object("math:sqrt")


@pytest.mark.parametrize(
    "reference",
    [
        "this:s",
        "os:system",
        "pacman_env.utils.files:os.system",
        "pacman_env.utils.files:write_file",
        "pacman_env.utils.files:Path",
        "pacman_env:trust",
        "__main__:os.system",
    ],
)
def test_stored_reference_to_installed_code_is_rejected(reference, monkeypatch):
    monkeypatch.setattr(sys.modules["__main__"], "os", os, raising=False)
    monkeypatch.delitem(sys.modules, "this", raising=False)  # another test may have imported it
    with pytest.raises(InputError, match="trust"):
        import_stored_object(reference)
    assert "this" not in sys.modules


def test_stored_reference_cannot_name_function_of_running_command(monkeypatch):
    command = ModuleType("__main__")
    command.__spec__ = ModuleSpec("evolution.train", None)
    exec("def main(): pass", vars(command))
    monkeypatch.setitem(sys.modules, "__main__", command)
    with pytest.raises(InputError, match="trust"):
        import_stored_object("__main__:main")


def test_trusting_package_covers_its_modules_in_later_session():
    trust("json")
    start_later_session()
    assert import_stored_object("json.decoder:JSONDecoder").__name__ == "JSONDecoder"
    assert import_stored_object("json:decoder.JSONDecoder").__name__ == "JSONDecoder"


@pytest.mark.parametrize("reference", ["plugin.py:os.getpid", "json:codecs.sys.getrefcount", "__main__:os.getpid"])
def test_trusting_module_does_not_cover_libraries_that_it_imports(reference, plugin_file, monkeypatch):
    monkeypatch.delattr(sys.modules["__main__"], "os", raising=False)
    trust(plugin_file)
    trust("json")
    assert import_stored_object("plugin.py:Agent.act")() == 1
    with pytest.raises(InputError, match="not a registered plug-in"):
        require_trusted(reference)
    expected = import_object(reference)
    assert import_stored_object(reference) is expected


def test_project_plugins_and_entry_points_need_no_trust(sqrt_entry_point):
    assert import_stored_object("evolution.domains.sphere:Sphere").__name__ == "Sphere"
    assert import_stored_object("math:sqrt") is math.sqrt


@pytest.mark.parametrize(
    ("reference", "is_checked_first"),
    [("evolution.domains.sphere:Sphere", False), ("math:sqrt", False), ("evolution:__name__", True)],
)
def test_file_in_downloaded_directory_does_not_replace_installed_plugin(
    reference, is_checked_first, plugin_file, sqrt_entry_point
):
    module_name, _, name = reference.partition(":")
    expected = getattr(__import__(module_name, fromlist=[name]), name)
    plugin_file.rename(f"{module_name}.py")
    if is_checked_first:
        require_trusted(reference)
    assert import_object(reference) is expected
    assert not list(plugin_file.parent.glob("*.ran"))


@pytest.mark.parametrize("location", ["plugin", "plugin.py", "{plugin_file}", "/moved/plugin.py", "__main__"])
def test_stored_reference_runs_nothing_until_file_is_trusted(location, plugin_file, monkeypatch):
    monkeypatch.syspath_prepend(plugin_file.parent)
    reference = f"{location.format(plugin_file=plugin_file)}:get_seven"
    hint = r"call pacman_env\.trust\('.*\.py'\)"
    with pytest.raises(InputError, match=hint):
        import_stored_object(reference)
    with pytest.raises(InputError, match=hint):
        require_trusted({"options": {"functions": [reference]}})
    assert not plugin_file.with_suffix(".ran").exists()
    trust("plugin.py")
    assert import_stored_object(reference)() == 7


def test_file_of_same_name_replaces_moved_file_only_after_explicit_trust(plugin_file):
    import_object("plugin:get_seven")
    with pytest.raises(InputError, match="trust"):
        import_stored_object("/moved/plugin.py:get_seven")
    trust(plugin_file)
    assert import_stored_object("/moved/plugin.py:get_seven")() == 7
    start_later_session()
    assert import_stored_object("/moved/plugin.py:get_seven")() == 7
