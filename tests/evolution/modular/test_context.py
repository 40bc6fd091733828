import numpy as np

from agents.agent import load_agent
from agents.engine.batch_runner import BatchRunner
from agents.engine.policy import build_network_policy
from evolution.modular import Context, TrainSettings
from evolution.modular.operators import Operators
from pacman_env.options import GameOptions
from pacman_env.utils.workers import WorkerPool
from tests.helpers.commands import LURING_NETWORK


def test_ghost_teams_alternate_by_column_for_every_policy():
    settings = TrainSettings(method="2M", ghosts=["starter", "random"])
    policies = build_network_policy(load_agent(LURING_NETWORK).network)
    with WorkerPool(2) as pool:
        context = Context(settings, Operators(settings), pool, 1)
        seeds = context.seeds("test", 0, 2, 5)
        scores = context.play_policies(lambda _row: policies, seeds, opponent_offset=0)["score"]
    for index, team in enumerate(settings.ghosts):
        expected = BatchRunner(GameOptions(ghosts=team)).play(policies, seeds[:, index::2].ravel()).outcomes["score"]
        assert np.array_equal(scores[:, index::2].ravel(), expected)
