"""`safe_junctions` and the sensors derived from it, against a breadth-first search."""

import random

import pytest

from pacman_env.game import Game
from pacman_env.observations.observer import Observer
from pacman_env.options import GameOptions
from pacman_env.sensors.names import SENSORS
from tests.helpers.mazes import MazeOracle, draw_open_area

SENSOR_NAMES = ["safe_junctions", "safe_depth", "refuges", "safe"]
SCALES = [SENSORS[name].scale for name in SENSOR_NAMES]
ONE_JUNCTION = "%%%%%%%\n%P...G%\n%%%.%%%\n%%%%%%%\n"
TWO_JUNCTIONS = "%%%%%%%\n%P....%\n%.%.%.%\n%....G%\n%%%%%%%\n"


def assert_readings_match(game, observer, oracle, threats, lair_time):
    node = int(game.state.node)
    raw_values = (observer.observe(game.states)[0] * SCALES).round()
    for move in oracle.neighbors[node]:
        distances = oracle.find_safe_junctions(node, move, threats, game.graph.lair_exit, lair_time)
        expected = [
            min(len(distances), 20),
            min(max(distances.values(), default=0), 200),
            min(len(distances), 4),
            bool(distances),
        ]
        assert raw_values[move].tolist() == expected, (node, move, threats, lair_time)


def make_scenario(maze):
    game = Game(GameOptions(mazes=maze))
    game.state.power_pills = 0
    return game, Observer(game.options, sensors=SENSOR_NAMES), MazeOracle(game.graph)


@pytest.mark.parametrize("lair_time", [1, 12, 9_000])
@pytest.mark.parametrize("maze", [ONE_JUNCTION, TWO_JUNCTIONS, draw_open_area(3, 3)], ids=["one", "two", "five"])
def test_only_junctions_are_counted_from_every_node(maze, lair_time):
    game, observer, oracle = make_scenario(maze)
    game.state.ghosts["lair_time"] = lair_time
    for node in oracle.neighbors:
        game.state.node = node
        assert_readings_match(game, observer, oracle, [], lair_time)


@pytest.mark.parametrize("maze", ["1", "2", "3", "4"])
def test_safe_junctions_match_search_with_threats_in_arcade_mazes(maze):
    game, observer, oracle = make_scenario(maze)
    rng = random.Random(maze)
    junction_count = game.graph.junction_count
    # The nodes that share the last SIMD block with the junctions come first.
    for node in [*range(junction_count, junction_count + 6), *rng.sample(list(oracle.neighbors), 15)]:
        other_corridors = [corridor for corridor in game.graph.corridors if node not in corridor.nodes]
        threats = [(nodes[2], moves[1]) for nodes, moves in rng.sample(other_corridors, 3)]
        lair_time = rng.randint(1, 60)
        game.state.node = node
        game.state.ghosts["lair_time"] = lair_time
        for index, (ghost_node, last_move) in enumerate(threats):
            game.state.ghosts[index] = (ghost_node, 0, 0, last_move)
        assert_readings_match(game, observer, oracle, threats, lair_time)
