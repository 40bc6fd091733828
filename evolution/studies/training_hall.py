"""The section of a report on runs that evolved both sides: each generation against the other side's champions."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter, StrMethodFormatter
from numpy.typing import NDArray

from evolution.studies.groups import Conditions
from evolution.studies.page import Section
from evolution.studies.plots import MAX_PANELS
from evolution.studies.training_runs import TrainingRun
from evolution.studies.training_tables import flatten_runs
from pacman_env.utils.figures import escape_mathtext, make_figure


def build_hall_section(conditions: Conditions[TrainingRun]) -> Section:
    """Return the section on the halls of fame of the runs in `conditions`, which is empty unless a run has one.

    It plots each condition's first such run.
    """
    named_runs = [(name, run) for name, run in flatten_runs(conditions) if run.hall]
    first_runs: dict[str, TrainingRun] = {}
    for name, run in named_runs:
        if len(first_runs) < MAX_PANELS // 2:
            first_runs.setdefault(name, run)
    return Section(
        "Hall of fame",
        "Each generation's champion played the other side's champions of every generation, on held-out games. If "
        "both sides keep improving, the matrix gets lighter to the right and darker upward; bands indicate cycling. "
        "Below the diagonal Ms. Pac-Man plays earlier ghost teams, and above it the ghosts play earlier agents. The "
        "curves are Ms. Pac-Man's mean score in each column and each row.",
        {"hall": _plot_halls(first_runs)} if first_runs else {},
        {"hall": [row for name, run in named_runs for row in _tabulate_hall(name, run)]},
    )


def _build_score_matrix(hall: Mapping[str, list[float]]) -> tuple[NDArray[np.int_], NDArray[np.float64]]:
    """Return the generations, and the mean scores with a row per ghost generation and a column per agent generation."""
    generations, indices = np.unique([hall["ghosts_generation"], hall["pacman_generation"]], return_inverse=True)
    ghost_indices, pacman_indices = indices
    scores = np.zeros((len(generations), len(generations)))
    scores[ghost_indices, pacman_indices] = hall["mean_score"]
    return generations.astype(int), scores


def _tabulate_hall(condition_name: str, run: TrainingRun) -> Iterator[dict[str, Any]]:
    generations, scores = _build_score_matrix(run.hall)
    for index, generation in enumerate(generations.tolist()):
        yield {
            "condition": condition_name,
            "seed": run.seed,
            "generation": generation,
            "she_scores_against_past_ghosts": round(float(scores[: index + 1, index].mean()), 1),
            "she_scores_against_all_ghosts": round(float(scores[:, index].mean()), 1),
            "ghosts_allow_her_past": round(float(scores[index, : index + 1].mean()), 1),
            "ghosts_allow_all_of_hers": round(float(scores[index].mean()), 1),
        }


def _plot_halls(runs: Mapping[str, TrainingRun]) -> Figure:
    figure, all_axes = make_figure(len(runs), 2, width=5.4, height=4.4)
    for (name, run), matrix_axes, curve_axes in zip(runs.items(), all_axes[::2], all_axes[1::2], strict=True):
        generations, scores = _build_score_matrix(run.hall)
        edges = np.append(0, generations) + 0.5
        mesh = matrix_axes.pcolormesh(edges, edges, scores.clip(1), norm=LogNorm(), rasterized=True)
        colorbar = figure.colorbar(
            mesh,
            ax=matrix_axes,
            label="Ms. Pac-Man's mean score",
            ticks=LogLocator(subs=(1, 2, 5)),
            format=StrMethodFormatter("{x:,.0f}"),
        )
        colorbar.ax.yaxis.set_minor_formatter(NullFormatter())
        matrix_axes.set_title(escape_mathtext(f"{name}, seed {run.seed}"))
        matrix_axes.set(xlabel="Ms. Pac-Man's generation", ylabel="the ghosts' generation")
        curve_axes.plot(generations, scores.mean(axis=0), ".-", label="this agent against all ghost teams")
        curve_axes.plot(generations, scores.mean(axis=1), ".-", label="all agents against this ghost team")
        curve_axes.set(xlabel="generation", ylabel="Ms. Pac-Man's mean score", ylim=(0, None))
        curve_axes.legend(frameon=False)
        curve_axes.grid(alpha=0.3)
        for axis in (matrix_axes.xaxis, matrix_axes.yaxis, curve_axes.xaxis):
            axis.set_major_locator(MaxNLocator(integer=True))
    return figure
