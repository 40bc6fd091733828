import pytest

from evolution.domains.gym_policy import GymPolicy
from evolution.qd.run import illuminate


def compute_mean_action(observations, actions):
    return [actions.mean()]


def test_policy_learns_cartpole_with_a_user_defined_feature():
    domain = GymPolicy(env="CartPole-v1", features=f"{__name__}:compute_mean_action", max_steps=100)
    result = illuminate(domain, evaluations=800, batch=100, workers=1)
    assert result.log[-1]["best"] == 100
    assert result.map.elites.features[result.map.best(), 0] == pytest.approx(0.5, abs=0.1)


def test_continuous_task_with_negative_returns_gets_a_negative_floor():
    result = illuminate(GymPolicy(env="Pendulum-v1", max_steps=20), evaluations=40, batch=20, repeats=1, workers=1)
    assert result.map.header.floor <= result.map.elites.scores.min() < 0
    assert result.log[-1]["qd_score"] > 0
