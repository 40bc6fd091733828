"""A seed gives the recorded map with every emitter, archive, algorithm and domain."""

import numpy as np
import pytest

from evolution.qd import Domain, illuminate
from tests.golden.cases import ILLUMINATION_CASES, get_tolerance, run_illumination, summarize_illumination


@pytest.mark.parametrize("case_name", ILLUMINATION_CASES)
def test_illumination(case_name, assert_golden):
    summary = summarize_illumination(run_illumination(case_name))
    assert_golden("illumination", case_name, summary, get_tolerance(case_name))


class Targets(Domain):
    """A point has one score for each cell: its proximity to that cell's target."""

    parallel = "none"
    targets = np.array([[0.0, 0.0], [1.0, 0.0], [0.0, 1.0]])

    def cell_names(self):
        return ("origin", "right", "top")

    def random(self, count, rng):
        return rng.random((count, 2))

    def evaluate(self, genomes, seeds):
        scores = 2 - np.linalg.norm(genomes[:, None] - self.targets, axis=2)
        return scores.max(axis=1), scores


def test_every_cell_archive(assert_golden):
    result = illuminate(Targets(), archive="every-cell", evaluations=60, batch=10, seed=1, workers=1)
    assert_golden("illumination", "every-cell", summarize_illumination(result))


@pytest.mark.extra
def test_hexapod_domain(assert_golden):
    """Contact dynamics amplify rounding errors, so the operators are pinned closely and the simulation loosely."""
    from evolution.domains import Hexapod
    from evolution.domains.hexapod.injury import SHIPPED_MAP
    from evolution.qd import load_map

    domain = Hexapod()
    rng = np.random.default_rng(1)
    parents = domain.random(4, rng)
    operators = {"parent_sums": parents.sum(axis=1)}
    operators["child_sums"] = domain.vary(parents, rng).sum(axis=1)
    assert_golden("illumination", "hexapod-operators", operators)

    elite_map = load_map(SHIPPED_MAP)
    scores, features = domain.evaluate(elite_map.elites.genomes[[elite_map.best()]], np.array([1]))
    assert_golden("illumination", "hexapod-best-gait", {"score": scores[0], "features": features[0]}, tolerance=0.05)


def save_small_classifier(directory):
    """Save a vision transformer whose weights come from NumPy, so that they do not depend on torch's initializers."""
    import torch
    import transformers

    config = transformers.ViTConfig(
        num_labels=5, image_size=32, hidden_size=12, num_hidden_layers=1, num_attention_heads=2, intermediate_size=12
    )
    model = transformers.ViTForImageClassification(config)
    rng = np.random.default_rng(1)
    for parameter in model.parameters():
        parameter.data = torch.from_numpy(rng.normal(0, 0.5, tuple(parameter.shape))).float()
    model.save_pretrained(directory)
    transformers.ViTImageProcessorPil(size={"height": 32, "width": 32}).save_pretrained(directory)


@pytest.mark.extra
def test_images_domain(tmp_path, assert_golden):
    from evolution.domains import Images

    save_small_classifier(tmp_path)
    result = illuminate(Images(model=str(tmp_path)), evaluations=12, batch=4, initial=4, seed=1, workers=1)
    table = result.map.table()
    assert_golden("illumination", "images", {"cell": table["cell"], "score": table["score"]}, tolerance=1e-3)
