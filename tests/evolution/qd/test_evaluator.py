import os
import threading

import numpy as np
import pytest

from evolution.qd import illuminate
from evolution.qd.evaluator import Evaluator
from pacman_env.utils.errors import InputError
from pacman_env.utils.workers import WorkerPool, wait_for_result
from tests.helpers.qd import assert_run_contract
from tests.helpers.qd_plugins import Bowl, LazyScipyImport, LazyTorchImport, LongDotProduct


class ProcessReporter(Bowl):
    """Its score is `offset` in the process that created it, and `offset + 1` in any other."""

    parallel = "processes"

    def __init__(self):
        self.offset = 0
        self.creator_pid = os.getpid()

    def evaluate(self, genomes, seeds):
        is_other_process = os.getpid() != self.creator_pid
        return np.full(len(seeds), self.offset + is_other_process), genomes[:, :2]


def test_worker_processes_receive_a_copy_of_the_domain():
    domain = ProcessReporter()
    domain.offset = 10
    assert set(illuminate(domain, evaluations=60, batch=30, workers=2).map.elites.scores) == {11}


def test_unpicklable_domain_runs_locally_unless_workers_are_requested():
    domain = ProcessReporter()
    domain.lock = threading.Lock()
    assert set(illuminate(domain, evaluations=30).map.elites.scores) == {0}
    with pytest.raises(InputError, match=r"cannot be copied to other processes.*workers=1"):
        illuminate(domain, workers=2)


@pytest.mark.slow
def test_map_does_not_depend_on_the_blas_thread_count(tmp_path):
    assert_run_contract(LongDotProduct(), tmp_path, 80, resumed_workers=2)


@pytest.mark.parametrize("cls", [LazyScipyImport, pytest.param(LazyTorchImport, marks=pytest.mark.extra)])
def test_chunk_that_imports_a_library_has_the_same_results_as_later_chunks(cls):
    def evaluate_twice():
        evaluator = Evaluator(cls(), 2, 1, rebuild=False)
        genomes = np.linspace(-1, 1, 28).reshape(7, 4)
        return [evaluator(genomes, np.ones(7, np.uint64))[0].tolist() for _ in range(2)]

    with WorkerPool(1, processes=True) as new_process:
        first_scores, second_scores = wait_for_result(new_process.submit(evaluate_twice))
    assert first_scores == second_scores
