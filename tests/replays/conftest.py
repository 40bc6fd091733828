import pytest

from agents.evaluation import evaluate
from pacman_env.options import GameOptions
from tests.helpers.commands import LURING_NETWORK


@pytest.fixture(scope="session")
def long_replay_path(tmp_path_factory):
    """A replay file of the maximum length, with two modules."""
    directory = tmp_path_factory.mktemp("long-replay")
    evaluate(LURING_NETWORK, GameOptions(rules="competition"), games=10, record=directory, keep="best")
    (path,) = directory.iterdir()
    return path
