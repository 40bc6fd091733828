"""The scaling of the headless commands and the main functions: each at its typical size N, and at 10 N."""

import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import gymnasium as gym
import msgspec
from stable_baselines3 import PPO

from agents.evaluation import evaluate
from agents.networks.network import Network, load_network
from evolution.cli import COMMANDS
from evolution.qd.elite_map import load_map
from pacman_env.game import Game
from pacman_env.gym.sb3 import MsPacManVecEnv
from pacman_env.options import GameOptions
from replays.playback import open_replay
from replays.recording import record_game
from tools.benchmark.environment import ENV_ID, sample_actions, step_sb3_env, step_vector_env
from tools.benchmark.sensors import add_unlinked_sensor, load_built_in_network, threat_distance
from tools.benchmark.timing import measure_command, measure_milliseconds
from tools.benchmark.tournament import step_parallel_env, write_entries

FACTORS = (1, 10)
ATARI_OPTIONS: dict[str, Any] = {
    "obs_type": "grayscale",
    "frame_stack": 4,
    "repeat_action_probability": 0.25,
    "episodic_life": True,
}
# The label, the typical size, and the command. In the command, {n} is the size, {side} its square root, and {dir} the
# working directory. Later commands read the output of earlier ones.
COMMAND_ROWS = [
    ("`agents.evaluate`, games", 1_000, "agents.evaluate example --games {n}"),
    ("with `--record`", 100, "agents.evaluate example --games {n} --record {dir}/games"),
    ("a network's links, 200 games", 256, "agents.evaluate {dir}/agent.json --games 200"),
    ("a maze's cells, 200 games", 180, "agents.evaluate example --games 200 --mazes {dir}/maze.txt"),
    ("a pool's mazes, 1,000 games", 100, "agents.evaluate example --mazes random:1-{n}"),
    ("`--plan`, 2 games", 100, "agents.evaluate example --games 2 --plan {n}"),
    ("a network with a user-defined sensor, games", 1_000, "agents.evaluate {dir}/user-sensor.json --games {n}"),
    ("a Python agent, games", 20, "agents.evaluate docs.examples.mine:careful --games {n}"),
    ("a Python agent with a state view, games", 2, "agents.evaluate docs/examples/pathfinder.py --games {n}"),
    (
        "`agents.tournament`, entries of 20 games",
        3,
        "agents.tournament {dir}/entries --games 20 --out {dir}/leaderboard",
    ),
    ("`--ghosts champion-ghosts`, games", 1_000, "agents.evaluate example --ghosts champion-ghosts --games {n}"),
    ("a Python team, games", 20, "agents.evaluate starter --ghosts docs.examples.pincer:act --games {n}"),
    ("`replays.verify`, replays", 100, "replays.verify {dir}/games"),
    ("`replays.heatmap`, replays", 100, "replays.heatmap {dir}/games {dir}/heat.png"),
    ("`replays.export`, ticks as GIF", 200, "replays.export {dir}/long.replay {dir}/clip.gif --end {n}"),
    ("as MP4", 200, "replays.export {dir}/long.replay {dir}/clip.mp4 --end {n}"),
    ("`evolution.train`, generations", 1, "evolution.train --generations {n} --out {dir}/splits"),
    (
        "with a user-defined sensor, objective and mutation",
        1,
        "evolution.train --generations {n} --sensors conflict tools.benchmark.sensors:threat_distance "
        "--objectives score tools.benchmark.plugins:get_survival_time "
        "--mutations tools.benchmark.plugins:clear_random_link --out {dir}/plugins",
    ),
    (
        "a user-defined method",
        10,
        "evolution.train --method tools.benchmark.plugins:RandomSearch --generations {n} --out {dir}/method",
    ),
    ("`islands`, generations", 1, "evolution.train --method islands --generations {n} --out {dir}/islands"),
    (
        "population, 1 generation",
        100,
        "evolution.train --method islands --generations 1 --population {n} --out {dir}/islands-population",
    ),
    (
        "`2M`'s population, 5 generations",
        100,
        "evolution.train --method 2M --generations 5 --population {n} --out {dir}/2m-population",
    ),
    ("`2M`'s games", 10, "evolution.train --method 2M --generations 5 --games {n} --out {dir}/2m-games"),
    ("`neat`'s population", 100, "evolution.train --method neat --generations 5 --population {n} --out {dir}/neat"),
    ("`evolution.ppo`, steps", 200_000, "evolution.ppo --steps {n} --out {dir}/ppo"),
    ("`agents.evaluate sb3:model.zip`, games", 20, "agents.evaluate sb3:{dir}/model.zip --games {n}"),
    ("`--side ghosts`, generations", 1, "evolution.train --side ghosts --generations {n} --out {dir}/ghosts"),
    ("`--side both`, generations", 1, "evolution.train --side both --population 20 --generations {n} --out {dir}/both"),
    ("`evolution.study`, seeds of a short run", 4, "evolution.study {dir}/study.toml --seeds {n} --out {dir}/study"),
    ("`evolution.report`, those runs", 4, "evolution.report {dir}/study"),
    (
        "`evolution.illuminate retina`, evaluations",
        100_000,
        "evolution.illuminate retina --evaluations {n} --out {dir}/retina",
    ),
    ("`sphere`, evaluations", 1_000_000, "evolution.illuminate sphere --evaluations {n} --out {dir}/sphere"),
    (
        "a user-defined domain and emitter",
        100_000,
        "evolution.illuminate docs.examples.my_domain:Rastrigin --emitter tools.benchmark.plugins:add_cauchy_noise "
        "--evaluations {n} --out {dir}/rastrigin",
    ),
    ("`pacman`", 500, "evolution.illuminate pacman --evaluations {n} --out {dir}/styles"),
    (
        "`arm`, grid cells",
        10_000,
        "evolution.illuminate arm --evaluations 500000 --archive grid --cells {side} --out {dir}/grid",
    ),
    ("CVT cells", 10_000, "evolution.illuminate arm --evaluations 500000 --archive cvt --cells {n} --out {dir}/cvt"),
    ("`evolution.elite`, cells", 10_000, "evolution.elite {dir}/grid {dir}/elite.png"),
    (
        "`evolution.compare`, evaluations",
        10_000,
        "evolution.compare arm --seeds 2 --evaluations {n} --out {dir}/comparison",
    ),
    (
        "`evolution.adapt`, the map's cells",
        2_500,
        "evolution.adapt reaching-arm --damage stuck-2-offset-4 --map {dir}/reaching --out {dir}/arm-adaptation",
    ),
    (
        "`pacman`, games in a trial",
        20,
        "evolution.adapt pacman --ghosts random --games {n} --out {dir}/pacman-adaptation",
    ),
]


def benchmark_scaling(temporary_directory: Path) -> None:
    """Print the slowest `--help`, and a Markdown table of the cost of each command and function at both sizes."""
    modules = [module for group in COMMANDS.values() for module in group]
    help_seconds, slowest_module = max((measure_command(module, "--help").seconds, module) for module in modules)
    print(f"  slowest --help: {help_seconds:.2f} s, of {slowest_module}")
    print("| | N | At N | At 10 N |\n|---|--:|--:|--:|")
    directories = {factor: _write_inputs(temporary_directory / str(factor), factor) for factor in FACTORS}
    warm_up_directory = _write_inputs(temporary_directory / "warm-up", 1)
    for label, size, template in COMMAND_ROWS:
        _measure_template(template, size, warm_up_directory)
        cells = [_measure_template(template, size * factor, directory) for factor, directory in directories.items()]
        _print_row(label, size, cells)
    small_calls, large_calls = (_iterate_calls(directory, factor) for factor, directory in directories.items())
    for (label, size, small_call), (_, _, large_call) in zip(small_calls, large_calls, strict=True):
        _print_row(label, size, [f"{min(measure_milliseconds(call, 3)):.3g} ms" for call in (small_call, large_call)])


def _measure_template(template: str, size: int, directory: Path) -> str:
    arguments = [word.format(n=size, side=round(size**0.5), dir=directory) for word in template.split()]
    cost = measure_command(*arguments)
    return f"{cost.seconds:.1f} s, {cost.megabytes:.0f} MB"


def _print_row(label: str, size: int, cells: list[str]) -> None:
    print(f"| {label} | {size:,} | {' | '.join(cells)} |", flush=True)


def _iterate_calls(directory: Path, factor: int) -> Iterator[tuple[str, int, Callable[[], object]]]:
    """Yield the label and typical size of each function, and a call at `factor` times that size."""
    game_count = 256 * factor
    atari_game_count = 16 * factor
    actions = sample_actions(100, game_count)
    maze_text = (directory / "maze.txt").read_text(encoding="utf-8")

    def step_atari_env() -> None:
        step_vector_env(gym.make_vec(ENV_ID, atari_game_count, **ATARI_OPTIONS), actions[:, :atari_game_count])

    def build_uncached_game() -> None:
        Game(GameOptions(mazes=(f"{maze_text};{time.perf_counter()}\n",)))  # a unique comment defeats the maze cache

    yield "`gym.make_vec` and 100 steps, games", 256, lambda: step_vector_env(gym.make_vec(ENV_ID, game_count), actions)
    yield "with the Atari options, games", 16, step_atari_env
    yield "`MsPacManVecEnv` and 100 steps, games", 256, lambda: step_sb3_env(MsPacManVecEnv(game_count), actions)
    yield "`parallel_env`, steps", 1_000, partial(step_parallel_env, 1_000 * factor)
    yield "`Game` in a new maze, cells", 180, build_uncached_game
    yield "`load_network`, links", 256, partial(load_network, directory / "agent.json")
    yield "`load_map`, cells", 10_000, partial(load_map, directory / "grid")
    playback = open_replay(directory / "long.replay")
    playback.seek(2_000 * factor)
    record_game(playback.game, "truncated").save(directory / "truncated.replay")
    yield "`open_replay`, ticks", 2_000, partial(open_replay, directory / "truncated.replay")


def _write_inputs(directory: Path, factor: int) -> Path:
    """Create `directory` with the input files for `factor` times the typical sizes, and return it."""
    evaluate("champion", GameOptions(rules="competition"), games=10, record=directory, keep="best")
    next(directory.glob("*.replay")).rename(directory / "long.replay")
    _split_links(load_built_in_network("islands-blended"), factor).save(directory / "agent.json")
    add_unlinked_sensor(load_built_in_network("example"), threat_distance).save(directory / "user-sensor.json")
    PPO("MlpPolicy", MsPacManVecEnv(frameskip=4), seed=0).save(directory / "model.zip")
    maze_path = directory / "maze.txt"
    maze_path.write_text(_make_lattice_maze(4 if factor == 1 else 13), encoding="utf-8")
    measure_command("agents.evaluate", "example", "--games", 1, "--mazes", maze_path)  # compiles for its maze layout
    write_entries(directory / "entries", 3 * factor)
    (directory / "study.toml").write_text("method = '2M'\ngenerations = 3\npopulation = 20", encoding="utf-8")
    cells_per_side = round((2_500 * factor) ** 0.5)
    map_flags = ("--evaluations", 300_000, "--cells", cells_per_side, "--out", directory / "reaching")
    measure_command("evolution.illuminate", "reaching-arm", *map_flags)
    return directory


def _split_links(network: Network, factor: int) -> Network:
    """Return an equivalent network in which each link is replaced by `factor` parallel links."""
    links = [(source, target, weight / factor) for source, target, weight in network.links]
    return msgspec.structs.replace(network, links=links * factor)


def _make_lattice_maze(blocks_per_side: int) -> str:
    """Return a maze with corridors five cells apart: 185 cells for 4 blocks per side, and 1,652 for 13."""
    coordinates = range(blocks_per_side * 5 + 1)
    rows = [["." if x % 5 == 0 or y % 5 == 0 else "#" for x in coordinates] for y in coordinates]
    rows[0][0] = "P"
    rows[0][-1] = "o"
    rows[-1][-1] = "G"
    border = ["#"] * len(coordinates)
    return "".join(f"#{''.join(row)}#\n" for row in [border, *rows, border])
