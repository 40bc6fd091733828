import pytest

from evolution.modular import TrainSettings, train
from pacman_env.utils.errors import InputError
from tests.helpers import training_plugins as plugins
from tests.helpers.studies import read_rows
from tests.helpers.training_runs import TINY_SETTINGS


def test_custom_objective_is_a_column_of_the_log_and_the_front(tmp_path):
    objectives = ["ticks", plugins.survival]
    settings = TrainSettings(method="1M", generations=2, objectives=objectives, parameters={"unit": 2}, **TINY_SETTINGS)
    last_row = train(settings, tmp_path).log[-1]
    front = read_rows(tmp_path / "front.csv")
    assert list(front[0]) == ["file", "score", "ticks", "survival"]
    assert "best_pill_score" not in last_row
    assert last_row["best_survival"] == last_row["best_ticks"] / 2
    assert last_row["best_survival"] == max(float(row["survival"]) for row in front)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"objectives": [plugins.compute_scalar]}, "for each of 4 games"),
        ({"objectives": [plugins.compute_nan]}, "not finite"),
        ({"objectives": [plugins.read_unknown_column]}, "read_unknown_column: KeyError: 'tics'"),
        ({"objectives": [plugins.exit_process]}, "called sys.exit"),
        ({"objectives": [plugins.shrink_policy_weights]}, r"must be a function of \(games\)"),
        ({"objectives": ["fun"]}, "unknown objective 'fun'"),
        ({"objectives": ["ticks", "TICKS"]}, "same name, ticks"),
        ({"mutations": [plugins.add_dangling_link]}, "add_dangling_link: the link from -1 .* names a missing neuron"),
        ({"mutations": [plugins.add_duplicate_link]}, "two links with the same source and target"),
        ({"mutations": [plugins.copy_genome]}, "must modify genome in place and return None, not <Genome"),
        ({"selection": plugins.select_duplicates}, "4 distinct indices below 8"),
        ({"method": plugins.survival}, "must be a subclass"),
        ({"method": plugins.MethodWithUnserializableState}, "generation 1: a field contains .* cannot be saved"),
        ({"method": plugins.MethodWithoutResults}, "advance must return a non-empty list of results .* not None"),
        ({"method": plugins.HillClimber, "parameters": {"children": "many"}}, "Expected `int`"),
        ({"mutations": [plugins.shrink_policy_weights], "parameters": {"facter": 1}}, "accepts the parameter facter"),
        ({"learning_rate": 1}, "learning_rate has no effect on the method 2M"),
        ({"mutations": [plugins.shrink_policy_weights], "link_chance": 1}, "link_chance has no effect"),
        ({"method": "splits", "weight_step": 2}, "weight_step has no effect"),
        ({"ghosts": []}, "unknown ghost team"),
    ],
)
def test_invalid_plugin_or_setting_is_named_without_flags(settings, message):
    with pytest.raises(InputError, match=message) as error_info:
        train(TrainSettings(**{"method": "2M", "generations": 1} | TINY_SETTINGS | settings))
    assert "--" not in str(error_info.value)
