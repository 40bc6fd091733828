"""Overlays that show an agent's sensor readings, activations and decisions. All lengths are in units."""

import re
import textwrap
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pygame

from agents.agent import CompiledPlayer
from agents.engine.policy import get_activation_rows
from agents.networks.diagram import build_diagram
from agents.networks.network import Network
from agents.view.controllers import AgentController
from pacman_env import palette
from pacman_env.compiled.records import Array
from pacman_env.directions import OFFSETS, Direction
from pacman_env.game import Game
from pacman_env.gym.stepping import get_info
from pacman_env.observations.observer import Observer
from pacman_env.palette import Color
from pacman_env.sensors.names import sensor_table
from pacman_env.utils.errors import validate_choice
from pacman_env.view import sprites
from pacman_env.view.canvas import Canvas
from pacman_env.view.drawing import Overlay, Trail, get_pacman_position

_MAX_COLOR_LEVEL = 12
_LEGEND_WIDTH = 46.0
# The margins above and below a panel's rows.
_TOP_MARGIN = 14
_BOTTOM_MARGIN = 4


def make_overlays(controller: AgentController, visible_names: Sequence[str]) -> list[Overlay]:
    """Create the overlays that the controller's agent supports.

    Args:
        controller: The agent's controller.
        visible_names: The overlays that are initially visible. Every agent supports `trail` and `sensors`, and a
            compiled network also `values` and `network`.

    Returns:
        The overlays, in the order of their panels.

    Raises:
        InputError: If a name is unknown or the agent does not support it.
    """
    network = controller.agent.network
    player = controller.player
    overlays: dict[str, Overlay] = {"trail": TrailWithLegend(controller), "sensors": SensorTable(controller)}
    if network and isinstance(player, CompiledPlayer):
        overlays["values"] = ActionValues(controller, player)
        overlays["network"] = NetworkDiagram(controller, player, network)
    for name in visible_names:
        overlays[validate_choice(name, overlays, "overlay for this agent")].visible = True
    return list(overlays.values())


@lru_cache(maxsize=64)
def _get_diverging_color(level: int) -> Color:
    """Map `level` to blue at -_MAX_COLOR_LEVEL, the panel's color at 0, and orange at _MAX_COLOR_LEVEL."""
    end_color = palette.POSITIVE if level > 0 else palette.NEGATIVE
    return sprites.blend_colors(palette.PANEL, end_color, abs(level) / _MAX_COLOR_LEVEL)


def _make_panel_canvas(title: str, width: float, height: float, scale: float) -> Canvas:
    """Return an off-screen canvas with a panel's background and title."""
    canvas = Canvas(pygame.Surface((round(width * scale), round(height * scale))), scale)
    canvas.surface.fill(palette.PANEL)
    canvas.draw_text(title, 2, 5, 4.6)
    return canvas


class TrailWithLegend(Trail):
    """The trail. For an agent with several modules, a panel lists each module's role and its usage in this game."""

    def __init__(self, controller: AgentController) -> None:
        super().__init__(controller.agent.module_count)
        self.panel_width = _LEGEND_WIDTH if self.module_count > 1 else 0
        self._controller = controller
        self._roles = tuple(controller.agent.module_roles)

    def draw_foreground(self, canvas: Canvas, game: Game, progress: float) -> None:
        """Ignore `canvas`, `game` and `progress`, because the panel replaces the legend in the header."""

    def draw_panel(self, canvas: Canvas, height: float) -> None:
        """Draw the legend on `canvas`, `height` units high, and highlight the module that chose the next move."""
        background, row_ys, font_size = _render_legend(self._roles, canvas.scale, height)
        canvas.draw_image(background, 0, 0, "topleft")
        tick_counts = np.bincount(self._controller.game.get_steps()["module"], minlength=self.module_count)
        fractions = tick_counts / max(int(tick_counts.sum()), 1)
        for module, (fraction, y) in enumerate(zip(fractions.tolist(), row_ys, strict=True)):
            color = palette.get_module_color(module)
            is_active = module == self._controller.module
            canvas.draw_box(color, 7, y - 0.2 * font_size, fraction * (_LEGEND_WIDTH - 19), 0.4 * font_size)
            text_color = color if is_active else palette.TEXT
            canvas.draw_text(f"{fraction:.1%}", _LEGEND_WIDTH - 2, y, font_size, text_color, "midright")
            if is_active:
                canvas.draw_box(color, 0, y - font_size / 2, 0.8, font_size)


class _Legend(NamedTuple):
    background: pygame.Surface  # the static content
    row_ys: list[float]  # the y coordinate of each module's first line
    font_size: float


@lru_cache(maxsize=2)
def _render_legend(roles: tuple[str, ...], scale: float, height: float) -> _Legend:
    wrapped_roles, font_size = _wrap_roles(roles, height - _TOP_MARGIN)
    canvas = _make_panel_canvas("MODULES", _LEGEND_WIDTH, height, scale)
    canvas.draw_text("% of ticks", _LEGEND_WIDTH - 2, 5.2, 3.4, palette.FAINT_TEXT, "midright")
    row_ys = []
    y = _TOP_MARGIN - 1.0
    for module, lines in enumerate(wrapped_roles):
        row_ys.append(y)
        canvas.draw_box(palette.get_module_color(module), 2, y - font_size / 2, 3.8, font_size, 0.6)
        canvas.draw_text(str(module), 3.9, y + 0.1, font_size, palette.BACKGROUND, "center")
        for row, line in enumerate(lines, 1):
            canvas.draw_text(" ".join(line.split()), 7, y + row * font_size, font_size, palette.TEXT)
        y += font_size * (len(lines) + 1.5)
    return _Legend(canvas.surface, row_ys, font_size)


def _wrap_roles(roles: Sequence[str], max_height: float) -> tuple[list[list[str]], float]:
    """Return each role's lines, without a break inside a comparison, and a font size at which they fit `max_height`."""
    roles = [re.sub(r" ([<>=!]=?) ", "\N{NO-BREAK SPACE}\\1\N{NO-BREAK SPACE}", role) for role in roles]
    font_size = 3.6
    while True:
        line_length = round(2.6 * (_LEGEND_WIDTH - 8) / font_size)
        wrapped_roles = [textwrap.wrap(role, line_length) for role in roles]
        if font_size * sum(len(lines) + 1.5 for lines in wrapped_roles) <= max_height:
            return wrapped_roles, font_size
        font_size *= 0.9


class ActionValues(Overlay):
    """The network's value for each direction, next to Ms. Pac-Man, in the color of the module that computed it."""

    key = "v"
    label = "action values and their modules"

    def __init__(self, controller: AgentController, player: CompiledPlayer) -> None:
        super().__init__()
        self._controller = controller
        # These are views, which each decision of the player updates.
        self._values = player.policy_states["values"][0, 0]
        self._modules = player.policy_states["modules"][0, 0]

    def draw_foreground(self, canvas: Canvas, game: Game, progress: float) -> None:
        """Draw on `canvas` a label for each open direction. The chosen direction's label is filled.

        The labels surround Ms. Pac-Man's position in `game`, interpolated by `progress`.
        """
        if game.over:
            return
        x, y = get_pacman_position(game, progress)
        width, height = np.subtract(sprites.get_maze_size(game.graph), 2 * sprites.MARGIN)
        for direction in np.flatnonzero(np.isfinite(self._values)):
            dx, dy = OFFSETS[direction]
            label_x = min(max(x + 10.5 * dx, 1), width - 1)
            label_y = min(max(y + 7.5 * dy, -2), height + 2)
            label = canvas.translate(label_x, label_y)
            color = palette.get_module_color(self._modules[direction])
            is_chosen = direction == self._controller.move
            label.draw_box(color, -5.5, -2.4, 11, 4.8, 1.4)
            if not is_chosen:
                label.draw_box(palette.PANEL, -5.15, -2.05, 10.3, 4.1, 1.1)
            text_color = palette.BACKGROUND if is_chosen else color
            label.draw_text(f"{self._values[direction]:+.2f}", 0, 0.2, 4, text_color, "center")


class SensorTable(Overlay):
    """A panel of unscaled sensor readings, with a row for each sensor and a column for each direction."""

    key = "s"
    label = "sensor readings"
    panel_width = 74.0

    def __init__(self, controller: AgentController) -> None:
        super().__init__()
        network = controller.agent.network
        sensors = getattr(controller.player, "sensors", None)
        if network:  # passed as functions, because passing an import reference would mark it as trusted
            sensors = [sensor.function or name for name, sensor in sensor_table(network.sensor_names).items()]
        self._controller = controller
        self._observer = Observer(controller.game.options, "sensors", sensors)
        self._observer.observe(controller.game.states)  # compiles the kernel before the window opens
        self._sensor_scales = [
            0 if name == "pills_left" else sensor.scale for name, sensor in self._observer.sensors.items()
        ]

    def draw_panel(self, canvas: Canvas, height: float) -> None:
        """Draw the table for the current state on `canvas`, `height` units high."""
        game = self._controller.game
        names = self._observer.sensor_names
        readings = self._observer.observe(game.states)[0].tolist()
        canvas.draw_image(_render_table_background(names, canvas.scale, self.panel_width, height), 0, 0, "topleft")
        row_height = (height - _TOP_MARGIN - _BOTTOM_MARGIN) / len(names)
        row_ys = _TOP_MARGIN + np.arange(len(names)) * row_height
        row_tops = np.rint(canvas.top + row_ys * canvas.scale).astype(int).tolist()  # in pixels
        for direction, is_open in enumerate(get_info(game)["action_mask"]):
            x = 38 + 9.6 * direction
            color = palette.TEXT if is_open else palette.DIVIDER
            if direction == self._controller.move:
                color = palette.PACMAN
            canvas.draw_text(Direction(direction).name.lower(), x, _TOP_MARGIN - 2.5, 3.6, color, "center")
            if is_open:
                left, _ = canvas.to_point(x - 4.5, 0)
                blits = [
                    (_render_table_cell(reading, sensor_scale, canvas.scale, row_height), (left, top))
                    for reading, sensor_scale, top in zip(
                        readings[direction], self._sensor_scales, row_tops, strict=True
                    )
                ]
                canvas.surface.blits(blits, False)


@lru_cache(maxsize=1_024)
def _render_table_cell(reading: float, sensor_scale: float, scale: float, row_height: float) -> pygame.Surface:
    canvas = Canvas(pygame.Surface((round(9 * scale), max(1, round((row_height - 0.3) * scale)))), scale)
    clipped_reading = max(-1, min(reading, 1))
    canvas.surface.fill(_get_diverging_color(round(clipped_reading * _MAX_COLOR_LEVEL * 0.45)))
    font_size = min(3.4, 1.2 * row_height)
    canvas.draw_text(_format_reading(reading, sensor_scale), 4.5, row_height / 2, font_size, anchor="center")
    return canvas.surface


def _format_reading(reading: float, sensor_scale: float) -> str:
    """Format `reading` times `sensor_scale`, or `reading` as a percentage if `sensor_scale` is 0."""
    if not sensor_scale:
        return f"{reading:.0%}"
    value = reading * sensor_scale
    return f"{value:.0f}" if 10 <= abs(value) < 1e5 else f"{value:.2g}"


@lru_cache(maxsize=2)
def _render_table_background(names: tuple[str, ...], scale: float, width: float, height: float) -> pygame.Surface:
    canvas = _make_panel_canvas("SENSORS", width, height, scale)
    canvas.draw_text("in steps, ticks and counts", 20, 5.2, 3.4, palette.FAINT_TEXT)
    table_height = height - _TOP_MARGIN - _BOTTOM_MARGIN
    font_size = min(3.4, 1.2 * table_height / len(names))
    for row, name in enumerate(names):
        y = _TOP_MARGIN + (row + 0.5) * table_height / len(names)
        canvas.draw_text(name, 32, y, font_size, palette.FAINT_TEXT, "midright")
    return canvas.surface


class NetworkDiagram(Overlay):
    """A panel with the network's diagram, whose inputs align with the rows of the sensor table.

    A neuron's color shows its activation, and a link's color shows the source's activation times the weight.
    """

    key = "n"
    label = "network and its activations"
    panel_width = 62.0

    def __init__(self, controller: AgentController, player: CompiledPlayer, network: Network) -> None:
        super().__init__()
        self._controller = controller
        self._activations = player.policy_states["activations"][0]  # a view, which each decision updates
        self._activation_rows = get_activation_rows(network)
        self._input_count = network.inputs
        self._diagram = build_diagram(network)

    def draw_panel(self, canvas: Canvas, height: float) -> None:
        """Draw the activations of the forward pass for the chosen direction on `canvas`, `height` units high."""
        move = self._controller.move
        canvas.draw_box(palette.PANEL, 0, 0, self.panel_width, height)
        canvas.draw_text("NETWORK", 2, 5, 4.6)
        canvas.draw_text(f"for the move {Direction(move).name.lower()}", 21, 5.2, 3.4, palette.FAINT_TEXT)
        activations = self._activations[self._activation_rows, move]
        positions = self._diagram.positions * (42.5, height - _TOP_MARGIN - _BOTTOM_MARGIN) + (2.5, _TOP_MARGIN)
        pixels = np.rint(positions * canvas.scale + (canvas.left, canvas.top)).astype(int).tolist()
        self._draw_links(canvas, activations, positions, pixels)
        self._draw_neurons(canvas, activations, positions, pixels)

    def _draw_links(self, canvas: Canvas, activations: Array, positions: Array, pixels: list[list[int]]) -> None:
        diagram = self._diagram
        signals = np.tanh(activations[diagram.sources] * diagram.weights)
        levels = np.copysign(1 + np.round(np.abs(signals) * (_MAX_COLOR_LEVEL - 1)), signals).astype(int)
        order = np.argsort(np.abs(levels))  # the strongest links are drawn last, on top
        sources = diagram.sources[order].tolist()
        targets = diagram.targets[order].tolist()
        for source, target, level in zip(sources, targets, levels[order].tolist(), strict=True):
            color = _get_diverging_color(level)
            if source == target:
                x, y = positions[source]
                pygame.draw.circle(canvas.surface, color, canvas.to_point(x, y - 2), canvas.to_pixels(1.6), 1)
            else:
                pygame.draw.line(canvas.surface, color, pixels[source], pixels[target])

    def _draw_neurons(self, canvas: Canvas, activations: Array, positions: Array, pixels: list[list[int]]) -> None:
        input_size = canvas.to_pixels(2.2)
        hidden_size = canvas.to_pixels(3.0)
        output_size = canvas.to_pixels(4.2)
        levels = np.round(activations * _MAX_COLOR_LEVEL).astype(int).tolist()
        blits = []
        for neuron, level in enumerate(levels):
            module = self._diagram.modules.get(neuron)
            if module is not None:
                size = output_size
                border_color = palette.get_module_color(module)
                text_color = border_color if module == self._controller.module else palette.FAINT_TEXT
                x, y = positions[neuron]
                canvas.draw_text(self._diagram.labels[neuron], x + 3, y, 3.4, text_color)
            elif neuron < self._input_count:
                size = input_size
                border_color = palette.DIVIDER
            else:
                size = hidden_size
                border_color = palette.FAINT_TEXT
            center_x, center_y = pixels[neuron]
            blits.append((_render_neuron(level, border_color, size), (center_x - size // 2, center_y - size // 2)))
        canvas.surface.blits(blits, False)


@lru_cache(maxsize=512)
def _render_neuron(level: int, border_color: Color, size: int) -> pygame.Surface:
    border_width = max(1, size // 12)
    interior = sprites.render_disc(_get_diverging_color(level), max(1, size - 2 * border_width))
    sprite = sprites.render_disc(border_color, size).copy()
    sprite.blit(interior, (border_width, border_width))
    return sprite
