"""Compare the Innovation Engine with its two baselines, and draw the two figures of Nguyen et al. (2015).

As in the paper, all algorithms run for the same number of generations. A generation is one batch of images for all
classes, or a quarter of a batch for the single-class EA. Repeating the command executes only the missing runs.
"""

import argparse
import json
import zlib
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from scipy.stats import bootstrap

from evolution.domains.images import Images
from evolution.qd import illuminate
from evolution.runs.driver import Generation
from pacman_env.compiled.records import Array
from pacman_env.utils.figures import make_figure, save_figure
from pacman_env.utils.files import write_csv, write_file
from pacman_env.utils.statistics import run_mann_whitney_test
from pacman_env.utils.workers import WorkerPool

ALGORITHM_LABELS = {"map-elites": "MAP-Elites", "novelty": "novelty search", "ea": "single-class EA"}
ALL_CLASS_ALGORITHMS = ("map-elites", "novelty")
COMPARED_PAIRS = (("map-elites", "ea"), ("novelty", "ea"), ("map-elites", "novelty"))
EA_BATCH_DIVISOR = 4
SIGNIFICANCE_LEVEL = 0.05


class Job(NamedTuple):
    """One run. It logs the classes in `tracked_classes`, and the EA optimizes the first of them."""

    model: str
    algorithm: str
    seed: int
    generation_count: int
    batch_size: int
    tracked_classes: list[int]
    output_directory: Path

    @property
    def result_path(self) -> Path:
        """The result file, whose name contains a checksum of all fields except `output_directory`."""
        checksum = zlib.crc32(repr(self[:-1]).encode())
        return self.output_directory / "runs" / f"{self.algorithm}-{self.seed}-{checksum:08x}.json"


def run_job(job: Job) -> None:
    """Run `job`. Store the best confidence of each tracked class per generation, and of every class at the end."""
    batch_size = job.batch_size
    target = None
    if job.algorithm == "ea":
        batch_size //= EA_BATCH_DIVISOR
        target = str(job.tracked_classes[0])
    history = []

    def record_confidences(generation: Generation) -> None:
        archive = generation.run.search.archive
        confidences = archive.elites.scores[np.argsort(archive.cells)]
        history.append(confidences[job.tracked_classes].tolist())

    result = illuminate(
        Images(model=job.model, target=target),
        algorithm=job.algorithm,
        evaluations=batch_size * (job.generation_count + 1),
        batch=batch_size,
        initial=batch_size,
        seed=job.seed,
        workers=1,
        callback=record_confidences,
    )
    write_file(job.result_path, json.dumps({"history": history, "final": result.map.elites.scores.tolist()}))


def load_results(jobs: list[Job], algorithm: str, key: str) -> Array:
    """Stack the results of an algorithm's runs.

    Args:
        jobs: The finished jobs of all algorithms.
        algorithm: The algorithm to select.
        key: "history" or "final".

    Returns:
        The confidences, of shape (seed, generation, class) for "history" and (seed, class) for "final". The EA's runs
        of one seed are concatenated along the class axis.
    """
    results_by_seed: dict[int, list[Any]] = {}
    for job in jobs:
        if job.algorithm == algorithm:
            results_by_seed.setdefault(job.seed, []).append(json.loads(job.result_path.read_bytes())[key])
    return np.array([np.concatenate(results, axis=-1) for results in results_by_seed.values()])


def write_class_report(
    finals: dict[str, Array], ea_finals: Array, labels: list[str], tracked_classes: list[int], output_directory: Path
) -> None:
    """Write `classes.png` and `classes.csv`: each class's median final confidence over the seeds.

    Args:
        finals: The confidences of each all-class algorithm, of shape (seed, class).
        ea_finals: The EA's confidences, of shape (seed, tracked class).
        labels: The name of each class.
        tracked_classes: The indices of the EA's classes.
        output_directory: The destination.
    """
    medians = {algorithm: np.median(final, axis=0) for algorithm, final in finals.items()}
    ea_medians = np.median(ea_finals, axis=0)
    figure, (axes,) = make_figure(1, 1, 9, 3.2)
    for algorithm, class_medians in medians.items():
        axes.plot(class_medians, ".", markersize=3, label=ALGORITHM_LABELS[algorithm])
    axes.plot(tracked_classes, ea_medians, "X", markeredgecolor="black", label=ALGORITHM_LABELS["ea"])
    axes.set(xlabel="class", ylabel="median confidence")
    figure.legend(loc="outside upper center", ncols=len(ALGORITHM_LABELS))
    save_figure(figure, output_directory / "classes.png")

    ea_median_by_class = dict(zip(tracked_classes, ea_medians.round(4), strict=True))
    ea_column = [ea_median_by_class.get(index, "") for index in range(len(labels))]
    columns = [labels, *(class_medians.round(4) for class_medians in medians.values()), ea_column]
    write_csv(output_directory / "classes.csv", ["class", *ALGORITHM_LABELS], zip(*columns, strict=True))


def write_curve_report(curves: dict[str, Array], output_directory: Path) -> None:
    """Write `curves.png` and `curves.csv`.

    Args:
        curves: Each algorithm's median confidence in the tracked classes, of shape (seed, generation).
        output_directory: The destination.
    """
    figure, (curve_axes, significance_axes) = make_figure(2, 1, 9, 2.4)
    curve_axes.get_gridspec().set_height_ratios([4, 1])
    _draw_curves(curve_axes, curves)
    _draw_significance(significance_axes, curves)
    significance_axes.set_xlim(curve_axes.get_xlim())
    save_figure(figure, output_directory / "curves.png")

    columns = {"generation": np.arange(curves["ea"].shape[1])}
    for algorithm, seed_curves in curves.items():
        columns |= {f"{algorithm} seed {seed}": curve.round(4) for seed, curve in enumerate(seed_curves)}
    write_csv(output_directory / "curves.csv", list(columns), zip(*columns.values(), strict=True))


def print_summary(curves: dict[str, Array], finals: dict[str, Array]) -> None:
    """Print three metrics of the final results, with the p value of each compared pair of algorithms."""
    metrics = {
        "median of the EA's classes": {algorithm: curve[:, -1] for algorithm, curve in curves.items()},
        "median of all classes": {algorithm: np.median(final, axis=1) for algorithm, final in finals.items()},
        "classes above 0.9": {algorithm: (final > 0.9).sum(axis=1) for algorithm, final in finals.items()},
    }
    for metric, samples in metrics.items():
        print(metric)
        for algorithm, sample in samples.items():
            print(f"  {algorithm}: {np.median(sample):.3g} ({sample.min():.3g} to {sample.max():.3g})")
        for first, second in COMPARED_PAIRS:
            if second in samples:
                test = run_mann_whitney_test(samples[first], samples[second])
                print(f"  {first} against {second}: p = {test.p:.3f} ({test.method})")


def _draw_curves(axes: Axes, curves: dict[str, Array]) -> None:
    """Draw the median over the seeds, with its 95% bootstrap interval."""
    for algorithm, seed_curves in curves.items():
        interval = bootstrap((seed_curves,), np.median, method="percentile", random_state=0).confidence_interval
        axes.plot(np.median(seed_curves, axis=0), label=ALGORITHM_LABELS[algorithm])
        axes.fill_between(np.arange(seed_curves.shape[1]), interval.low, interval.high, alpha=0.2)
    axes.set(ylabel="median confidence in the EA's classes")
    axes.legend()


def _draw_significance(axes: Axes, curves: dict[str, Array]) -> None:
    """Draw one row per pair of algorithms, with a mark at each generation where they differ significantly."""
    for row, (first, second) in enumerate(COMPARED_PAIRS):
        sample_pairs = zip(curves[first].T, curves[second].T, strict=True)
        p_values = np.array([run_mann_whitney_test(*samples).p for samples in sample_pairs])
        generations = np.flatnonzero(p_values < SIGNIFICANCE_LEVEL)
        axes.plot(generations, np.full(len(generations), row), "k|")
    labels = [f"{ALGORITHM_LABELS[first]}, {ALGORITHM_LABELS[second]}" for first, second in COMPARED_PAIRS]
    axes.set(xlabel="generation", yticks=range(len(labels)), yticklabels=labels, ylim=(len(labels) - 0.5, -0.5))
    axes.set_title(f"significant differences (Mann-Whitney, p < {SIGNIFICANCE_LEVEL})", fontsize="medium")


def main() -> None:
    """Execute the missing runs, and report on all runs."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, help="the output directory")
    parser.add_argument("--model", default=Images.Options().model, help="the classifier (default: %(default)s)")
    parser.add_argument("--generations", type=int, default=200, help="generations per run (default: %(default)s)")
    parser.add_argument("--batch", type=int, default=400, help="images per generation (default: %(default)s)")
    parser.add_argument("--seeds", type=int, default=5, help="runs per algorithm (default: %(default)s)")
    parser.add_argument("--classes", type=int, default=10, help="random classes for the EA (default: %(default)s)")
    parser.add_argument("--workers", type=int, help="worker processes (default: one per core)")
    args = parser.parse_args()

    labels = list(Images(model=args.model).cell_names())
    tracked_classes = sorted(np.random.default_rng(0).choice(len(labels), args.classes, replace=False).tolist())
    conditions = [(algorithm, tracked_classes) for algorithm in ALL_CLASS_ALGORITHMS]
    conditions += [("ea", [class_index]) for class_index in tracked_classes]
    jobs = [
        Job(args.model, algorithm, seed, args.generations, args.batch, classes, args.out)
        for algorithm, classes in conditions
        for seed in range(args.seeds)
    ]
    with WorkerPool(args.workers, processes=True) as pool:
        list(pool.map(run_job, [job for job in jobs if not job.result_path.exists()]))

    histories = {algorithm: load_results(jobs, algorithm, "history") for algorithm in ALGORITHM_LABELS}
    curves = {algorithm: np.median(history, axis=2) for algorithm, history in histories.items()}
    finals = {algorithm: load_results(jobs, algorithm, "final") for algorithm in ALL_CLASS_ALGORITHMS}
    write_class_report(finals, histories["ea"][:, -1], labels, tracked_classes, args.out)
    write_curve_report(curves, args.out)
    print("the EA's classes:", ", ".join(labels[index] for index in tracked_classes))
    print_summary(curves, finals)


if __name__ == "__main__":
    main()
