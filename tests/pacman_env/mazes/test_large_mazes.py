"""Mazes near the size limits, checked against a breadth-first search."""

import random

import numpy as np
import pytest

from agents.agent import load_agent, make_player
from agents.evaluation import evaluate
from pacman_env.game import Game
from pacman_env.mazes.graph import MAX_JUNCTIONS
from pacman_env.mazes.tables import load_mazes
from pacman_env.observations.observer import OBS_TYPES, Observer
from pacman_env.options import GameOptions
from pacman_env.sensors.names import SENSORS
from pacman_env.state_view import StateView
from tests.helpers.commands import LURING_NETWORK
from tests.helpers.mazes import MazeOracle, draw_lattice, draw_open_area

# 1,020 junctions: every cell but the four corners.
PILL_FILLED_MAZE = draw_open_area(32, 32)
EMPTY_MAZE = draw_open_area(32, 32, " ")


def draw_maze_with_tunnel():
    """Return a room with dead ends in row 1, and a tunnel in row 8 whose two pills are 1 step apart."""
    lines = draw_open_area(18, 18).replace("....o.%", "o.....%").splitlines(keepends=True)
    lines[1] = lines[1].replace("......%", ".%.%%.%")
    lines[8] = lines[8].replace("%", ".")
    return "".join(lines)


LARGE_MAZES = {"pills": PILL_FILLED_MAZE, "empty": EMPTY_MAZE, "tunnel": draw_maze_with_tunnel()}


@pytest.mark.slow  # the kernels are compiled again for large tables
@pytest.mark.parametrize("name", LARGE_MAZES)
def test_sensors_and_state_view_match_a_search(name):
    game = Game(GameOptions(mazes=LARGE_MAZES[name]))
    graph = game.graph
    assert graph.junction_count > (300 if name == "tunnel" else MAX_JUNCTIONS - 5)
    assert game.mazes[0]["has_pill_masks"] == (name == "empty")
    names = ["pill_distance", "pills_ahead", "junctions_ahead", "junction_distance", "ghost_1_distance"]
    names += ["safe_junctions", "safe_depth"]
    observer = Observer(game.options, sensors=names)
    oracle = MazeOracle(graph)
    rng = random.Random(0)
    for pill_fraction in (1, 0.6, 0.3, 0.1, 0.02, 0.002):
        corridor = rng.choice(graph.corridors)
        node = corridor.nodes[0] if name == "tunnel" else rng.choice(corridor.nodes)
        ghost_corridors = [other for other in graph.corridors if node not in other.nodes and len(other.moves) == 4]
        ghost_nodes, ghost_moves = rng.choice(ghost_corridors)
        threat = (ghost_nodes[2], ghost_moves[1])
        pill_indices = rng.sample(range(len(graph.pills)), max(2, round(pill_fraction * len(graph.pills))))
        pill_indices = [index for index in pill_indices if graph.pills[index] != node]
        pill_nodes = {graph.pills[index] for index in pill_indices}
        game.state.node = node
        game.state.ghosts["lair_time"] = 30
        game.state.ghosts[0] = (threat[0], 0, 0, threat[1])
        game.state.pills_left = len(pill_indices)
        game.state.pills[:] = np.frombuffer(sum(1 << index for index in pill_indices).to_bytes(256, "little"), "<u8")

        counts = (observer.observe(game.states)[0] * [SENSORS[sensor].scale for sensor in names]).round()
        view = StateView(game)
        assert {target: view.distance(node, target) for target in oracle.neighbors} == oracle.compute_path_distances(
            node
        )
        for move in oracle.neighbors[node]:
            steps = oracle.compute_steps(node, move)
            safe = oracle.find_safe_junctions(node, move, [threat], graph.lair_exit, 30)
            assert dict(zip(names, counts[move].tolist(), strict=True)) == {
                "pill_distance": min(200, *(steps[pill] for pill in pill_nodes)),
                "pills_ahead": oracle.count_max_ahead(node, move, pill_nodes),
                "junctions_ahead": oracle.count_max_ahead(node, move, set(oracle.junctions), counts_repeats=True),
                "junction_distance": min(steps[junction] for junction in oracle.junctions),
                "ghost_1_distance": min(200, steps[threat[0]]),
                "safe_junctions": min(20, len(safe)),
                "safe_depth": min(200, max(safe.values(), default=0)),
            }
            targets = [junction for junction in oracle.junctions if junction != node]
            assert [view.route_distance(move, target) for target in targets] == [steps[target] for target in targets]


@pytest.mark.slow
def test_network_plays_against_evolved_ghosts_at_the_junction_limit():
    assert evaluate("champion", mazes=PILL_FILLED_MAZE, ghosts="champion-ghosts", games=2).pill_score > 10


@pytest.mark.slow
def test_planner_and_all_observations_work_at_the_junction_limit():
    game = Game(GameOptions(mazes=PILL_FILLED_MAZE))
    observers = [Observer(game.options, obs_type) for obs_type in OBS_TYPES]
    initial_observations = [observer.observe(game.states)[0].copy() for observer in observers]
    player = make_player(load_agent("champion").planning(200), game)
    for _ in range(120):
        game.step(*player.choose())
    assert game.state.pill_score > 10
    assert game.state.deaths == 0
    for observer, initial_observation in zip(observers, initial_observations, strict=True):
        observation = observer.observe(game.states)[0]
        assert observation in observer.space
        assert (observation != initial_observation).any()


@pytest.mark.slow
def test_network_plays_a_maze_five_times_the_arcade_size():
    drawing = draw_lattice(13, 5)
    (graph,), _ = load_mazes((drawing,))
    assert len(graph.points) > 7_000
    assert len(graph.pills) > 1_500
    assert evaluate(LURING_NETWORK, GameOptions(mazes=(drawing,)), games=4).pill_score > 100
