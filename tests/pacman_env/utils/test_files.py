"""Atomic writing, bounded reading, and format migrations."""

import codecs
import errno
import tracemalloc
from pathlib import Path

import msgspec
import pytest

from pacman_env.utils import files
from pacman_env.utils.errors import InputError
from pacman_env.utils.files import MEGABYTE, parse_versioned, read_bytes, validate_output_file, write_csv, write_file


def test_reading_small_file_does_not_allocate_limit(tmp_path):
    (tmp_path / "match.json").write_bytes(b"{}")
    tracemalloc.start()
    try:
        content = read_bytes(tmp_path / "match.json", 2_000 * MEGABYTE)
        _, peak_bytes = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert content == b"{}"
    assert peak_bytes < 5 * MEGABYTE


def test_size_limit_is_inclusive(tmp_path):
    content = bytes(range(250)) * 12_000
    (tmp_path / "large").write_bytes(content)
    assert read_bytes(tmp_path / "large", 3 * MEGABYTE) == content
    with pytest.raises(InputError, match="larger than the limit"):
        read_bytes(tmp_path / "large", 3 * MEGABYTE - 1)


@pytest.mark.parametrize(("name", "prefix"), [("Ada", b""), ("Łukasz", codecs.BOM_UTF8)])
def test_csv_has_byte_order_mark_only_for_non_ascii_text(name, prefix, tmp_path):
    write_csv(tmp_path / "marks.csv", ["name"], [[name]])
    assert (tmp_path / "marks.csv").read_bytes() == prefix + f"name\n{name}\n".encode()


def test_error_for_python_caller_names_parameter():
    with pytest.raises(InputError, match="add overwrite=True"):
        validate_output_file(Path(__file__), overwrite=False)


def test_replacing_file_in_use_is_retried(tmp_path, monkeypatch):
    pending_errors = [PermissionError(errno.EACCES, "in use")] * 2
    original_replace = Path.replace

    def replace_after_errors(source, target):
        if pending_errors:
            raise pending_errors.pop()
        return original_replace(source, target)

    monkeypatch.setattr(Path, "replace", replace_after_errors)
    monkeypatch.setattr(files, "RETRY_DELAYS", (0, 0))
    write_file(tmp_path / "log.csv", "new")
    assert (tmp_path / "log.csv").read_bytes() == b"new"


class Document(msgspec.Struct):
    seed: int
    version: int


def parse_document(**fields):
    migrations = {
        1: lambda document: document | {"seed": document["index"]},
        2: lambda document: document | {"seed": 10 * document["seed"]},
    }
    return parse_versioned(msgspec.json.encode({"format": "example", **fields}), Document, "example", 3, migrations)


@pytest.mark.parametrize("fields", [{"version": 1, "index": 2}, {"version": 2, "seed": 2}, {"version": 3, "seed": 20}])
def test_migrations_apply_in_version_order(fields):
    assert parse_document(**fields) == Document(seed=20, version=3)


@pytest.mark.parametrize(("version", "message"), [(4, "versions 1 to 3"), (1, "not a valid file of version 1")])
def test_future_or_incomplete_document_is_rejected(version, message):
    with pytest.raises(InputError, match=message):
        parse_document(version=version)
