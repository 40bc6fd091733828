import pytest

from agents.networks.roles import module_roles
from evolution.modular import TrainSettings, train


@pytest.mark.slow
def test_first_stage_finds_the_escape_module():
    result = train(TrainSettings(races=1, generations=20, population=40, seed=1))
    assert result.champion.arbitration == "preference"
    assert result.log[0]["modules"] == 1
    assert module_roles(result.champion) == ["options >= 1", "options == 0"]
    assert result.fresh.module_usage[1] < 0.1
    assert result.log[-1]["best_score"] > 2 * result.log[0]["best_score"]


def test_selection_decides_which_split_survives():
    def select_junction_split(results, count, rng):
        roles = [module_roles(result.network)[0] for result in results]
        return sorted(range(len(results)), key=lambda index: "junction" not in roles[index])[:count]

    sensors = ["pill_distance", "junction_distance", "options"]
    settings = TrainSettings(
        sensors=sensors, races=1, heat_generations=1, generations=5, population=4, selection=select_junction_split
    )
    assert module_roles(train(settings).champion)[1].startswith("junction_distance <= ")
