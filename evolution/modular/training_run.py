"""A training run of one side, for the run driver."""

import copy
import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from statistics import fmean

import msgspec

from agents.agent import Agent, load_stored_agent
from agents.evaluation import Report, evaluate
from agents.networks.network import Network
from agents.networks.roles import module_roles
from evolution.modular.clock import get_training_time
from evolution.modular.context import Context, make_runners
from evolution.modular.formats import CHECKPOINT_FORMAT, Checkpoint
from evolution.modular.method_loader import load_method
from evolution.modular.methods import TrainSettings
from evolution.modular.run_files import (
    BUDGET_SETTINGS,
    CHAMPION_FILE,
    FRONT_FILE,
    LATEST_FILE,
    SCORES_FILE,
    delete_outdated_front,
)
from evolution.modular.selection import Result, copy_network, find_pareto_front
from evolution.modular.settings_rules import GAME_SETTINGS_RULES
from evolution.runs.checkpoint import RunState
from evolution.runs.directory import LogRow, write_table
from evolution.runs.driver import Run, RunStatus
from pacman_env.options import GameOptions, replace_options
from pacman_env.utils.errors import InputError
from pacman_env.utils.files import write_file
from pacman_env.utils.plugins import get_short_name
from pacman_env.utils.seeds import SeedStream, seed_global_rngs
from pacman_env.utils.workers import WorkerPool

HELD_OUT_GAME_COUNT = 1_000
_CONTEXT_METHODS = {"selection": "context.select", "mutations": "context.mutated or context.make_mutator"}


class TrainingRun(Run):
    """A training run in progress.

    Attributes:
        settings: The run's settings, which must not be changed.
        method: The method, with its state.
        front: The Pareto front of the latest generation, with the champion first.
        runners: A batch runner for each opponent of the next generation.
        held_out_report: The champion's report on held-out games, after `compute_results`.
    """

    budget_settings = BUDGET_SETTINGS
    checkpoint_format = CHECKPOINT_FORMAT
    settings_rules = GAME_SETTINGS_RULES
    settings: TrainSettings
    held_out_report: Report

    def __init__(
        self, settings: TrainSettings, pool: WorkerPool, held_out_game_count: int = HELD_OUT_GAME_COUNT
    ) -> None:
        self.settings = settings
        self._original_settings = copy.deepcopy(settings)
        self._pool = pool
        self._held_out_game_count = held_out_game_count
        self._loaded = load_method(settings)
        self.method = self._loaded.initial_state
        self.runners = make_runners(settings)
        self.front: list[Result] = []
        self.log = []
        self._objective_names = [get_short_name(name) for name in settings.objectives]
        self._elapsed_seconds = 0.0
        self._time_limit = 60 * (settings.minutes or math.inf)
        # A time limit may end a run before an operator is due, so only a budget in generations is checked.
        operator_settings = () if settings.minutes else _CONTEXT_METHODS.keys()
        self._uncalled_operators = set(settings.list_changed_settings(operator_settings))

    @property
    def champion(self) -> Network:
        """A copy of the network with the best score in the latest generation."""
        return self.copy_with_origin(self.front[0].network)

    def has_budget(self) -> bool:
        return len(self.log) < self.settings.generations and self._elapsed_seconds < self._time_limit

    def advance(self) -> None:
        start_time = get_training_time()
        generation = len(self.log) + 1
        options = copy.copy(self._loaded.options)
        context = Context(self.settings, self._loaded.operators, self._pool, generation, self.runners, options)
        with (
            self.protect_settings(f"the method {self.settings.method} or a mutation"),
            seed_global_rngs(self.settings.seed, SeedStream.USER_CODE, generation),
        ):
            self.method, results = self._loaded.advance(self.method, context)
        results = [context.get_measured_result(result) for result in results]
        self._uncalled_operators -= context.used_operators
        self.front = find_pareto_front(results)
        self.log.append(self._make_log_row(results, context, get_training_time() - start_time))
        self._elapsed_seconds += self.log[-1]["seconds"]

    @contextmanager
    def protect_settings(self, caller: str) -> Iterator[None]:
        """Undo a change to `settings` within the block, and raise an InputError that names `caller`."""
        try:
            yield
        finally:
            used_settings = self.settings
            is_changed = used_settings != self._original_settings
            if is_changed:
                self.settings = copy.deepcopy(self._original_settings)
        if is_changed:
            names = [
                name
                for name, value in msgspec.structs.asdict(self.settings).items()
                if getattr(used_settings, name, None) != value
            ]
            raise InputError(f"{caller} changed the setting {', '.join(names)}, but a run's settings are read-only")

    def get_status(self) -> RunStatus:
        note = f"score {self.front[0].score:,.0f}" if self.front else ""
        if not self.settings.minutes:
            return RunStatus(len(self.log), self.settings.generations, "generations", note)
        total = math.ceil(self._time_limit)
        return RunStatus(min(total, int(self._elapsed_seconds)), total, "s", note)

    def get_packages(self) -> Iterable[str]:
        return self.method.required_packages

    def state_dict(self) -> RunState:
        settings = msgspec.to_builtins(self.settings)
        header = Checkpoint(settings=settings, method=self.method.state_dict(), front=self.front, log=self.log)
        return RunState(header, {})

    def load_state_dict(self, state: RunState) -> None:
        """Restore the log, the front and the method from `state`.

        Raises:
            InputError: If the checkpoint is corrupt, or has more generations than the settings allow.
        """
        checkpoint: Checkpoint = state.header
        if len(checkpoint.log) > self.settings.generations:
            raise InputError(
                f"it has already run {len(checkpoint.log)} generations, more than {self.settings.generations}"
            )
        self.front = checkpoint.front
        self.log = checkpoint.log
        try:
            self.method = self.method.from_state_dict(checkpoint.method)
            self.method.validate_state(self.settings)
        except (KeyError, ValueError, TypeError) as error:
            raise InputError(f"the method's state is corrupt ({error})") from None
        self._validate_results()
        self._elapsed_seconds = sum(row["seconds"] for row in self.log)
        self._uncalled_operators.clear()  # the earlier generations may have called them

    def compute_results(self) -> bool:
        """Evaluate the champion on held-out games, store its `held_out_report`, and return False.

        Raises:
            InputError: If the method never called an operator that the settings specify.
        """
        settings = self.settings
        for name in sorted(self._uncalled_operators):
            raise InputError(
                f"the setting {name} had no effect: the method {settings.method} "
                f"never called {_CONTEXT_METHODS[name]} in {len(self.log)} generations"
            )
        champion = self.champion
        agent, game = make_held_out_match(champion, settings.variants[0], settings.against)
        game_count = None if agent.budget else self._held_out_game_count
        self.held_out_report = evaluate(agent, game, games=game_count, seed=settings.seed, workers=self._pool.count)
        if settings.is_for_ghosts:  # the report describes the team's modules
            self.held_out_report.module_usage = self.front[0].usage
            self.held_out_report.module_roles = module_roles(champion)
        return False

    def write_preview(self, run_directory: Path) -> None:
        is_finished = (run_directory / SCORES_FILE).exists()
        self.champion.save(run_directory / (LATEST_FILE if is_finished else CHAMPION_FILE))

    def write_results(self, run_directory: Path) -> None:
        # The scores are deleted first and written last, so that they never belong to an earlier champion.
        (run_directory / SCORES_FILE).unlink(missing_ok=True)
        self.champion.save(run_directory / CHAMPION_FILE)
        self._write_front(run_directory)
        scores = msgspec.structs.asdict(self.held_out_report)
        del scores["seconds"]  # the results do not depend on timing
        write_file(run_directory / SCORES_FILE, msgspec.json.format(msgspec.json.encode(scores)) + b"\n")
        (run_directory / LATEST_FILE).unlink(missing_ok=True)

    def copy_with_origin(self, network: Network, generation: int | None = None) -> Network:
        """Return a copy of `network` that records the run's settings and `generation`, by default the latest."""
        labeled = copy_network(network)
        settings = msgspec.to_builtins(self._original_settings)
        labeled.origin = {"settings": settings, "generation": generation or len(self.log)}
        return labeled

    def _make_log_row(self, results: Sequence[Result], context: Context, seconds: float) -> LogRow:
        best = self.front[0]
        previous_row = self.log[-1] if self.log else {"games": 0, "ticks": 0}
        best_objectives = {
            f"best_{name}": _round_objective(max(result.objectives[index] for result in results))
            for index, name in enumerate(self._objective_names)
            if name != "score"
        }
        return {
            "generation": context.generation,
            "best_score": round(best.score, 1),
            "mean_score": round(fmean(result.score for result in results), 1),
            **best_objectives,
            "modules": len(best.network.modules),
            "main_module_usage": round(max(best.usage), 4),
            "neurons": best.network.neurons,
            "links": len(best.network.links),
            "games": previous_row["games"] + context.game_count,
            "ticks": previous_row["ticks"] + context.tick_count,
            "seconds": round(seconds, 4),
            "play_seconds": round(context.play_seconds, 4),
        }

    def _write_front(self, run_directory: Path) -> None:
        results = {f"front/{rank:03d}.json": result for rank, result in enumerate(self.front, 1)}
        for name, result in results.items():
            self.copy_with_origin(result.network).save(run_directory / name)
        delete_outdated_front(run_directory, {run_directory / name for name in results})
        rows = [
            {"file": name, "score": result.score, **dict(zip(self._objective_names, result.objectives, strict=True))}
            for name, result in results.items()
        ]
        write_table(run_directory / FRONT_FILE, rows)

    def _validate_results(self) -> None:
        if not (self.front and self.log):
            raise InputError("its front or its log is empty")
        columns = self.log[0].keys()
        if not columns >= {"games", "ticks", "seconds"} or any(row.keys() != columns for row in self.log):
            raise InputError("the rows of its log must have the same columns, including games, ticks and seconds")
        expected_count = len(self._objective_names)
        for index, result in enumerate(self.front):
            if len(result.objectives) != expected_count:
                raise InputError(f"front[{index}] has {len(result.objectives)} objectives, expected {expected_count}")
            result.network.check()


def _round_objective(value: float) -> float:
    """Round to two decimals, or to three significant digits below 1."""
    return round(value, 2) if abs(value) >= 1 else float(f"{value:.3g}")


def make_held_out_match(champion: Network, game: GameOptions, against: Sequence[str]) -> tuple[Agent, GameOptions]:
    """Set up the held-out evaluation of a champion.

    Args:
        champion: A network of either side.
        game: The game's options.
        against: The stored opponents of a ghost network, which plays the first.

    Returns:
        The agent and the options to pass to `evaluate`.
    """
    if champion.side == "ghosts":
        return load_stored_agent(against[0]), replace_options(game, {"ghosts": champion.as_text(CHAMPION_FILE)})
    return Agent(CHAMPION_FILE, network=champion), game
