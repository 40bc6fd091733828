import shutil

import msgspec
import pytest

from agents import evaluate, load_agent
from evolution.modular import TrainSettings, train
from evolution.modular.genome import from_network, to_network
from evolution.modular.methods import merge_settings_layers
from evolution.modular.training import resolve_settings
from evolution.studies import make_study
from pacman_env.utils.errors import InputError
from tests.helpers.commands import LURING_NETWORK, MULTITASK_NETWORK


def make_network_trained_in(game, agent="champion-interleaved"):
    return msgspec.structs.replace(load_agent(agent).network, origin={"settings": game})


OTHER_GAME = {"rules": "four-maze", "ghosts": ["starter", "random"], "mazes": ["2", "3"], "maze_order": "random"}


@pytest.mark.parametrize(
    ("agent", "values", "expected_method"),
    [
        (LURING_NETWORK, {}, "splits"),
        (LURING_NETWORK, {"method": "2M", "sensors": ["level_time", "conflict"]}, "2M"),
        (MULTITASK_NETWORK, {"mode": "interleaved"}, "islands"),
        (MULTITASK_NETWORK, {"mode": "interleaved", "method": "MT2"}, "MT2"),
        ("islands-rich", {"method": "MT"}, "MT"),
    ],
)
def test_initial_genome_scores_as_the_agent_does(agent, values, expected_method):
    settings = resolve_settings(TrainSettings(start_from=agent, **values))
    network = to_network(from_network(settings.start_network, settings), settings)
    assert settings.method == expected_method
    assert evaluate(network, games=4).mean_score == evaluate(agent, games=4).mean_score


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"start_from": "starter"}, "only from a network"),
        ({"start_from": MULTITASK_NETWORK}, "cannot represent a network with the module rules any_edible == 1"),
        ({"start_from": LURING_NETWORK, "method": "3M"}, "has 3 modules and the network 2"),
        ({"start_from": LURING_NETWORK, "sensors": "split"}, "needs the sensor ghost_1_distance"),
    ],
)
def test_incompatible_agent_is_rejected_without_flags(values, message):
    with pytest.raises(InputError, match=message) as error_info:
        train(TrainSettings(**{"method": "2M", "generations": 1} | values))
    assert "--" not in str(error_info.value)


@pytest.mark.parametrize("method", ["splits", "1M", "MMD", "neat"])
def test_run_resumes_after_the_directory_of_start_from_is_deleted(method, tmp_path):
    first = train(TrainSettings(races=0, generations=1, population=20), tmp_path / "first")
    values = {"method": method, "start_from": first.run_directory, "population": 10, "games": 2}
    extended_settings = TrainSettings(generations=2, **values)
    assert train(TrainSettings(generations=1, **values), tmp_path / "second").log[0]["best_score"] > 1_000
    shutil.rmtree(first.run_directory)
    assert len(train(extended_settings, tmp_path / "second", resume=True).log) == 2


@pytest.mark.parametrize(
    "build_settings", [lambda values: TrainSettings(**values), lambda values: merge_settings_layers([values])]
)
def test_game_defaults_to_the_agents_game(build_settings):
    settings = resolve_settings(build_settings({"start_from": make_network_trained_in(OTHER_GAME)}))
    assert (settings.mode, settings.rules, settings.maze_order) == ("interleaved", "four-maze", "random")
    assert settings.ghosts == ("starter", "random")
    assert settings.mazes == ("2", "3")


def test_explicit_default_overrides_the_agents_game():
    network = make_network_trained_in(OTHER_GAME)
    settings = resolve_settings(TrainSettings(start_from=network, mode="blended", ghosts="legacy"))
    assert (settings.mode, settings.ghosts, settings.rules) == ("blended", "legacy", "four-maze")


def test_study_continues_in_the_agents_game():
    (condition,) = make_study(start_from="champion-interleaved", seeds=1).conditions.values()
    assert condition["mode"] == "interleaved"


@pytest.mark.parametrize("game", [{"ghosts": ["legacy", "team.py"]}, {"mazes": ["maze.txt"]}])
def test_agents_game_cannot_name_other_files(game):
    with pytest.raises(InputError, match="the game of start_from: a stored"):
        TrainSettings(start_from=make_network_trained_in(game, "example"))
