"""The serial fraction of a training run, and the speedup that it predicts on more cores."""

import heapq
import time
from pathlib import Path
from typing import Any
from unittest.mock import patch

from agents.engine import batch_runner
from agents.engine.loop import play_games
from evolution.modular.methods import TrainSettings
from evolution.modular.training import train
from pacman_env.compiled.records import Array
from pacman_env.utils.workers import WorkerPool
from tools.benchmark.timing import print_result

CORE_COUNTS = (2, 8, 32, 64)
_STATS_ARGUMENT_INDEX = 5  # of the `EpisodeStats` array among the arguments of `play_games`


def benchmark_serial_fraction(temporary_directory: Path) -> None:
    """Report on the default method and on `islands`."""
    report_predicted_speedups("the default run", TrainSettings(seed=1), temporary_directory / "default")
    report_predicted_speedups("islands", TrainSettings(method="islands"), temporary_directory / "islands")


def report_predicted_speedups(label: str, settings: TrainSettings, run_directory: Path) -> None:
    """Train with `settings` and print the predictions. CPU time outside the game loop holds the GIL, so is serial."""
    train(TrainSettings(method=settings.method, generations=1, population=2))  # loads the modules and kernels
    total_seconds, phases = _profile_training(settings, run_directory)
    parallel_seconds = sum(map(sum, phases))
    serial_seconds = total_seconds - parallel_seconds
    print_result(f"{label}: CPU time", total_seconds, "s")
    print_result("the fraction that holds the GIL", 100 * serial_seconds / total_seconds, "%")
    for core_count in CORE_COUNTS:
        makespan = sum(_compute_makespan(game_seconds, core_count) for game_seconds in phases)
        idle_fraction = 1 - parallel_seconds / core_count / makespan
        speedup = total_seconds / (serial_seconds + makespan)
        print_result(f"predicted on {core_count} cores, idle for {idle_fraction:.0%} of the games", speedup, "times")


def _profile_training(settings: TrainSettings, run_directory: Path) -> tuple[float, list[list[float]]]:
    """Return the run's CPU time, and for each phase between two barriers the CPU time of each game."""
    phases: list[list[float]] = [[]]
    kernel_calls: list[tuple[list[float], float, Array]] = []
    original_for_each = WorkerPool.for_each

    def play_timed_games(*arguments: Any) -> None:
        start_time = time.thread_time()
        play_games(*arguments)
        kernel_calls.append((phases[-1], time.thread_time() - start_time, arguments[_STATS_ARGUMENT_INDEX]))

    def start_phase(*arguments: Any) -> None:
        phases.append([])
        original_for_each(*arguments)

    with patch.object(batch_runner, "play_games", play_timed_games), patch.object(WorkerPool, "for_each", start_phase):
        start_time = time.process_time()
        train(settings, run_directory, workers=2)
        total_seconds = time.process_time() - start_time
    for phase, seconds, stats in kernel_calls:  # a call's time is divided among its games by their ticks
        phase.extend((seconds * stats["ticks"] / max(1, stats["ticks"].sum())).tolist())
    return total_seconds, phases


def _compute_makespan(game_seconds: list[float], core_count: int) -> float:
    """Simulate greedy list scheduling: each game runs on the first core that becomes free."""
    finish_times = [0.0] * core_count
    for seconds in game_seconds:
        heapq.heapreplace(finish_times, finish_times[0] + seconds)
    return max(finish_times)
