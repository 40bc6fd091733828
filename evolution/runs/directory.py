"""A run's directory. It has one writer at a time, and existing results are never overwritten."""

import csv
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec

from evolution.runs.provenance import PROVENANCE_FILE
from evolution.runs.settings_files import (
    SETTINGS_FILE,
    SettingsRules,
    read_run_settings,
    require_same_settings,
)
from pacman_env.utils.directories import claim_output_directory, list_content
from pacman_env.utils.errors import InputError, format_argument
from pacman_env.utils.files import MEGABYTE, is_temporary_file, prefix_errors, read_text, write_csv
from pacman_env.utils.settings import make_stored_settings

CHECKPOINT_FILE = "checkpoint.zip"
LOG_FILE = "log.csv"
_MAX_TABLE_BYTES = 100 * MEGABYTE

LogRow = dict[str, int | float]


def create_run_directory(name: str) -> Path:
    """Create a new directory under `runs/`.

    Args:
        name: The prefix of the directory's name. Each sequence of non-word characters becomes a hyphen.

    Returns:
        The path `runs/NAME-N`, with the lowest unused N from 1.
    """
    suffix = 1
    while True:
        run_directory = Path("runs", re.sub(r"\W+", "-", f"{name}-{suffix}"))
        with suppress(FileExistsError):
            run_directory.mkdir(parents=True)
            return run_directory
        suffix += 1


@contextmanager
def open_run(
    run_directory: Path, settings: msgspec.Struct, rules: SettingsRules, *, resume: bool, budget_settings: Sequence[str]
) -> Iterator[None]:
    """Claim a run's directory for the duration of the block.

    Args:
        run_directory: The directory.
        settings: The run's settings.
        rules: Migrates the stored settings.
        resume: Whether the directory contains the run to continue.
        budget_settings: The names of the settings that may differ from the stored ones.

    Raises:
        InputError: If the directory is in use, contains other results, or has no run with these settings to resume.
    """

    def accepts_content(directory: Path) -> bool:
        if not resume and (directory / SETTINGS_FILE).exists():
            advice = f"add {format_argument('resume')} to continue it, or choose a new directory"
            raise InputError(f"{directory} already exists and contains a run; {advice}")
        return resume

    if resume:
        require_run(run_directory)
    with claim_output_directory(run_directory, "a run", accepts_content=accepts_content):
        if resume:
            with prefix_errors(run_directory / SETTINGS_FILE):
                stored_settings = make_stored_settings(type(settings), read_run_settings(run_directory, rules))
            require_same_settings(stored_settings, settings, budget_settings, run_directory)
        for temporary_file in filter(is_temporary_file, run_directory.rglob(".*")):
            temporary_file.unlink()
        yield


def require_run(run_directory: Path) -> None:
    """Check that a directory contains a run that can resume without replacing its results.

    Args:
        run_directory: The directory.

    Raises:
        InputError: If it has no settings file, or has results but no checkpoint.
    """
    if not (run_directory / SETTINGS_FILE).is_file():
        raise InputError(f"there is no run to resume in {run_directory}")
    result_names = {path.name for path in list_content(run_directory, "[!.]*")} - {SETTINGS_FILE, PROVENANCE_FILE}
    if result_names and CHECKPOINT_FILE not in result_names:
        raise InputError(f"{run_directory} has results but no {CHECKPOINT_FILE}, so it cannot resume")


def write_table(path: Path, rows: Sequence[Mapping[str, object]]) -> None:
    """Write a CSV file atomically.

    Args:
        path: The output file.
        rows: At least one row. All rows have the same keys in the same order, which become the header.
    """
    write_csv(path, list(rows[0]), (row.values() for row in rows))


def read_table(path: Path, required_columns: Sequence[str]) -> dict[str, list[float]]:
    """Read the numeric columns of a CSV file.

    Args:
        path: The file.
        required_columns: The names of the columns that must be present and numeric.

    Returns:
        The values of each numeric column, by name.

    Raises:
        InputError: If the file cannot be read, or a required column is missing, empty or not numeric.
    """
    lines = read_text(path, _MAX_TABLE_BYTES).strip().splitlines()
    rows = list(csv.DictReader(lines))
    column_names = list(rows[0]) if rows else []
    columns = {}
    for name in column_names:
        with suppress(KeyError, TypeError, ValueError):
            columns[name] = [float(row[name]) for row in rows]
    if not columns.keys() >= set(required_columns):
        raise InputError(f"{path}: it must have rows of numbers in the columns {', '.join(required_columns)}")
    return columns
