"""Recovery from damage by Intelligent Trial and Error (Cully et al. 2015): the task, the trial loop and its files."""

import math
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from evolution.qd.adaptation import Adaptation, AdaptSettings
from evolution.qd.elite_map import EliteMap
from evolution.qd.figures.layout import Layout
from evolution.qd.figures.plots import draw_map, draw_path
from evolution.runs.directory import LogRow, write_table
from pacman_env.compiled.records import Array
from pacman_env.utils.errors import InputError
from pacman_env.utils.figures import escape_mathtext, make_figure, save_figure

_MAX_PANELS = 6
_MAX_PANELS_PER_ROW = 3


class AdaptationTask:
    """The search space and the prior for adapting with a map. A subclass also simulates the damaged robot.

    Args:
        elite_map: The map of the undamaged robot.

    Attributes:
        map: That map.
        features: The coordinates in which the Gaussian process measures distances, with a row per elite.
        prior: The prior mean of each elite's measurement.
        settings: The hyperparameters of the adaptation.
        score_name: The label of a measurement.
        score_format: The format specification of a printed measurement.

    Raises:
        InputError: If the map is empty.
    """

    score_format = "6.2f"

    def __init__(self, elite_map: EliteMap) -> None:
        if not elite_map.elites.size:
            raise InputError("the map is empty, but adaptation needs at least one elite")
        self.map = elite_map
        self.features = elite_map.normalize_features(elite_map.elites.features)
        self.prior = elite_map.elites.scores
        self.settings = AdaptSettings()
        self.score_name = elite_map.header.score_name

    def make_adaptation(self) -> Adaptation:
        """Return a Bayesian optimizer over the map, with no trials yet."""
        return Adaptation(self.features, self.prior, self.settings)

    def measure(self, row: int, rng: np.random.Generator) -> float | Array:
        """Simulate one trial.

        Args:
            row: The row of the elite to try.
            rng: The source of the measurement noise.

        Returns:
            One measurement, or an array of repeated measurements.
        """
        raise NotImplementedError

    def evaluate_elite(self, row: int) -> dict[str, Any]:
        """Return the true performance of the elite in `row` and of the baselines, as entries of result.json."""
        return {}

    def write_comparison(self, row: int, output_directory: Path, format: str = "png") -> None:
        """Write an image or a video of the behavior before and after adaptation.

        Args:
            row: The row of the selected elite.
            output_directory: The directory for the files.
            format: The file format, if the comparison is a figure.
        """


def run_adaptation(
    task: AdaptationTask,
    measure: Callable[[int], float | Array],
    output_directory: Path,
    *,
    verbose: bool = False,
    format: str = "png",
) -> Adaptation:
    """Run trials until the stopping criterion is met, and write trials.csv and a figure of the predictions.

    The table is rewritten after every trial, because measurements on a real robot are expensive to repeat.

    Args:
        task: The map, the prior and the hyperparameters.
        measure: Runs one trial of the elite in a row, and returns its measurements.
        output_directory: The directory for the files.
        verbose: Whether to print a line per trial.
        format: The file format of the figure.

    Returns:
        The finished adaptation.
    """
    adaptation = task.make_adaptation()
    trials: list[LogRow] = []
    predictions = [adaptation.mean]
    while not adaptation.done:
        row = adaptation.ask()
        cell = int(task.map.cells[row])
        expected = float(adaptation.mean[row])
        adaptation.tell(row, measure(row))
        measured = adaptation.observed[-1]
        predictions.append(adaptation.mean)
        trials.append({"trial": len(trials) + 1, "cell": cell, "expected": expected, "measured": measured})
        write_table(output_directory / "trials.csv", trials)
        if verbose:
            values = f"expected {expected:{task.score_format}}, measured {measured:{task.score_format}}"
            print(f"trial {len(trials):>2}: cell {cell:>6}, {values}", flush=True)
    save_figure(_plot_predictions(task, adaptation, predictions), output_directory / f"predictions.{format}")
    return adaptation


def read_manual_measurement(task: AdaptationTask, row: int) -> float:
    """Print an elite's genome, and read from stdin what it measured on a real robot.

    Args:
        task: The task.
        row: The row of the elite to try.

    Returns:
        The first line of input that is a finite number.

    Raises:
        InputError: If the input ends first.
    """
    genome = task.map.elites.genomes[row]
    print(f"Try: {genome.tolist() if isinstance(genome, np.ndarray) else genome}", file=sys.stderr)
    while True:
        print(f"Result ({task.score_name}): ", end="", file=sys.stderr, flush=True)
        line = sys.stdin.readline()
        if not line:
            raise InputError("the input ended before the adaptation finished; trials.csv contains any completed trials")
        with suppress(ValueError):
            measurement = float(line)
            if math.isfinite(measurement):
                return measurement
        print(f"Expected a finite number such as 0.85, not {line.strip()!r}.", file=sys.stderr)


def _plot_predictions(task: AdaptationTask, adaptation: Adaptation, predictions: list[Array]) -> Figure:
    """Plot the posterior mean after evenly spaced numbers of trials. `predictions[0]` is the prior."""
    trial_counts = np.unique(np.linspace(0, len(adaptation.tried), _MAX_PANELS).round().astype(int))
    row_count = math.ceil(len(trial_counts) / _MAX_PANELS_PER_ROW)
    column_count = math.ceil(len(trial_counts) / row_count)
    figure, panels = make_figure(row_count, column_count, 4, 3.8)
    layout = Layout(task.map)
    color_limits = (task.prior.min(), task.prior.max())
    for axes, trial_count in zip(panels, trial_counts, strict=False):
        image = draw_map(axes, layout, predictions[trial_count], color_limits)
        tried_features = task.map.elites.features[adaptation.tried[:trial_count]]
        draw_path(axes, layout, tried_features, linestyle="", marker="o", markerfacecolor="none", color="red")
        axes.set_title(f"after trial {trial_count}" if trial_count else "prior")
    for unused_axes in panels[len(trial_counts) :]:
        unused_axes.set_visible(False)
    figure.colorbar(image, ax=panels, label=escape_mathtext(f"predicted {task.score_name}"))
    return figure
