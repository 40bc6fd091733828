"""The throughput with networks on both sides."""

from functools import partial
from pathlib import Path

from agents.evaluation import evaluate
from pacman_env.options import GameOptions
from tools.benchmark.timing import measure_rate, print_result

NETWORK_TEAM = "champion-ghosts"
TARGET_TICKS = 1_000_000  # per measurement, whatever the length of a game
PILOT_GAME_COUNT = 20


def benchmark_ghost_networks(_temporary_directory: Path) -> None:
    """Compare the throughput against a ghost network with that against the Legacy team."""
    for agent in ("champion", "example"):
        rates = {}
        for team in ("legacy", NETWORK_TEAM):
            game_count = round(PILOT_GAME_COUNT * TARGET_TICKS / _count_ticks(agent, team, PILOT_GAME_COUNT))
            rates[team] = measure_rate(partial(_count_ticks, agent, team, game_count))
            print_result(f"{agent} against {team}", rates[team], "ticks per CPU second")
        print_result("with networks on both sides", rates[NETWORK_TEAM] / rates["legacy"], "times Legacy's")


def _count_ticks(agent: str, team: str, game_count: int) -> float:
    return evaluate(f"builtin:{agent}", GameOptions(ghosts=team), games=game_count, workers=1).ticks
