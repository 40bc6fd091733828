"""The window and its event loop."""

import math
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from weakref import WeakSet

import pygame

from pacman_env.game import Game
from pacman_env.options import TICKS_PER_SECOND
from pacman_env.utils.errors import InputError
from pacman_env.view.compositor import Compositor
from pacman_env.view.controllers import Controller, KeyBinding
from pacman_env.view.drawing import Overlay

FRAMES_PER_SECOND = 60
SPEEDS = (0.125, 0.25, 0.5, 1, 2, 4, 8, 16, 64, math.inf)  # multiples of real time
_MAX_FRAME_SECONDS = 0.1  # a longer frame slows the game down instead of skipping ticks
_RESPAWN_DELAY_SECONDS = 1.2
_KEY_REPEAT_DELAY_MS = 300
_KEY_REPEAT_INTERVAL_MS = 30
_MAX_DESKTOP_FRACTION = 0.88
_MAX_INITIAL_SCALE = 7  # pixels per unit
_DISPLAY_VARIABLES = ("DISPLAY", "WAYLAND_DISPLAY", "SDL_VIDEODRIVER")
_TERMINATION_SIGNALS = ("SIGHUP", "SIGTERM", "SIGBREAK")  # Windows sends SIGBREAK when the console is closed
_open_windows: WeakSet[Window] = WeakSet()  # they share pygame's single display


def require_display() -> None:
    """Initialize the display.

    Raises:
        InputError: If no display is available. SDL would otherwise fall back to an invisible off-screen driver.
    """
    if sys.platform == "linux" and not any(map(os.environ.get, _DISPLAY_VARIABLES)):
        raise InputError(
            "cannot open a window: no display is set in DISPLAY or WAYLAND_DISPLAY; "
            "agents.evaluate and replays.export run without one"
        )
    pygame.display.init()
    if pygame.display.get_driver() in ("offscreen", "dummy") and not os.environ.get("SDL_VIDEODRIVER"):
        raise InputError("cannot open a window: the connection to the display server failed")


class Window:
    """A resizable window that shows a controller's game. The constructor opens it.

    Args:
        controller: Advances the game, and adds key bindings.
        overlays: The overlays that the user can toggle.
        speed: The initial speed as a multiple of real time. An interactive controller always runs in real time.
    """

    def __init__(self, controller: Controller, overlays: Sequence[Overlay] = (), speed: float = 1) -> None:
        self.controller = controller
        self.speed = speed
        self.is_open = True
        self._compositor = Compositor(controller, overlays)
        self._is_help_visible = False
        self._tick_accumulator = 1.0  # the time since the displayed tick began, in ticks; above 1 the next is due
        self._respawn_delay = 0.0  # the remaining seconds
        self._pressed_keys: set[int] = set()
        self._clock = pygame.time.Clock()
        Game(controller.game.options).step(0)  # compiles the step kernel now instead of at the first key press
        self._resize(_MAX_INITIAL_SCALE)
        pygame.event.clear(pygame.QUIT)  # a pending QUIT belongs to an earlier window
        _open_windows.add(self)

    def run(self) -> None:
        """Run the event loop until the user quits, a termination signal arrives, or an exception is raised.

        In each case, call the controller's `on_game_discarded` and close the window.
        """
        pygame.key.set_repeat(_KEY_REPEAT_DELAY_MS, _KEY_REPEAT_INTERVAL_MS)
        with _handle_termination_signals(self._quit):
            try:
                while self.is_open:
                    elapsed_seconds = self._clock.tick(FRAMES_PER_SECOND) / 1_000
                    for event in pygame.event.get():
                        self.handle_event(event)
                    self.advance_time(min(elapsed_seconds, _MAX_FRAME_SECONDS))
                    self.draw()
            finally:
                self.controller.on_game_discarded(self.controller.game)
                self.close()

    def show_frame(self, frames_per_second: float) -> None:
        """Draw one frame for a caller with a separate event loop, and leave all events in pygame's queue.

        After a QUIT event the window is hidden and nothing is drawn. The display stays initialized until `close`,
        so that the caller can still read the queue.

        Args:
            frames_per_second: The maximum rate of calls, which is enforced by sleeping.
        """
        if not self.is_open:
            return
        surface = self._get_surface()  # other code may have closed the display
        if pygame.event.peek(pygame.QUIT):
            self.is_open = False
            pygame.display.set_mode(surface.get_size(), pygame.HIDDEN)
            return
        self._compositor.draw(self._get_surface(), 1.0, "", "", ())  # `peek` may have applied a resize
        pygame.display.flip()
        self._clock.tick(frames_per_second)

    def draw(self) -> None:
        """Draw one frame of the event loop."""
        progress = min(self._tick_accumulator, 1)
        key_help = self._get_key_bindings() if self._is_help_visible else ()
        self._compositor.draw(self._get_surface(), progress, self._format_status(), self._get_banner(), key_help)
        pygame.display.flip()

    def close(self) -> None:
        """Close the window. The display stays initialized while another window uses it."""
        self.is_open = False
        if self in _open_windows:
            _open_windows.remove(self)
            if not _open_windows:
                pygame.display.quit()

    def advance_time(self, seconds: float) -> None:
        """Play the ticks that become due in `seconds`, computing for at most the duration of one frame."""
        controller = self.controller
        self._respawn_delay = max(0, self._respawn_delay - seconds)
        if controller.is_paused or self._is_help_visible or self._respawn_delay:
            self._tick_accumulator = 1.0
            return
        speed = 1 if controller.is_interactive else self.speed
        self._tick_accumulator += seconds * TICKS_PER_SECOND * speed
        deadline = time.perf_counter() + 1 / FRAMES_PER_SECOND
        spawn_time = controller.game.state.spawn_time
        while self._tick_accumulator > 1 and time.perf_counter() < deadline and controller.tick():
            self._tick_accumulator -= 1
        self._tick_accumulator = min(self._tick_accumulator, 1.0)
        if controller.is_interactive and controller.game.state.spawn_time != spawn_time:
            self._respawn_delay = _RESPAWN_DELAY_SECONDS

    def handle_event(self, event: pygame.event.Event) -> None:
        """Handle `event` if it is a QUIT, keyboard or mouse event."""
        if event.type == pygame.QUIT:
            self._quit()
        elif event.type == pygame.KEYUP:
            self._pressed_keys.discard(event.key)
        elif event.type == pygame.KEYDOWN:
            self._handle_key_down(event)
        elif event.type == pygame.MOUSEBUTTONDOWN or (event.type == pygame.MOUSEMOTION and event.buttons[0]):
            self._handle_mouse_drag(*event.pos)

    def _handle_key_down(self, event: pygame.event.Event) -> None:
        is_repeat = event.key in self._pressed_keys
        self._pressed_keys.add(event.key)
        key_names = (pygame.key.name(event.key), event.unicode)  # + and ? require Shift on many keyboard layouts
        for binding in self._get_key_bindings():
            key_indices = [index for index, key in enumerate(binding.keys) if key in key_names]
            if key_indices and (binding.auto_repeat or not is_repeat):
                binding.handler(key_indices[0])
                return

    def _handle_mouse_drag(self, x: int, y: int) -> None:
        compositor = self._compositor
        footer = compositor.make_canvas(self._get_surface()).translate(0, compositor.game_height)
        if y >= footer.top:
            self.controller.handle_footer_drag((x - footer.left) / footer.scale, compositor.game_width)

    def _get_surface(self) -> pygame.Surface:
        return pygame.display.get_surface() or self._resize(_MAX_INITIAL_SCALE)

    def _resize(self, scale: float) -> pygame.Surface:
        """Open or resize the display to fit the frame at `scale`, reduced if the desktop is too small."""
        pygame.display.init()
        pygame.display.set_caption("Ms. Pac-Man evolution")
        width, height = self._compositor.get_size()
        desktop_width, desktop_height = pygame.display.get_desktop_sizes()[0]
        max_width = _MAX_DESKTOP_FRACTION * desktop_width
        max_height = _MAX_DESKTOP_FRACTION * desktop_height
        scale = min(scale, max_width / width, max_height / height)
        size = (math.ceil(width * scale), math.ceil(height * scale))
        return pygame.display.set_mode(size, pygame.RESIZABLE | pygame.SHOWN)

    def _get_banner(self) -> str:
        controller = self.controller
        if not controller.is_interactive:
            return ""
        if self._respawn_delay > 0 or (controller.is_paused and controller.game.time == 0):
            return "READY!"
        return "PAUSED" if controller.is_paused else ""

    def _format_status(self) -> str:
        if self.controller.is_interactive:
            return "H: help"
        if self.controller.is_paused:
            speed_text = "paused"
        elif self.speed == math.inf:
            speed_text = "max speed"
        else:
            speed_text = f"speed {self.speed:g}x"
        return f"tick {self.controller.game.time:,}    {speed_text}    H: help"

    def _get_key_bindings(self) -> list[KeyBinding]:
        bindings = self.controller.get_key_bindings()
        bindings.append(KeyBinding(("space", "p"), "Space, P", "pause, resume", self._toggle_pause))
        if not self.controller.is_interactive:
            speed_keys = ("-", "+", "[-]", "[+]", "_", "=")  # pairs of slower and faster
            bindings.append(KeyBinding(speed_keys, "-  +", "decrease, increase speed", self._change_speed))
            bindings.append(KeyBinding((".",), ".", "step one tick", self._step_one_tick, auto_repeat=True))
        for overlay in self._compositor.overlays:
            handler = partial(self._toggle_overlay, overlay)
            bindings.append(KeyBinding((overlay.key,), overlay.key.upper(), overlay.label, handler))
        bindings.append(KeyBinding(("h", "?", "f1"), "H", "show, hide this help", self._toggle_help))
        bindings.append(KeyBinding(("escape", "q"), "Esc, Q", "quit", lambda _key_index: self._quit()))
        return bindings

    def _change_speed(self, key_index: int) -> None:
        if key_index % 2:
            self.speed = min((speed for speed in SPEEDS if speed > self.speed), default=self.speed)
        else:
            self.speed = max((speed for speed in SPEEDS if speed < self.speed), default=self.speed)

    def _step_one_tick(self, _key_index: int) -> None:
        self.controller.is_paused = True
        self.controller.tick()

    def _toggle_pause(self, _key_index: int) -> None:
        self.controller.is_paused = not self.controller.is_paused

    def _toggle_overlay(self, overlay: Overlay, _key_index: int) -> None:
        overlay.visible = not overlay.visible
        if overlay.panel_width:
            _, height = self._compositor.get_size()
            self._resize(self._get_surface().get_height() / height)
            self._pressed_keys.clear()  # SDL may recreate the window, which loses the KEYUP event

    def _toggle_help(self, _key_index: int) -> None:
        self._is_help_visible = not self._is_help_visible

    def _quit(self) -> None:
        self.is_open = False


@contextmanager
def _handle_termination_signals(handler: Callable[[], None]) -> Iterator[None]:
    """Call `handler` for the signals that would terminate the process at once, so that a recording can be saved."""
    is_main_thread = threading.current_thread() is threading.main_thread()
    signal_numbers = [getattr(signal, name) for name in _TERMINATION_SIGNALS if hasattr(signal, name)]
    with ExitStack() as stack:
        for signal_number in signal_numbers:
            if is_main_thread and signal.getsignal(signal_number) == signal.SIG_DFL:
                signal.signal(signal_number, lambda _signal_number, _frame: handler())
                stack.callback(signal.signal, signal_number, signal.SIG_DFL)
        yield
