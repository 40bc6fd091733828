"""Measurement and output for the benchmarks."""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from statistics import median
from typing import NamedTuple

# A child's peak memory includes its parent's at the fork, so a small intermediate process starts each command.
_LAUNCHER_SOURCE = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""
_BYTES_PER_RSS_UNIT = 1 if sys.platform == "darwin" else 1_024


class CommandCost(NamedTuple):
    """The wall time, peak resident memory and standard output of a command."""

    seconds: float
    megabytes: float
    output: str


def print_result(label: str, value: float, unit: str = "") -> None:
    """Print `label`, `value` and `unit` as an aligned row."""
    decimals = 0 if abs(value) >= 100 else 2
    print(f"  {label:<66}{value:>14,.{decimals}f} {unit}", flush=True)


def measure_rate(
    workload: Callable[[], float], clock: Callable[[], float] = time.process_time, repeat_count: int = 3
) -> float:
    """Measure a throughput.

    Args:
        workload: Does some work, and returns its amount.
        clock: Returns the time in seconds. The default is the CPU time of this process.
        repeat_count: The number of measurements.

    Returns:
        The median amount per second.
    """
    rates = []
    for _ in range(repeat_count):
        start_time = clock()
        amount = workload()
        rates.append(amount / (clock() - start_time))
    return median(rates)


def measure_milliseconds(action: Callable[[], object], repeat_count: int = 1) -> list[float]:
    """Call `action` `repeat_count` times, and return the wall time of each call in milliseconds."""
    durations = []
    for _ in range(repeat_count):
        start_time = time.perf_counter()
        action()
        durations.append(1_000 * (time.perf_counter() - start_time))
    return durations


def measure_command(*arguments: object, **environment: str) -> CommandCost:
    """Run a module in a new process. Measuring the peak memory requires Linux or macOS.

    Args:
        *arguments: The arguments after `python -m`.
        **environment: Additional environment variables.

    Returns:
        The command's cost and output.

    Raises:
        subprocess.CalledProcessError: If the command fails.
    """
    command_line = [sys.executable, "-c", _LAUNCHER_SOURCE, sys.executable, "-m", *map(str, arguments)]
    start_time = time.perf_counter()
    process = subprocess.run(
        command_line, stdout=subprocess.PIPE, encoding="utf-8", env=os.environ | environment, check=True
    )
    seconds = time.perf_counter() - start_time
    output, _, peak_rss = process.stdout.rstrip().rpartition("\n")
    return CommandCost(seconds, int(peak_rss) * _BYTES_PER_RSS_UNIT / 1e6, output)
