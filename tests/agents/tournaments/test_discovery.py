"""How a tournament finds, names and fingerprints the entries in a directory."""

import shutil

import pytest

from agents.tournaments.discovery import find_entries
from tests.helpers.commands import LURING_NETWORK

ACT = "def act(_): 0"


def write_files(directory, contents):
    for name, content in contents.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(content, encoding="utf-8")


def find_agents(directory, *sources):
    entries, skipped = find_entries(sources, directory / "board", are_teams=False)
    return {entry.name: entry for entry in entries}, skipped


def test_duplicate_names_become_the_shortest_unique_path_suffix(tmp_path):
    files = {"a/champion.py": ACT, "a/dup.py": "act = 1", "a/twin.py": "def act(", "a/util.py": "x = 1"}
    write_files(tmp_path, files | {"a/notes.json": "{}", "b/twin.py": ACT, "b/other.py": ACT})
    shutil.copy(LURING_NETWORK, tmp_path / "a/dup.json")
    entries, skipped = find_agents(tmp_path, tmp_path / "a", "CHAMPION", tmp_path / "b", tmp_path / "a/dup.py")
    assert list(entries) == ["champion.py", "dup.json", "dup.py", "a/twin.py", "champion", "other", "b/twin.py"]
    assert list(skipped) == ["a/notes.json", "a/util.py"]


def test_each_team_directory_is_one_entry_named_after_it(tmp_path):
    submissions = tmp_path / "submissions"
    network = LURING_NETWORK.read_text(encoding="utf-8")
    files = {
        "alice/player.py": ACT,
        "alice/old_version.py": ACT,
        "bob/bob/src/agent.py": ACT,
        "bob/weights.json": network,
        "carol/network.json": network,
        "dave/first.py": ACT,
        "dave/second.py": ACT,
        "erin/report.pdf": "",
        "frank.py": ACT,
        "library/__init__.py": "",
        "library/base.py": ACT,
        "starter/player.py": ACT,
    }
    write_files(submissions, files)
    entries, skipped = find_agents(tmp_path, submissions, "starter")
    assert {name: entry.source.removeprefix(f"{submissions.as_posix()}/") for name, entry in entries.items()} == {
        "alice": "alice/player.py",
        "bob": "bob/bob/src/agent.py",
        "carol": "carol/network.json",
        "dave/first": "dave/first.py",
        "dave/second": "dave/second.py",
        "frank": "frank.py",
        "starter/player.py": "starter/player.py",
        "starter": "builtin:starter",
    }
    assert list(skipped) == ["submissions/erin", "submissions/library"]


@pytest.mark.parametrize("pattern", ["*", "*/player.py"])
def test_teams_that_the_shell_lists_are_named_after_their_directories(pattern, tmp_path):
    write_files(tmp_path, {"alice/player.py": ACT, "bob/player.py": ACT})
    entries, _ = find_agents(tmp_path, *sorted(tmp_path.glob(pattern)))
    assert list(entries) == ["alice", "bob"]


def test_system_files_and_earlier_results_are_neither_entries_nor_reported(tmp_path):
    ignored = [".DS_Store", "._alice.py", "desktop.ini", "Thumbs.db", "__MACOSX/bob/player.py", "venv/pyvenv.cfg"]
    write_files(tmp_path, dict.fromkeys(["alice.py", *ignored], ACT) | {"marks/tournament.json": '{"format": 0}'})
    entries, skipped = find_agents(tmp_path, tmp_path)
    assert list(entries) == ["alice"]
    assert skipped == {}


@pytest.mark.parametrize(
    ("new_file", "expected"),
    [
        ("helpers.py", {"alice"}),
        ("weights.txt", {"alice"}),
        ("alice.npy", {"alice"}),
        ("bob/models/any-name.bin", {"bob"}),
        ("bob/.DS_Store", set()),
        ("bob/__pycache__/player.pyc", set()),
        ("late_submission.py", set()),
    ],
)
def test_new_file_changes_only_the_fingerprints_of_entries_that_may_use_it(new_file, expected, tmp_path):
    alice = "def act(_):\n    import helpers\n    return os.path.exists(HERE / 'weights.txt')"
    write_files(tmp_path, {"alice.py": alice, "bob/player.py": ACT})
    entries, _ = find_agents(tmp_path, tmp_path)
    before = {name: entry.compute_fingerprint() for name, entry in entries.items()}
    write_files(tmp_path, {new_file: "x = 1"})
    assert {name for name in entries if entries[name].compute_fingerprint(before[name]) != before[name]} == expected


def test_creating_a_missing_dependency_changes_the_fingerprint(tmp_path):
    write_files(tmp_path, {"alice.py": ACT})
    entry = find_agents(tmp_path, tmp_path)[0]["alice"]
    before = entry.compute_fingerprint(["computed-name"])
    assert entry.compute_fingerprint(before) == before
    write_files(tmp_path, {"computed-name": ""})
    assert entry.compute_fingerprint(before) != before
