"""Controllers, which advance the game that a window shows."""

import secrets
from collections.abc import Callable
from typing import NamedTuple

from pacman_env.directions import DIRECTION_COUNT, Direction
from pacman_env.game import Game
from pacman_env.view.canvas import Canvas


class KeyBinding(NamedTuple):
    """A group of keys with one handler, and one line of the key help.

    Attributes:
        keys: The keys' names in pygame, or the characters that they type.
        keys_label: The keys as the key help lists them.
        description: The action as the key help describes it.
        handler: Called with the index in `keys` of the pressed key.
        auto_repeat: Whether the handler is called repeatedly while the key is down.
    """

    keys: tuple[str, ...]
    keys_label: str
    description: str
    handler: Callable[[int], object]
    auto_repeat: bool = False


class Controller:
    """The base class of the controllers. It plays no ticks, for a game that other code steps.

    Args:
        game: The game to show.
        title: The text at the left of the status line.

    Attributes:
        footer_height: The height in units of the controller's area below the maze.
        is_paused: Whether the window has stopped calling `tick`.
        is_interactive: Whether the user controls a character. The window then runs in real time, and waits after
            each respawn.
        on_game_discarded: Called with the game before its trajectory is discarded, so that it can be recorded.
    """

    footer_height = 0.0

    def __init__(self, game: Game, title: str = "") -> None:
        self.game = game
        self.title = title
        self.is_paused = False
        self.is_interactive = False
        self.on_game_discarded: Callable[[Game], None] = lambda _game: None

    def tick(self) -> bool:
        """Play the next tick if there is one, and return whether there was."""
        return False

    def get_key_bindings(self) -> list[KeyBinding]:
        """Return the controller's key bindings, which take precedence over the window's."""
        return []

    def draw_footer(self, canvas: Canvas, width: float) -> None:
        """Draw the footer, which is `width` units wide. The origin of `canvas` is its top left corner."""

    def handle_footer_drag(self, x: float, width: float) -> None:
        """Handle a mouse press or drag at `x` units from the left of the footer, which is `width` units wide."""

    def start_new_game(self) -> None:
        """Discard the current game, and start another with a random seed."""
        self.on_game_discarded(self.game)
        self.game.reset(secrets.randbits(32), self.game.start_level)

    def _make_new_game_binding(self) -> KeyBinding:
        return KeyBinding(("r",), "R", "new game", lambda _key_index: self.start_new_game())


class KeyboardController(Controller):
    """Lets the user control Ms. Pac-Man in `game`, which starts at the first direction key.

    Attributes:
        direction: The last direction pressed. It is the move on every tick, so an early turn is buffered until the
            maze allows it.
    """

    def __init__(self, game: Game) -> None:
        super().__init__(game, "Arrow keys or WASD")
        self.direction: int = Direction.NONE
        self.is_paused = True
        self.is_interactive = True

    def tick(self) -> bool:
        """Play one tick unless the game is over, and clear `direction` after a respawn."""
        if self.game.over:
            return False
        spawn_time = self.game.state.spawn_time
        self._step_game()
        if self.game.state.spawn_time != spawn_time:
            self.direction = Direction.NONE
        return True

    def get_key_bindings(self) -> list[KeyBinding]:
        """Return the direction keys and the key for a new game."""
        return [self._make_direction_binding(), self._make_new_game_binding()]

    def start_new_game(self) -> None:
        """Start another game, paused until the first direction key."""
        super().start_new_game()
        self.direction = Direction.NONE
        self.is_paused = True

    def _step_game(self) -> None:
        self.game.step(self.direction)

    def _make_direction_binding(self) -> KeyBinding:
        keys = ("up", "right", "down", "left", "w", "d", "s", "a")
        return KeyBinding(keys, "Arrows, WASD", "move", self._set_direction)

    def _set_direction(self, key_index: int) -> None:
        self.direction = key_index % DIRECTION_COUNT
        self.is_paused = False
