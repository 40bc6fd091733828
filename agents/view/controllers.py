"""The window's controllers for games in which an agent plays Ms. Pac-Man."""

import pygame

from agents.agent import Agent, make_player
from pacman_env import palette
from pacman_env.directions import OFFSETS, Direction
from pacman_env.game import Game
from pacman_env.state import GHOST_COUNT, GHOST_NAMES
from pacman_env.utils.errors import validate_choice
from pacman_env.view.canvas import Canvas
from pacman_env.view.controllers import Controller, KeyBinding, KeyboardController
from pacman_env.view.drawing import Overlay, get_ghost_position

# The arrow's vertices in units from the ghost's center: along the direction, and perpendicular to it.
_ARROW_VERTICES = ((7.6, 0), (5.2, -1.7), (5.2, 1.7))


class AgentController(Controller):
    """Lets `agent` play `game`. Each move is chosen one tick ahead, so that overlays show the next decision.

    Attributes:
        player: The agent's player for this game.
        move: The next move.
        module: The module that chose `move`.
    """

    def __init__(self, agent: Agent, game: Game) -> None:
        super().__init__(game, f"{agent.name}, {game.options.mode}")
        self.agent = agent
        self.player = make_player(agent, game)
        self.move, self.module = self.player.choose()

    def tick(self) -> bool:
        """Play `move` and choose the next one, unless the game is over."""
        if self.game.over:
            return False
        self.game.step(self.move, self.module)
        if not self.game.over:
            self.move, self.module = self.player.choose()
        return True

    def get_key_bindings(self) -> list[KeyBinding]:
        """Return the key for a new game."""
        return [self._make_new_game_binding()]

    def start_new_game(self) -> None:
        """Start another game, and choose its first move."""
        super().start_new_game()
        self.move, self.module = self.player.choose()


class GhostKeyboardController(KeyboardController):
    """Lets the user control one ghost against an agent. The game's ghost team controls the other three.

    The last direction pressed is the ghost's action at every junction, so the movement rules of ghosts apply.

    Args:
        agent: The agent that plays Ms. Pac-Man.
        game: The game.
        ghost_name: One of `GHOST_NAMES`, in any letter case.

    Raises:
        InputError: If `ghost_name` is unknown.
    """

    def __init__(self, agent: Agent, game: Game, ghost_name: str) -> None:
        super().__init__(game)
        ghost_name = validate_choice(ghost_name, GHOST_NAMES, "ghost")
        self.ghost_index = GHOST_NAMES.index(ghost_name)
        self.agent = agent
        self.title = f"You are {ghost_name}: arrows or WASD"
        self._reset_player()

    def start_new_game(self) -> None:
        """Start another game, paused until the first direction key."""
        super().start_new_game()
        self._reset_player()

    def _reset_player(self) -> None:
        self._player = make_player(self.agent, self.game)
        self._move, self._module = self._player.choose()  # compiles the policy now instead of at the first key press

    def _step_game(self) -> None:
        ghost_actions = [self.direction if index == self.ghost_index else None for index in range(GHOST_COUNT)]
        self.game.step(self._move, self._module, ghost_actions)
        if not self.game.over:
            self._move, self._module = self._player.choose()


class GhostMarker(Overlay):
    """A ring around the ghost of `controller`, with an arrow for the direction buffered for the next junction."""

    key = "m"
    label = "marker on your ghost"

    def __init__(self, controller: GhostKeyboardController) -> None:
        super().__init__(visible=True)
        self._controller = controller

    def draw_foreground(self, canvas: Canvas, game: Game, progress: float) -> None:
        """Draw the ring and the arrow on `canvas`, at the ghost's position in `game` interpolated by `progress`."""
        ghost_index = self._controller.ghost_index
        position = get_ghost_position(game, ghost_index, game.state.ghosts[ghost_index], progress)
        if position is None:
            return
        x, y = position
        center = canvas.to_point(x, y)
        pygame.draw.circle(canvas.surface, palette.TEXT, center, canvas.to_pixels(4.8), canvas.to_pixels(0.4))
        if self._controller.direction != Direction.NONE:
            dx, dy = OFFSETS[self._controller.direction]
            points = [
                canvas.to_point(x + dx * forward + dy * sideways, y + dy * forward + dx * sideways)
                for forward, sideways in _ARROW_VERTICES
            ]
            pygame.draw.polygon(canvas.surface, palette.TEXT, points)
