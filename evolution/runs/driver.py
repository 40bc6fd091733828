"""The run driver: the main loop of every long run, with checkpoints, resuming, provenance, logging and callbacks."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext, suppress
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import msgspec

from evolution.runs.checkpoint import CheckpointFormat, RunState, read_bundle, write_bundle
from evolution.runs.directory import CHECKPOINT_FILE, LOG_FILE, LogRow, open_run, write_table
from evolution.runs.provenance import PROVENANCE_FILE, find_changed_code, record_segment
from evolution.runs.settings_files import (
    DEFAULT_RULES,
    SettingsRules,
    find_derived_values,
    require_same_settings,
    write_settings,
)
from pacman_env.utils.commands import make_progress_bar
from pacman_env.utils.errors import InputError
from pacman_env.utils.files import AnyPath, prefix_errors
from pacman_env.utils.fingerprint import Fingerprint, fingerprint_settings
from pacman_env.utils.processes import defer_interrupts
from pacman_env.utils.settings import make_stored_settings

MIN_CHECKPOINT_SECONDS = 5.0  # the minimum interval between checkpoints
MIN_WORK_TO_CHECKPOINT_RATIO = 50  # the minimum ratio of that interval to the duration of the last checkpoint


class RunStatus(NamedTuple):
    """The progress of a run.

    Attributes:
        completed: The completed work, in `unit`.
        total: The budget, in `unit`.
        unit: The plural name of the unit, such as "generations".
        note: The text after the progress bar.
    """

    completed: int
    total: int
    unit: str
    note: str = ""


class Run(ABC):
    """A search that `drive_run` can run.

    Attributes:
        budget_settings: The names of the settings that may change when the run resumes.
        checkpoint_format: The format of its checkpoints.
        settings_rules: Migrates its stored settings.
        settings: A msgspec struct.
        log: The rows of `log.csv`.
    """

    budget_settings: ClassVar[tuple[str, ...]]
    checkpoint_format: CheckpointFormat
    settings_rules: SettingsRules = DEFAULT_RULES
    settings: Any
    log: list[LogRow]

    @abstractmethod
    def has_budget(self) -> bool:
        """Return whether another generation fits in the budget."""

    @abstractmethod
    def advance(self) -> None:
        """Run one generation, and append its row to `log` if one is due."""

    @abstractmethod
    def get_status(self) -> RunStatus:
        """Return the progress."""

    @abstractmethod
    def state_dict(self) -> RunState:
        """Return everything that `load_state_dict` needs."""

    @abstractmethod
    def load_state_dict(self, state: RunState) -> None:
        """Continue from `state`, whose settings the driver has compared with the run's.

        Raises:
            InputError: If `state` is corrupt, or is beyond the run's budget.
        """

    @abstractmethod
    def compute_results(self) -> bool:
        """Compute the results, after the last checkpoint. Return whether that ran a final, partial generation."""

    @abstractmethod
    def write_results(self, run_directory: Path) -> None:
        """Replace the results in `run_directory`, ending with the file that marks the run as finished."""

    def write_preview(self, run_directory: Path) -> None:  # noqa: B027
        """Write intermediate results to `run_directory`, without changing those of a finished run."""

    def get_log_row(self) -> LogRow:
        """Return the log row of the latest generation."""
        return self.log[-1]

    def get_derived_settings(self) -> dict[str, Any]:
        """Return the settings whose values are computed from the other settings."""
        return find_derived_values(self.settings, excluded=self.budget_settings)

    def get_code_checksums(self, run_directory: Path) -> Fingerprint:
        """Return the fingerprint of the user code that the results depend on, excluding `run_directory`."""
        return fingerprint_settings(msgspec.to_builtins(self.settings), excluded=[run_directory])

    def get_packages(self) -> Iterable[str]:
        """Return the distributions that the results depend on, besides the main libraries."""
        return ()


class Generation(dict[str, int | float]):
    """The argument of a callback: the log row of the latest generation.

    Attributes:
        run: The run in progress.
    """

    def __init__(self, run: Any) -> None:
        super().__init__(run.get_log_row())
        self.run = run


Callback = Callable[[Generation], object]


def drive_run(
    run: Run,
    out: AnyPath | None,
    *,
    resume: bool = False,
    allow_code_change: bool = False,
    progress: bool = False,
    callback: Callback | None = None,
) -> None:
    """Advance a run until its budget is spent, and compute its results.

    Args:
        run: The run.
        out: The run's directory, or None to store nothing.
        resume: Whether to continue the run that is stored in `out`.
        allow_code_change: Whether to resume although the user code has changed.
        progress: Whether to show a progress bar.
        callback: Called after each generation.

    Raises:
        InputError: If `out` cannot be used, or its run cannot resume with these settings and this code.
    """
    if resume and out is None:
        raise InputError("resume=True needs out, the directory of the run to continue")
    run_directory = None if out is None else Path(out)
    claim: AbstractContextManager[None] = nullcontext()
    if run_directory:
        claim = open_run(
            run_directory, run.settings, run.settings_rules, resume=resume, budget_settings=run.budget_settings
        )
    with claim:
        if run_directory:
            _start_segment(run, run_directory, allow_code_change)
        _run_generations(run, run_directory, progress, callback)
        if run_directory:
            _save_checkpoint(run, run_directory)
        ran_partial_generation = run.compute_results()
        if run_directory:
            with defer_interrupts():
                write_table(run_directory / LOG_FILE, run.log)
                run.write_results(run_directory)
        if ran_partial_generation and callback:
            callback(Generation(run))


def _start_segment(run: Run, run_directory: Path, allow_code_change: bool) -> None:
    """Load the checkpoint, if there is one, and store the settings and the provenance."""
    code = run.get_code_checksums(run_directory)
    if (run_directory / CHECKPOINT_FILE).exists():
        find_changed_code(run_directory, code, allow_code_change=allow_code_change)  # changed code may fail to load it
        _load_checkpoint(run, run_directory)
    else:
        (run_directory / PROVENANCE_FILE).unlink(missing_ok=True)  # no result of the earlier code remains
    write_settings(run_directory, run.settings, run.get_derived_settings())
    start = run.get_status().completed
    record_segment(run_directory, code, start=start, allow_code_change=allow_code_change, packages=run.get_packages())


def _save_checkpoint(run: Run, run_directory: Path) -> None:
    state = run.state_dict()
    write_bundle(run_directory / CHECKPOINT_FILE, state.header, state.arrays)


def _load_checkpoint(run: Run, run_directory: Path) -> None:
    path = run_directory / CHECKPOINT_FILE
    state = RunState(*read_bundle(path, *run.checkpoint_format))
    stored_settings = make_stored_settings(type(run.settings), msgspec.to_builtins(state.header.settings))
    require_same_settings(stored_settings, run.settings, run.budget_settings, run_directory)
    with prefix_errors(path):
        run.load_state_dict(state)


def _run_generations(run: Run, run_directory: Path | None, progress: bool, callback: Callback | None) -> None:
    status = run.get_status()
    next_checkpoint_time = time.perf_counter() + MIN_CHECKPOINT_SECONDS
    with make_progress_bar(status.total, status.unit, initial=status.completed, show=progress) as progress_bar:
        while run.has_budget():
            run.advance()
            try:
                if callback:
                    callback(Generation(run))
            except BaseException:
                _save_progress(run, run_directory)
                raise
            start_time = time.perf_counter()
            if start_time > next_checkpoint_time:
                _save_progress(run, run_directory)
                end_time = time.perf_counter()
                min_work_seconds = MIN_WORK_TO_CHECKPOINT_RATIO * (end_time - start_time)
                next_checkpoint_time = end_time + max(MIN_CHECKPOINT_SECONDS, min_work_seconds)
            if progress:
                status = run.get_status()
                progress_bar.set_postfix_str(status.note, refresh=False)
                progress_bar.update(status.completed - progress_bar.n)
        progress_bar.update(status.total - progress_bar.n)


def _save_progress(run: Run, run_directory: Path | None) -> None:
    """Write the checkpoint, preview and log. A file that is locked on Windows is skipped until the next call."""
    if run_directory:
        with suppress(PermissionError):
            _save_checkpoint(run, run_directory)
            with suppress(PermissionError):
                run.write_preview(run_directory)
            write_table(run_directory / LOG_FILE, run.log)
