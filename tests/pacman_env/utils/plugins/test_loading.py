"""Conversion between references and objects."""

import sys

import pytest

from pacman_env.utils.errors import InputError, UserCodeError
from pacman_env.utils.plugins import get_import_reference, import_object, import_stored_object, permissions
from pacman_env.utils.workers import WorkerPool
from tests.helpers.commands import run_python
from tests.helpers.files import write_files


def test_all_spellings_and_object_have_same_reference(plugin_file, tmp_path_factory, monkeypatch):
    expected = f"{plugin_file.as_posix()}:get_seven"
    for location in ("plugin", "plugin.py", "./plugin.py", plugin_file):
        assert get_import_reference(f"{location}:get_seven") == expected
        assert get_import_reference(import_object(f"{location}:get_seven")) == expected
    monkeypatch.chdir(tmp_path_factory.mktemp("other"))
    permissions.named_files.clear()  # as in a later session
    assert import_stored_object(f"{plugin_file}:get_seven")() == 7


def test_local_files_named_like_package_are_distinct_and_do_not_hide_it(tmp_path, monkeypatch):
    for index in (1, 2):
        write_files(tmp_path, {f"{index}/agents.py": f"import agents.evaluation\nindex = {index}"})
        monkeypatch.chdir(tmp_path / str(index))
        assert import_object("agents:index") == index
    assert hasattr(sys.modules["agents"], "__path__")


@pytest.mark.parametrize(
    ("reference", "message"),
    [
        ("plugin:get_eight", "has no get_eight"),
        ("missing.py:f", "no file missing.py"),
        ("missing:f", "No module named 'missing'"),
        ("plugin", "not of the form"),
        ("~no-such-user/plugin.py:f", "no file"),
        ("plug\0in.py:f", "not of the form"),
    ],
)
def test_invalid_reference_raises_error_with_cause(reference, message, plugin_file):
    with pytest.raises(InputError, match=message):
        import_object(reference)


@pytest.mark.parametrize(("code", "message"), [("1 / 0", "ZeroDivisionError"), ("raise SystemExit", "sys.exit")])
def test_failing_import_reports_only_user_frames(code, message, plugin_file):
    plugin_file.write_text(f"\n{code}", encoding="utf-8")
    with pytest.raises(UserCodeError, match=message) as error_info:
        import_object("plugin:f")
    assert error_info.value.frames.count("File") == 1
    assert 'plugin.py", line 2' in error_info.value.frames


def test_closures_have_distinct_references_that_resolve_in_worker(plugin_file):
    def make_adder(addend):
        def add():
            return 10 + addend

        return add

    references = [get_import_reference(source) for source in (make_adder(1), make_adder(2), "plugin:get_seven")]
    with WorkerPool(1, processes=True) as pool:
        future = pool.submit(lambda: [import_stored_object(reference)() for reference in references])
        assert future.result() == [11, 12, 7]


def test_lambda_has_no_reference():
    with pytest.raises(InputError, match="with def"):
        get_import_reference(lambda: 0)


@pytest.mark.parametrize(("guard", "location"), [("True", "__main__"), ("__name__ == '__main__'", "script.py")])
def test_script_function_is_stored_by_path_only_with_main_guard(guard, location, tmp_path):
    script = f"""\
from pacman_env.utils.plugins import get_import_reference, import_stored_object
def f(): pass
if {guard}:
    print(get_import_reference(f), import_stored_object(get_import_reference(f)) is f)
"""
    write_files(tmp_path, {"script.py": script})
    assert run_python("script.py", cwd=tmp_path).stdout.endswith(f"{location}:f True\n")
