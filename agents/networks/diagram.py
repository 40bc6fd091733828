"""Lay out a network, and draw it with matplotlib. The game window animates the same layout."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np

from pacman_env import palette
from pacman_env.compiled.records import Array
from pacman_env.utils.plugins import get_short_name

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class NetworkGraph(Protocol):
    """The members of `agents.Network` that a diagram reads."""

    neurons: int
    modules: list[Any]
    links: list[tuple[int, int, float]]

    @property
    def inputs(self) -> int:
        """The number of sensors."""

    @property
    def sensor_names(self) -> tuple[str, ...]:
        """The name of each sensor."""


class Diagram(NamedTuple):
    """A network's layout in the unit square, with y pointing down.

    Sensors are on the left, outputs on the right, and hidden neurons between them in order of depth.

    Attributes:
        positions: Each neuron's x and y, of shape (neuron_count, 2).
        labels: Each neuron's label, which is empty for a hidden neuron.
        modules: The module index of each output neuron.
        sources: Each link's source neuron, of shape (link_count,).
        targets: Each link's target neuron.
        weights: Each link's weight.
    """

    positions: Array
    labels: list[str]
    modules: dict[int, int]
    sources: Array
    targets: Array
    weights: Array


def build_diagram(network: NetworkGraph) -> Diagram:
    """Return the layout of `network`, which must pass `Network.check`."""
    input_count = network.inputs
    labels = list(map(get_short_name, network.sensor_names))
    labels += [""] * (network.neurons - input_count)
    module_by_neuron = {}
    for index, module in enumerate(network.modules):
        for role, neuron in (("policy", module.policy), ("prefer", module.preference)):
            if neuron is not None:
                module_by_neuron[neuron] = index
                labels[neuron] = f"{role} {index}"

    links = np.reshape(network.links, (-1, 3))
    sources, targets = links[:, :2].astype(int).T
    depths = np.zeros(network.neurons, int)
    for neuron in range(input_count, network.neurons):
        if neuron not in module_by_neuron:
            depths[neuron] = 1 + depths[sources[targets == neuron]].max(initial=0)

    neurons_by_x = {0.0: list(range(input_count)), 1.0: list(module_by_neuron)}
    max_depth = depths.max()
    for depth in range(1, max_depth + 1):
        neurons_by_x[0.13 + 0.8 * depth / (max_depth + 1)] = np.flatnonzero(depths == depth).tolist()
    positions = np.zeros((network.neurons, 2))
    for x, column in neurons_by_x.items():
        positions[column, 0] = x
        positions[column, 1] = (np.arange(len(column)) + 0.5) / max(len(column), 1)
    return Diagram(positions, labels, module_by_neuron, sources, targets, weights=links[:, 2])


def network_figure(network: NetworkGraph) -> Figure:
    """Draw a network in a new figure, as `draw_network` does.

    Args:
        network: A `Network` that passes `Network.check`.

    Returns:
        The matplotlib figure.
    """
    from pacman_env.utils.figures import make_figure

    height = max(3, 0.17 * network.inputs, 0.6 * len(network.modules))
    figure, (axes,) = make_figure(1, 1, width=6.4, height=height)
    draw_network(axes, network)
    return figure


def draw_network(axes: Any, network: NetworkGraph, usage: Sequence[float] = ()) -> None:
    """Draw a network. Orange links have positive weights, blue links negative ones, and a ring is a self-loop.

    Args:
        axes: The matplotlib axes to draw on.
        network: A `Network` that passes `Network.check`.
        usage: Each module's fraction of the ticks, to show beside its policy neuron.
    """
    diagram = build_diagram(network)
    _draw_links(axes, diagram)
    axes.scatter(*diagram.positions.T, 22, "white", edgecolors="0.25", zorder=2)
    for neuron in range(network.inputs):
        x, y = diagram.positions[neuron]
        axes.text(x - 0.025, y, diagram.labels[neuron], ha="right", va="center", fontsize=7)
    for neuron, module in diagram.modules.items():
        x, y = diagram.positions[neuron]
        label = diagram.labels[neuron]
        if usage and neuron == network.modules[module].policy:
            label += f"\n{usage[module]:.1%}"
        axes.scatter(x, y, 90, color=np.divide(palette.get_module_color(module), 255), edgecolors="0.25", zorder=3)
        axes.text(x + 0.045, y, label, va="center", fontsize=8)
    axes.set(xlim=(-0.42, 1.25), ylim=(1, 0))
    axes.set_axis_off()


def _draw_links(axes: Any, diagram: Diagram) -> None:
    from matplotlib.collections import LineCollection

    strengths = np.tanh(np.abs(diagram.weights) / 2)
    rgb = np.where(diagram.weights[:, None] > 0, palette.POSITIVE, palette.NEGATIVE)
    colors = np.column_stack([0.88 * rgb / 255, 0.15 + 0.75 * strengths])  # darkened for a white background
    starts = diagram.positions[diagram.sources]
    ends = diagram.positions[diagram.targets]
    segments = list(np.stack([starts, ends], axis=1))
    axes.add_collection(LineCollection(segments, colors=colors, linewidths=0.3 + 1.7 * strengths))
    self_loops = starts[diagram.sources == diagram.targets]
    axes.scatter(*self_loops.T, 190, "none", edgecolors="0.4")
