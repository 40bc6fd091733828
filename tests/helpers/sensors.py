"""A user-defined sensor, and a network with module rules."""

from agents.networks.network import Module, Network
from pacman_env.sensors.names import sensor, sensor_names


@sensor(scale=200, lowest=0, highest=200)
def food_distance(game, direction):
    """A user-defined equivalent of `pill_distance`."""
    return game.pill_distance(direction)


def make_rule_network(sensors, *rules):
    """Return a network with one module per rule and a default module, each of which minimizes the first sensor."""
    input_count = len(sensor_names(sensors))
    modules = [Module(input_count + index) for index in range(len(rules) + 1)]
    return Network(
        sensors=sensors,
        arbitration="rules",
        module_rules=rules,
        neurons=input_count + len(modules),
        modules=modules,
        links=[(0, module.policy, -1.0) for module in modules],
    )
