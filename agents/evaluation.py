"""Score an agent on held-out games, and report the statistics."""

import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import zip_longest
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np

from agents.agent import Agent, load_agent, make_player
from agents.engine.batch_runner import BatchRunner, play_batches
from agents.engine.episode_stats import EpisodeStats, to_game_columns
from pacman_env.compiled.records import Array, RecordArray, get_dtype
from pacman_env.game import Game
from pacman_env.mazes.grid import maze_name
from pacman_env.mazes.tables import load_mazes
from pacman_env.options import GameOptions, describe_game, get_source_name, replace_options
from pacman_env.state import Step
from pacman_env.utils.commands import make_progress_bar
from pacman_env.utils.directories import claim_output_directory, list_content
from pacman_env.utils.errors import InputError, validate_choice, validate_integer
from pacman_env.utils.files import AnyPath, write_csv
from pacman_env.utils.seeds import MAX_SEED, SeedStream, generate_game_seeds
from pacman_env.utils.statistics import compute_margin_95, format_with_margin

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MAX_GAMES = 2_000_000
DEFAULT_GAME_COUNT = 1_000
DEFAULT_PLANNER_GAME_COUNT = 50
_KEEP_CHOICES = ("all", "best", "worst", "median")
_LABEL_WIDTH = 24
_STATS_KEY = "episode_stats"  # in a report's `__dict__`: JSON omits it, since it is not a field


class Report(msgspec.Struct, kw_only=True, dict=True):
    """The statistics of an evaluation. Counts and scores are means per game, unless stated otherwise.

        report = evaluate("example", games=100)
        print(report.mean_score, report.margin_95)
        pandas.DataFrame(report.per_game)

    Attributes:
        agent: The agent's name.
        mode: The game option of that name, as are `rules`, `ghosts` and `maze_order`.
        mazes: The `maze_name` of each maze.
        seed: The root seed of the games.
        games: The number of games.
        mean_score: The mean game score. `min_score`, `median_score` and `max_score` are its order statistics.
        std_score: The sample standard deviation of the game score.
        margin_95: The half-width of the 95% confidence interval of `mean_score`, or None for a single game.
        pill_score: The pill objective of training, which counts pills and power pills.
        ghost_score: The ghost objective of training, which sums the score multipliers of the ghosts eaten.
        ghosts_eaten: The ghosts eaten.
        power_pills_eaten: The power pills eaten.
        levels_cleared: The levels cleared.
        module_usage: The fraction of all ticks on which each module chose the move.
        module_roles: For each module, a short description of when it is selected.
        thrashing_rate: The task changes per tick.
        blended_share: The fraction of all ticks with both a threat and an edible ghost.
        ticks: The total number of ticks.
        seconds: The wall time of play. A run's stored scores omit it, so that they depend on its settings alone.
    """

    # The scores that release 0.1.0 stored lack the fields that have defaults.
    agent: str
    mode: str
    rules: str
    ghosts: str
    mazes: tuple[str, ...] = ()
    maze_order: str = "listed"
    seed: int
    games: int
    mean_score: float
    std_score: float
    margin_95: float | None
    min_score: int
    median_score: float
    max_score: int
    pill_score: float
    ghost_score: float
    ghosts_eaten: float | None = None
    power_pills_eaten: float | None = None
    levels_cleared: float
    module_usage: list[float]
    module_roles: list[str] = []
    thrashing_rate: float
    blended_share: float
    ticks: int
    seconds: float = 0.0

    @property
    def per_game(self) -> dict[str, Array]:
        """Each game's results, as named columns for `pandas.DataFrame`. docs/guides/agents.md lists them.

        Raises:
            InputError: If the report was read from a file, which stores only the statistics.
        """
        if _STATS_KEY not in vars(self):
            raise InputError("a report that was read from a file has no per-game results; evaluate the agent again")
        return to_game_columns(vars(self)[_STATS_KEY], len(self.module_usage))

    def write_csv(self, path: AnyPath) -> None:
        """Write `per_game` as a CSV file, with one row per game.

        Args:
            path: The file to create or replace.
        """
        columns = self.per_game
        rows = zip(*(column.tolist() for column in columns.values()), strict=True)
        write_csv(Path(path), list(columns), rows)

    def figure(self) -> Figure:
        """Return a histogram of the game scores, with a line at their mean."""
        from pacman_env.utils.figures import escape_mathtext, make_figure

        figure, (axes,) = make_figure(1, 1, width=6, height=2.8)
        axes.hist(self.per_game["score"], bins=min(40, 1 + self.games // 4))
        axes.axvline(self.mean_score, color="black", label=f"mean {self._format_score()}")
        axes.set(xlabel="game score", ylabel="games", title=escape_mathtext(self.agent))
        axes.legend(frameon=False)
        return figure

    def _format_score(self) -> str:
        return format_with_margin(self.mean_score, self.margin_95)

    def _format_title(self) -> str:
        game = describe_game(self.mode, self.rules, self.ghosts, self.mazes, self.maze_order)
        return f"{self.agent}: {self.games:,} games of {game}, seed {self.seed}"

    def _repr_html_(self) -> str | None:
        from pacman_env.utils.figures import render_notebook_summary

        if _STATS_KEY not in vars(self):
            return None
        return render_notebook_summary([str(self)], self.figure())

    def __reduce__(self) -> tuple[Any, ...]:
        return msgspec.convert, (msgspec.to_builtins(self), Report), vars(self)

    def __repr__(self) -> str:
        return f"<Report of {self._format_title()}: {self._format_score()}>"

    def __str__(self) -> str:
        modules = zip_longest(self.module_usage, self.module_roles, fillvalue="")
        module_lines = [f"{index}: {usage:6.1%}  {role}".rstrip() for index, (usage, role) in enumerate(modules)]
        rows = {
            "Score": f"{self._format_score()} (mean and 95% interval)",
            "Lowest, median, best": f"{self.min_score:,}  {self.median_score:,.0f}  {self.max_score:,}",
            "Pill and ghost score": f"{self.pill_score:.1f}  {self.ghost_score:.1f}",
            "Levels cleared": f"{self.levels_cleared:.2f}",
            "Module usage": f"\n{'':{_LABEL_WIDTH}}".join(module_lines),
            "Thrashing rate": f"{self.thrashing_rate:.4f}",
            "Blended region": f"{self.blended_share:.1%} of ticks",
            "Played": f"{self.ticks:,} ticks in {self.seconds:.2f} s",
        }
        lines = [f"  {label}".ljust(_LABEL_WIDTH) + text for label, text in rows.items()]
        return "\n".join([self._format_title(), *lines])


def evaluate(
    agent: object,
    options: GameOptions | None = None,
    *,
    games: int | None = None,
    seed: int = 0,
    workers: int | None = None,
    record: AnyPath | None = None,
    keep: str = "all",
    progress: bool = False,
    **changes: Any,
) -> Report:
    """Score an agent on held-out games, whose seeds no training uses.

        evaluate("runs/first", games=200, ghosts="random")

    Args:
        agent: Any argument of `load_agent`.
        options: The variant of the game. The default is the one that the agent was trained on.
        games: The number of games. The default is 1,000, or 50 for a planner.
        seed: The root seed of the games.
        workers: The number of threads or processes, which does not affect the scores. The default is one per core.
        record: A directory in which to save replays.
        keep: The games to record: "all", "best", "worst" or "median".
        progress: Whether to show a progress bar on standard error.
        **changes: Fields of `GameOptions` to override.

    Returns:
        The statistics, and each game's results.

    Raises:
        InputError: If an argument is invalid, or `record` already contains recorded games.
        UserCodeError: If a Python agent, ghost team or sensor fails.
    """
    loaded_agent = load_agent(agent)
    options = replace_options(options, changes) if options else loaded_agent.options(**changes)
    if games is None:
        games = DEFAULT_PLANNER_GAME_COUNT if loaded_agent.budget else DEFAULT_GAME_COUNT
    game_count = validate_integer(games, 1, MAX_GAMES, "games")
    seed = validate_integer(seed, 0, MAX_SEED, "seed")
    keep = validate_choice(keep, _KEEP_CHOICES, "choice of games to keep")
    seeds = generate_game_seeds(seed, SeedStream.HELD_OUT_GAMES, game_count)
    _warm_up(loaded_agent, options, seeds)
    with _claim_replay_directory(record) as replay_directory:
        stats, seconds = _play_games(loaded_agent, options, seeds, workers, replay_directory, keep, progress)
    report = _build_report(loaded_agent, options, seed, stats, seconds)
    vars(report)[_STATS_KEY] = stats
    return report


def compute_module_usage(stats: RecordArray[EpisodeStats], module_count: int) -> list[float]:
    """Return, for each of the first `module_count` modules, its fraction of all ticks in the games `stats`."""
    ticks = stats["module_ticks"].sum(axis=0)[:module_count]
    return list((ticks / ticks.sum()).tolist())


def _warm_up(agent: Agent, options: GameOptions, seeds: Array) -> None:
    """Load the mazes and the kernels, so that `Report.seconds` excludes them."""
    load_mazes(options.mazes)
    if agent.budget:
        make_player(agent, Game(options)).choose()
    elif agent.custom is None:
        BatchRunner(options).play(agent.build_policy(), seeds[:0])


def _play_games(
    agent: Agent,
    options: GameOptions,
    seeds: Array,
    workers: int | None,
    replay_directory: Path | None,
    keep: str,
    progress: bool,
) -> tuple[RecordArray[EpisodeStats], float]:
    """Return each game's statistics and the wall time in seconds, and save the replays that `keep` selects."""
    start_time = time.perf_counter()
    played_count = 0
    batch_stats = []
    candidate_steps = []
    with make_progress_bar(len(seeds), "games", show=progress, transient=True) as progress_bar:
        for batch in play_batches(agent, options, seeds, workers, keep_steps=replay_directory is not None):
            if replay_directory and keep == "all":
                for index, steps in enumerate(batch.steps, played_count):
                    _save_replay(replay_directory, index, int(seeds[index]), steps, agent, options)
            else:
                candidate_steps += batch.steps
            batch_stats.append(batch.outcomes)
            played_count += len(batch.outcomes)
            progress_bar.update(len(batch.outcomes))
    seconds = time.perf_counter() - start_time
    stats: Any = np.concatenate(batch_stats)
    if replay_directory and keep != "all":
        rank = {"worst": 0, "median": len(seeds) // 2, "best": -1}[keep]
        index = int(np.argsort(stats["score"], kind="stable")[rank])
        _save_replay(replay_directory, index, int(seeds[index]), candidate_steps[index], agent, options)
    return stats, seconds


@contextmanager
def _claim_replay_directory(path: AnyPath | None) -> Iterator[Path | None]:
    if path is None:
        yield None
        return
    with claim_output_directory(Path(path), "a replay directory", accepts_content=_require_no_replays):
        yield Path(path)


def _require_no_replays(directory: Path) -> bool:
    if list_content(directory, "game-*.replay"):
        raise InputError(f"{directory} already contains recorded games; choose another directory")
    return True


def _save_replay(
    directory: Path, game_index: int, seed: int, compressed_steps: bytes, agent: Agent, options: GameOptions
) -> None:
    from replays.recording import record_steps

    steps: Any = np.frombuffer(zlib.decompress(compressed_steps), get_dtype(Step))
    replay = record_steps(options, seed, steps, player=agent.name)
    replay.save(directory / f"game-{game_index:04d}.replay")


def _build_report(
    agent: Agent, options: GameOptions, seed: int, stats: RecordArray[EpisodeStats], seconds: float
) -> Report:
    scores = stats["score"]
    tick_count = int(stats["ticks"].sum())
    return Report(
        agent=agent.name,
        mode=options.mode,
        rules=options.rules,
        ghosts=get_source_name(options.ghosts),
        mazes=tuple(map(maze_name, options.mazes)),
        maze_order=options.maze_order,
        seed=seed,
        games=len(scores),
        mean_score=float(scores.mean()),
        std_score=float(scores.std(ddof=1)) if len(scores) > 1 else 0.0,
        margin_95=compute_margin_95(scores),
        min_score=int(scores.min()),
        median_score=float(np.median(scores)),
        max_score=int(scores.max()),
        pill_score=float(stats["pill_score"].mean()),
        ghost_score=float(stats["ghost_score"].mean()),
        ghosts_eaten=float(stats["ghosts_eaten"].mean()),
        power_pills_eaten=float(stats["power_pills_eaten"].mean()),
        levels_cleared=float(stats["levels_cleared"].mean()),
        module_usage=compute_module_usage(stats, agent.module_count),
        module_roles=agent.module_roles,
        thrashing_rate=float((stats["task_changes"] / stats["ticks"]).mean()),
        blended_share=int(stats["blended_ticks"].sum()) / tick_count,
        ticks=tick_count,
        seconds=seconds,
    )
