"""The plots that reports on training and on MAP-Elites share: mean curves and strip plots, a panel per group."""

import textwrap
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from evolution.studies.groups import Conditions, Groups
from pacman_env.utils.figures import escape_mathtext, make_figure
from pacman_env.utils.statistics import compute_margin_95

MAX_PANELS = 12
_MAX_LEGEND_ENTRIES = 20

type CurveGetter[Run] = Callable[[Run], tuple[Sequence[float], Sequence[float]]]


def create_panels[Run](groups: Groups[Run], height: float = 4.6) -> tuple[Figure, list[tuple[Axes, Conditions[Run]]]]:
    """Create a figure with a titled panel per group, two to a row.

    Args:
        groups: The conditions of each panel, by its title. Only the first `MAX_PANELS` are used.
        height: The height of a panel, in inches.

    Returns:
        The figure, and each panel with its conditions.
    """
    titles = list(groups)[:MAX_PANELS]
    row_count = (len(titles) + 1) // 2
    column_count = min(2, len(titles))
    figure, all_axes = make_figure(row_count, column_count, 5.4 if column_count > 1 else 7, height)
    panels = []
    for axes, title in zip(all_axes, titles, strict=False):
        axes.set_title(escape_mathtext(title))
        axes.grid(alpha=0.3)
        panels.append((axes, groups[title]))
    for unused_axes in all_axes[len(titles) :]:
        unused_axes.remove()
    return figure, panels


def assign_styles[Run](conditions: Conditions[Run]) -> Iterator[tuple[Sequence[Run], dict[str, Any]]]:
    """Yield the runs of each of the `conditions` that has any, with its color and label."""
    for index, (name, runs) in enumerate(conditions.items()):
        if runs:
            yield runs, {"color": f"C{index}", "label": escape_mathtext(name) if index < _MAX_LEGEND_ENTRIES else ""}


def add_legend(axes: Axes) -> None:
    """Add a legend below `axes`, with as many columns as its labels allow."""
    _, labels = axes.get_legend_handles_labels()
    max_length = max(map(len, labels), default=1)
    if max_length < 20:
        column_count = 3
    elif max_length < 30:
        column_count = 2
    else:
        column_count = 1
    axes.legend(fontsize="small", loc="upper center", bbox_to_anchor=(0.5, -0.15), ncols=column_count, frameon=False)


def draw_curves[Run](axes: Axes, conditions: Conditions[Run], get_curve: CurveGetter[Run]) -> None:
    """Draw on `axes` the mean curve of each of the `conditions`, with its 95% confidence band.

    `get_curve` returns the x and y values of a run. A mean curve ends with the condition's shortest run.
    """
    extremes = []
    for runs, style in assign_styles(conditions):
        curves = [get_curve(run) for run in runs]
        x = min((steps for steps, _ in curves), key=lambda steps: steps[-1])
        values = np.array([np.interp(x, *curve) for curve in curves])
        means = values.mean(axis=0)
        margins = np.array([compute_margin_95(column) or 0 for column in values.T])
        axes.plot(x, means, marker="." if len(x) < 3 else "", **style)
        axes.fill_between(x, means - margins, means + margins, color=style["color"], alpha=0.1, linewidth=0)
        extremes += [values.min(), values.max()]
    _limit_y_range(axes, extremes)
    add_legend(axes)


def plot_curves[Run](groups: Groups[Run], get_curve: CurveGetter[Run], x_label: str, y_label: str) -> Figure:
    """Return a figure with a panel of `draw_curves` for each of the `groups`.

    `get_curve` returns the x and y values of a run, whose axes are labeled `x_label` and `y_label`.
    """
    figure, panels = create_panels(groups)
    for axes, conditions in panels:
        draw_curves(axes, conditions, get_curve)
        axes.set(xlabel=x_label, ylabel=y_label)
    return figure


def draw_strips[Run](axes: Axes, conditions: Conditions[Run], get_value: Callable[[Run], float]) -> None:
    """Draw on `axes` a column of points for each of the `conditions`, with `get_value(run)` for each run.

    Beside each column is its mean, with the 95% confidence interval.
    """
    all_values = []
    for index, (runs, style) in enumerate(assign_styles(conditions)):
        values = [get_value(run) for run in runs]
        x = index + np.linspace(-0.25, 0, len(values))
        axes.scatter(x, values, s=18, c=style["color"], alpha=0.8, linewidths=0)
        axes.errorbar(
            index + 0.18, np.mean(values), compute_margin_95(values), fmt="_", color="0.2", capsize=3, markersize=12
        )
        all_values += values
    labels = [escape_mathtext(textwrap.fill(name, 28)) for name, runs in conditions.items() if runs]
    axes.set_xticks(range(len(labels)), labels, rotation=25, ha="right", fontsize="small")
    axes.set_xlim(-0.6, len(labels) - 0.4)
    _limit_y_range(axes, all_values)


def plot_strips[Run](groups: Groups[Run], get_value: Callable[[Run], float], y_label: str) -> Figure:
    """Return a figure with a panel of `draw_strips` for each of the `groups`.

    `get_value` returns the value of a run, whose axis is labeled `y_label`.
    """
    figure, panels = create_panels(groups)
    for axes, conditions in panels:
        draw_strips(axes, conditions, get_value)
        axes.set_ylabel(y_label)
    return figure


def _limit_y_range(axes: Axes, values: Sequence[float]) -> None:
    """Keep the axis near `values`, because the confidence interval of two or three runs would flatten them."""
    if padding := (max(values) - min(values)) / 4:
        low, high = axes.get_ylim()
        axes.set_ylim(max(low, min(values) - padding), min(high, max(values) + padding))
