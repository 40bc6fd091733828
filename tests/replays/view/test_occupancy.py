"""Occupancy counts and heat maps."""

import numpy as np
import pytest

from agents.evaluation import evaluate
from replays.playback import open_replay
from replays.view.occupancy import count_occupancy, heat_map
from tests.helpers.commands import LURING_NETWORK, run_in_process


def test_counts_and_heat_map_match_evaluation(tmp_path):
    report = evaluate(LURING_NETWORK, games=10, record=tmp_path)
    playbacks = [open_replay(path) for path in tmp_path.iterdir()]
    occupancy = count_occupancy(playbacks)
    death_count = sum(playback.game.state.deaths for playback in playbacks)
    assert death_count > 0
    assert occupancy.deaths.sum() == death_count
    module_usage = occupancy.module_ticks.sum(axis=(1, 2))[:2] / report.ticks
    assert module_usage.tolist() == report.module_usage

    deaths_axes = heat_map(tmp_path).axes[0]
    assert np.nansum(deaths_axes.images[0].get_array()) == occupancy.deaths[0].sum()
    assert "Maze 1" in deaths_axes.get_title()


@pytest.mark.parametrize(("suffix", "signature"), [("png", b"\x89PNG"), ("svg", b"<?xml"), ("pdf", b"%PDF")])
def test_heatmap_command_writes_format_of_suffix(suffix, signature, tmp_path):
    evaluate("random", games=1, record=tmp_path / "games")
    path = tmp_path / f"heatmap.{suffix}"
    assert run_in_process("replays.heatmap", next((tmp_path / "games").iterdir()), path) is None
    assert path.read_bytes().startswith(signature)
