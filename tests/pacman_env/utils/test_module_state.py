"""Each game starts from the state that the import left."""

import sys

import pytest

from pacman_env.utils.module_state import isolate_module_state
from pacman_env.utils.plugins import get_import_reference, trust
from tests.helpers.files import write_files

PRELUDE = """\
import collections, functools, itertools, random, numpy as np
with open(__file__ + ".imports", "a") as log:
    log.write("x")
"""
# In each case, act() returns another value on its second call.
RESTORED = {
    "global": "count = 0\ndef act():\n    global count\n    count += 1\n    return count",
    "counter": "seen = {'all': collections.Counter(a=1)}\ndef act(): seen['all'].update('ab'); return str(seen)",
    "deque": "recent = collections.deque([1], 3)\ndef act(): recent.append(2); return list(recent)",
    "set": "seen = set()\ndef act(): seen.add(len(seen)); return len(seen)",
    "array": "visits = np.zeros(3)\ndef act(): visits[0] += 1; return visits[0]",
    "array_with_new_axis": "visits = np.zeros(3)[None]\ndef act(): visits[0, 0] += 1; return visits[0, 0]",
    "exported_buffer": "table = bytearray(3)\nview = memoryview(table)\ndef act(): table[0] += 1; return table[0]",
    "built_in_method": "act = random.Random(1).random",
    "dict_key": "class Node: n = 0\nnodes = {Node(): 0}\ndef act(): (key,) = nodes; key.n += 1; return key.n",
    "default": "def act(calls=[]): calls.append(1); return len(calls)",
    "attribute": "def act(): act.count = getattr(act, 'count', 0) + 1; return act.count",
    "class": "class Stats: count = 0\ndef act(): Stats.count += 1; return Stats.count",
    "slots": "class A: __slots__ = ['n']\na = A()\ndef act(): a.n = getattr(a, 'n', 0) + 1; return a.n",
    "closure": "def make(n=0):\n  def step(): nonlocal n; n += 1; return n\n  return step\nact = make()",
    "random": "rng = random.Random(1)\ndef act(): return rng.random()",
    "numpy_rng": "rng = np.random.default_rng(1)\ndef act(): return rng.random()",
    "cache": "@functools.cache\ndef get_log(): return []\ndef act(): get_log().append(1); return len(get_log())",
    "helper": "from tally import add\ndef act(): return add()",
    "lazy_helper": "def act():\n    import tally\n    return tally.add()",
    "with_large_model": "model = np.ones(10**6)\ncalls = []\ndef act(): calls.append(model[0]); return len(calls)",
}
REIMPORTED = {
    "iterator": "ticks = itertools.count()\ndef act(): return next(ticks)",
    "large_array": "table = np.zeros(10**6)\ndef act(): table[5] += 1; return table[5]",
    "filled_set": "left = {1, 2, 3, 4}\ndef act(): return left.pop()",
    "iterator_in_helper": "import tally\ntally.calls = itertools.count()\ndef act(): return next(tally.calls)",
}


def play_games(directory, code):
    """Return the results of two calls in each of three games, and how many times the agent's file was imported."""
    helper_source = "calls = []\ndef add(): calls.append(1); return len(calls)"
    write_files(directory, {"agent.py": PRELUDE + code, "tally.py": helper_source})
    reference = get_import_reference(f"{directory}/agent.py:act")
    results = []
    for _ in range(3):
        with isolate_module_state(reference, directory) as act:
            results.append((act(), act()))
    return results, len((directory / "agent.py.imports").read_bytes())


@pytest.mark.parametrize("name", RESTORED | REIMPORTED)
def test_state_lasts_for_one_game(name, tmp_path):
    results, import_count = play_games(tmp_path, (RESTORED | REIMPORTED)[name])
    assert results[0][0] != results[0][1]
    assert results == [results[0]] * 3
    assert import_count == (3 if name in REIMPORTED else 1)


def test_agent_first_imported_within_team_block_is_imported_once(tmp_path):
    write_files(tmp_path, dict.fromkeys(["team.py", "agent.py"], f"{PRELUDE}def act(): pass"))
    team_reference = f"{trust(tmp_path / 'team.py').as_posix()}:act"
    agent_reference = f"{trust(tmp_path / 'agent.py').as_posix()}:act"
    for _ in range(3):
        with isolate_module_state(team_reference, tmp_path), isolate_module_state(agent_reference, tmp_path):
            pass
    assert (tmp_path / "agent.py.imports").read_bytes() == b"x"


def test_libraries_imported_in_game_stay_loaded(tmp_path, monkeypatch):
    monkeypatch.delitem(sys.modules, "colorsys", raising=False)
    play_games(tmp_path, "from sys import modules\ndef act(): import colorsys")
    assert "colorsys" in sys.modules


@pytest.mark.extra
def test_torch_model_is_restored_without_reimport(tmp_path):
    pytest.importorskip("torch")
    code = """\
import torch
model = torch.nn.Linear(1, 1)
optimizer = torch.optim.Adam(model.parameters())
def act():
    model(torch.ones(1)).sum().backward()
    optimizer.step()
    return model.bias.item()
"""
    results, import_count = play_games(tmp_path, code)
    assert results[0][0] != results[0][1]
    assert results == [results[0]] * 3
    assert import_count == 1
