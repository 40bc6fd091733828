import pytest

from evolution.modular import TrainSettings, train
from pacman_env.sensors.names import SENSOR_SETS


@pytest.mark.parametrize("sensors", SENSOR_SETS)
def test_one_generation_learns_with_any_sensor_set(sensors):
    (row,) = train(TrainSettings(sensors=sensors, races=0, generations=1, population=40)).log
    assert row["mean_score"] > 1_500
    assert row["games"] == 16 * 40 + 10


def test_weights_follow_the_configured_objective():
    def negate_pill_score(games):
        return -games["pill_score"]

    def train_on(objective):
        return train(TrainSettings(races=0, generations=1, population=20, objectives=[objective])).fresh

    assert train_on("pill_score").pill_score > 100
    assert train_on(negate_pill_score).pill_score < 10
