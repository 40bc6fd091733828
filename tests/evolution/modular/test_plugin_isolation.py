"""Users' code that modifies its arguments either has no effect on a run, or is rejected."""

import pytest

from agents.networks.network import load_network
from evolution.modular import Method, TrainSettings, train
from pacman_env.utils.errors import InputError

SMALL_SETTINGS = {"method": "MMD", "population": 6, "games": 1, "generations": 3}


def summarize_run(callback=None, **settings):
    result = train(TrainSettings(**SMALL_SETTINGS | settings), workers=1, callback=callback)
    scores = [(row["best_score"], row["mean_score"], row["links"], row["main_module_usage"]) for row in result.log]
    return scores, result.champion.links


def sort_in_place(results, count, rng):
    results.sort(key=lambda result: -result.score)
    return range(count)


def drop_last(results, count, rng):
    results.pop()
    return range(count)


def select_and_overwrite(results, count, rng):
    indices = sorted(range(len(results)), key=lambda index: -results[index].score)[:count]
    overwrite_results(results)
    return indices


def overwrite_results(results):
    for result in results:
        result.score = -1.0
        result.usage[0] = 9.0
        result.network.links.clear()


def overwrite_columns(games):
    ticks = games["ticks"].copy()
    for column in games.values():
        column[:] = 0
    return ticks


def change_mutation_rate(genome, mutator):
    mutator.settings.weight_chance = 1


class RandomSearch(Method):
    def ask(self, context):
        return context.first_networks(4)


class OverwritingSearch(RandomSearch):
    def tell(self, results, context):
        overwrite_results(results)
        results.clear()


class ReseedingSearch(RandomSearch):
    def tell(self, results, context):
        context.settings.seed += 1


@pytest.mark.parametrize("selection", [sort_in_place, drop_last])
def test_selection_that_changes_its_list_is_rejected(selection):
    with pytest.raises(InputError, match="reordered or changed the list results"):
        summarize_run(selection=selection)


def test_selection_cannot_change_the_results():
    assert summarize_run(selection=select_and_overwrite) == summarize_run(selection="best")


def test_objective_cannot_change_the_games():
    actual = summarize_run(objectives=[overwrite_columns, "pill_score"])
    assert actual == summarize_run(objectives=["ticks", "pill_score"])


def test_method_cannot_change_the_log_or_the_champion():
    assert summarize_run(method=OverwritingSearch) == summarize_run(method=RandomSearch)


def test_callback_cannot_change_the_champion():
    assert summarize_run(callback=lambda row: row.run.champion.links.clear()) == summarize_run()


@pytest.mark.parametrize(
    ("settings", "name"),
    [({"method": ReseedingSearch}, "seed"), ({"mutations": change_mutation_rate}, "weight_chance")],
)
def test_plugin_that_changes_a_setting_is_rejected(settings, name):
    with pytest.raises(InputError, match=f"changed the setting {name},"):
        summarize_run(**settings)


def test_callback_that_changes_a_setting_is_rejected_and_the_run_resumes(tmp_path):
    def change_mode(row):
        row.run.settings.mode = "interleaved"

    with pytest.raises(InputError, match="the callback changed the setting mode,"):
        train(TrainSettings(**SMALL_SETTINGS), tmp_path, workers=1, callback=change_mode)
    assert load_network(tmp_path / "champion.json").origin["settings"]["mode"] == "blended"
    assert train(TrainSettings(**SMALL_SETTINGS), tmp_path, workers=1, resume=True).champion.links == summarize_run()[1]
