"""How a Python agent is called, and how its errors are reported."""

import sys

import pytest

from agents import evaluate
from pacman_env import InputError, UserCodeError
from pacman_env.utils.seeds import SeedStream, generate_game_seeds

INFO_KEYS = ["action_mask", "level", "lives", "score"]


def test_invalid_action_is_rejected():
    with pytest.raises(InputError, match="action must be an integer from 0 to 3, not 7"):
        evaluate(lambda observation: 7, games=1)


def test_info_and_seed_are_passed_only_to_the_parameters_that_request_them():
    calls = []

    class RecordingAgent:
        def predict(self, observation):
            pytest.fail("act must take precedence over predict")

        def reset(self, verbose=False, seed=None):
            assert verbose is False
            assert seed is not None

        def act(self, observation, epsilon=0.0, info=None):
            calls.append((epsilon, sorted(info)))
            return 0

    for agent in (
        RecordingAgent,
        lambda observation, *, info: RecordingAgent().act(observation, info=info),
        lambda observation, details: RecordingAgent().act(observation, info=details),
        lambda observation, epsilon=0.0: RecordingAgent().act(observation, epsilon, INFO_KEYS),
    ):
        calls.clear()
        evaluate(agent, games=1)
        assert calls
        assert all(call == (0.0, INFO_KEYS) for call in calls)


def exit_at_first_pill(observation, info):
    return 1 if info["score"] < 10 else sys.exit()


def divide_by_zero_at_first_pill(observation, info):
    return 1 + 0 // (10 - info["score"])


@pytest.mark.parametrize(
    ("agent", "message"),
    [(exit_at_first_pill, "it called sys.exit"), (divide_by_zero_at_first_pill, "ZeroDivisionError")],
)
def test_error_has_the_seed_the_tick_and_only_the_agent_frames(agent, message):
    seed = generate_game_seeds(0, SeedStream.HELD_OUT_GAMES, 1)[0]
    with pytest.raises(UserCodeError, match=f"{agent.__name__}, seed {seed}, tick 6: {message}") as error:
        evaluate(agent, games=1)
    assert error.value.frames.count("File") == 1
    assert f"in {agent.__name__}" in error.value.frames
