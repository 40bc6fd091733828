import pytest

from evolution.domains import Sphere
from evolution.qd import illuminate
from evolution.qd.archives import ancestry


def list_lineages(elite_map):
    return [elite_map.get_lineage(row).ids.tolist() for row in range(elite_map.elites.size)]


@pytest.mark.parametrize("settings", [{}, {"algorithm": "ea"}, {"emitter": "cma-mae", "instances": 3}])
def test_pruning_preserves_every_lineage(settings, monkeypatch):
    settings = settings | {"evaluations": 6_000, "batch": 60, "cells": 30}
    elite_map = illuminate(Sphere(genes=4), **settings).map
    expected_lineages = list_lineages(elite_map)
    monkeypatch.setattr(ancestry, "_MIN_ROWS_TO_PRUNE", 100)
    assert list_lineages(illuminate(Sphere(genes=4), **settings).map) == expected_lineages
    assert max(map(len, expected_lineages)) > 5
    assert len(elite_map.ancestry.ids) < 6_000
    lineage = elite_map.get_lineage(elite_map.best())
    assert lineage.parents.tolist() == [-1, *lineage.ids[:-1]]
    assert lineage.scores[-1] == elite_map.elites.scores.max()
