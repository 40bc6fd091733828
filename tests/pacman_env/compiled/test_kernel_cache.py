"""The cache never serves stale or corrupt code, and pruning deletes only entries."""

import hashlib
import os
import shutil
import time
from enum import IntEnum
from types import ModuleType
from unittest import mock

import numba
import numpy as np
import pytest
from numba.core import codegen

from pacman_env.compiled import kernel_cache
from pacman_env.compiled.jit import inlined, kernel
from tests.helpers.commands import ROOT, run_python

SETTINGS = ModuleType("settings")
SETTINGS.BONUS = 1
POINTS = 10
MULTIPLIERS = (1, 2)
OFFSETS = np.array([0, 100])
Level = IntEnum("Level", {"HARD": 1_000})


@inlined
def get_points():
    return POINTS


@inlined
def get_no_points():
    return 0


@inlined
def compute_base_score(index):
    return get_points() * MULTIPLIERS[index] + OFFSETS[index] + SETTINGS.BONUS + Level.HARD.value


def compute_score(index):
    return compute_base_score(index)


def run_new_kernel():
    """Return the result of a new dispatcher, as another process would have, and whether it came from the cache."""
    compiled = kernel(compute_score)
    return compiled(1), bool(compiled.stats.cache_hits)


@pytest.mark.parametrize("is_warm", [False, True])
@pytest.mark.parametrize(
    ("name", "value", "expected"),
    [
        ("POINTS", 50, 1_201),
        ("MULTIPLIERS", (1, 3), 1_131),
        ("OFFSETS", np.array([0, 200]), 1_221),
        ("Level", IntEnum("Level", {"HARD": 2_000}), 2_121),
        ("get_points", get_no_points, 1_101),
        ("BONUS", 2, 1_122),
    ],
)
def test_patched_global_applies_only_while_patched(name, value, expected, is_warm, cache_root, monkeypatch):
    if is_warm:
        assert run_new_kernel() == (1_121, False)
    with monkeypatch.context() as patch:
        patch.setitem(vars(SETTINGS) if name == "BONUS" else globals(), name, value)
        assert run_new_kernel() == (expected, False)
        assert run_new_kernel() == (expected, True)
    assert run_new_kernel() == (1_121, is_warm)
    assert run_new_kernel() == (1_121, True)


def test_array_modified_in_place_changes_the_result(cache_root, monkeypatch):
    monkeypatch.setitem(globals(), "OFFSETS", OFFSETS.copy())
    assert run_new_kernel() == (1_121, False)
    OFFSETS[1] = 0
    assert run_new_kernel() == (1_021, False)


def test_kernel_that_calls_a_foreign_dispatcher_is_not_cached(cache_root, monkeypatch):
    monkeypatch.setitem(globals(), "get_points", numba.njit(lambda: 7))
    assert run_new_kernel() == (1_115, False)
    assert not list(cache_root.iterdir())


def test_corrupt_entry_is_recompiled(cache_root):
    assert run_new_kernel() == (1_121, False)
    assert run_new_kernel() == (1_121, True)
    (path,) = cache_root.glob("*/*")
    content = path.read_bytes()
    for corrupt_content in (b"", content[:100], content[:-50] + bytes(50)):
        path.write_bytes(corrupt_content)
        assert run_new_kernel() == (1_121, False)
        assert run_new_kernel() == (1_121, True)


def test_read_only_cache_serves_existing_entries(cache_root, monkeypatch):
    failing_write = mock.Mock(side_effect=PermissionError)
    with monkeypatch.context() as patch:
        patch.setattr(kernel_cache, "write_file", failing_write)
        assert run_new_kernel() == (1_121, False)
        assert run_new_kernel() == (1_121, False)
    assert run_new_kernel() == (1_121, False)
    monkeypatch.setattr(kernel_cache, "write_file", failing_write)
    assert run_new_kernel() == (1_121, True)


def test_each_processor_has_separate_entries(cache_root, monkeypatch):
    assert run_new_kernel() == (1_121, False)
    with monkeypatch.context() as patch:
        patch.setattr(codegen.CPUCodegen, "magic_tuple", lambda _self: ("another", "processor", ""))
        assert run_new_kernel() == (1_121, False)
    assert run_new_kernel() == (1_121, True)
    assert len(list(cache_root.glob("*/*"))) == 2


@pytest.mark.parametrize("is_writable", [True, pytest.param(False, marks=pytest.mark.slow)])
def test_edited_source_file_invalidates_the_kernel(is_writable, tmp_path):
    shutil.copytree(ROOT / "pacman_env", tmp_path / "pacman_env")
    script = (
        "from pacman_env.compiled.jit import kernel\n"
        "from pacman_env.rule import POINTS\n"
        "print(kernel(lambda: POINTS)())"
    )
    (tmp_path / "probe.py").write_text(script, encoding="utf-8")
    cache_directory = tmp_path / "parent/cache"
    if not is_writable:
        cache_directory.parent.touch()
    for points in (10, 111):
        (tmp_path / "pacman_env/rule.py").write_text(f"POINTS = {points}", encoding="utf-8")
        assert run_python("probe.py", cwd=tmp_path, NUMBA_CACHE_DIR=str(cache_directory)).stdout == f"{points}\n"


def write_aged_file(path, age_days, *, is_entry=True):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(hashlib.sha256(b"code").digest() + b"code" if is_entry else b"another program's data")
    os.utime(path, (time.time() - age_days * 86_400,) * 2)
    return path


def test_compilation_prunes_expired_entries_and_nothing_else(cache_root):
    directory = kernel(compute_score).stats.cache_path
    name = f"step-{'0' * 16}.bin"
    expired = [
        write_aged_file(directory / name, 31),
        write_aged_file(directory / ".01234567.partial.bin", 31, is_entry=False),
        write_aged_file(cache_root / ("a" * 16) / name, 31).parent,
        write_aged_file(cache_root / ("b" * 16) / name, 31),
    ]
    retained = [
        write_aged_file(directory / f"recent_{name}", 29),
        write_aged_file(directory / "notes.txt", 31),
        write_aged_file(cache_root / ("b" * 16) / f"foreign_{name}", 31, is_entry=False),
        write_aged_file(cache_root / ("c" * 16) / name, 29),
        write_aged_file(cache_root / "other" / name, 31),
        write_aged_file(cache_root / ("d" * 16), 31),
    ]
    run_new_kernel()
    assert [path for path in expired + retained if path.exists()] == retained


def test_size_limit_evicts_the_least_recently_used_entry(cache_root, monkeypatch):
    run_new_kernel()
    (used,) = cache_root.glob("*/*")
    os.utime(used, (0, 0))
    unused = write_aged_file(used.with_name(f"step-{'0' * 16}.bin"), 1)
    assert run_new_kernel() == (1_121, True)
    monkeypatch.setattr(kernel_cache, "MAX_CACHE_BYTES", used.stat().st_size)
    kernel_cache.prune_cache(used.parent)
    assert used.exists()
    assert not unused.exists()
