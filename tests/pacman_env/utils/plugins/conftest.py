import pytest

from tests.helpers.files import write_files

PLUGIN_SOURCE = """\
import os, pathlib
pathlib.Path(__file__).with_suffix(".ran").touch()
def get_seven(): return 7
class Agent:
    def act(): return 1
"""


@pytest.fixture
def plugin_file(tmp_path, monkeypatch):
    """The file plugin.py in the working directory. Importing it creates plugin.ran."""
    monkeypatch.chdir(tmp_path)
    write_files(tmp_path, {"plugin.py": PLUGIN_SOURCE})
    return tmp_path / "plugin.py"
