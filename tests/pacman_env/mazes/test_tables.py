"""The choice among the three table layouts."""

import pytest

from agents.agent import make_player
from agents.evaluation import evaluate
from pacman_env.game import Game
from pacman_env.mazes.tables import load_mazes
from pacman_env.observations.observer import Observer
from pacman_env.options import GameOptions
from pacman_env.sensors.names import SENSORS
from pacman_env.utils.errors import InputError
from tests.helpers.mazes import OPEN_AREA_MAZE, PEN_MAZE, draw_open_area
from tests.helpers.sensors import food_distance

MEDIUM_MAZE = "".join(f"%{row}%\n" for row in ("%" * 14, "P" + "." * 13, *[". " * 7] * 6, "%" * 14))


@pytest.mark.parametrize(
    ("text", "layout_index"),
    [(OPEN_AREA_MAZE, 0), (MEDIUM_MAZE, 1), (draw_open_area(15, 14, " "), 2)],
    ids=["compact", "medium", "large"],
)
def test_maze_gets_the_smallest_layout_that_fits(text, layout_index):
    _, mazes = load_mazes((text,))
    assert mazes[0].layout_index == layout_index


def test_pool_rejects_a_maze_that_exceeds_the_compact_layout():
    with pytest.raises(InputError, match="maze 1 is larger or more open than an arcade maze"):
        load_mazes((MEDIUM_MAZE, "random:0-99"))


@pytest.mark.slow  # all kernels are compiled again for each layout
@pytest.mark.parametrize("large_maze", [MEDIUM_MAZE, draw_open_area(15, 14)], ids=["medium", "large"])
def test_layout_does_not_change_games_or_observations(large_maze):
    """The last maze is never played, but its size determines the layout of all four."""
    games = [Game(GameOptions(mazes=[PEN_MAZE] * 3 + [last_maze]), seed=1) for last_maze in (PEN_MAZE, large_maze)]
    observers = [Observer(game.options, sensors=[*SENSORS, food_distance]) for game in games]
    players = [make_player("champion", game) for game in games]
    while not games[0].over and games[0].level < 3:
        expected, actual = (observer.observe(game.states) for observer, game in zip(observers, games, strict=True))
        assert (actual == expected).all()
        for game, player in zip(games, players, strict=True):
            game.step(*player.choose())
    assert games[0].time > 40
    assert games[0].states.tobytes() == games[1].states.tobytes()
    assert evaluate("champion", games=4, mazes=large_maze).pill_score > 10
