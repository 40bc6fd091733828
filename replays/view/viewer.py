"""The window's controller for a replay, with a timeline for seeking and takeover by keyboard."""

from collections.abc import Callable

import numpy as np

from pacman_env import palette
from pacman_env.directions import Direction
from pacman_env.game import Game
from pacman_env.options import TICKS_PER_SECOND
from pacman_env.view import sprites
from pacman_env.view.canvas import Canvas
from pacman_env.view.controllers import KeyBinding, KeyboardController
from pacman_env.view.drawing import Trail
from replays.simulation import Playback

_TIMELINE_MARGIN = 3  # units
_JUMP_TICKS = 5 * TICKS_PER_SECOND
# The label of each event on the timeline, by its field of `TickRecord`, in drawing order.
_EVENT_LABELS = {"changed_level": "level", "ate_power_pill": "power pill", "died": "death"}


class Viewer(KeyboardController):
    """Plays a replay in a window. The user can seek, and take over Ms. Pac-Man at any tick.

    Args:
        playback: The replay, which is rewound to tick 0.

    Attributes:
        takeover_tick: The tick at which the last takeover started.
        on_takeover_end: Called with the game at the end of each takeover of at least one tick.
    """

    footer_height = 10.0

    def __init__(self, playback: Playback) -> None:
        super().__init__(playback.game)
        self.playback = playback
        self.title = f"Replay: {playback.replay.player}"
        self.is_paused = False
        self.is_interactive = False
        self.takeover_tick = 0
        self.on_takeover_end: Callable[[Game], None] = lambda _game: None
        self.on_game_discarded = self._report_takeover
        self._event_ticks = {event: np.flatnonzero(playback.tick_records[event]) + 1 for event in _EVENT_LABELS}
        playback.seek(0)

    def tick(self) -> bool:
        """Play the replay's next move, or the user's during a takeover, and return whether there was one."""
        return super().tick() if self.is_interactive else self.playback.step()

    def seek(self, tick: int) -> None:
        """End any takeover, and go to `tick`, clamped to the replay's range."""
        self.on_game_discarded(self.game)
        self.is_interactive = False
        self.playback.seek(min(max(tick, 0), self.playback.replay.ticks))

    def get_key_bindings(self) -> list[KeyBinding]:
        """Return the keys for seeking, or the direction keys during a takeover."""
        if self.is_interactive:
            return [
                self._make_direction_binding(),
                KeyBinding(("r", "return"), "R, Enter", "return to the replay", self._end_takeover),
            ]
        return [
            KeyBinding(
                ("left", "right", ","), "Left, Right", "one tick back, forward", self._seek_one_tick, auto_repeat=True
            ),
            KeyBinding(
                ("down", "up"), "Down, Up", "five seconds back, forward", self._seek_five_seconds, auto_repeat=True
            ),
            KeyBinding(("home", "end", "r"), "Home, End", "seek to the start, end", self._seek_to_boundary),
            KeyBinding((), "Mouse", "seek on the timeline", lambda _key_index: None),
            KeyBinding(("return", "enter"), "Enter", "take over from this tick", self._start_takeover),
        ]

    def handle_footer_drag(self, x: float, width: float) -> None:
        """Seek to the tick at `x` on the timeline of a footer that is `width` units wide, except during a takeover."""
        if not self.is_interactive:
            fraction = (x - _TIMELINE_MARGIN) / (width - 2 * _TIMELINE_MARGIN)
            self.seek(round(fraction * self.playback.replay.ticks))

    def draw_footer(self, canvas: Canvas, width: float) -> None:
        """Draw the timeline, its event markers and their legend on `canvas`, which is `width` units wide."""
        timeline = canvas.translate(_TIMELINE_MARGIN, 3.5)
        timeline_width = width - 2 * _TIMELINE_MARGIN
        tick_width = timeline_width / max(self.playback.replay.ticks, 1)
        cursor_x = tick_width * (self.takeover_tick if self.is_interactive else self.game.time)
        timeline.draw_box(palette.DIVIDER, 0, -0.5, timeline_width, 1, 0.5)
        timeline.draw_box(palette.FAINT_TEXT, 0, -0.5, cursor_x, 1, 0.5)
        legend_x = 0.0
        for event, label in _EVENT_LABELS.items():
            for tick in self._event_ticks[event].tolist():
                _draw_marker(timeline, event, tick * tick_width, 0)
            _draw_marker(timeline, event, legend_x + 1, 4.6)
            legend_x += timeline.draw_text(label, legend_x + 3, 4.7, 3.2, palette.FAINT_TEXT) + 6
        timeline.draw_box(palette.PACMAN, cursor_x - 0.4, -2.5, 0.8, 5, 0.4)

    def _seek_one_tick(self, key_index: int) -> None:
        self.is_paused = True
        self.seek(self.game.time + (1 if key_index == 1 else -1))

    def _seek_five_seconds(self, key_index: int) -> None:
        self.seek(self.game.time + (_JUMP_TICKS if key_index == 1 else -_JUMP_TICKS))

    def _seek_to_boundary(self, key_index: int) -> None:
        self.seek(self.playback.replay.ticks if key_index == 1 else 0)

    def _start_takeover(self, _key_index: int) -> None:
        self.takeover_tick = self.game.time
        self.direction = int(self.game.state.last_move)
        self.is_paused = True
        self.is_interactive = True

    def _end_takeover(self, _key_index: int) -> None:
        self.seek(self.takeover_tick)
        self.is_paused = True

    def _report_takeover(self, game: Game) -> None:
        if self.is_interactive and game.time > self.takeover_tick:
            self.on_takeover_end(game)


def make_trail(playback: Playback, *, visible: bool | None = None) -> Trail:
    """Create the trail overlay of `playback`. If `visible` is None, it is visible if there are several modules."""
    module_count = int(playback.modules.max(initial=0)) + 1
    if visible is None:
        visible = module_count > 1
    return Trail(module_count, visible=visible)


def _draw_marker(canvas: Canvas, event: str, x: float, y: float) -> None:
    if event == "changed_level":
        canvas.draw_box(palette.WALLS[1], x - 0.25, y - 1.6, 0.5, 3.2)
    elif event == "ate_power_pill":
        canvas.draw_image(sprites.render_disc(palette.PILL, canvas.to_pixels(1.6)), x, y)
    else:
        canvas.draw_image(sprites.render_ghost(palette.GHOSTS[0], Direction.NONE, 0, canvas.to_pixels(3.4)), x, y)
