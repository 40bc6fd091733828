"""The contract of every domain, built in or custom, and the validation of what a domain declares."""

import numpy as np
import pytest

from evolution.domains import find_domain
from evolution.domains.registry import BUILT_IN_DOMAINS
from evolution.qd import Domain, Feature, Search, illuminate, load_map
from evolution.qd.domain import build_domain
from tests.helpers.qd import (
    PLUGINS_FILE,
    SMALL_BATCH,
    assert_rejected_before_run,
    assert_results_are_reproducible,
    assert_run_contract,
    make_bowl,
    make_evaluate,
)

SMALL_OPTIONS = {"pacman": {"games": 1}, "gym": {"max_steps": 5}, "soft-robot": {"side": 2}, "arm": {"joints": 3}}
MARKS = {"hexapod": pytest.mark.extra, "images": pytest.mark.extra}
CUSTOM_DOMAINS = [
    "Bowl",
    "SideEffects",
    "SideEffectsInThreads",
    "SideEffectsSerialNoisy",
    "TreeGenomes",
    "DictGenomes",
    "ListGenomes",
    "Float16Genomes",
]


@pytest.mark.parametrize(
    "name",
    [
        *(pytest.param(name, marks=MARKS.get(name, ())) for name in BUILT_IN_DOMAINS),
        *(pytest.param(f"{PLUGINS_FILE}:{name}", id=name) for name in CUSTOM_DOMAINS),
    ],
)
def test_domain_satisfies_run_contract(name, tmp_path):
    name, cls = find_domain(name)
    domain = build_domain(cls, SMALL_OPTIONS.get(name, {}))
    budget = 12 if name == "images" else 40
    settings = {"batch": budget // 5, "initial": 0, "repeats": 1}
    if name == "arm":
        settings["cells"] = 20
    resumed_workers = 1 if name == "gym" else 2
    result = assert_run_contract(domain, tmp_path, budget, resumed_workers, name=name, **settings)
    assert result.log[-1]["qd_score"] > 0
    if not (domain.noisy or "SideEffects" in name or name == "images"):
        assert_results_are_reproducible(result)
    if "TreeGenomes" not in name:  # JSON cannot represent their tuple keys
        genomes = result.map.elites.genomes[:1]
        (tmp_path / "elite.json").write_text(domain.export(genomes[0]), "utf-8")
        first_batch = Search(domain, start_from=tmp_path / "elite.json", **settings).ask()
        assert repr(first_batch.tolist()) == repr(genomes.tolist())


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"start": np.zeros(7)}, "start must be one genome"),
        ({"floor": np.nan}, "floor must be a number"),
        ({"parallel": "process"}, "unknown value of parallel"),
        ({"chunk": 0}, "chunk must be .* from 1 to .*, not 0"),
        ({"packages": ["no-such-simulator"]}, "no-such-simulator, which is not installed"),
        ({"features": [Feature("a", 1, 1)]}, "finite range with low < high, not 1 to 1"),
        ({"features": [Feature("a", 0, 1, 2.5)]}, "must be a positive integer, not 2.5"),
        ({"features": Feature("a", 0, 1)}, "must be a list of Feature"),
        ({"random": Domain.random}, "needs a method random"),
        ({"random": lambda self, count, rng: rng.random(4)}, r"random\(count=16, rng\) must return 16 genomes"),
        ({"vary": lambda self, parents, rng: parents[:, :3]}, r"shape \(1, 3\), expected float64 of shape \(1, 4\)"),
        ({"evaluate": make_evaluate(lambda genomes: None)}, "must return scores and features"),
        ({"evaluate": make_evaluate(lambda genomes: (genomes[:, 0], genomes[:, :2].T))}, r"features of shape \(1, 2\)"),
        ({"evaluate": make_evaluate(lambda genomes: (genomes[:, 0] * 1e307, genomes[:, :2]))}, "NaN or beyond"),
        ({"picture": lambda self, genome, size: np.full((size, size, 3), 7.0)}, "must return an RGB image"),
        ({"sketch": lambda self, genome: [(0, 0, 1, 1)]}, "must return a list of lines"),
        (
            {
                "bounds": None,
                "random": lambda self, count, rng: [object()] * count,
                "vary": lambda self, parents, rng: parents,
                "evaluate": make_evaluate(lambda genomes: ([0], [(0, 0)])),
            },
            "genomes cannot be saved",
        ),
    ],
)
def test_invalid_domain_is_rejected_before_the_run(overrides, message, tmp_path):
    assert_rejected_before_run(make_bowl(**overrides), message, tmp_path)


def test_numpy_scalars_and_plain_tuples_are_accepted(tmp_path):
    features = [("x", np.float32(-2), 2, 4.0), Feature("y", -2, 2, np.uint8(200))]
    domain = make_bowl(features=features, floor=np.float32(-20))
    illuminate(domain, tmp_path, seed=np.int64(4), sigma=np.float32(0.5), evaluations=np.int32(40), **SMALL_BATCH)
    header = load_map(tmp_path).header
    assert header.shape == (4, 200)
    assert header.floor == -20
    assert header.settings.seed == 4
    assert header.settings.sigma == 0.5
