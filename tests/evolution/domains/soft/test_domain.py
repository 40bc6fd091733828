import av
import pytest

from evolution.domains.soft.domain import SoftRobot
from evolution.qd.run import illuminate
from tests.helpers.commands import run_command


@pytest.mark.slow
def test_resumed_run_matches_an_uninterrupted_run_and_its_elite_has_a_video(tmp_path):
    run_directory = tmp_path / "run"
    settings = {"name": "soft-robot", "batch": 20, "initial": 20}
    expected_map = illuminate(SoftRobot(side=3), evaluations=80, workers=1, **settings).map
    illuminate(SoftRobot(side=3), run_directory, evaluations=40, workers=2, **settings)
    run_command("evolution.illuminate", "soft-robot", "--out", run_directory, "--resume", "--evaluations", 80)
    assert f",{expected_map.elites.scores.max()}," in (run_directory / "elites.csv").read_text(encoding="utf-8")
    assert (run_directory / "gallery.png").exists()

    run_command("evolution.elite", run_directory, tmp_path / "walk.mp4", "--size", 96)
    with av.open(tmp_path / "walk.mp4") as video:
        distinct_frames = {frame.to_ndarray().tobytes() for frame in video.decode(video=0)}
    assert len(distinct_frames) > 100
