"""The cost of Python agents: the state view, its forward model, PettingZoo, and a tournament of 30 entries."""

import json
import os
from functools import partial
from pathlib import Path

from evolution.runs.directory import read_table
from pacman_env import Game, StateView, parallel_env
from tools.benchmark.timing import measure_command, measure_rate, print_result

ENTRY_SOURCE_PATH = Path(__file__).parents[2] / "docs/examples/mine.py"
ROLLOUT_COUNT = 1_000
ROLLOUT_TICKS = 100  # too few for a ghost to end the game, so every step is simulated


def benchmark_forward_model(_temporary_directory: Path) -> None:
    """Measure `ForwardModel`, the construction of a `StateView`, and the PettingZoo environment."""
    game = Game()
    view = StateView(game)
    view.copy().step(0)  # warm-up

    def run_rollouts(ghost_actions: list[int] | None) -> float:
        for _ in range(ROLLOUT_COUNT):
            model = view.copy()
            for tick in range(ROLLOUT_TICKS):
                model.step(tick // 7 % 4, ghost_actions)
        return ROLLOUT_COUNT * ROLLOUT_TICKS

    print_result("ForwardModel.step", measure_rate(partial(run_rollouts, None)), "steps per CPU second")
    print_result("with ghost actions", measure_rate(partial(run_rollouts, [0, 1, 2, 3])), "steps per CPU second")
    copy_rate = measure_rate(lambda: sum(view.copy() is not None for _ in range(100_000)))
    print_result("copy", 1e6 / copy_rate, "microseconds")
    construction_rate = measure_rate(lambda: sum(StateView(game) is not None for _ in range(50_000)))
    print_result("StateView", 1e6 / construction_rate, "microseconds")
    step_parallel_env(1)  # warm-up
    parallel_rate = measure_rate(partial(step_parallel_env, 10_000))
    print_result("parallel_env, five agents on sensors", parallel_rate, "steps per CPU second")


def benchmark_tournament(temporary_directory: Path) -> None:
    """Measure a tournament of 30 entries, and its repetition, which reuses the stored results."""
    entries_directory = temporary_directory / "entries"
    output_directory = temporary_directory / "leaderboard"
    write_entries(entries_directory, 30)
    command = ("agents.tournament", entries_directory, "--out", output_directory)
    start_cpu_seconds = _get_children_cpu_seconds()
    cost = measure_command(*command, "--workers", 2, "--json")
    print_result("30 entries of 100 games on 2 workers", cost.seconds, "s")
    print_result("in CPU time", _get_children_cpu_seconds() - start_cpu_seconds, "s")
    print_result("ticks", sum(read_table(output_directory / "games.csv", ["ticks"])["ticks"]))
    print_result("late moves", sum(entry["late_moves"] for entry in json.loads(cost.output)["agents"]))
    print_result("the same command again", measure_command(*command).seconds, "s")


def write_entries(directory: Path, entry_count: int) -> None:
    """Create `directory` with `entry_count` copies of the tutorial's agent."""
    directory.mkdir(parents=True)
    source = f"{ENTRY_SOURCE_PATH.read_text(encoding='utf-8')}\n\nact = careful\n"
    for index in range(entry_count):
        (directory / f"student{index}.py").write_text(source, encoding="utf-8")


def step_parallel_env(step_count: int) -> float:
    """Create a PettingZoo environment, run `step_count` steps, and return that count."""
    env = parallel_env()
    env.reset(seed=0)
    for step in range(step_count):
        env.step(dict.fromkeys(env.agents, step // 7 % 4))
        if not env.agents:
            env.reset()
    return step_count


def _get_children_cpu_seconds() -> float:
    times = os.times()
    return times.children_user + times.children_system
