"""The generalization of networks to unseen mazes, and the cost of a maze pool."""

from pathlib import Path

from agents.agent import list_built_in_names, load_agent
from agents.evaluation import evaluate
from pacman_env.options import ARCADE_MAZES
from tools.benchmark.scores import HELD_OUT_SEED, format_score
from tools.benchmark.timing import measure_command, print_result

UNSEEN_MAZES = "random:1000000-1000099"  # no network was trained or selected in these
TRAINED_AGENTS_DIRECTORY = Path(__file__).parents[2] / "docs/results/mazes"
GAME_COUNT = 1_000


def score_unseen_mazes(_temporary_directory: Path) -> None:
    """Print a Markdown table of each network's mean score in the arcade mazes and in unseen mazes."""
    built_in_agents = [load_agent(f"builtin:{name}") for name in list_built_in_names()]
    agents = [agent for agent in built_in_agents if agent.network and not agent.budget]
    agents += map(load_agent, sorted(TRAINED_AGENTS_DIRECTORY.iterdir()))
    print("| | Arcade mazes | Unseen mazes | Ratio |\n|---|--:|--:|--:|")
    for agent in agents:
        arcade = evaluate(agent, mazes=ARCADE_MAZES, games=GAME_COUNT, seed=HELD_OUT_SEED)
        unseen = evaluate(agent, mazes=UNSEEN_MAZES, games=GAME_COUNT, seed=HELD_OUT_SEED)
        ratio = unseen.mean_score / arcade.mean_score
        print(f"| `{agent.name}` | {format_score(arcade)} | {format_score(unseen)} | {ratio:.0%} |", flush=True)


def benchmark_maze_pool(_temporary_directory: Path) -> None:
    """Measure the time and memory of an evaluation in a pool of 1,000 mazes, which are built on first use."""
    evaluate("starter", games=1)  # fills the kernel cache
    for label, game_count in (("1 game", 1), ("10,000 games, which use every maze", 10_000)):
        cost = measure_command("agents.evaluate", "starter", "--mazes", "random:0-999", "--games", game_count)
        print_result(f"a pool of 1,000, {label}", cost.seconds, "s")
        print_result("  its peak memory", cost.megabytes, "MB")
