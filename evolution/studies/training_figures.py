"""The figures of a report on training runs."""

from collections.abc import Sequence
from itertools import combinations

import moocore
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from agents.networks.diagram import draw_network
from evolution.studies.groups import Conditions, Groups
from evolution.studies.plots import (
    CurveGetter,
    add_legend,
    assign_styles,
    create_panels,
    draw_curves,
    draw_strips,
    plot_curves,
)
from evolution.studies.training_runs import LURING_USAGE_RANGE, MULTITASK, ONE_MODULE, PREFERENCE, TrainingRun
from pacman_env.utils.figures import escape_mathtext

SCORE_LABEL = "champion's mean score on held-out games"
_FAMILY_MARKERS = {ONE_MODULE: "s", PREFERENCE: "o", MULTITASK: "^", None: "D"}


def plot_learning_curves(groups: Groups[TrainingRun]) -> dict[str, Figure]:
    """Return by name the figure of the best score in `groups`, and that of the other objectives if any was logged."""
    score_figure = plot_curves(groups, _make_log_getter("best_score"), "generation", "best score in training games")
    figures = {"learning": score_figure}
    panel_groups = {}
    panel_objectives = []
    for title, conditions in groups.items():
        for objective in _list_objectives(conditions):
            # A condition without such runs stays, so that each condition has the same color in every panel.
            logged = {
                name: [run for run in runs if f"best_{objective}" in run.log] for name, runs in conditions.items()
            }
            if objective != "score" and any(logged.values()):
                panel_groups[f"{title}: {objective}"] = logged
                panel_objectives.append(objective)
    if panel_groups:
        figures["objectives"], panels = create_panels(panel_groups)
        for (axes, conditions), objective in zip(panels, panel_objectives, strict=False):
            draw_curves(axes, conditions, _make_log_getter(f"best_{objective}"))
            axes.set(xlabel="generation", ylabel=f"best {_format_objective(objective)}")
    return figures


def plot_module_usage(groups: Groups[TrainingRun]) -> Figure:
    """Plot each champion's score against the usage of its main module, with a ring around the luring ones.

    The figure has a panel for each of the `groups`.
    """
    figure, panels = create_panels(groups)
    for axes, conditions in panels:
        axes.axvspan(*LURING_USAGE_RANGE, color="gold", alpha=0.15, linewidth=0)
        for runs, style in assign_styles(conditions):
            usages = np.array([run.main_module_usage for run in runs])
            scores = np.array([run.score for run in runs])
            margins = [run.evaluation.margin_95 or 0 for run in runs]
            marker = _FAMILY_MARKERS[runs[0].family]
            axes.errorbar(usages, scores, margins, fmt=marker, markersize=5, alpha=0.85, linewidth=1, **style)
            is_luring = [run.is_luring for run in runs]
            axes.scatter(usages[is_luring], scores[is_luring], s=130, c="none", edgecolors="0.2", linewidths=0.8)
        axes.set(xlabel="ticks played by the main module", ylabel=SCORE_LABEL)
        axes.xaxis.set_major_formatter(PercentFormatter(1, 0))
        add_legend(axes)
    return figure


def plot_pareto_fronts(groups: Groups[TrainingRun]) -> dict[str, Figure]:
    """Return by name a figure with a panel for each projection of the fronts in `groups`, or none if no run has one."""
    panel_groups = {}
    panel_projections = []
    for title, conditions in groups.items():
        projections = _list_projections(conditions)
        for projection in projections:
            panel_title = f"{title}: {' and '.join(projection)}" if len(projections) > 1 else title
            panel_groups[panel_title] = {
                name: [run for run in runs if run.front.keys() >= set(projection)] for name, runs in conditions.items()
            }
        panel_projections += projections
    if not panel_groups:
        return {}
    figure, panels = create_panels(panel_groups)
    for (axes, conditions), projection in zip(panels, panel_projections, strict=False):
        if len(projection) == 1:
            _draw_best_values(axes, conditions, projection[0])
        else:
            _draw_fronts(axes, conditions, projection)
    return {"fronts": figure}


def plot_networks(best_runs: Groups[TrainingRun]) -> Figure:
    """Return a figure of the champions in `best_runs`, in which each group has exactly one run."""
    figure, panels = create_panels(best_runs, height=6.2)
    for axes, conditions in panels:
        ((name, (run,)),) = conditions.items()
        draw_network(axes, run.champion, run.evaluation.module_usage)
        axes.set_title(f"{name}, seed {run.seed}: {run.score:,.0f} on held-out games")
    return figure


def _draw_best_values(axes: Axes, conditions: Conditions[TrainingRun], objective: str) -> None:
    draw_strips(axes, conditions, lambda run: max(run.front[objective]))
    axes.set_ylabel(f"best {_format_objective(objective)}")


def _draw_fronts(axes: Axes, conditions: Conditions[TrainingRun], objectives: Sequence[str]) -> None:
    for runs, style in assign_styles(conditions):
        for run in runs:
            is_nondominated = moocore.is_nondominated(np.column_stack(list(run.front.values())), maximise=True)
            points = np.column_stack([run.front[name] for name in objectives])[is_nondominated]
            points = points[points[:, 0].argsort()]
            line_format = ".-" if len(run.front) == 2 else "."
            axes.plot(points[:, 0], points[:, 1], line_format, linewidth=0.8, alpha=0.8, **style)
            style["label"] = ""  # one legend entry per condition
    axes.set(xlabel=_format_objective(objectives[0]), ylabel=_format_objective(objectives[1]))
    add_legend(axes)


def _list_objectives(conditions: Conditions[TrainingRun]) -> list[str]:
    return list(dict.fromkeys(name for runs in conditions.values() for run in runs for name in run.front))


def _list_projections(conditions: Conditions[TrainingRun]) -> list[tuple[str, ...]]:
    """Return each pair of objectives that some run has, and each objective that is a run's only one."""
    order = _list_objectives(conditions)
    objective_lists = [sorted(run.front, key=order.index) for runs in conditions.values() for run in runs if run.front]
    return list(dict.fromkeys(pair for names in objective_lists for pair in combinations(names, min(2, len(names)))))


def _make_log_getter(column: str) -> CurveGetter[TrainingRun]:
    return lambda run: (run.log["generation"], run.log[column])


def _format_objective(objective: str) -> str:
    return escape_mathtext(f"{objective.replace('_', ' ')} in training games")
