"""The sections of a report on MAP-Elites runs."""

from collections.abc import Iterator
from operator import attrgetter
from pathlib import Path
from statistics import median
from typing import NamedTuple, Self

import numpy as np
from matplotlib.figure import Figure

from evolution.qd.comparison import Criteria, compute_shared_floor, criteria
from evolution.qd.elite_map import EliteMap, load_map
from evolution.qd.figures.plots import format_qd_label, heat_maps
from evolution.runs.directory import LOG_FILE, read_table
from evolution.studies.groups import Conditions, Groups
from evolution.studies.page import Section, Table
from evolution.studies.plots import MAX_PANELS, draw_strips, plot_curves
from evolution.studies.statistics import tabulate_kruskal_wallis, tabulate_mann_whitney
from pacman_env.utils.figures import escape_mathtext, make_figure

_MAX_HEAT_MAPS = 6


class MapRun(NamedTuple):
    """A finished run: its seed, its map and the numeric columns of its log."""

    seed: int
    map: EliteMap
    log: dict[str, list[float]]

    @classmethod
    def read(cls, run_directory: Path, seed: int) -> Self:
        """Read the map and the log of the run in `run_directory`, and label them with the run's `seed`."""
        log = read_table(run_directory / LOG_FILE, ["evaluations", "qd_score", "elites"])
        return cls(seed, load_map(run_directory), log)

    def lower_floor(self, floor: float) -> Self:
        """Return the run with the QD scores of its log measured from the lower `floor`."""
        elite_counts = np.array(self.log["elites"])
        floor_difference = self.map.header.floor - floor
        if floor_difference and "mean" in self.log and (self.map.elites.scores >= floor).all():
            # The logged QD score counts an elite below the run's floor as 0, so an offset would overstate it.
            qd_scores = np.subtract(self.log["mean"], floor) * elite_counts
        else:
            qd_scores = np.add(self.log["qd_score"], floor_difference * elite_counts)
        return self._replace(log=self.log | {"qd_score": qd_scores.tolist()})


def build_map_sections(groups: Groups[MapRun]) -> Iterator[Section]:
    """Yield the criteria, the progress curves, the median maps and the tests. Each of `groups` is of one problem."""
    groups = {title: _apply_shared_floor(conditions) for title, conditions in groups.items()}
    criteria_groups = {title: _compute_criteria(conditions) for title, conditions in groups.items()}
    score_names = {title: _get_score_name(conditions) for title, conditions in groups.items()}
    plotted_titles = list(groups)[:MAX_PANELS]
    criteria_figures = [_plot_criteria(criteria_groups[title], score_names[title]) for title in plotted_titles]
    yield Section(
        "The four criteria",
        "Each run is measured against the best score that any run of the same problem has in each cell. Points are "
        "runs, and bars are 95% confidence intervals of the mean.",
        _assign_figure_names("criteria", criteria_figures),
        _tabulate_criteria(groups, criteria_groups),
    )
    y_label = escape_mathtext(format_qd_label(" or ".join(dict.fromkeys(score_names.values()))))
    yield Section(
        "Progress",
        "The mean QD score over runs, and its 95% confidence interval.",
        {"progress": plot_curves(groups, _get_qd_score_curve, "evaluations", y_label)},
    )
    yield Section(
        "Maps",
        "Each condition's run of median QD score.",
        _assign_figure_names("heatmaps", [_plot_median_maps(groups[title]) for title in plotted_titles]),
    )
    if any(len(conditions) > 1 for conditions in groups.values()):
        yield Section(
            "Tests",
            "Kruskal-Wallis tests whether any condition differs, and two-sided Mann-Whitney which pairs do, corrected "
            "for the number of pairs. 'First wins' is the probability that a run of the first beats a run of the "
            "second.",
            tables=_compare_conditions(criteria_groups),
        )


def _apply_shared_floor(conditions: Conditions[MapRun]) -> Conditions[MapRun]:
    floor = compute_shared_floor([run.map for runs in conditions.values() for run in runs])
    return {name: [run.lower_floor(floor) for run in runs] for name, runs in conditions.items()}


def _get_score_name(conditions: Conditions[MapRun]) -> str:
    return next(iter(conditions.values()))[0].map.header.score_name


def _get_qd_score_curve(run: MapRun) -> tuple[list[float], list[float]]:
    return run.log["evaluations"], run.log["qd_score"]


def _compute_criteria(conditions: Conditions[MapRun]) -> Conditions[Criteria]:
    results = iter(criteria([run.map for runs in conditions.values() for run in runs]))
    return {name: [next(results) for _ in runs] for name, runs in conditions.items()}


def _tabulate_criteria(groups: Groups[MapRun], criteria_groups: Groups[Criteria]) -> dict[str, Table]:
    median_rows = []
    run_rows = []
    for title, conditions in groups.items():
        for name, runs in conditions.items():
            results = criteria_groups[title][name]
            medians = Criteria._make(map(median, zip(*results, strict=True)))
            median_rows.append({"condition": name, **medians._asdict()})
            for run, result in zip(runs, results, strict=True):
                run_rows.append({"condition": name, "seed": run.seed, **result._asdict()})
    return {"medians": median_rows, "criteria": run_rows}


def _compare_conditions(groups: Groups[Criteria]) -> dict[str, Table]:
    overall_rows: Table = []
    pair_rows: Table = []
    for title, conditions in groups.items():
        for criterion in Criteria._fields:
            samples = {name: [getattr(run, criterion) for run in runs] for name, runs in conditions.items()}
            overall_rows += [
                {"problem": title, "criterion": criterion} | row for row in tabulate_kruskal_wallis(samples)
            ]
            pair_rows += [{"criterion": criterion} | row for row in tabulate_mann_whitney(samples)]
    return {"kruskal-wallis": overall_rows, "mann-whitney": pair_rows}


def _assign_figure_names(stem: str, figures: list[Figure]) -> dict[str, Figure]:
    """Name the figures `stem`, `stem-2`, `stem-3` and so on."""
    return {f"{stem}-{index + 1}" if index else stem: figure for index, figure in enumerate(figures)}


def _plot_criteria(conditions: Conditions[Criteria], score_name: str) -> Figure:
    figure, all_axes = make_figure(1, len(Criteria._fields), 2.9, 3.2)
    for axes, criterion in zip(all_axes, Criteria._fields, strict=True):
        draw_strips(axes, conditions, attrgetter(criterion))
        axes.set_title(criterion.replace("_", " ").replace("qd", "QD"))
    all_axes[0].set_ylabel("fraction of the best of all runs")
    all_axes[-1].set_ylabel(escape_mathtext(format_qd_label(score_name)))
    return figure


def _plot_median_maps(conditions: Conditions[MapRun]) -> Figure:
    median_maps = {}
    for name, runs in list(conditions.items())[:_MAX_HEAT_MAPS]:
        sorted_runs = sorted(runs, key=lambda run: run.log["qd_score"][-1])
        median_maps[name] = sorted_runs[len(runs) // 2].map
    return heat_maps(median_maps)
