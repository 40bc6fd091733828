import numpy as np
from threadpoolctl import threadpool_limits

from agents.agent import load_agent
from evolution.modular.critic import Critic
from tests.helpers.commands import LURING_NETWORK
from tests.helpers.training_runs import sample_trajectory


def test_training_centers_the_advantages_and_penalizes_the_segment_of_a_death():
    network = load_agent(LURING_NETWORK).network
    critic = Critic.create(4, np.random.default_rng(0))
    held_out = [sample_trajectory(network, seed) for seed in range(1_000, 1_040)]
    with threadpool_limits(1, "blas"):
        before = [critic.compute_advantages(trajectory)[0] for trajectory in held_out]
        for step in range(30):
            trajectories = [sample_trajectory(network, seed) for seed in range(5 * step, 5 * step + 5)]
            critic.update([critic.compute_advantages(trajectory)[1] for trajectory in trajectories])
        after = [critic.compute_advantages(trajectory)[0] for trajectory in held_out]
    assert abs(np.concatenate(after).mean()) < np.concatenate(before).mean() / 3
    assert np.mean([advantages[-1] for advantages in before]) >= 0
    assert np.mean([advantages[-1] for advantages in after]) < -0.3
