import json
import zipfile

import msgspec
import numpy as np
import pytest

from evolution.qd import Search, load_map, map_of
from evolution.runs.checkpoint import write_bundle
from evolution.runs.state_codec import merge_substates
from tests.helpers.commands import DATA
from tests.helpers.qd import Line


@pytest.mark.parametrize("stored_floor", [0.0, None])
def test_version_1_map_with_negative_scores_gets_their_minimum_as_floor(stored_floor, tmp_path):
    with (
        zipfile.ZipFile(DATA / "stored/illumination-v1/map.zip") as source,
        zipfile.ZipFile(tmp_path / "map.zip", "w") as target,
    ):
        header = json.loads(source.read("header.json"))
        target.writestr("header.json", json.dumps(header | {"floor": stored_floor}))
        for name in set(source.namelist()) - {"header.json"}:
            array = np.load(source.open(name))
            if name == "elites/scores.npy":
                array -= 200
            with target.open(name, "w") as member:
                np.save(member, array)
    elite_map = load_map(tmp_path)
    assert elite_map.header.floor == elite_map.elites.scores.min()
    assert elite_map.header.floor < 0
    assert elite_map.qd_score > 0


def test_version_1_map_retains_elites_that_the_boundary_tolerance_would_merge(tmp_path):
    search = Search(Line())
    search.add(np.zeros((2, 4)), [1, 2], [0.57, 0.59])
    elite_map = map_of(search)
    elite_map.elites.features[0] = 29 / 50  # 29 / 50 * 50 rounds down, to cell 28
    arrays = merge_substates({"elites": elite_map.elites._asdict(), "ancestry": elite_map.ancestry.state_dict()})
    write_bundle(tmp_path / "map.zip", msgspec.structs.replace(elite_map.header, version=1), arrays)
    assert load_map(tmp_path).cells.tolist() == [28, 29]


def test_checkpoint_with_a_boundary_elite_in_the_lower_cell_resumes():
    search = Search(Line())
    search.add(np.zeros((1, 4)), [1], [29 / 50])
    resumed_search = Search(Line())
    resumed_search.restore(search.state() | {"archive/cells": np.array([28])})
    assert resumed_search.archive.cells.tolist() == [29]
