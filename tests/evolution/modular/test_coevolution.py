import pytest

from agents import load_team
from evolution.modular import TrainSettings, coevolution, train
from evolution.studies import write_report
from tests.helpers.training_runs import read_run_files


@pytest.fixture
def train_both_sides(tmp_path, monkeypatch):
    monkeypatch.setattr(coevolution, "MAX_GAMES_PER_PAIR", 2)

    def train_in(directory_name, generations, **arguments):
        settings = TrainSettings(side="both", method="2M", hall_size=3, population=4, games=2, generations=generations)
        return train(settings, tmp_path / directory_name, **arguments)

    return train_in


def test_results_do_not_depend_on_workers_or_resuming_and_the_hall_is_thinned(train_both_sides):
    uninterrupted = train_both_sides("uninterrupted", 5, workers=2)
    train_both_sides("resumed", 3, workers=1)
    resumed = train_both_sides("resumed", 5, workers=1, resume=True)
    files = read_run_files(resumed.run_directory)
    assert files == read_run_files(uninterrupted.run_directory)
    assert files.keys() >= {"champion.json", "champion-ghosts.json", "hall.csv", "scores.json"}
    expected_hall = [f"hall/{side}-00000{generation}.json" for side in ("ghosts", "pacman") for generation in (2, 4, 5)]
    assert sorted(name for name in files if name.startswith("hall/")) == expected_hall
    assert uninterrupted.log[-1]["games"] == 5 * 2 * 2 * 4 * 2
    assert load_team(uninterrupted.run_directory).network.links == uninterrupted.ghosts.links


@pytest.mark.slow
def test_report_averages_the_cross_play_table_over_past_opponents(train_both_sides):
    result = train_both_sides("run", 5)
    scores = {(row["pacman_generation"], row["ghosts_generation"]): row["mean_score"] for row in result.hall}
    _, generation_4, _ = write_report(result.run_directory).tables["hall"]
    assert generation_4["she_scores_against_past_ghosts"] == pytest.approx((scores[4, 2] + scores[4, 4]) / 2, abs=0.06)
    assert generation_4["ghosts_allow_her_past"] == pytest.approx((scores[2, 4] + scores[4, 4]) / 2, abs=0.06)
