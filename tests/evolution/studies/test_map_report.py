from types import SimpleNamespace

import numpy as np

from evolution.studies.map_report import MapRun


def test_qd_scores_from_a_lower_floor_count_elites_below_the_declared_floor():
    elite_map = SimpleNamespace(header=SimpleNamespace(floor=0), elites=SimpleNamespace(scores=np.array([-4, 10])))
    run = MapRun(1, elite_map, {"elites": [2], "mean": [3], "qd_score": [10]})
    assert run.lower_floor(-5).log["qd_score"] == [(-4 + 5) + (10 + 5)]
    assert run.lower_floor(0).log["qd_score"] == [10]
