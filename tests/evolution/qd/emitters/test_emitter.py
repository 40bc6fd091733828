import numpy as np
import pytest

from evolution.domains import Sphere
from evolution.qd import CmaMae, Emitter, Gaussian, IsoLine, Offspring, Search, illuminate
from evolution.qd.settings import EMITTERS
from pacman_env.utils.errors import UserCodeError
from tests.helpers.qd import (
    PLUGINS_FILE,
    assert_rejected_before_run,
    assert_results_are_reproducible,
    assert_run_contract,
)
from tests.helpers.qd_plugins import Bowl, BowlWithVary, OneFifth, OverwritingEmitter, add_cauchy_noise


def make_emitter_class(**methods):
    return type("CustomEmitter", (Emitter,), methods)


def drop_first_parent(parents, rng):
    return parents[1:]


@pytest.mark.parametrize(
    "emitter",
    [
        *EMITTERS,
        add_cauchy_noise,
        OneFifth,
        OverwritingEmitter,
        pytest.param(f"{PLUGINS_FILE}:narrow_gaussian", id="reference"),
        pytest.param([IsoLine(0.05), CmaMae(instances=1), OneFifth(0.1), add_cauchy_noise], id="several"),
    ],
)
def test_emitter_satisfies_run_contract(emitter, tmp_path):
    result = assert_run_contract(BowlWithVary(), tmp_path, emitter=emitter, initial=20)
    assert_results_are_reproducible(result)
    assert np.abs(result.map.elites.genomes).max() <= 2
    qd_scores = [row["qd_score"] for row in result.log]
    assert qd_scores[-1] > qd_scores[0]
    assert (np.diff(qd_scores) >= -1e-9).all()
    max_lineage_length = max(len(result.map.get_lineage(row).ids) for row in range(result.map.elites.size))
    names_parents = emitter is not OverwritingEmitter
    assert (max_lineage_length > 2) == names_parents


@pytest.mark.parametrize(
    ("emitter", "pyribs_qd_score"),  # each is from one run of pyribs, with a tenth of the benchmark's budget
    [
        ("gaussian", 287_011),
        pytest.param("iso-line", 402_072, marks=pytest.mark.slow),
        pytest.param("cma-mae", 519_140, marks=pytest.mark.slow),
    ],
)
def test_qd_score_on_sphere_matches_pyribs(emitter, pyribs_qd_score):
    log = illuminate(Sphere(), emitter=emitter, evaluations=540_000).log
    qd_scores = [row["qd_score"] for row in log]
    assert 0.97 < qd_scores[-1] / pyribs_qd_score < 1.1
    assert (np.diff(qd_scores) >= 0).all()


def test_tell_receives_the_cell_and_gain_of_each_child():
    class RecordingEmitter(Emitter):
        def tell(self, children, cells, gains):
            self.cells = cells.tolist()
            self.gains = gains.tolist()

    search = Search(Bowl(), emitter=RecordingEmitter, batch=4)
    search.add(np.zeros((1, 4)), [5], [(-2, -2)])
    search.ask()
    search.tell([7, 4, 1, -np.inf], [(-2, -2), (-2, -2), (2, 2), (-2, -2)])
    assert search.emitters[0].cells == [0, 0, 35, 0]
    assert search.emitters[0].gains == [2, -1, np.inf, -np.inf]


@pytest.mark.parametrize(
    ("emitter", "message"),
    [
        (drop_first_parent, r"drop_first_parent provided float64 genomes of shape \(0, 4\)"),
        (Bowl, "neither an evolution.qd.Emitter nor a function"),
        ([], "at least one emitter"),
        (["gaussian"] * 21, "too small for 21 emitters"),
        (Gaussian(-1), "sigma: Expected `float` > 0"),
        (make_emitter_class(ask=lambda self, count: None), "provided object genomes"),
        (make_emitter_class(ask=lambda self, count: Offspring(np.zeros((count, 4)), [77] * count)), "id of an elite"),
        (make_emitter_class(setup=lambda self: setattr(self, "log", object())), "log cannot be saved.*define state"),
    ],
)
def test_invalid_emitter_is_rejected_before_the_run(emitter, message, tmp_path):
    assert_rejected_before_run(Bowl(), message, tmp_path, emitter=emitter)


def test_exception_in_an_emitter_shows_only_the_users_frames():
    class FailingEmitter(Emitter):
        def ask(self, count):
            return count / 0

    with pytest.raises(UserCodeError, match=r"FailingEmitter\.ask: ZeroDivisionError") as exception_info:
        Search(Bowl(), emitter=FailingEmitter).ask()
    frames = exception_info.value.frames
    assert "count / 0" in frames
    assert frames.count('File "') == 1
