"""Module rules compare sensor counts, and must not be constant."""

import pytest

from agents import Network, make_player
from agents.networks import Module
from evolution import TrainSettings
from pacman_env import SENSOR_SETS, Game, GameOptions, InputError
from pacman_env.observations.observer import Observer
from tests.helpers.commands import LURING_NETWORK
from tests.helpers.sensors import make_rule_network


def select_threat_edible_mixed_module(ghosts, _readings):
    is_edible = ghosts["edible_time"] > 0
    is_threat = ~is_edible & (ghosts["lair_time"] == 0)
    if not is_edible.any():
        return 1
    return 2 if is_threat.any() else 0


def select_custom_rule_module(ghosts, readings):
    column = SENSOR_SETS["split"].index("threat_1_distance")
    threat_distance = min(round(200 * vector[column]) for vector in readings if vector[0])
    edible_count = (ghosts["edible_time"] > 0).sum()
    if threat_distance <= 20 and edible_count == 0:
        return 1
    return 2 if edible_count > 1 else 0


@pytest.mark.parametrize(
    ("arbitration", "rules", "select_expected_module"),
    [
        ("threat-edible-mixed", (), select_threat_edible_mixed_module),
        ("rules", ("Threat_1_Distance <= 20 AND any_edible == 0", "edible_ghosts>1"), select_custom_rule_module),
    ],
)
def test_rules_select_the_module(arbitration, rules, select_expected_module, tmp_path):
    modules = [Module(30), Module(31), Module(32)]
    network = Network(
        sensors="conflict", arbitration=arbitration, module_rules=rules, neurons=33, modules=modules, links=[]
    )
    network.save(tmp_path / "agent.json")
    game = Game(seed=1)
    controlling_player = make_player(LURING_NETWORK, game)
    rule_player = make_player(tmp_path / "agent.json", game)
    observer = Observer(GameOptions(), sensors="split")
    selected_modules = set()
    while game.time < 1_500 and not game.over:
        _, module = rule_player.choose()
        assert module == select_expected_module(game.state.ghosts, observer.observe(game.states)[0])
        selected_modules.add(module)
        game.step(*controlling_player.choose())
    assert selected_modules == {0, 1, 2}


@pytest.mark.parametrize(
    ("rule", "predicate"),
    [
        ("pills_left < 200", lambda pill_count: pill_count < 200),
        ("Pills_Left == 210", lambda pill_count: pill_count == 210),
        ("pills_left < 0.9 and always", lambda pill_count: pill_count < 198),
    ],
)
def test_pills_left_is_a_count_unless_the_threshold_is_a_fraction(rule, predicate):
    game = Game()
    controlling_player = make_player("example", game)
    rule_player = make_player(make_rule_network("conflict", rule), game)
    results = set()
    while game.state.pills_left > 190:
        _, module = rule_player.choose()
        results.add((module, predicate(game.state.pills_left)))
        game.step(*controlling_player.choose())
    assert results == {(0, False), (1, True)}


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ("pill_distance > 300", "never true: pill_distance counts from 1 to 200"),
        ("any_edible == 1 and options <= 3", "'options <= 3' is always true"),
        ("edible_ghosts == 1.5", "never true"),
        ("level_time == 510", "in steps of 20"),
        ("bias == 1", "always true"),
        ("pills_left < 300", "always true: pills_left counts from 0 to 240"),
        ("power_pills_left > 4", "never true"),
        ("mine:danger < 3", "needs mine:danger among the network's sensors"),
    ],
)
def test_constant_or_unavailable_condition_is_rejected(rule, message):
    with pytest.raises(InputError, match=message):
        TrainSettings(method="MT", module_rules=(rule,))
