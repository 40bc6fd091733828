"""State in a domain or its module does not make the map depend on the number of workers."""

import importlib
import sys
import time

import numpy as np
import pytest

from evolution.domains import find_domain
from evolution.qd import illuminate
from evolution.qd.domain_state import is_history_dependent
from tests.helpers.qd_plugins import Bowl

SETTINGS = {"evaluations": 60, "batch": 20}
SOURCE = """
import numpy as np
from evolution.qd import Domain, Feature

TARGET = np.random.rand(2)
SCALE = 1
call_count = 0

class RandomTarget(Domain):
    features = [Feature("x", 0, 1, 5)]
    chunk = 4
    offset = np.random.rand()

    def random(self, count, rng):
        return rng.random((count, 2))

    def evaluate(self, genomes, seeds):
        return SCALE * genomes @ TARGET + self.offset, genomes[:, 0]

class Counting(RandomTarget):
    def evaluate(self, genomes, seeds):
        global call_count
        call_count += 1
        return genomes[:, 1] + call_count, genomes[:, 0]
"""
SCRIPT = """
count = 0

def count_call():
    global count
    count += 1
    return count

class Counting(Bowl):
    def score(self):
        return count_call()
"""


@pytest.fixture
def module_file(tmp_path, request):
    file = tmp_path / f"{request.function.__name__}.py"
    file.write_text(SOURCE, "utf-8")
    return file


def get_scores(domain, workers, **keywords):
    return illuminate(domain, workers=workers, **SETTINGS, **keywords).map.elites.scores.tolist()


def test_workers_have_the_values_of_a_module_that_the_caller_imported(module_file, monkeypatch):
    monkeypatch.syspath_prepend(module_file.parent)
    module = importlib.import_module(module_file.stem)
    module.SCALE = 7
    assert get_scores(module.RandomTarget(), 2) == get_scores(module.RandomTarget(), 1)


@pytest.mark.slow
def test_map_with_a_module_level_counter_is_independent_of_the_worker_count(module_file):
    name, cls = find_domain(f"{module_file}:Counting")
    expected = get_scores(cls(), 1, name=name)
    sys.modules[cls.__module__].call_count = 0
    assert get_scores(cls(), 2, name=name) == expected


def test_map_with_an_rng_attribute_is_independent_of_the_thread_count():
    class RngAttribute(Bowl):
        parallel = "threads"

        def __init__(self):
            self.rng = np.random.default_rng(0)

        def evaluate(self, genomes, seeds):
            return self.rng.random(len(seeds)), genomes[:, :2]

    scores = get_scores(RngAttribute(), 2)
    assert scores == get_scores(RngAttribute(), 1)
    assert len(set(scores)) == len(scores)


def test_global_counter_of_a_script_is_detected_and_restored():
    script = {"__name__": "__main__", "Bowl": Bowl}
    exec(SCRIPT, script)
    domain = script["Counting"]()
    assert is_history_dependent(domain, lambda: (np.array(domain.score()), np.zeros(1)))
    assert script["count"] == 0


@pytest.mark.parametrize("reads_clock", [False, True])
def test_unread_counter_or_wall_time_does_not_count_as_history(reads_clock):
    domain = Bowl()
    domain.call_count = 0

    def evaluate():
        domain.call_count += 1
        if not reads_clock:
            return np.ones(1), np.zeros(1)
        time.sleep(0.001)
        return np.array(time.perf_counter_ns()), np.zeros(1)

    assert not is_history_dependent(domain, evaluate)
