"""The throughput of evaluation, the startup time, and complete training runs."""

import json
import time
from functools import partial
from itertools import product
from pathlib import Path
from statistics import median

from agents.evaluation import evaluate
from evolution.runs.directory import LOG_FILE, read_table
from tools.benchmark.timing import measure_command, measure_rate, print_result

SINGLE_GAME_COMMAND = ("agents.evaluate", "example", "--games", 1)
TRAINING_SEEDS = range(1, 6)


def benchmark_evaluation(_temporary_directory: Path) -> None:
    """Measure the ticks per second of three built-in networks on one core, and the speedup on two."""
    for label, agent, game_count in (
        ("example (2M, 50 generations)", "example", 1_000),
        ("champion-blended", "champion-blended", 400),
        ("champion", "champion", 250),
    ):
        _count_ticks(agent, 1, worker_count=1)  # warm-up
        one_core_rate = measure_rate(partial(_count_ticks, agent, game_count, worker_count=1))
        print_result(f"{label}, 1 core", one_core_rate, "ticks per CPU second")
        two_core_rate = measure_rate(partial(_count_ticks, agent, 2 * game_count, worker_count=2), time.perf_counter)
        print_result(f"{label}, 2 cores", two_core_rate / one_core_rate, "times that")


def benchmark_startup(temporary_directory: Path) -> None:
    """Measure the wall time of minimal commands, with a cold and then a warm kernel cache."""
    run_directory = temporary_directory / "run"
    train_command = ("evolution.train", "--generations", 1, "--population", 2, "--games", 1, "--out", run_directory)
    for label, command in (
        ("evaluate one game, cold cache", SINGLE_GAME_COMMAND),
        ("evaluate one game, warm cache", SINGLE_GAME_COMMAND),
        ("train two networks for one generation, warm cache", train_command),
    ):
        print_result(label, measure_command(*command, NUMBA_CACHE_DIR=str(temporary_directory)).seconds, "s")
    print_result("train --help", measure_command("evolution.train", "--help").seconds, "s")


def benchmark_paper_run(temporary_directory: Path) -> None:
    """Measure one run of `--preset paper` on two cores."""
    measure_command(*SINGLE_GAME_COMMAND)  # fills the kernel cache
    run_directory = temporary_directory / "run"
    cost = measure_command("evolution.train", "--preset", "paper", "--workers", 2, "--out", run_directory, "--json")
    log = read_table(run_directory / LOG_FILE, ["ticks", "play_seconds"])
    print_result("--preset paper on 2 cores", cost.seconds / 60, "minutes")
    print_result("peak memory", cost.megabytes, "MB")
    print_result("ticks", log["ticks"][-1])
    print_result("fraction of the wall time spent in games", 100 * sum(log["play_seconds"]) / cost.seconds, "%")
    print_result("champion on 1,000 held-out games", json.loads(cost.output)["mean_score"], "points")


def benchmark_default_run(temporary_directory: Path) -> None:
    """Measure the default training run, and an ablation with random selection in its successive halving."""
    for selection in ("nsga2", "random"):
        _train_all_seeds(temporary_directory / selection, "--selection", selection)


def benchmark_time_budgets(temporary_directory: Path) -> None:
    """Score two methods at three time budgets. Each budget resumes the previous run, which does not affect it."""
    for method, minutes in product(("splits", "islands"), (0.5, 2, 10)):
        _train_all_seeds(temporary_directory / method, "--method", method, "--minutes", minutes)


def _count_ticks(agent: str, game_count: int, *, worker_count: int) -> float:
    return evaluate(agent, games=game_count, workers=worker_count).ticks


def _train_all_seeds(output_directory: Path, *flags: object) -> None:
    measure_command(*SINGLE_GAME_COMMAND)  # fills the kernel cache
    scores = []
    for seed in TRAINING_SEEDS:
        run_directory = output_directory / str(seed)
        command = ["evolution.train", *flags, "--seed", seed, "--workers", 2, "--out", run_directory, "--json"]
        if run_directory.exists():
            command.append("--resume")
        cost = measure_command(*command)
        report = json.loads(cost.output)
        scores.append(report["mean_score"])
        game_counts = read_table(run_directory / LOG_FILE, ["games"])["games"]
        work = f"{len(game_counts)} generations, {game_counts[-1]:,.0f} games"
        label = f"seed {seed}: {work}, {cost.seconds:.0f} s, {cost.megabytes:.0f} MB"
        print_result(label, report["mean_score"], f"+/- {report['margin_95']:,.0f} points")
        print("   ", "; ".join(report["module_roles"]))
    print_result(f"median with {' '.join(map(str, flags))}", median(scores), "points")
