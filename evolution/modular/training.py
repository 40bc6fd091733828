"""The function `train`, and its result."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from agents.agent import get_agent_source
from agents.evaluation import Report
from agents.networks.network import Network
from agents.teams import load_team
from evolution.modular.coevolution import CoevolutionRun
from evolution.modular.genome import from_network
from evolution.modular.method_loader import load_method
from evolution.modular.methods import TrainSettings
from evolution.modular.selection import Result
from evolution.modular.training_run import HELD_OUT_GAME_COUNT, TrainingRun
from evolution.runs.directory import LogRow
from evolution.runs.driver import Callback, Generation, drive_run
from pacman_env.mazes.grid import inline_maze_files
from pacman_env.mazes.tables import load_mazes
from pacman_env.utils.files import AnyPath
from pacman_env.utils.plugins import get_import_reference, map_references
from pacman_env.utils.settings import validate_settings
from pacman_env.utils.workers import WorkerPool

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, repr=False)
class TrainResult:
    """A finished run. After a run of both sides, the first five attributes are Ms. Pac-Man's.

    Attributes:
        run_directory: The run's directory, or None if nothing was stored.
        champion: The network with the best score in the last generation.
        fresh: The champion's report on held-out games.
        front: The last generation's Pareto front, with the champion first.
        log: A row for each generation, in a form that `pandas.DataFrame` accepts.
        ghosts: The ghosts' champion, after a run of both sides.
        hall: The rows of hall.csv, after a run of both sides.
    """

    run_directory: Path | None
    champion: Network
    fresh: Report
    front: list[Result]
    log: list[LogRow]
    ghosts: Network | None = None
    hall: Sequence[LogRow] = ()

    def figure(self) -> Figure:
        """Plot the learning curve, and the champion's held-out score with its 95% confidence interval."""
        from pacman_env.utils.figures import make_figure

        figure, (axes,) = make_figure(1, 1, width=6)
        game_counts = [row["games"] for row in self.log]
        axes.plot(game_counts, [row["mean_score"] for row in self.log], label="mean of the generation")
        axes.plot(game_counts, [row["best_score"] for row in self.log], label="best of the generation")
        is_for_ghosts = self.champion.side == "ghosts"
        score = -self.fresh.mean_score if is_for_ghosts else self.fresh.mean_score
        label = "champion, on held-out games"
        axes.errorbar(game_counts[-1], score, self.fresh.margin_95, fmt="ko", capsize=3, label=label)
        score_name = "negated game score" if is_for_ghosts else "game score"
        axes.set(xlabel="training games played", ylabel=f"{score_name} on training games")
        axes.legend()
        return figure

    def __repr__(self) -> str:
        return f"<TrainResult: {len(self.log):,} generations, {self.fresh.mean_score:,.0f} points on held-out games>"

    def _repr_html_(self) -> str:
        from pacman_env.utils.figures import render_notebook_summary

        budget = f"{len(self.log):,} generations, {self.log[-1]['games']:,} games"
        return render_notebook_summary([budget, str(self.fresh)], self.figure())


def train(
    settings: TrainSettings | None = None,
    out: AnyPath | None = None,
    *,
    workers: int | None = None,
    resume: bool = False,
    allow_code_change: bool = False,
    progress: bool = False,
    callback: Callback | None = None,
) -> TrainResult:
    """Evolve an agent, a ghost team or both. The results do not depend on `workers` or on interruptions.

        result = train(TrainSettings(minutes=1, seed=1), callback=print)

    Args:
        settings: The run's settings. The default is `TrainSettings()`.
        out: The run's directory, or None to store nothing.
        workers: The number of threads. The default is one for each core.
        resume: Whether to continue the run in `out`.
        allow_code_change: Whether to resume although the users' code has changed. The run records the change.
        progress: Whether to show a progress bar.
        callback: Called after each generation with its log row, whose attribute `run` has the run's `settings`,
            `method`, `champion`, `front` and `log`.

    Returns:
        The champion, its report on held-out games, and the log.

    Raises:
        InputError: If a setting is invalid or has no effect, `out` cannot be used, or users' code fails.
    """
    settings = resolve_settings(settings or TrainSettings(), is_resumed=resume)
    run_class = CoevolutionRun if settings.side == "both" else TrainingRun
    with WorkerPool(workers) as pool:
        run = run_class(settings, pool, HELD_OUT_GAME_COUNT)
        guarded_callback = partial(_call_callback, callback) if callback else None
        drive_run(
            run, out, resume=resume, allow_code_change=allow_code_change, progress=progress, callback=guarded_callback
        )
    run_directory = None if out is None else Path(out)
    result = TrainResult(run_directory, run.champion, run.held_out_report, run.front, run.log)
    if isinstance(run, CoevolutionRun):
        return replace(result, ghosts=run.ghost_champion, hall=run.cross_play_table)
    return result


def resolve_settings(settings: TrainSettings, *, is_resumed: bool = False) -> TrainSettings:
    """Load and validate everything that the settings name.

    Args:
        settings: The settings, which are not changed.
        is_resumed: Whether they are those of a stored run, which may contain settings that have no effect.

    Returns:
        A copy that embeds its mazes and opponents, and whose references budget in any process.

    Raises:
        InputError: If a setting is invalid or has no effect, or code cannot be loaded.
    """
    settings = validate_settings(settings)
    load_mazes(settings.mazes)
    settings.mazes = inline_maze_files(settings.mazes)
    settings.load_sensors()
    settings.ghosts = tuple(load_team(variant.ghosts).source for variant in settings.variants)
    settings.against = tuple(map(get_agent_source, settings.against))
    for name in ("method", "objectives", "mutations", "selection"):
        setattr(settings, name, map_references(get_import_reference, getattr(settings, name)))
    settings = validate_settings(settings)
    method_class = type(load_method(settings).initial_state)
    settings.validate_for_method(method_class)
    if not is_resumed:
        settings.reject_changes(settings.find_unused_settings(method_class))
        settings.reject_changes(method_class.find_unreachable_settings(settings))
    if start_network := settings.start_network:
        from_network(start_network, settings)  # raises if the method cannot represent it
    return settings


def _call_callback(callback: Callback, row: Generation) -> None:
    with row.run.protect_settings("the callback"):
        callback(row)
