"""The built-in agents' scores, and the planner's time per move."""

import time
from pathlib import Path
from statistics import fmean

from agents.agent import list_built_in_names, load_agent, make_player
from agents.evaluation import Report, evaluate
from pacman_env.game import Game
from pacman_env.options import RULE_SETS, SCRIPTED_TEAMS, SHIPPED_TEAMS
from pacman_env.utils.statistics import format_with_margin
from tools.benchmark.timing import print_result

HELD_OUT_SEED = 100  # its games were not used to select any shipped agent
REDUCED_GAME_COUNT = 200
VARIANTS = [
    *((rules, "legacy") for rules in RULE_SETS),
    *(("one-life", team) for team in SCRIPTED_TEAMS[1:] + SHIPPED_TEAMS),
]


def format_score(report: Report) -> str:
    """Return the mean score of `report` with its 95% margin, for a Markdown table."""
    return format_with_margin(report.mean_score, report.margin_95).replace("+/-", "±")


def score_built_in_agents(_temporary_directory: Path) -> None:
    """Print a Markdown table of each built-in agent's mean score in each of `VARIANTS`."""
    print("| |", " | ".join(f"{rules}, {team}" for rules, team in VARIANTS), "|")
    for agent in map(load_agent, list_built_in_names()):
        print(f"| `{agent.name}` |", end="")
        for index, (rules, team) in enumerate(VARIANTS):
            is_main_variant = index == 0 or team in SHIPPED_TEAMS
            if agent.budget and not is_main_variant:  # a planner's game takes about ten seconds
                print(" |", end="")
                continue
            game_count = None if is_main_variant and not agent.budget else REDUCED_GAME_COUNT
            report = evaluate(agent, agent.options(rules=rules, ghosts=team), games=game_count, seed=HELD_OUT_SEED)
            print(f" {format_score(report)} |", end="", flush=True)
        print()


def benchmark_planner(_temporary_directory: Path) -> None:
    """Measure the wall time of the planner's moves over three games."""
    game = Game()
    player = make_player("planner", game)
    player.choose()  # warm-up
    move_seconds = []
    for seed in range(3):
        game.reset(seed)
        while not game.over:
            start_time = time.perf_counter()
            move, module = player.choose()
            move_seconds.append(time.perf_counter() - start_time)
            game.step(move, module)
    print_result("mean time per move, over three games", 1e3 * fmean(move_seconds), "ms")
    print_result("maximum time per move", 1e3 * max(move_seconds), "ms")
