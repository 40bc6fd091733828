"""The overhead of a user-defined sensor."""

from pathlib import Path
from statistics import median

import msgspec

from agents.agent import load_agent
from agents.engine.batch_runner import BatchRunner
from agents.engine.policy import build_network_policy
from agents.networks.network import Module, Network
from pacman_env.options import GameOptions
from pacman_env.sensors.game_view import GameView
from pacman_env.sensors.names import sensor
from pacman_env.utils.seeds import SeedStream, generate_game_seeds
from tools.benchmark.timing import measure_rate, print_result


@sensor(scale=200, lowest=0, highest=200)
def blinky_distance(game: GameView, direction: int) -> int:
    """A sensor with one table lookup per direction."""
    return game.route_distance(direction, game.ghosts[0].node)


@sensor(scale=200, lowest=0, highest=200)
def threat_distance(game: GameView, direction: int) -> int:
    """A sensor with a loop over the ghosts per direction."""
    min_distance = 200
    for ghost in game.ghosts:
        if ghost.is_threat:
            min_distance = min(min_distance, game.route_distance(direction, ghost.node))
    return min_distance


def benchmark_user_sensors(_temporary_directory: Path) -> None:
    """Measure the example agent with and without an additional sensor. It has no link, so the games are identical."""
    network = load_built_in_network("example")
    runner = BatchRunner(GameOptions())
    seeds = generate_game_seeds(0, SeedStream.BENCHMARK, 40)

    def measure_tick_rate(measured_network: Network) -> float:
        policy = build_network_policy(measured_network)
        return measure_rate(lambda: int(runner.play(policy, seeds).outcomes["ticks"].sum()), repeat_count=1)

    measure_tick_rate(network)  # warm-up
    print_result("the example agent", median(measure_tick_rate(network) for _ in range(9)), "ticks per CPU second")
    for function in (blinky_distance, threat_distance):
        extended_network = add_unlinked_sensor(network, function)
        overhead = median(measure_tick_rate(network) / measure_tick_rate(extended_network) - 1 for _ in range(21))
        print_result(f"extra time with the sensor {function.__name__}", 100 * overhead, "%")


def load_built_in_network(name: str) -> Network:
    """Return the network of the built-in agent `name`."""
    network = load_agent(f"builtin:{name}").network
    if network is None:
        raise ValueError(f"the built-in agent {name!r} has no network")
    return network


def add_unlinked_sensor(network: Network, function: object) -> Network:
    """Return a copy of `network`, which uses a named sensor set, with the sensor `function` as an unlinked input."""

    def shift_index(neuron: int) -> int:
        return neuron + 1 if neuron >= network.inputs else neuron

    modules = [
        Module(shift_index(module.policy), None if module.preference is None else shift_index(module.preference))
        for module in network.modules
    ]
    links = [(shift_index(source), shift_index(target), weight) for source, target, weight in network.links]
    extended_network = msgspec.structs.replace(
        network, sensors=(network.sensors, function), neurons=network.neurons + 1, modules=modules, links=links
    )
    extended_network.check()
    return extended_network
