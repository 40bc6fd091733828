"""Plot the learning curves of PPO runs and of neuroevolution runs, against ticks and against CPU minutes."""

import argparse
import json
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes

from agents.evaluation import evaluate
from evolution.modular.run_files import SCORES_FILE
from evolution.runs.directory import LOG_FILE, read_table
from pacman_env.compiled.records import Array
from pacman_env.utils.commands import CommandParser, run_command
from pacman_env.utils.figures import make_figure, save_figure
from pacman_env.utils.files import write_csv
from tools.benchmark.timing import measure_rate

SCORE_THRESHOLDS = (12_000, 15_000, 20_000)
X_LABELS = {"ticks": "ticks of training", "minutes": "CPU minutes"}  # by field of `Curve`
METHOD_COLORS = {"PPO": "C1", "default training": "C0"}
SMOOTHING_WINDOW = 5  # log rows; each has few games


class Curve(NamedTuple):
    """A run's cumulative cost and score at each log row, and its champion's final score on held-out games."""

    run_name: str
    ticks: Array
    minutes: Array
    scores: Array
    held_out_score: float


def read_curve(run_directory: Path) -> Curve:
    """Read the learning curve of the finished run in `run_directory`."""
    log = read_table(run_directory / LOG_FILE, ["ticks", "best_score"])
    ticks = np.array(log["ticks"])
    # Neuroevolution logs wall time, which depends on the cores and their load, so its CPU time is estimated from ticks.
    seconds = np.array(log["cpu_seconds"]) if "cpu_seconds" in log else ticks / _measure_tick_rate(run_directory)
    held_out_score = json.loads((run_directory / SCORES_FILE).read_bytes())["mean_score"]
    return Curve(run_directory.name, ticks, seconds / 60, np.array(log["best_score"]), held_out_score)


def compute_median_curve(curves: list[Curve], x_field: str) -> tuple[Array, Array]:
    """Compute the median of the smoothed curves on a common grid.

    Args:
        curves: The curves of one method.
        x_field: The field of `Curve` to use as the x axis.

    Returns:
        A geometric grid over the range that all curves cover, and the median score at each point.
    """
    x_values = [getattr(curve, x_field) for curve in curves]
    grid = np.geomspace(max(x[0] for x in x_values), min(x[-1] for x in x_values), 200)
    scores = [np.interp(grid, x, _smooth(curve.scores)) for x, curve in zip(x_values, curves, strict=True)]
    return grid, np.median(scores, axis=0)


def write_comparison(args: argparse.Namespace) -> None:
    """Write the figure and the CSV file that `args` names, and print the cost of reaching each score threshold."""
    curves_by_method = {
        "PPO": [read_curve(run_directory) for run_directory in args.ppo],
        "default training": [read_curve(run_directory) for run_directory in args.training],
    }
    figure, panels = make_figure(1, 2, width=5.2, height=3.8)
    for axes, (x_field, x_label) in zip(panels, X_LABELS.items(), strict=True):
        for method, curves in curves_by_method.items():
            _draw_method(axes, method, curves, x_field)
        axes.set(xlabel=x_label, ylabel="game score", xscale="log" if x_field == "ticks" else "linear", ylim=(0, None))
    panels[0].plot([], [], "o", color="gray", markeredgecolor="black", label="final score on held-out games")
    panels[0].legend(frameon=False, loc="upper left")
    save_figure(figure, args.figure)

    rows = []
    for method, curves in curves_by_method.items():
        for curve in curves:
            for ticks, minutes, score in zip(curve.ticks, curve.minutes, curve.scores, strict=True):
                rows.append((method, curve.run_name, int(ticks), round(minutes, 3), score))
    write_csv(args.csv, ["method", "run", "ticks", "cpu_minutes", "score"], rows)


def _measure_tick_rate(run_directory: Path) -> float:
    evaluate(run_directory, games=1, workers=1)  # warm-up
    rate = measure_rate(lambda: evaluate(run_directory, games=200, workers=1).ticks, repeat_count=1)
    print(f"{run_directory}: its champion plays {rate:,.0f} ticks per CPU second")
    return rate


def _smooth(values: Array) -> Array:
    """Return the centered moving average, whose window shrinks at both ends."""
    radius = SMOOTHING_WINDOW // 2
    return np.array([values[max(0, index - radius) : index + radius + 1].mean() for index in range(len(values))])


def _draw_method(axes: Axes, method: str, curves: list[Curve], x_field: str) -> None:
    color = METHOD_COLORS[method]
    for curve in curves:
        x = getattr(curve, x_field)
        axes.plot(x, curve.scores, color=color, alpha=0.2, linewidth=0.7)
        axes.plot(x[-1], curve.held_out_score, "o", color=color, markeredgecolor="black", zorder=3)
    grid, scores = compute_median_curve(curves, x_field)
    axes.plot(grid, scores, color=color, linewidth=2, label=f"{method}, median of {len(curves)}")
    crossings = [
        f"{threshold:,} at {grid[scores >= threshold][0]:.3g}"
        for threshold in SCORE_THRESHOLDS
        if scores.max() >= threshold
    ]
    print(f"{method}, {X_LABELS[x_field]}: {'; '.join(crossings)}; the end at {grid[-1]:.3g}")


def main() -> None:
    """Parse the command line, and write the comparison."""
    parser = CommandParser("tools.ppo_curves", __doc__)
    for flag, command in (("--ppo", "evolution.ppo"), ("--training", "evolution.train")):
        parser.add_argument(
            flag, type=Path, nargs="+", required=True, metavar="RUN", help=f"run directories of {command}"
        )
    parser.add_argument("--figure", type=Path, default="docs/images/ppo.png", help="the image (default: %(default)s)")
    parser.add_argument(
        "--csv", type=Path, default="docs/results/ppo/curves.csv", help="the data (default: %(default)s)"
    )
    run_command(parser, write_comparison)


if __name__ == "__main__":
    main()
