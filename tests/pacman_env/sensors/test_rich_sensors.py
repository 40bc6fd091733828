"""The rich sensors have no reference implementation, so they are compared with brute force and with simulation."""

from collections import deque
from itertools import islice, pairwise, permutations

import numpy as np
import pytest

from agents.agent import make_player
from pacman_env.directions import Direction
from pacman_env.game import Game
from pacman_env.observations.observer import Observer
from pacman_env.rules import CONTACT_DISTANCE
from pacman_env.sensors.names import SENSORS, TOUR_SCALE
from tests.helpers.games import set_positions


@pytest.fixture
def game():
    return Game()


@pytest.fixture
def read_raw_values(game):
    """A function that returns the raw values of the rich sensors for a direction, by name."""
    observer = Observer(game.options, sensors="rich")

    def read(direction):
        readings = observer.observe(game.states)[0, direction]
        return {
            name: reading * SENSORS[name].scale for name, reading in zip(observer.sensor_names, readings, strict=True)
        }

    return read


def get_neighbors(game):
    """Return, for each node of the current maze, its neighbors by direction."""
    maze = game.mazes[game.state.maze]
    node_count = maze["node_count"]
    open_masks = maze["nodes"]["open_directions"][:node_count].tolist()
    neighbor_rows = maze["edges"]["neighbor"][:node_count].tolist()
    return [
        {direction: row[direction] for direction in range(4) if open_mask >> direction & 1}
        for open_mask, row in zip(open_masks, neighbor_rows, strict=True)
    ]


def search_distances(neighbors, start):
    distances = {start: 0}
    queue = deque([start])
    while queue:
        node = queue.popleft()
        for neighbor in neighbors[node].values():
            if neighbor not in distances:
                distances[neighbor] = distances[node] + 1
                queue.append(neighbor)
    return distances


def play_with_pauses(game, interval):
    """Play four games with the example agent, and yield the current maze's neighbors every `interval` ticks."""
    player = make_player("example", game)
    neighbors_by_maze = {}
    for seed in range(4):
        game.reset(seed)
        while not game.over:
            if game.time % interval == 0:
                if game.state.maze not in neighbors_by_maze:
                    neighbors_by_maze[game.state.maze] = get_neighbors(game)
                yield neighbors_by_maze[game.state.maze]
            move, _ = player.choose()
            game.step(move)


def can_lure(state):
    return state.power_pills and not (state.ghosts["lair_time"] | state.ghosts["edible_time"]).any()


def follow_corridor(game, neighbors, direction, step_count):
    """Move `step_count` steps without reversing, and return whether any ghost reversed."""
    has_reversed = False
    for _ in range(step_count):
        previous_moves = game.state.ghosts["last_move"].copy()
        game.step(direction)
        has_reversed |= bool(np.any(game.state.ghosts["last_move"] == previous_moves ^ 2))
        direction = next(move for move in neighbors[game.state.node] if move != direction ^ 2)
    return has_reversed


def test_all_targets_are_safe_with_all_ghosts_in_lair(game, read_raw_values):
    set_positions(game, (4, 9))
    values = read_raw_values(Direction.UP)
    expected = {"safe": 1, "refuges": 4, "safe_junctions": 20, "safe_power_pill_distance": 1, "eats_power_pill": 1}
    assert {name: values[name] for name in expected} == pytest.approx(expected)
    assert read_raw_values(Direction.DOWN)["eats_power_pill"] == 0


def test_threat_blocks_only_the_direction_that_it_approaches_from(game, read_raw_values):
    set_positions(game, (52, 44), (60, 44), Direction.LEFT)
    toward_ghost = read_raw_values(Direction.RIGHT)
    expected = {"safe": 0, "safe_junctions": 0, "power_pill_lead": 0, "turns_back": 1}
    assert {name: toward_ghost[name] for name in expected} == expected
    away_from_ghost = read_raw_values(Direction.LEFT)
    assert away_from_ghost["safe"] == pytest.approx(1)
    assert away_from_ghost["junction_lead"] == pytest.approx(8 - CONTACT_DISTANCE)


def test_edible_ghost_does_not_block_and_can_be_caught(game, read_raw_values):
    set_positions(game, (52, 44), (60, 44), Direction.LEFT, edible_time=100)
    toward_ghost = read_raw_values(Direction.RIGHT)
    assert toward_ghost["safe"] == pytest.approx(1)
    assert toward_ghost["catch_distance"] == pytest.approx(5)


def test_lure_tour_is_minimum_over_all_permutations(game, read_raw_values):
    luring_pauses = (neighbors for neighbors in play_with_pauses(game, 97) if can_lure(game.state))
    checked_count = 0
    for neighbors in islice(luring_pauses, 25):
        pacman_node = game.state.node
        ghost_nodes = game.state.ghosts["node"]
        distances = {node: search_distances(neighbors, node) for node in (pacman_node, *ghost_nodes)}
        tour_lengths = [
            sum(distances[origin][target] for origin, target in pairwise((pacman_node, *order)))
            for order in permutations(ghost_nodes)
        ]
        open_direction = next(iter(neighbors[pacman_node]))
        assert read_raw_values(open_direction)["lure_tour"] == pytest.approx(min(*tour_lengths, TOUR_SCALE), abs=1.5)
        checked_count += 1
    assert checked_count == 25


def test_junction_lead_guarantees_survival_unless_ghosts_reverse(game, read_raw_values):
    deaths_with_lead = []
    deaths_without_lead = []
    for neighbors in play_with_pauses(game, 13):
        snapshot = game.clone()
        for direction in neighbors[game.state.node]:
            values = read_raw_values(direction)
            has_reversed = follow_corridor(game, neighbors, direction, round(values["junction_distance"]))
            if not has_reversed:
                deaths = deaths_with_lead if values["junction_lead"] > 1 else deaths_without_lead
                deaths.append(game.state.deaths)
            game.restore(snapshot)
    assert len(deaths_with_lead) > 1_000
    assert not any(deaths_with_lead)
    assert np.mean(deaths_without_lead) > 0.3
