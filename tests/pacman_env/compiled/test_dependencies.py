"""A kernel's fingerprint covers everything that its machine code depends on, and nothing else."""

import dis
import importlib.util
from collections import namedtuple
from types import CodeType

import numba

from pacman_env import game, rules
from pacman_env.compiled import kernel_cache
from pacman_env.compiled.dependencies import analyze_code, compute_fingerprint, describe_argument_type
from pacman_env.utils.errors import PACKAGES
from tests.helpers.commands import ROOT


def test_patched_rule_changes_the_fingerprint_of_the_game_step(monkeypatch):
    original = compute_fingerprint(game._step_game.py_func)
    monkeypatch.setattr(rules, "EDIBLE_TIME", 50)
    assert compute_fingerprint(game._step_game.py_func) != original


def compute_source_fingerprint(source):
    namespace = {"__name__": "probe"}
    exec(source, namespace)
    return compute_fingerprint(namespace["scale"])


def test_fingerprint_ignores_comments_and_docstrings_but_not_literals_or_defaults():
    source = 'def scale(x, y=1):\n    """Scale."""\n    return x * 1000 + y\n'
    original = compute_source_fingerprint(source)
    assert compute_source_fingerprint("# Comment.\n\n" + source.replace("Scale.", "Scale\n    x.")) == original
    for old, new in (("1000", "1001"), ("1000", "1000.0"), ("y=1", "y=True"), ("+", "-")):
        assert compute_source_fingerprint(source.replace(old, new)) != original


def test_argument_type_includes_the_field_order_of_a_named_tuple():
    pairs = [namedtuple("Pair", fields)(1, 2) for fields in ("x y", "y x")]
    assert len({describe_argument_type(numba.typeof(pair)) for pair in pairs}) == 2


def test_every_kernel_is_cacheable():
    paths = [
        path for package in PACKAGES for path in (ROOT / package).rglob("*.py") if b"\n@kernel" in path.read_bytes()
    ]
    if not importlib.util.find_spec("pettingzoo"):
        paths.remove(ROOT / "pacman_env/gym/parallel.py")
    modules = [importlib.import_module(".".join(path.relative_to(ROOT).with_suffix("").parts)) for path in paths]
    values = [value for module in modules for value in vars(module).values()]
    kernels = [value for value in values if isinstance(getattr(value, "_cache", None), kernel_cache.KernelCache)]
    assert len(kernels) > 25
    assert [function for function in kernels if compute_fingerprint(function.py_func) is None] == []


def test_bytecode_decoder_finds_the_same_globals_as_dis():
    source = "def read(x):\n    return " + ", ".join(f"x.a{index} + g{index}.b.c" for index in range(200))
    code = next(item for item in compile(source, "probe", "exec").co_consts if isinstance(item, CodeType))
    expected = [(item.argval, "b", "c") for item in dis.get_instructions(code) if item.opname == "LOAD_GLOBAL"]
    assert len(expected) == 200
    assert list(analyze_code(code)[1]) == expected
