"""The implementation of the environments' `render`. pygame is imported when the first image is rendered."""

from typing import TYPE_CHECKING, Any

from pacman_env.compiled.records import Array
from pacman_env.game import Game
from pacman_env.mazes.symbols import CELL_UNITS, CORRIDOR
from pacman_env.options import TICKS_PER_SECOND
from pacman_env.state import GHOST_NAMES
from pacman_env.utils.errors import validate_choice

if TYPE_CHECKING:
    from pacman_env.view.drawing import Camera
    from pacman_env.view.window import Window

RENDER_MODES = ("human", "rgb_array", "ansi")


class Renderer:
    """Renders one game in a Gymnasium render mode. A copy or a pickle opens a new window.

    Args:
        mode: One of `RENDER_MODES`, or None to render nothing.
        frameskip: The number of ticks per frame, which sets the frame rate in `human` mode.

    Raises:
        InputError: If `mode` is unknown.
    """

    def __init__(self, mode: str | None, frameskip: int) -> None:
        self.mode = None if mode is None else validate_choice(mode, RENDER_MODES, "render mode")
        self._frameskip = frameskip
        self._camera: Camera | None = None
        self._window: Window | None = None

    def render(self, game: Game) -> str | Array | None:
        """Render `game`, which must be the same object in every call.

        Returns:
            A string in `ansi` mode, an RGB array in `rgb_array` mode, and otherwise None.
        """
        if self.mode == "ansi":
            return render_ansi(game)
        if self.mode == "rgb_array":
            from pacman_env.view.drawing import Camera

            self._camera = self._camera or Camera(game)
            return self._camera.render()
        if self.mode == "human":
            from pacman_env.view.controllers import Controller
            from pacman_env.view.window import Window

            self._window = self._window or Window(Controller(game))
            self._window.show_frame(TICKS_PER_SECOND / self._frameskip)
        return None

    def close(self) -> None:
        """Close the window, if one is open."""
        if self._window:
            self._window.close()
        self._camera = None
        self._window = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Renderer, (self.mode, self._frameskip)


def render_ansi(game: Game) -> str:
    """Return `game` as a header line and one character per cell.

    Ms. Pac-Man is `@`, a wall `#`, a pill `.` and a power pill `o`. A ghost is its initial, in lowercase while edible.
    """
    state = game.state
    graph = game.graph
    # Later symbols overwrite earlier ones.
    symbols = [(node, ".") for node in game.get_pill_nodes()]
    symbols += [(node, "o") for node in game.get_power_pill_nodes()]
    for name, ghost in zip(GHOST_NAMES, state.ghosts, strict=True):
        if ghost.lair_time == 0:
            symbols.append((ghost.node, name[0].lower() if ghost.edible_time else name[0]))
    symbols.append((state.node, "@"))

    cells = [[" " if symbol in CORRIDOR else "#" for symbol in row] for row in graph.grid.rows]
    for node, symbol in symbols:
        x, y = graph.points[node]
        cells[round(y / CELL_UNITS)][round(x / CELL_UNITS)] = symbol
    header = f"score {state.score}  lives {state.lives}  level {game.level + 1}"
    return "\n".join([header, *map("".join, cells), ""])
