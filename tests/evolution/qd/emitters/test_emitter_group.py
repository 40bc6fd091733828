"""Emitters divide each batch, and those that learn see `ask` and `tell` in strict alternation, as pyribs requires."""

import numpy as np
import pytest

from evolution.qd import Emitter, Offspring, Search, illuminate, map_of
from tests.helpers.qd import make_bowl, run_batch
from tests.helpers.qd_plugins import Bowl, OneFifth


def test_emitters_divide_each_batch_in_order_and_receive_their_rows():
    def make_zeros(parents, rng):
        return parents * 0

    search = Search(Bowl(), emitter=[make_zeros, OneFifth, make_zeros], batch=10)
    run_batch(search)
    genomes = run_batch(search)
    assert np.flatnonzero(genomes.any(axis=1)).tolist() == [3, 4, 5]
    assert len(genomes) == 10
    assert search.emitters[1].batch_sizes == [3, 3]
    assert search.emitters[1].last_children.ids.tolist() == [13, 14, 15]


@pytest.mark.parametrize("initial", [0, 20])
@pytest.mark.parametrize("noisy", [False, True])
def test_illuminate_alternates_ask_and_tell(noisy, initial, tmp_path):
    calls = []

    class RecordingEmitter(Emitter):
        def ask(self, count):
            calls.append("ask")
            return self.sample_initial_solutions(count)

        def tell(self, children, cells, gains):
            calls.append("tell")

    illuminate(make_bowl(noisy=noisy), tmp_path, emitter=RecordingEmitter, batch=20, initial=initial, evaluations=307)
    assert set(calls[::2]) == {"ask"}
    assert set(calls[1::2]) == {"tell"}


def test_partial_batches_complete_a_generation_before_the_next_ask():
    class RecordingEmitter(Emitter):
        def setup(self):
            self.asked = []
            self.told = []

        def ask(self, count):
            parents = self.select(count)
            self.asked.append(self.rng.uniform(-2, 2, parents.genomes.shape))
            return Offspring(self.asked[-1], parents.ids)

        def tell(self, children, cells, gains):
            self.told.append(children.genomes)

    search = Search(Bowl(), emitter=RecordingEmitter, batch=10)
    batch_sizes = []
    for limit in (4, 4, 4, 3, None, 6, 6):
        batch_sizes.append(len(run_batch(search, limit)))
        elite_map = map_of(search)  # prunes the ancestry, which must retain the parents of the pending genomes
        elite_map.ancestry.validate(elite_map.elites, 2)
    assert batch_sizes == [4, 4, 2, 3, 7, 6, 4]
    assert np.array_equal(search.emitters[0].told, search.emitters[0].asked)


@pytest.mark.extra
def test_wrapped_pyribs_scheduler_finds_the_same_elites_as_its_own_archive():
    from ribs.archives import GridArchive
    from ribs.emitters import EvolutionStrategyEmitter
    from ribs.schedulers import Scheduler

    archive = GridArchive(solution_dim=4, dims=(6, 6), ranges=[(-2, 2)] * 2, seed=0)
    emitter = EvolutionStrategyEmitter(archive, x0=np.zeros(4), sigma0=0.5, batch_size=20, seed=0)
    scheduler = Scheduler(archive, [emitter])

    class PyribsEmitter(Emitter):
        def setup(self):
            self.scheduler = scheduler  # no checkpoint could store it, and a run without a directory needs none

        def ask(self, count):
            return self.scheduler.ask()

        def tell(self, children, cells, gains):
            self.scheduler.tell(children.scores, children.features)

    elite_map = illuminate(Bowl(), emitter=PyribsEmitter, batch=20, evaluations=400).map
    expected = dict(zip(archive.data("index").tolist(), archive.data("objective").tolist(), strict=True))
    assert dict(zip(elite_map.cells.tolist(), elite_map.elites.scores.tolist(), strict=True)) == expected
