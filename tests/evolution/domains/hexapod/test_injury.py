import json
import tomllib

import av
import numpy as np
import pytest

from evolution.domains.hexapod.gait import TRIPOD_GAIT
from evolution.qd.elite_map import load_map
from evolution.qd.search import Search
from pacman_env.utils.errors import InputError
from tests.helpers.commands import ROOT, run_command, run_failing_command

pytestmark = pytest.mark.extra


def test_shipped_map_has_many_elites_and_outperforms_the_tripod(hexapod):
    from evolution.domains.hexapod.injury import SHIPPED_MAP

    elite_map = load_map(SHIPPED_MAP)
    (tripod_score,), _ = hexapod.evaluate(TRIPOD_GAIT[None], np.zeros(1))
    assert SHIPPED_MAP.stat().st_size < 2e6
    assert elite_map.header.evaluations >= 1e6
    assert elite_map.elites.size >= 7_000
    assert elite_map.elites.scores.max() > tripod_score


def test_shipped_map_is_reproduced_by_the_simulator(hexapod):
    from evolution.domains.hexapod.injury import SHIPPED_MAP

    elite_map = load_map(SHIPPED_MAP)
    scores, features = hexapod.evaluate(elite_map.elites.genomes[::200], np.zeros(1))
    assert np.median(np.abs(scores - elite_map.elites.scores[::200])) <= 0.02
    assert (Search(hexapod).archive.cells_of(features) == elite_map.cells[::200]).mean() > 0.95


def test_map_requires_the_mujoco_release_that_made_it():
    from evolution.domains.hexapod.injury import SHIPPED_MAP, DamagedHexapod

    elite_map = load_map(SHIPPED_MAP)
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    assert project["optional-dependencies"]["robots"] == [f"mujoco~={elite_map.header.packages['mujoco']}"]
    elite_map.header.packages["mujoco"] = "3.3.0"
    with pytest.raises(InputError, match=r"made with MuJoCo 3\.3\.0"):
        DamagedHexapod(elite_map, "leg-removed")


def test_robot_recovers_from_a_removed_leg(tmp_path):
    flags = ("--damage", "leg-removed", "--legs", 3, "--out", tmp_path, "--json")
    result = json.loads(run_command("evolution.adapt", "hexapod", *flags))
    assert result["trials"] <= 20
    assert result["adapted_speed"] > max(0.15, 2 * result["tripod_speed"])
    assert result["adapted_speed"] > 2 * result["unadapted_speed"]
    with av.open(tmp_path / "before-after.gif") as video:
        assert sum(1 for _ in video.decode(video=0)) == 100


def test_duplicate_legs_are_rejected():
    error = run_failing_command("evolution.adapt", "hexapod", "--damage", "two-legs-removed", "--legs", 1, 1)
    assert "needs 2 distinct legs, not [1, 1]" in error
