from evolution.modular import TrainSettings, train


def test_2m_mean_score_increases():
    log = train(TrainSettings(method="2M", generations=15, population=50, games=4)).log
    assert log[-1]["mean_score"] > 5 * log[0]["mean_score"]
    assert log[-1]["games"] == 15 * 2 * 50 * 4
