"""The entry point `pacman-evolution`."""

import json

import pytest

from evolution.cli import COMMANDS
from pacman_env.utils.commands import get_command_name
from pacman_env.utils.errors import PACKAGES
from tests.helpers.commands import ROOT, run_in_process, run_python
from tests.helpers.files import write_files

MODULE_NAMES = [module_name for group in COMMANDS.values() for module_name in group]
COMMAND_NAMES = [get_command_name(module_name) for module_name in MODULE_NAMES]


def test_every_command_module_is_registered():
    source_files = [path for package in PACKAGES for path in (ROOT / package).glob("*.py")]
    command_files = [path for path in source_files if b"run_command(" in path.read_bytes()]
    assert {f"{path.parent.name}.{path.stem}" for path in command_files} == set(MODULE_NAMES)


def test_listing_has_each_command_once(capsys):
    assert run_in_process("evolution.cli") is None
    listing = capsys.readouterr().out
    assert "Ms. Pac-Man" in listing
    for name in COMMAND_NAMES:
        assert listing.count(f"\n  {name} ") == 1


@pytest.mark.parametrize("name", COMMAND_NAMES)
def test_usage_names_entry_point(name, capsys):
    assert run_in_process("evolution.cli", name, "--help") == 0
    assert capsys.readouterr().out.startswith(f"usage: pacman-evolution {name} ")


def test_unknown_command_is_rejected():
    assert "unknown command 'trian'" in run_in_process("evolution.cli", "trian")


def test_local_agents_py_is_usable_with_entry_point(tmp_path):
    files = {
        "bin/launcher.py": "from evolution.cli import main\nmain()",  # as pip writes it
        "agents.py": "def move_left(observation):\n    return 3",
    }
    write_files(tmp_path, files)
    arguments = ("evaluate", "agents:move_left", "--games", 2, "--workers", 2, "--json")
    process = run_python("bin/launcher.py", *arguments, cwd=tmp_path)
    assert process.returncode == 0, process.stderr
    assert json.loads(process.stdout)["pill_score"] > 0


def test_help_imports_no_slow_library():
    code = f"""
import contextlib, sys
from evolution.cli import main
for name in {COMMAND_NAMES}:
    sys.argv = ["", name, "--help"]
    with contextlib.suppress(SystemExit):
        main()
print(sys.modules.keys() & ["numba", "matplotlib", "pygame", "scipy"])
"""
    assert run_python("-c", code).stdout.endswith("\nset()\n")
