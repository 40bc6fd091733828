"""The validation of `TrainSettings`: options, sides, and settings that have no effect."""

from typing import Annotated

import msgspec
import pytest

from evolution.modular import Method, TrainSettings, train
from evolution.modular.training import resolve_settings
from pacman_env.utils.errors import InputError
from tests.helpers.training_plugins import HillClimber


class RandomSearch(Method):
    class Options(msgspec.Struct):
        sample_count: Annotated[int, msgspec.Meta(ge=1, description="networks per generation")] = 3

    def ask(self, context):
        return context.first_networks(context.options.sample_count)


@pytest.mark.parametrize(
    "settings", [{"generations": -1}, {"generations": 0}, {"games": -1}, {"minutes": 0}, {"start_from": ""}]
)
def test_sentinel_values_are_rejected(settings):
    with pytest.raises(InputError, match=f"{next(iter(settings))} must"):
        TrainSettings(**settings)


@pytest.mark.parametrize(
    ("settings", "name"),
    [
        ({"races": 0, "selection": "best"}, "selection"),
        ({"races": 0, "mutations": "add_link"}, "mutations"),
        ({"races": 0, "heat_generations": 2}, "heat_generations"),
        ({"generations": 12, "selection": "best"}, "selection"),
        ({"method": "islands", "generations": 24, "selection": "best"}, "selection"),
        ({"objectives": ["score"], "ghost_bonus": 1}, "ghost_bonus"),
        ({"method": "neat", "selection": "best"}, "selection"),
        ({"method": "credit", "start_from": "example", "population": 4}, "population"),
        ({"method": HillClimber, "crossover_chance": 1}, "crossover_chance"),
        ({"method": HillClimber, "module_chance": 1}, "module_chance"),
    ],
)
def test_setting_without_effect_is_rejected_before_training(settings, name):
    with pytest.raises(InputError, match=f"the setting {name} has no effect"):
        resolve_settings(TrainSettings(**settings))


@pytest.mark.parametrize("settings", [{"generations": 13}, {"method": "islands", "generations": 25}, {"minutes": 1}])
def test_selection_is_accepted_once_the_budget_reaches_it(settings):
    assert resolve_settings(TrainSettings(selection="best", **settings)).selection == "best"


def test_stored_run_may_have_a_setting_without_effect():
    assert resolve_settings(TrainSettings(races=0, selection="best"), is_resumed=True).selection == "best"


@pytest.mark.parametrize("settings", [{"selection": "best"}, {"mutations": "add_link"}])
def test_operator_that_a_plugin_method_never_calls_is_rejected(settings, tmp_path):
    with pytest.raises(InputError, match=f"the setting {next(iter(settings))} had no effect"):
        train(TrainSettings(method=RandomSearch, generations=2, games=1, **settings), tmp_path, workers=1)
    assert not (tmp_path / "scores.json").exists()


def test_parameters_cannot_set_the_state_of_a_method_with_options():
    with pytest.raises(InputError, match="accepts the parameter next_id"):
        resolve_settings(TrainSettings(method="2M", parameters={"next_id": 1}))


def test_options_are_validated():
    with pytest.raises(InputError, match="sample_count"):
        resolve_settings(TrainSettings(method=RandomSearch, parameters={"sample_count": 0}))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"side": "neither"}, "unknown side"),
        ({"against": ["starter"]}, "against is for the side ghosts or both"),
        ({"side": "ghosts", "ghosts": "random"}, "ghosts has no effect on the side ghosts"),
        ({"side": "ghosts", "hall_size": 5}, "hall_size has no effect unless the side is both"),
        ({"side": "ghosts", "sensors": "rich"}, "unknown ghost sensor 'rich'"),
        ({"side": "ghosts", "module_rules": ["options == 0"]}, "unknown sensor 'options'"),
        ({"side": "ghosts", "against": ["champion-ghosts"]}, "is a ghost team"),
        ({"side": "both", "start_from": "champion-ghosts"}, "is a ghost team"),
    ],
)
def test_setting_that_conflicts_with_the_side_is_rejected(settings, message):
    with pytest.raises(InputError, match=message):
        train(TrainSettings(**settings))
