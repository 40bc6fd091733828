"""Which files a fingerprint covers."""

import json
import shutil
import sys
from pathlib import Path

import pytest

from pacman_env.utils import dependencies
from pacman_env.utils.fingerprint import fingerprint_file, fingerprint_settings, hash_file, list_changed_files
from pacman_env.utils.plugins import get_import_reference
from tests.helpers.files import write_files

AGENT_SOURCE = """\
import importlib
from pathlib import Path
from lab import search
HERE = Path(__file__).parent
LOG = HERE / "log.txt"
def act(games):
    import helpers
    importlib.import_module("dynamic")
    LOG.write_text("called")
    open("trace.txt", "a").close()
    return games["score"], HERE / "weights.txt", HERE / "tables", [f"layer_{index}.npy" for index in range(2)]
if __name__ == "__main__":
    import plots
"""
FILES = {
    "agent.py": AGENT_SOURCE,
    "lab/__init__.py": "",
    "lab/search.py": "from . import costs",
    "tables/first.bin": "1",
}


@pytest.fixture
def agent_file(tmp_path):
    write_files(tmp_path / "code", FILES)
    return tmp_path / "code/agent.py"


@pytest.mark.parametrize(
    "name", ["helpers.py", "dynamic.py", "lab/costs.py", "weights.txt", "tables/a/b", "layer_1.npy"]
)
def test_added_and_edited_dependencies_are_detected(name, agent_file):
    for text in ("first = 1", "first = 2"):
        previous = fingerprint_file(agent_file)
        write_files(agent_file.parent, {name: text})
        assert list_changed_files(previous, fingerprint_file(agent_file)) == [name]


@pytest.mark.parametrize(
    ("code", "dependency"),
    [
        ('open(f"{HERE}/weights.txt")', "weights.txt"),
        ('open(HERE + "/weights.txt")', "weights.txt"),
        ('load(f"{HERE}/models/{name}.npy")', "models/best.npy"),
        ('load(f"{HERE}/{name}.npy")', "best.npy"),
        ('import sys\nsys.path.insert(0, f"{HERE}/lib")\nimport search', "lib/search.py"),
    ],
)
def test_dependency_under_computed_directory_is_covered(code, dependency, tmp_path):
    write_files(tmp_path, {"agent.py": code, dependency: "", "notes.md": ""})
    assert fingerprint_file(tmp_path / "agent.py").keys() == {"agent.py", dependency}


def test_helper_of_script_style_import_in_package_is_covered(tmp_path):
    write_files(tmp_path / "team", {"agent.py": "import helpers", "__init__.py": "", "helpers.py": ""})
    assert "team/helpers.py" in fingerprint_file(tmp_path / "team/agent.py")


def test_archive_of_directory_and_extra_file_in_excluded_directory_are_not_covered(tmp_path):
    write_files(tmp_path, {"team/agent.py": 'os.listdir(".")', "team/out/log.txt": "", "team.zip": ""})
    excluded = [tmp_path / "team/out"]
    fingerprint = fingerprint_file(tmp_path / "team/agent.py", extra_files=["out/log.txt"], excluded=excluded)
    assert fingerprint.keys() == {"agent.py"}


@pytest.mark.skipif(sys.platform != "linux", reason="tests /proc")
def test_pseudo_file_has_constant_checksum():
    io_counters = Path("/proc/self/io")  # each read changes it
    assert hash_file(io_counters) == hash_file(io_counters)


def test_unrelated_changes_are_ignored(agent_file, tmp_path):
    expected = fingerprint_file(agent_file)
    moved_directory = shutil.move(agent_file.parent, tmp_path / "moved")
    unrelated_files = ["plots.py", "score/log.csv", "log.txt", "trace.txt", "notes.md", "tables/.DS_Store"]
    write_files(moved_directory, dict.fromkeys([*unrelated_files, "tables/run/settings.toml"], "1"))
    write_files(moved_directory, {"agent.py": AGENT_SOURCE.replace("import plots", "print(1)").replace("\n", "\r\n")})
    assert fingerprint_file(moved_directory / "agent.py") == expected
    assert expected.keys() == FILES.keys()


def test_directory_above_entry_limit_is_not_listed(agent_file, monkeypatch):
    monkeypatch.setattr(dependencies, "MAX_DIRECTORY_ENTRIES", 3)
    write_files(agent_file.parent, {f"tables/{name}": "1" for name in ("a", "b", "weights.txt")})
    assert [name for name in fingerprint_file(agent_file) if "tables" in name] == ["tables/weights.txt"]


def test_samples_of_large_file_include_last_byte_and_size(tmp_path):
    checksums = set()
    for content in (bytes(10_000), bytes(9_999) + b"1", bytes(10_001)):
        (tmp_path / "model").write_bytes(content)
        checksums.add(hash_file(tmp_path / "model", max_bytes=640))
    assert len(checksums) == 3


def test_settings_cover_files_of_the_same_name_and_inline_networks(tmp_path):
    write_files(tmp_path, {"a/idea.py": "value = 1", "b/idea.py": "value = 2"})
    first, second = (get_import_reference(f"{tmp_path / name}/idea.py:value") for name in "ab")
    settings = {"objectives": ["score", first], "start_from": json.dumps({"sensors": [second]})}
    for name in "ab":
        previous = fingerprint_settings(settings)
        write_files(tmp_path, {f"{name}/idea.py": "value = 3"})
        assert list_changed_files(previous, fingerprint_settings(settings)) == ["idea.py"]
