"""Ghost networks and their sensors."""

import math

from agents.engine.ghost_network import NetworkTeam
from agents.engine.policy import build_network_policy
from pacman_env import Direction, Game, GameOptions, StateView
from pacman_env.sensors import GHOST_SENSORS, SENSORS
from tests.helpers.networks import make_linear_network


def read_sensor_counts(team, direction):
    """Return each ghost sensor's unscaled count in the team's last decision."""
    activations = team._policy_states["activations"][0, :, direction]
    return {
        name: round(math.atanh(activations[sensor.row]) * sensor.scale, 2) for name, sensor in GHOST_SENSORS.items()
    }


def test_restored_snapshot_repeats_the_moves_of_a_ghost_network():
    game = Game(GameOptions(ghosts=make_linear_network(closes_in=0.0), rules="four-maze"), seed=1)
    snapshot = game.clone()
    final_states = []
    for _ in range(2):
        game.restore(snapshot)
        for _ in range(300):
            game.step(Direction.LEFT)
        final_states.append(game.states.tobytes())
    assert final_states[0] == final_states[1]
    assert game.get_steps()["ghost_actions"].any()


def test_ghost_sensors_have_known_counts_in_a_fixed_position():
    game = Game()
    get_node = game.graph.points.index
    game.state.node = get_node((12, 22))
    game.state.last_move = Direction.DOWN
    game.state.ghosts["lair_time"] = 9_000
    game.state.ghosts[0] = (get_node((12, 16)), 0, 0, Direction.RIGHT)
    game.state.ghosts[1] = (get_node((12, 19)), 0, 0, Direction.DOWN)
    team = NetworkTeam(build_network_policy(make_linear_network(closes_in=1)), game)
    view = StateView(game)
    state_before = game.states.tobytes()
    assert team.choose_actions(game.states)[0] == Direction.DOWN + 1
    assert game.states.tobytes() == state_before

    expected_down = {
        "bias": 1,
        "chase_distance": 6,
        "ambush_distance": 16,
        "ally_distance": 3,
        "pacman_distance": 6,
        "corridor_length": 16,
        "corridor_end_gap": 10,
        "closes_in": 1,
        "flanks": 0,
        "meets_head_on": 0,
        "follows_ally": 1,
        "is_edible": 0,
        "own_edible_time": 0,
        "nearer_threats": 1,
        "refuges_taken": 0,
        "threats": 2,
        "any_edible": 0,
        "power_pills_left": 4,
        "power_pill_open": 1,
        "her_refuges": 20,
        "her_power_pill_distance": min(view.distance(view.node, pill) for pill in view.power_pills),
    }
    expected_right = {"chase_distance": 70, "closes_in": 0, "follows_ally": 0, "corridor_length": 12}
    assert read_sensor_counts(team, Direction.DOWN).items() >= expected_down.items()
    assert read_sensor_counts(team, Direction.RIGHT).items() >= expected_right.items()

    game.state.last_move = Direction.UP
    game.state.ghosts[1].lair_time = 9_000
    team.choose_actions(game.states)
    counts = read_sensor_counts(team, Direction.DOWN)
    assert counts.items() >= {"flanks": 1, "meets_head_on": 1, "ally_distance": 200}.items()
    assert counts["refuges_taken"] == 0  # on this route, the ghost reaches no junction before Ms. Pac-Man
    assert read_sensor_counts(team, Direction.RIGHT)["refuges_taken"] > 0


def test_both_sides_share_only_the_sensors_with_the_same_meaning():
    assert GHOST_SENSORS.keys() & SENSORS.keys() == {"bias", "threats", "any_edible", "power_pills_left"}
    assert len({sensor.row for sensor in GHOST_SENSORS.values()}) == len(GHOST_SENSORS)
