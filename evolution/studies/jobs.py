"""One run of a study, of training or of MAP-Elites, in a form that can be sent to another process."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import msgspec

from agents.networks.network import load_network
from evolution.domains.command import build_domain_from_layers
from evolution.domains.registry import find_domain, migrate_settings
from evolution.modular.methods import PRESETS, TrainSettings, merge_settings_layers
from evolution.modular.run_files import BUDGET_SETTINGS as TRAINING_BUDGET
from evolution.modular.run_files import CHAMPION_FILE, SCORES_FILE
from evolution.modular.settings_rules import GAME_SETTINGS_RULES, validate_stored_players
from evolution.modular.training import resolve_settings, train
from evolution.qd.domain import Domain, build_domain
from evolution.qd.elite_map import MAP_FILE, load_map
from evolution.qd.evaluator import get_package_versions
from evolution.qd.run import BUDGET_SETTINGS as ILLUMINATION_BUDGET
from evolution.qd.run import illuminate, make_run_settings
from evolution.qd.search import Search
from evolution.qd.settings import RunSettings
from evolution.runs.command import get_preset_settings
from evolution.runs.directory import CHECKPOINT_FILE, LOG_FILE, read_table
from evolution.runs.settings_files import SETTINGS_FILE, read_run_settings, require_same_settings
from pacman_env.utils.errors import InputError
from pacman_env.utils.files import prefix_errors
from pacman_env.utils.plugins import get_import_reference, is_reference
from pacman_env.utils.settings import make_stored_settings

Condition = dict[str, Any]  # every setting of a run except its seed
BUDGETS = (*TRAINING_BUDGET, *ILLUMINATION_BUDGET)


@dataclass(frozen=True)
class TrainingJob:
    """A training run.

    Attributes:
        settings: The run's settings.
        budget: The names of the settings that may grow. `progress_column` counts the first.
        progress_column: The column of the log that counts the work done.
        last_file: The file that the run writes last, which marks it as finished.
    """

    settings: TrainSettings
    budget: ClassVar[tuple[str, ...]] = TRAINING_BUDGET
    progress_column: ClassVar[str] = "generation"
    last_file: ClassVar[str] = SCORES_FILE

    def read_result_settings(self, run_directory: Path) -> TrainSettings:
        """Read the settings that produced the results in `run_directory`."""
        origin = load_network(run_directory / CHAMPION_FILE).origin
        with prefix_errors(run_directory / CHAMPION_FILE):
            return make_stored_settings(TrainSettings, origin.get("settings", {}))

    def execute(self, run_directory: Path, workers: int) -> None:
        """Start or resume the run in `run_directory`, with `workers` parallel workers.

        The study has already checked for changed code, so the run only records it.
        """
        resume = (run_directory / SETTINGS_FILE).exists()
        train(self.settings, run_directory, workers=workers, resume=resume, allow_code_change=True)


@dataclass(frozen=True)
class IlluminationJob:
    """A run of MAP-Elites, with the same members as a `TrainingJob`."""

    settings: RunSettings
    budget: ClassVar[tuple[str, ...]] = ILLUMINATION_BUDGET
    progress_column: ClassVar[str] = "evaluations"
    last_file: ClassVar[str] = MAP_FILE

    def read_result_settings(self, run_directory: Path) -> RunSettings:
        """Read the settings that produced the map in `run_directory`."""
        settings = load_map(run_directory).header.settings
        if settings.domain == "pacman":  # the only domain with migrations; finding another would import its code
            return migrate_settings(settings, find_domain(settings.domain)[1])
        return settings

    def execute(self, run_directory: Path, workers: int) -> None:
        """Start or resume the run in `run_directory`, with `workers` parallel workers.

        The study has already checked for changed code, so the run only records it.
        """
        search_settings = msgspec.structs.asdict(self.settings)
        domain_name, domain_class = find_domain(search_settings.pop("domain"))
        illuminate(
            build_domain(domain_class, search_settings.pop("options")),
            run_directory,
            name=domain_name,
            workers=workers,
            resume=(run_directory / SETTINGS_FILE).exists(),
            allow_code_change=True,
            allow_unused_settings=True,  # a study shares settings among conditions that read different ones
            **search_settings,
        )


Job = TrainingJob | IlluminationJob


def make_job(condition: Condition, seed: int) -> Job:
    """Return the run of `condition`, which an earlier release may have stored, with `seed`."""
    if "domain" in validate_stored_players(condition):
        return IlluminationJob(make_stored_settings(RunSettings, condition | {"seed": seed}))
    return TrainingJob(make_stored_settings(TrainSettings, condition | {"seed": seed}))


def list_packages(conditions: Iterable[Condition]) -> list[str]:
    """Return the distributions on whose versions the domains of `conditions` depend."""
    packages: dict[str, str] = {}
    for condition in conditions:
        if "domain" in condition:
            packages |= get_package_versions(_build_domain(condition))
    return list(packages)


def list_domain_references(condition: Condition) -> list[str]:
    """Return the code that a trusted condition's domain uses although no setting is a reference to it."""
    if "domain" not in condition:
        return []
    domain = _build_domain(condition)
    references = list(domain.code_references)
    if not is_reference(condition["domain"]):  # the name of a built-in or of an entry point
        references.append(get_import_reference(type(domain)))
    return references


def _build_domain(condition: Condition) -> Domain:
    _, domain_class = find_domain(validate_stored_players(condition)["domain"])
    return build_domain(domain_class, condition["options"])


def resolve_condition(requested: Mapping[str, Any]) -> Condition:
    """Validate the `requested` settings, and fill in those of the preset and the defaults."""
    values = dict(requested)
    preset = values.pop("preset", None)
    if "domain" in values:
        domain_name, domain_class = find_domain(str(values.pop("domain")))
        layers = [get_preset_settings(preset, domain_class.presets), values]
        domain, search_settings = build_domain_from_layers(domain_name, domain_class, layers)
        return convert_to_condition(make_run_settings(Search(domain, **search_settings), domain_name))
    return convert_to_condition(resolve_settings(merge_settings_layers([get_preset_settings(preset, PRESETS), values])))


def convert_to_condition(settings: msgspec.Struct) -> Condition:
    """Return `settings` as study.json stores them."""
    values = msgspec.json.decode(msgspec.json.encode(settings))
    return {name: value for name, value in values.items() if name != "seed"}


def normalize_condition(condition: Condition) -> Condition:
    """Return a stored condition with the settings that its release lacked."""
    return convert_to_condition(make_job(condition, 0).settings)


def is_finished(job: Job, run_directory: Path) -> bool:
    """Return whether `run_directory` has the job's results. It needs no checkpoint or settings file.

    Raises:
        InputError: If the results are those of other settings.
    """
    if not (run_directory / job.last_file).exists():
        return False
    result_settings = job.read_result_settings(run_directory)
    require_same_settings(result_settings, job.settings, job.budget, run_directory)
    return all(getattr(result_settings, name) == getattr(job.settings, name) for name in job.budget)


def is_pending(job: Job, run_directory: Path) -> bool:
    """Return whether the job has work left.

    Raises:
        InputError: If `run_directory` contains a run that cannot continue as this job.
    """
    if is_finished(job, run_directory):
        return False
    if (run_directory / job.last_file).exists():
        unit = job.budget[0]
        spent = getattr(job.read_result_settings(run_directory), unit)
        requested = getattr(job.settings, unit)
        if spent > requested:
            raise InputError(f"{run_directory} has already run {spent:,} {unit}, more than {requested:,}")
        if not (run_directory / CHECKPOINT_FILE).exists():
            raise InputError(f"{run_directory} ended at {spent:,} {unit} and has no {CHECKPOINT_FILE} to continue from")
    elif saved := read_run_settings(run_directory, GAME_SETTINGS_RULES):
        require_same_settings(make_stored_settings(type(job.settings), saved), job.settings, job.budget, run_directory)
    return True


def has_results(job: Job, run_directory: Path) -> bool:
    """Return whether `run_directory` has final results, or a checkpoint that the job would continue from."""
    return (run_directory / job.last_file).exists() or (run_directory / CHECKPOINT_FILE).exists()


def read_progress(job: Job, run_directory: Path) -> float:
    """Return the fraction of the budget of `job` that is spent, or 0 if the log in `run_directory` cannot be read."""
    try:
        log = read_table(run_directory / LOG_FILE, [job.progress_column, "seconds"])
    except InputError:
        return 0
    if isinstance(job, TrainingJob) and job.settings.minutes:
        return min(1, sum(log["seconds"]) / 60 / job.settings.minutes)
    return min(1, log[job.progress_column][-1] / getattr(job.settings, job.budget[0]))
