"""`StateView`, which Python agents receive, and its `ForwardModel`."""

import copy
import pickle
import random
from itertools import pairwise, product

import numpy as np
import pytest

from agents import evaluate, make_player
from pacman_env import Direction, ForwardModel, Game, GameOptions, InputError, StateView
from pacman_env.sensors import GameView, view_of
from tests.helpers.commands import SMALL_MAZE
from tests.helpers.mazes import compute_depths

PROPERTIES = [name for name in dir(StateView) if isinstance(getattr(StateView, name), property)]


def iterate_game(options=None, interval=1):
    """Play a game with a noisy greedy policy, and yield it every `interval` ticks."""
    game = Game(options or GameOptions(rules="four-maze"))
    rng = random.Random(0)
    while not game.over:
        if game.time % interval == 0:
            yield game
        view = StateView(game)
        greedy_move = view.toward(view.node, view.nearest(view.power_pills or view.pills))
        game.step(greedy_move if rng.random() < 0.9 else Direction.UP)


def get_properties(view):
    return {name: getattr(view, name) for name in PROPERTIES}


def search_route_distances(view, origin, last_move):
    """Return the steps from `origin` to each node, by a breadth-first search that never reverses."""

    def get_next_headings(heading):
        node, previous_move = heading
        return [(view.neighbour(node, move), move) for move in view.moves(node) if move != previous_move ^ 2]

    distances = {}
    for (node, _), depth in compute_depths((origin, last_move), get_next_headings).items():
        distances.setdefault(node, depth)
    return distances


def play_fixed_moves(model):
    """Step `model` for 300 ticks, and return the ghosts and the maze size after each."""
    trajectory = []
    for tick in range(300):
        model.step(tick // 9 % 4)
        view = StateView(model) if isinstance(model, Game) else model
        trajectory.append((view.ghosts, view.node_count))
    return tuple(trajectory)


def test_members_match_the_game_view_of_sensors():
    names = [name for name in vars(GameView) if not name.startswith("_")]
    has_seen_edible_ghost = False
    for game in iterate_game(interval=97):
        view = StateView(game)
        game_view = view_of(game)
        nodes = (0, 77, view.node, view.node_count - 1, view.pills[-1])
        directions = range(4)
        argument_values = {
            "distance": (nodes, nodes),
            "route_distance": (directions, nodes),
            "neighbour": (nodes, directions),
            "power_pill_node": (range(view.power_pills_left),),
            **dict.fromkeys(["pill_distance", "power_pill_distance"], (directions,)),
            **dict.fromkeys(["position", "is_junction", "has_pill"], (nodes,)),
        }
        for name in names:
            actual = getattr(view, name)
            expected = getattr(game_view, name)
            if callable(expected):
                for arguments in product(*argument_values[name]):
                    assert actual(*arguments) == expected(*arguments), (name, arguments)
            else:
                assert actual == expected, name
        assert list(view.pills) == game.get_pill_nodes()
        assert list(view.power_pills) == game.get_power_pill_nodes()
        has_seen_edible_ghost |= any(ghost.is_edible for ghost in view.ghosts)
    assert has_seen_edible_ghost


def test_paths_and_ghost_distances_match_a_search():
    for game in iterate_game(interval=250):
        view = StateView(game)
        distances = search_route_distances(view, view.node, Direction.NONE)
        for target in range(0, view.node_count, 41):
            path = view.path(view.node, target)
            assert len(path) == view.distance(view.node, target) == distances[target]
            for node, next_node in pairwise((view.node, *path)):
                assert view.neighbour(node, view.toward(node, target)) == next_node
        assert distances[view.nearest(view.pills)] == min(distances[node] for node in view.pills)
        for index, ghost in enumerate(view.ghosts):
            ghost_distances = search_route_distances(view, ghost.node, ghost.last_move)
            for node in (ghost.node, *view.junctions):
                assert view.ghost_distance(index, node) == ghost_distances[node]


def test_empty_queries_return_neutral_values():
    view = StateView(Game())
    assert view.toward(5, 5) == Direction.NONE
    assert view.path(5, 5) == ()
    assert view.nearest([]) is None


def test_ghosts_take_only_the_listed_moves():
    edible_pause_count = 0
    for before, after in pairwise(map(StateView, iterate_game(GameOptions()))):
        for index, (old, new) in enumerate(zip(before.ghosts, after.ghosts, strict=True)):
            was_eaten = new.lair_time > 0
            has_reversed = new.last_move == old.last_move ^ 2
            if new.node == old.node:
                assert before.ghost_moves(index) == ()
                edible_pause_count += old.is_edible
            elif not was_eaten and not has_reversed:
                assert new.last_move in before.ghost_moves(index)
    assert edible_pause_count > 0


def test_view_is_immutable():
    game = Game()
    view = StateView(game)
    initial_properties = get_properties(view)
    game.step(Direction.RIGHT)
    view.copy().step(Direction.LEFT, ticks=50)
    assert get_properties(view) == initial_properties
    assert not hasattr(view, "step")
    hash(tuple(initial_properties.values()))  # raises TypeError for a mutable value
    for name in [*PROPERTIES, "new_attribute"]:
        with pytest.raises(AttributeError):
            setattr(view, name, 1)


def test_view_and_its_copies_are_independent_of_the_game_rng():
    options = GameOptions(ghosts="random", maze_order="random", mazes=[1, 2])
    game = Game(options, 1)
    reseeded_game = Game(options, 1)
    reseeded_game.state.seed = 2**63 + 5
    reseeded_game.state.rng_state = 77
    view = StateView(game)
    reseeded_view = StateView(reseeded_game)
    assert view._bytes == reseeded_view._bytes

    first = play_fixed_moves(view.copy())
    second = play_fixed_moves(view.copy())
    seeded = play_fixed_moves(view.copy(1))
    assert play_fixed_moves(reseeded_view.copy()) == first
    assert play_fixed_moves(reseeded_view.copy()) == second
    assert play_fixed_moves(reseeded_view.copy(1)) == seeded

    deep_copied = play_fixed_moves(copy.deepcopy(view))
    real = play_fixed_moves(game)
    assert len({first, second, seeded, deep_copied, real}) == 5


def test_model_with_the_game_rng_state_reproduces_the_game():
    game = Game(GameOptions(rules="four-maze"), 3)
    player = make_player("builtin:champion", game)
    model = StateView(game).copy()
    model._states["rng_state"] = game.state.rng_state
    while not game.over and game.level < 2:
        move = player.choose()[0]
        previous_score = game.state.score
        game.step(move)
        assert model.step(move) == game.state.score - previous_score
        if game.time % 50 == 0:
            assert get_properties(model) == get_properties(StateView(game))
    assert model.level == 2
    assert model.distance(0, 900) == view_of(game).distance(0, 900)


def test_model_ghosts_follow_their_actions():
    view = next(view for view in map(StateView, iterate_game()) if len(view.ghost_moves(0)) > 1)
    for action in view.ghost_moves(0):
        model = view.copy(0)
        model.step(Direction.NONE, [action, None, None, None])
        assert model.ghosts[0].node == view.neighbour(view.ghosts[0].node, action)


@pytest.mark.parametrize("actions", [[0, 0, 0], [0, 0, 0, 5], 1])
def test_model_rejects_invalid_ghost_actions(actions):
    with pytest.raises(InputError):
        StateView(Game()).copy().step(0, actions)


def test_pickle_is_small_and_preserves_the_state():
    view = StateView(Game(GameOptions(mazes="random:0-99"), 5))
    assert len(pickle.dumps(view)) < 2_000
    assert get_properties(pickle.loads(pickle.dumps(view))) == get_properties(view)
    model = view.copy()
    assert play_fixed_moves(pickle.loads(pickle.dumps(model))) == play_fixed_moves(model)


def test_ghost_can_reverse_in_a_dead_end():
    game = Game(GameOptions(mazes="########\n#P..#..#\n###.#G##\n###...##\n########\n", ghosts="aggressive"))
    view = StateView(game)
    assert list(view.junctions) == [node for node in range(view.node_count) if view_of(game).is_junction(node)]
    assert view.ghost_distance(0, view.node) == view.distance(view.lair_exit, view.node) == 28
    (dead_end,) = (node for node in range(view.node_count) if view.position(node) == (24, 4))
    game.state.ghosts[0] = (dead_end, 0, 0, Direction.RIGHT)
    assert StateView(game).ghost_moves(0) == (Direction.LEFT,)


def test_repeated_move_stops_at_a_lost_life():
    model = StateView(Game(GameOptions(rules="four-maze"))).copy()
    model.step(Direction.NONE, ticks=5_000)
    assert model.deaths == 1
    assert model.lives == 2
    assert model.node == model.start
    assert not model.over


@pytest.mark.parametrize("value", [-1, 10**6, 2**70, 1.0, "1", None, [1], np.array([1, 2])])
def test_invalid_arguments_are_rejected(value):
    model = StateView(Game(GameOptions(mazes=SMALL_MAZE))).copy()
    for name in ("has_pill", "moves", "position", "is_junction", "ghost_moves", "pill_distance", "power_pill_node"):
        with pytest.raises(InputError):
            getattr(model, name)(value)
    for name in ("distance", "toward", "path", "neighbour", "route_distance", "ghost_distance"):
        for arguments in ((value, 1), (1, value)):
            with pytest.raises(InputError):
                getattr(model, name)(*arguments)
    for call in (lambda: model.step(value), lambda: model.step(0, ticks=value), lambda: model.nearest([0, value])):
        with pytest.raises(InputError):
            call()
    with pytest.raises(InputError):
        ForwardModel(value)
    assert model.time == 0


def test_numpy_integers_are_accepted_as_nodes():
    assert StateView(Game()).distance(np.int64(3), np.uint8(3)) == 0


def test_agent_with_obs_type_state_receives_a_view_on_each_tick():
    calls = []

    def act(view):
        calls.append((type(view), view.time))
        return view.legal_moves[0]

    act.obs_type = "state"
    tick_count = evaluate(act, games=1).ticks
    assert calls == [(StateView, time) for time in range(tick_count)]
