"""Heat maps and progress curves."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.image import AxesImage

from evolution.qd.archives.elite_store import EMPTY
from evolution.qd.figures.layout import Layout
from evolution.qd.map_data import MapData
from evolution.runs.directory import LogRow
from pacman_env.compiled.records import Array
from pacman_env.utils.figures import escape_mathtext, make_figure

COLORMAP = "viridis"
_LOWER_COLOR_QUANTILE = 0.02  # so that a few very low scores do not use up the color scale


def compute_color_range(maps: Sequence[MapData]) -> tuple[float, float]:
    """Return the scores at the two ends of a color scale that `maps` share."""
    scores = np.concatenate([elite_map.elites.scores for elite_map in maps])
    if not len(scores):
        return 0, 1
    return float(np.quantile(scores, _LOWER_COLOR_QUANTILE)), float(scores.max())


def draw_map(axes: Axes, layout: Layout, values: Array, limits: tuple[float, float]) -> AxesImage:
    """Color each elite's pixels by a value.

    Args:
        axes: The axes to draw on.
        layout: The layout of the map.
        values: One value per elite.
        limits: The values at the two ends of the color scale.

    Returns:
        The image, for a color bar.
    """
    x_axis = layout.x_axis
    y_axis = layout.y_axis
    padded_values = np.append(values, 0)  # `EMPTY` indexes the last entry
    pixels = np.ma.masked_where(layout.rows == EMPTY, padded_values[layout.rows])
    extent = (x_axis.low, x_axis.high, y_axis.low, y_axis.high)
    image = axes.imshow(pixels, COLORMAP, origin="lower", extent=extent, aspect="auto", interpolation="nearest")
    image.set_clim(*limits)
    axes.set(xlabel=escape_mathtext(x_axis.label), ylabel=escape_mathtext(y_axis.label), facecolor="#f0f0f3")
    for layout_axis, plot_axis in ((x_axis, axes.xaxis), (y_axis, axes.yaxis)):
        if not layout_axis.has_scale:
            plot_axis.set_ticks([])
            plot_axis.label.set_fontsize("x-small")
    return image


def draw_path(axes: Axes, layout: Layout, features: Array, **style: Any) -> None:
    """Plot points of the feature space on top of `draw_map`.

    Args:
        axes: The axes of the map.
        layout: The layout of the map.
        features: The points, of shape (point_count, feature_count).
        **style: Keyword arguments of `Axes.plot`.
    """
    x, y = layout.to_coordinates(features).T
    axes.plot(x, y, transform=axes.transAxes, **style)


def heat_maps(maps: Mapping[str, MapData], lineage_of: int | None = None) -> Figure:
    """Plot maps side by side, with one color scale for their scores.

    Args:
        maps: The maps, by title.
        lineage_of: The row of the elite whose lineage to draw on each map, or None.

    Returns:
        A matplotlib figure.
    """
    panel_size = (6.4, 5.2) if len(maps) == 1 else (3.8, 3.6)
    figure, panels = make_figure(1, len(maps), *panel_size)
    limits = compute_color_range(list(maps.values()))
    for axes, (title, elite_map) in zip(panels, maps.items(), strict=True):
        layout = Layout(elite_map)
        image = draw_map(axes, layout, elite_map.elites.scores, limits)
        axes.set_title(escape_mathtext(title))
        if lineage_of is not None:
            _draw_lineage(axes, layout, elite_map.get_lineage(lineage_of).features)
    figure.colorbar(image, ax=panels, label=escape_mathtext(elite_map.header.score_name))
    return figure


def format_qd_label(score_name: str) -> str:
    """Return the axis label for the QD score of a domain whose score is called `score_name`."""
    return f"QD score\n(sum of {score_name})"


def progress_curves(log: Sequence[LogRow], score_name: str) -> Figure:
    """Plot the QD score, the coverage, and the best and median scores against the number of evaluations.

    Args:
        log: The log of a run.
        score_name: The label of the domain's score.

    Returns:
        A matplotlib figure with three panels.
    """
    figure, (qd_axes, coverage_axes, score_axes) = make_figure(1, 3, 3.8, 3.1)
    evaluations = [row["evaluations"] for row in log]
    marker = "." if len(log) < 3 else ""
    panels = (
        (qd_axes, ["qd_score"], format_qd_label(score_name)),
        (coverage_axes, ["filled"], "fraction of cells filled"),
        (score_axes, ["best", "median"], score_name),
    )
    for axes, columns, label in panels:
        for column in columns:
            axes.plot(evaluations, [row[column] for row in log], label=f"{column} elite", marker=marker)
        axes.set(xlabel="evaluations", ylabel=escape_mathtext(label))
        axes.grid(alpha=0.3)
    score_axes.legend()
    return figure


def ranked_scores(maps: Mapping[str, MapData]) -> Figure:
    """Plot the elites' scores in descending order.

    Args:
        maps: The maps, by title. Each becomes one line.

    Returns:
        A matplotlib figure.
    """
    figure, (axes,) = make_figure(1, 1, 6.4, 3.6)
    for title, elite_map in maps.items():
        scores = np.sort(elite_map.elites.scores)[::-1]
        axes.plot(np.arange(len(scores)) + 1, scores, label=escape_mathtext(title))
    axes.set(xlabel="cells, best first", ylabel=escape_mathtext(elite_map.header.score_name))
    axes.grid(alpha=0.3)
    axes.legend()
    return figure


def _draw_lineage(axes: Axes, layout: Layout, features: Array) -> None:
    draw_path(axes, layout, features, color="crimson", linewidth=1, marker=".", markersize=3)
    endpoint_style = {"color": "white", "markersize": 11, "markeredgecolor": "black", "linestyle": ""}
    draw_path(axes, layout, features[:1], marker="o", label="first ancestor", **endpoint_style)
    draw_path(axes, layout, features[-1:], marker="*", label="elite", **endpoint_style)
    axes.legend(loc="upper right", fontsize="small")
