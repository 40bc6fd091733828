"""Report on the finished runs of a study, or on a single run."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec
from matplotlib.figure import Figure

from evolution.modular.settings_rules import GAME_SETTINGS_RULES
from evolution.runs.provenance import read_segments
from evolution.runs.settings_files import SETTINGS_FILE, find_derived_values, read_run_settings
from evolution.studies.code_changes import list_outdated_code
from evolution.studies.formats import REPORT_DIRECTORY, STUDY_FILE
from evolution.studies.grid import Study, saved_study
from evolution.studies.groups import Conditions, describe_value, group_conditions
from evolution.studies.jobs import BUDGETS, Condition, convert_to_condition, is_finished, make_job, normalize_condition
from evolution.studies.map_report import MapRun, build_map_sections
from evolution.studies.page import Section, Table, format_table, write_page
from evolution.studies.scoring import GAME_SETTINGS, Scorer
from evolution.studies.training_report import build_training_sections
from evolution.studies.training_runs import TrainingRun
from pacman_env.utils.commands import make_progress_bar
from pacman_env.utils.errors import InputError
from pacman_env.utils.figures import render_notebook_summary, validate_figure_format
from pacman_env.utils.files import AnyPath, prefix_errors
from pacman_env.utils.plugins import get_short_name

_PROBLEM_SETTINGS = ("domain", "options", "archive", "cells", "subdivide_at")
_MAIN_SETTINGS = (*GAME_SETTINGS, *BUDGETS, "method", "sensors", "population", "games", "algorithm", "archive", "batch")
_PRINTED_TABLES = ("conditions", "medians", "tests", "changed-code")
_MAX_SETTING_LENGTH = 90
_NOTEBOOK_ROW_COUNT = 12
_NOTEBOOK_COLUMN_COUNT = 5

type _RunLocation = tuple[str, int, Path]  # the condition's name, the seed and the run's directory


@dataclass(frozen=True, repr=False)
class StudyReport:
    """A written report.

    Printing it shows its main tables. A notebook shows the first of them and the first figure.

        report = write_report("runs/mine")
        pandas.DataFrame(report.tables["runs"])
        report.figures["learning"].savefig("learning.pdf")
    """

    page: Path
    """The HTML file."""
    tables: dict[str, Table]
    """Each table as a list of rows, by the name of its CSV file."""
    figures: dict[str, Figure]
    """Each matplotlib figure, by the name of its file."""

    def __str__(self) -> str:
        return "\n\n".join(map(format_table, self._get_printed_tables()))

    def __repr__(self) -> str:
        return f"<StudyReport {self.page}: figures {', '.join(self.figures)}; tables {', '.join(self.tables)}>"

    def _repr_html_(self) -> str:
        table = self._get_printed_tables()[0]
        excerpt = [dict(list(row.items())[:_NOTEBOOK_COLUMN_COUNT]) for row in table[:_NOTEBOOK_ROW_COUNT]]
        lines = [format_table(excerpt)]
        if len(excerpt) < len(table):
            lines.append("...")
        lines.append(f"Full report: {self.page}")
        return render_notebook_summary(lines, next(iter(self.figures.values())))

    def _get_printed_tables(self) -> list[Table]:
        return [self.tables[name] for name in _PRINTED_TABLES if name in self.tables]


def write_report(
    source: AnyPath, *, format: str = "png", workers: int | None = None, progress: bool = False
) -> StudyReport:
    """Write a report on the finished runs of a study, or on a single run, into its subdirectory `report`.

    Champions play the study's test games here. They also play their evaluation games again if the code of their
    sensors or opponents has changed.

    Args:
        source: The directory of a study or a run.
        format: The format of the figure files: png, svg or pdf.
        workers: The number of cores for the champions' games. The default is all of them.
        progress: Whether to show a progress bar.

    Returns:
        The path of the page, with the tables and the figures.

    Raises:
        InputError: If `source` has no finished run, a file in it is corrupt, or a game needs code that is not trusted.
    """
    directory = Path(source)
    format = validate_figure_format(format)
    study, runs = _find_runs(directory)
    finished_runs = [
        (name, seed, run_directory)
        for name, seed, run_directory in runs
        if is_finished(make_job(study.conditions[name], seed), run_directory)
    ]
    if not finished_runs:
        raise InputError(f"{directory} contains no finished run yet")
    conditions = {name: normalize_condition(condition) for name, condition in study.conditions.items()}
    sections = list(_build_changed_code_section(conditions, finished_runs, directory))
    if study.is_training:
        with Scorer(directory, workers).save_on_exit() as scorer:

            def read_training_run(name: str, seed: int, run_directory: Path) -> TrainingRun:
                return TrainingRun.read(run_directory, seed, conditions[name], study.tests, scorer)

            training_runs = _read_runs(study, finished_runs, read_training_run, progress)
        sections += build_training_sections(training_runs, study.tests)
    else:
        map_runs = _read_runs(study, finished_runs, lambda _name, seed, path: MapRun.read(path, seed), progress)
        sections += build_map_sections(group_conditions(map_runs, conditions, _PROBLEM_SETTINGS))
    paragraphs = [f"Finished runs: {len(finished_runs)} of {study.size}. Settings: {_describe_settings(study)}."]
    paragraphs += _describe_versions(directory)
    page = write_page(directory / REPORT_DIRECTORY, directory.resolve().name, paragraphs, sections, format)
    tables = {name: rows for section in sections for name, rows in section.tables.items()}
    figures = {name: figure for section in sections for name, figure in section.figures.items()}
    return StudyReport(page, tables, figures)


def _find_runs(directory: Path) -> tuple[Study, list[_RunLocation]]:
    """Return the study in `directory` and its runs. A single run counts as a study of one."""
    if study := saved_study(directory):
        return study, list(study.iter_runs(directory))
    stored = read_run_settings(directory, GAME_SETTINGS_RULES)
    if not stored:
        raise InputError(
            f"{directory} is not the directory of a study or a run: it has no {STUDY_FILE} or {SETTINGS_FILE}"
        )
    with prefix_errors(directory / SETTINGS_FILE):
        job = make_job(stored, stored.get("seed", 0))
    # A run that is being extended still has the results of its earlier budget.
    settings = job.read_result_settings(directory) if (directory / job.last_file).exists() else job.settings
    condition = convert_to_condition(settings)
    name = get_short_name(condition.get("method") or condition["algorithm"])
    return Study(seeds=[settings.seed], conditions={name: condition}), [(name, settings.seed, directory)]


def _read_runs[Run](
    study: Study, locations: Sequence[_RunLocation], read_run: Callable[[str, int, Path], Run], progress: bool
) -> Conditions[Run]:
    runs_by_condition: dict[str, list[Run]] = {name: [] for name in study.conditions}
    with make_progress_bar(len(locations), "runs scored", show=progress, transient=True) as progress_bar:
        for name, seed, run_directory in locations:
            runs_by_condition[name].append(read_run(name, seed, run_directory))
            progress_bar.update()
    return {name: runs for name, runs in runs_by_condition.items() if runs}


def _build_changed_code_section(
    conditions: Mapping[str, Condition], locations: Sequence[_RunLocation], directory: Path
) -> Iterator[Section]:
    run_directories: dict[str, list[Path]] = {name: [] for name in conditions}
    for name, _, run_directory in locations:
        run_directories[name].append(run_directory)
    rows = [
        {"condition": name, "changed_code": file_name}
        for name, condition in conditions.items()
        for file_name in list_outdated_code(condition, run_directories[name], directory)
    ]
    if rows:
        yield Section(
            "Changed code",
            "These files changed during or after some of the runs. Logs, fronts and maps come from the code that each "
            "run used. Champions' scores on held-out games and test games come from the current code.",
            tables={"changed-code": rows},
        )


def _describe_settings(study: Study) -> str:
    """Describe the settings that all runs share, except the minor ones that have their default values."""
    first, *others = [make_job(condition, 0).settings for condition in study.conditions.values()]
    defaults = {
        field.name: field.default for field in msgspec.structs.fields(first) if field.name not in _MAIN_SETTINGS
    }
    defaults |= find_derived_values(first, excluded=_MAIN_SETTINGS)
    descriptions = []
    for name, value in convert_to_condition(first).items():
        is_default = defaults.get(name) in (value, getattr(first, name))
        is_shared = all(getattr(other, name) == getattr(first, name) for other in others)
        description = f"{name} {describe_value(value)}"
        if value and is_shared and not is_default and len(description) < _MAX_SETTING_LENGTH:
            descriptions.append(description)
    return ", ".join(descriptions)


def _describe_versions(directory: Path) -> list[str]:
    """Return a paragraph on the recorded versions, or none if the results are older than that record."""
    versions: dict[str, dict[str, None]] = {}
    for segment in read_segments(directory):
        for name, version in segment.versions.items():
            versions.setdefault(name, {})[version] = None
    descriptions = [f"{name} {' and '.join(values)}" for name, values in versions.items()]
    return [f"Recorded versions: {', '.join(descriptions)}."] if descriptions else []
