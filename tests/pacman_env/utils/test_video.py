"""Video encoding."""

from pathlib import Path

import numpy as np
import pytest

from pacman_env.utils.video import write_video
from tests.helpers.commands import posix_only


@posix_only
@pytest.mark.parametrize("name", ["12:30/game.gif", "a:b.mp4"])
def test_relative_path_may_contain_colon(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_video(Path(name), [np.zeros((16, 16, 3), np.uint8)] * 2, 25)
    assert Path(name).stat().st_size > 100
