"""Sensors, ghosts, replays and rendering in mazes with dead ends, rooms, a single cycle or a single line."""

from functools import cache

import gymnasium as gym
import numpy as np
import pytest

from pacman_env.directions import OPPOSITE, Direction
from pacman_env.game import Game
from pacman_env.mazes.symbols import CELL_UNITS
from pacman_env.observations.observer import Observer
from pacman_env.options import SCRIPTED_TEAMS, GameOptions
from pacman_env.sensors.names import SENSORS
from pacman_env.view import sprites
from pacman_env.view.drawing import HEADER_UNITS, Camera, get_game_size
from replays.playback import open_replay
from tests.helpers.commands import run_in_process
from tests.helpers.mazes import MAZES_BY_TOPOLOGY, TREE_MAZE, MazeOracle, compute_depths

SENSOR_NAMES = [
    "pill_distance",
    "junction_distance",
    "ghost_1_distance",
    "ghost_1_trapped",
    "ghost_1_incoming",
    "pills_ahead",
    "junctions_ahead",
]


def find_arrival_sides(oracle, heading, target):
    """Return the sides from which the shortest routes from `heading` reach `target`."""
    depths = compute_depths(heading, oracle.get_next_headings)
    distance = oracle.compute_route_distances(heading)[target]
    return {OPPOSITE[move] for (node, move), depth in depths.items() if node == target and depth == distance}


def is_route_distance_exact(graph, oracle, node, move, targets):
    """Return False if a target is behind the mover in a corridor without a dead end.

    The sensors route to such a target through the start of the corridor, which may not be the shortest route.
    """
    nodes = next(nodes for nodes, moves in graph.corridors if (node, move) in zip(nodes, moves, strict=False))
    has_dead_end = any(len(oracle.neighbors[endpoint]) == 1 for endpoint in (nodes[0], nodes[-1]))
    nodes_behind = set(nodes[1 : nodes.index(node) + 1])
    return has_dead_end or nodes_behind.isdisjoint(targets)


@pytest.mark.parametrize("text", MAZES_BY_TOPOLOGY.values(), ids=MAZES_BY_TOPOLOGY)
def test_sensor_routes_reverse_at_dead_ends(text):
    game = Game(GameOptions(mazes=text))
    graph = game.graph
    oracle = MazeOracle(graph)
    observer = Observer(game.options, sensors=SENSOR_NAMES)
    scales = [SENSORS[name].scale for name in SENSOR_NAMES]
    rng = np.random.default_rng(0)

    @cache
    def list_routes(heading, step_count):
        """Return the nodes of each route of `step_count` steps whose first step is `heading`."""
        if step_count == 0:
            return [()]
        successors = oracle.get_next_headings(heading)
        return [(heading[0], *rest) for successor in successors for rest in list_routes(successor, step_count - 1)]

    checked_count = 0
    for _ in range(150):
        pacman_node, previous_ghost_node = rng.choice(len(graph.points), 2).tolist()
        ghost_move = int(rng.choice(list(oracle.neighbors[previous_ghost_node])))
        ghost_node = oracle.neighbors[previous_ghost_node][ghost_move]
        pills = rng.choice(len(graph.pills), 3, replace=False)
        pill_nodes = {graph.pills[pill] for pill in pills}
        if pacman_node == ghost_node or pacman_node in pill_nodes:
            continue
        game.state.node = pacman_node
        game.state.ghosts[0] = (ghost_node, 0, 0, ghost_move)
        game.state.pills_left = 3
        game.state.pills[0] = sum(1 << int(pill) for pill in pills)
        counts = (observer.observe(game.states)[0] * scales).round()

        arrival_sides = find_arrival_sides(oracle, (ghost_node, ghost_move), pacman_node)
        is_ghost_route_exact = is_route_distance_exact(graph, oracle, previous_ghost_node, ghost_move, [pacman_node])
        for move, neighbor in oracle.neighbors[pacman_node].items():
            actual = dict(zip(SENSOR_NAMES, counts[move], strict=True))
            steps = oracle.compute_steps(pacman_node, move)
            routes = list_routes((neighbor, move), 30)
            junction_distance = min((steps[junction] for junction in oracle.junctions), default=200)
            assert actual["junction_distance"] == junction_distance
            assert actual["pills_ahead"] == max(len(pill_nodes.intersection(route)) for route in routes)
            junction_counts = [sum(node < graph.junction_count for node in route) for route in routes]
            assert actual["junctions_ahead"] == max(junction_counts)
            if is_route_distance_exact(graph, oracle, pacman_node, move, pill_nodes):
                assert actual["pill_distance"] == min(steps[node] for node in pill_nodes)
            if is_route_distance_exact(graph, oracle, pacman_node, move, [ghost_node]):
                assert actual["ghost_1_distance"] == steps[ghost_node]
                assert actual["ghost_1_trapped"] == (steps[ghost_node] < junction_distance)
                checked_count += 1
            if is_ghost_route_exact and len(arrival_sides) == 1:
                assert actual["ghost_1_incoming"] == (move in arrival_sides)
    assert checked_count > 100


def test_options_sensor_skips_dead_ends_and_expects_a_ghost_to_return_from_one():
    game = Game(GameOptions(mazes=TREE_MAZE))
    observer = Observer(game.options, sensors=["options"])
    get_node = game.graph.points.index

    def count_options(direction):
        return observer.observe(game.states)[0, direction, 0] * 4

    game.state.ghosts["lair_time"] = 1_000
    game.state.node = get_node((16, 10))
    # Up leads into a dead end and back. Both routes then reach the middle junction, which has a junction on each side.
    assert count_options(Direction.UP) == 2
    assert count_options(Direction.DOWN) == 2

    game.state.node = get_node((10, 12))
    assert count_options(Direction.RIGHT) == 1

    game.state.node = get_node((16, 11))
    game.state.ghosts[0] = (get_node((16, 6)), 0, 0, Direction.UP)
    assert count_options(Direction.UP) == 0


@pytest.mark.parametrize("team", SCRIPTED_TEAMS)
def test_ghost_reverses_at_a_dead_end(team):
    game = Game(GameOptions(mazes="%%%%%%%%%%%%\n%P.......G.%\n%%%%%%%%%%%%\n", ghosts=team))
    game.state.ghosts[0] = (game.graph.points.index((38, 4)), 0, 0, Direction.RIGHT)
    x_coordinates = []
    for _ in range(4):
        game.step(Direction.LEFT)
        x_coordinates.append(game.graph.points[game.state.ghosts[0].node][0])
    assert x_coordinates == [39, 40, 39, 38]


@pytest.mark.parametrize("text", MAZES_BY_TOPOLOGY.values(), ids=MAZES_BY_TOPOLOGY)
def test_layout_file_is_playable_and_its_replays_are_self_contained(text, tmp_path):
    path = tmp_path / "mine.lay"
    path.write_text(text, encoding="utf-8")
    replay_directory = tmp_path / "games"
    assert not run_in_process(
        "agents.evaluate", "champion", "--mazes", path, "--games", 3, "--record", replay_directory
    )
    envs = gym.make_vec("pacman_env:MsPacMan-Blended-v0", 2, mazes=path, sensors="rich")
    observations, _ = envs.reset(seed=0)
    assert observations in envs.observation_space
    path.unlink()
    scores = [open_replay(replay_path).game.state.score for replay_path in replay_directory.glob("*.replay")]
    assert min(scores) > 0


def test_rendering_shows_a_single_wall_cell_and_a_dim_ghost_on_the_lair_exit():
    game = Game(GameOptions(mazes="%%%%%\n%P..%\n%.%.%\n%..G%\n%%%%%\n"))
    image = Camera(game).render().astype(int)
    left = (get_game_size(game)[0] - sprites.get_side_length(5)) / 2
    pixels_per_unit = 4

    def get_max_red(column, row):
        x = round(pixels_per_unit * (CELL_UNITS * column + sprites.MARGIN + left))
        y = round(pixels_per_unit * (CELL_UNITS * row + sprites.MARGIN + HEADER_UNITS))
        return image[y - 6 : y + 7, x - 6 : x + 7, 0].max()

    assert get_max_red(2, 2) > 200
    assert 60 < get_max_red(3, 3) < 130
