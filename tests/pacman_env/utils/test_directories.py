"""Claiming an output directory."""

import errno
import os

import pytest

from pacman_env.utils.directories import claim_output_directory, list_content
from pacman_env.utils.errors import InputError
from tests.helpers.commands import posix_only

SYSTEM_FILE_NAMES = [".DS_Store", "._log.csv", "desktop.ini", "Thumbs.db"]


def test_directory_with_only_system_files_is_empty(tmp_path):
    for name in SYSTEM_FILE_NAMES:
        (tmp_path / name).touch()
    with claim_output_directory(tmp_path, "a run"):
        assert list_content(tmp_path) == []
    assert {path.name for path in tmp_path.iterdir()} == set(SYSTEM_FILE_NAMES)


def test_directory_with_other_content_is_rejected_unchanged(tmp_path):
    (tmp_path / "thesis.tex").touch()
    with pytest.raises(InputError, match="is not a run"), claim_output_directory(tmp_path, "a run"):
        pass
    assert [path.name for path in tmp_path.iterdir()] == ["thesis.tex"]


def test_accepted_content_is_preserved(tmp_path):
    (tmp_path / "study.json").touch()
    with claim_output_directory(tmp_path, "a study", accepts_content=lambda path: (path / "study.json").exists()):
        assert list_content(tmp_path) == [tmp_path / "study.json"]


@pytest.mark.parametrize(("name", "message"), [("file", "is a file"), ("file/run", "not a writable directory")])
def test_file_in_path_is_rejected(name, message, tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match=message), claim_output_directory(tmp_path / name, "a run"):
        pass


def assert_claim_is_exclusive(directory):
    with (
        claim_output_directory(directory, "a run"),
        pytest.raises(InputError, match="in use by another command"),
        claim_output_directory(directory, "a run"),
    ):
        pass
    with claim_output_directory(directory, "a run"):
        pass
    assert not any(directory.iterdir())


def test_claim_is_exclusive_until_released(tmp_path):
    assert_claim_is_exclusive(tmp_path / "new")


@posix_only
@pytest.mark.filterwarnings("ignore:.*flock")
@pytest.mark.parametrize("error_number", [errno.ENOLCK, errno.ENOTSUP, errno.ENOSYS])
def test_claim_is_exclusive_on_file_system_without_flock(error_number, tmp_path, monkeypatch):
    def fail(*_arguments):
        raise OSError(error_number, os.strerror(error_number))

    monkeypatch.setattr("fcntl.flock", fail)
    assert_claim_is_exclusive(tmp_path)
