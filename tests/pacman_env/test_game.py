"""`Game`: argument validation, and the invariants of every tick of random play in random mazes."""

import random
from itertools import pairwise, product

import numpy as np
import pytest

from agents.agent import make_player
from pacman_env.game import Game
from pacman_env.mazes.tables import load_mazes
from pacman_env.observations.observer import Observer
from pacman_env.options import ARCADE_MAZES, MODES, RULE_SETS, SCRIPTED_TEAMS, GameOptions
from pacman_env.sensors.names import SENSOR_SETS, SENSORS
from pacman_env.utils.errors import InputError

SEEDS = [*range(12), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(12, 32))]


def test_state_fits_in_512_bytes():
    assert Game().states.nbytes <= 512


@pytest.mark.parametrize("move", [-1, 5, 1.0, None, "up"])
def test_invalid_move_is_rejected(move):
    with pytest.raises(InputError, match="move must be"):
        Game().step(move)


def sample_lattice_lines(rng):
    gaps = rng.choices([2, 3, 5], k=rng.randint(1, 4))
    return np.cumsum([1, *gaps]).tolist()


def sample_drawing(rng):
    """Return an irregular lattice with tunnels, and with some corridors removed, which leaves dead ends."""
    columns = sample_lattice_lines(rng)
    rows = sample_lattice_lines(rng)
    cells = np.full((rows[-1] + 2, columns[-1] + 2), "#")
    for view, crossings, lines in ((cells, columns, rows), (cells.T, rows, columns)):
        for line, (start, end) in product(lines, pairwise(crossings)):
            if rng.random() < 0.85:
                view[line, start : end + 1] = rng.choice("...-")
        for line in lines:
            if rng.random() < 0.2:
                view[line, [0, -1]] = "-"
    corridor_cells = np.argwhere(cells != "#").tolist()
    symbols = "PG" + "o" * rng.randint(0, 5)
    symbol_cells = rng.sample(corridor_cells, min(len(corridor_cells), len(symbols)))
    for (y, x), symbol in zip(symbol_cells, symbols, strict=False):
        cells[y, x] = symbol
    return "".join("".join(row) + "\n" for row in cells)


def sample_playable_drawing(rng):
    while True:
        drawing = sample_drawing(rng)
        try:
            load_mazes((drawing,))
        except InputError:
            continue
        return drawing


def sample_options(seed, rng):
    if seed < len(ARCADE_MAZES):
        mazes = [ARCADE_MAZES[seed]]
    elif seed % 8 == 0:
        mazes = [sample_playable_drawing(rng), f"random:{seed}"]
    else:
        mazes = [sample_playable_drawing(rng), sample_playable_drawing(rng)]
    team = SCRIPTED_TEAMS[seed % len(SCRIPTED_TEAMS)]
    return GameOptions(mode=rng.choice(MODES), rules=rng.choice([*RULE_SETS]), ghosts=team, mazes=mazes)


@pytest.mark.parametrize("seed", SEEDS)
def test_random_play_preserves_the_invariants(seed):
    rng = random.Random(seed)
    options = sample_options(seed, rng)
    game = Game(options, seed)
    sensor_set = rng.choice([*SENSOR_SETS])
    observer = Observer(options, "sensors", sensor_set)
    max_readings = [SENSORS[name].highest for name in SENSOR_SETS[sensor_set]]
    edges_by_maze = [{edge for nodes, _ in graph.corridors for edge in pairwise(nodes)} for graph in game.graphs]
    player = make_player("champion", game)  # its moves reach power pills and later levels
    for _ in range(500):
        if game.over:
            game.reset(rng.getrandbits(64))
        before = game.states.copy()[0]
        game.step(rng.randrange(5) if rng.random() < 0.2 else player.choose()[0])
        after = game.state
        assert after.time == before.time + 1
        assert after.score >= before.score
        assert after.pills_left == len(game.get_pill_nodes())
        assert after.deaths - before.deaths in (0, 1)

        readings = observer.observe(game.states)[0]
        assert (readings >= 0).all()
        assert (readings <= max_readings).all()

        if after.spawn_time == before.spawn_time:
            assert after.pills_left <= before.pills_left
            assert after.power_pills & ~before.power_pills == 0
            for old, new in [(before, after), *zip(before.ghosts, after.ghosts, strict=True)]:
                assert old.node == new.node or (old.node, new.node) in edges_by_maze[after.maze] or new.lair_time > 0
