import pytest

from evolution.qd import illuminate
from tests.helpers.qd import SMALL_BATCH, make_bowl


@pytest.mark.parametrize("floor", [None, -20])
def test_fills_a_map_of_negative_scores_with_or_without_a_floor(floor):
    settings = {"emitter": "cma-mae", "instances": 2, "learning_rate": 0.5, "evaluations": 4_000}
    result = illuminate(make_bowl(floor=floor), **settings, **SMALL_BATCH)
    assert result.log[-1]["filled"] == 1
