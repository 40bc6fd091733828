"""A complete search in one call, optionally stored in a run directory."""

import re
import time
from contextlib import nullcontext
from copy import deepcopy
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np

from evolution.qd.archives.cvt import CvtArchive
from evolution.qd.domain import Domain, has_override
from evolution.qd.elite_map import MAP_FILE, EliteMap
from evolution.qd.evaluator import Evaluator, get_domain_options, get_package_versions
from evolution.qd.figures.pictures import gallery, get_sketch_lines, render_picture
from evolution.qd.formats import (
    CHECKPOINT_FORMAT,
    CHECKPOINT_VERSION,
    make_checkpoint_migrations,
    migrate_checkpoint_arrays,
    migrate_log,
)
from evolution.qd.guards import is_unchecked
from evolution.qd.map_data import GENOMES_KEY, MapHeader
from evolution.qd.search import Search
from evolution.qd.settings import EMITTERS, RunSettings
from evolution.qd.validation import validate_results
from evolution.runs.checkpoint import CheckpointFormat, RunState
from evolution.runs.cluster import connect_cluster
from evolution.runs.directory import CHECKPOINT_FILE, LogRow
from evolution.runs.driver import Callback, Run, RunStatus, drive_run
from evolution.runs.settings_files import find_derived_values, read_run_settings
from evolution.runs.state_codec import encode_state_dict
from pacman_env.compiled.records import Array
from pacman_env.utils.errors import InputError, format_argument
from pacman_env.utils.files import AnyPath
from pacman_env.utils.fingerprint import Fingerprint, fingerprint_settings
from pacman_env.utils.plugins import get_import_reference, is_reference
from pacman_env.utils.provenance import get_provenance
from pacman_env.utils.seeds import SeedStream, generate_game_seeds, reseed_global_rngs, seed_global_rngs
from pacman_env.utils.threads import limit_threads

if TYPE_CHECKING:
    from matplotlib.figure import Figure

BUDGET_SETTINGS = ("evaluations",)
_LOG_INTERVAL_RATIO = 1.02  # the log's rows are spaced geometrically, so they do not depend on the budget
_DRY_RUN_PICTURE_SIZE = 32  # pixels


class CheckpointHeader(msgspec.Struct, kw_only=True):
    """The header of a run's checkpoint.

    Attributes:
        seconds: The wall time of the run so far.
        evaluating_seconds: The part of `seconds` that evaluations took.
        floor: The floor of the log's QD scores, or None for format version 1, which did not record it.
        packages: The versions of the distributions that the domain's scores depend on.
    """

    format: str = CHECKPOINT_FORMAT
    version: int = CHECKPOINT_VERSION
    settings: RunSettings
    log: list[LogRow]
    seconds: float
    evaluating_seconds: float
    floor: float | None
    packages: dict[str, str]


@dataclass(frozen=True, repr=False, eq=False)
class Illumination:
    """The result of `illuminate`.

    Attributes:
        map: The final map.
        log: The rows of log.csv. The last row describes `map`.
        domain: The domain that was searched.
    """

    map: EliteMap
    log: list[LogRow]
    domain: Domain

    def figures(self) -> dict[str, Figure]:
        """Plot the result.

        Returns:
            Matplotlib figures by name: "heatmap" and "progress"; "cells" if the cells have names; and "gallery" if the
            domain has pictures.
        """
        from evolution.qd.figures.plots import progress_curves, ranked_scores

        header = self.map.header
        figures = {"heatmap": self.map.heat_map(), "progress": progress_curves(self.log, header.score_name)}
        if header.cell_names:
            figures["cells"] = ranked_scores({self.map.title: self.map})
        if has_override(self.domain, "picture") and self.map.elites.size:
            figures["gallery"] = gallery(self.domain, self.map)
        return figures

    def __repr__(self) -> str:
        return f"<Illumination of {self.map.title}: {self.map}>"

    def _repr_html_(self) -> str:
        return self.map._repr_html_()


def illuminate(
    domain: Domain,
    out: AnyPath | None = None,
    *,
    name: str | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    resume: bool = False,
    allow_code_change: bool = False,
    allow_unused_settings: bool = False,
    progress: bool = False,
    callback: Callback | None = None,
    **settings: Any,
) -> Illumination:
    """Run a search on a domain until its evaluation budget is spent.

        result = illuminate(Sphere(), emitter=["gaussian", "iso-line"], evaluations=100_000)

    Args:
        domain: The problem to map.
        out: The run directory, or None to store nothing.
        name: The name by which commands find the domain. With a name, worker processes build the domain from its
            options; with None, they receive a copy.
        workers: The number of cores that evaluate (default: all). It does not change the result.
        scheduler: The address of a Dask scheduler to evaluate on.
        resume: Whether to continue the run in `out`.
        allow_code_change: Whether to resume although the code of the domain, an emitter or the archive has changed.
        allow_unused_settings: Whether to accept settings that this search never reads, as when several algorithms
            are compared with one set of settings.
        progress: Whether to show a progress bar.
        callback: Called after each batch with a row like those of the log, whose attribute `run` has the `search`.
        **settings: The fields of `SearchSettings`, as `Search` accepts them.

    Returns:
        The map, the log and the domain.

    Raises:
        InputError: A setting is invalid or unused, `out` cannot be used, or the run in it cannot resume.
        UserCodeError: The domain, an emitter or the archive raised an exception.
    """
    resumed_directory = Path(out) if out and resume else None
    seed_stream = f"{SeedStream.SEARCH} {settings.get('seed', 0)}"
    # The matrices are small, and multithreaded BLAS would change the last bits of their products.
    with seed_global_rngs(0, seed_stream), limit_threads(blas_only=True):
        search = Search(domain, **settings)
        run_settings = make_run_settings(search, _resolve_domain_name(domain, name, resumed_directory))
        if not (resumed_directory or allow_unused_settings):
            _reject_unused_settings(search)
        has_checkpoint = resumed_directory and (resumed_directory / CHECKPOINT_FILE).exists()
        if not has_checkpoint and len(search.queued_genomes) > run_settings.evaluations:
            raise InputError(
                f"{format_argument('evaluations', run_settings.evaluations)} is too small for the "
                f"{len(search.queued_genomes):,} genomes of start_from"
            )
        with (
            connect_cluster(scheduler, get_package_versions(domain)) if scheduler else nullcontext() as cluster,
            Evaluator(domain, search.archive.width, workers, rebuild=name is not None, cluster=cluster) as evaluator,
        ):
            _check_with_dry_run(search, settings, evaluator, needs_checkpoints=out is not None)
            run = _IlluminationRun(search, evaluator, run_settings)
            with limit_threads(blas_only=True):  # the dry run may have loaded another BLAS, such as SciPy's
                drive_run(
                    run, out, resume=resume, allow_code_change=allow_code_change, progress=progress, callback=callback
                )
    return Illumination(run.map, run.log, domain)


def make_run_settings(search: Search, domain_name: str) -> RunSettings:
    """Return the settings that a run of `search` stores, with `domain_name` and the domain's options."""
    options = {name: value for name, value in get_domain_options(search.domain).items() if value is not None}
    return RunSettings(domain=domain_name, options=options, **msgspec.structs.asdict(search.settings))


def map_of(search: Search, name: str | None = None) -> EliteMap:
    """Return a copy of a search's current map.

    Args:
        search: The search.
        name: The name by which commands find the domain, or None for a reference to its class.
    """
    domain_name = _resolve_domain_name(search.domain, name, None)
    return _build_map(search, make_run_settings(search, domain_name))


def _build_map(search: Search, settings: RunSettings) -> EliteMap:
    archive = search.archive
    packages = get_package_versions(search.domain)
    header = MapHeader(
        settings=settings,
        evaluations=search.evaluations,
        score_name=str(search.domain.score_name),
        floor=archive.floor,
        features=archive.features,
        shape=tuple(map(int, archive.shape)),
        cell_count=int(archive.cell_count),
        cell_names=list(archive.cell_names),
        packages=packages,
        provenance=get_provenance(packages),
    )
    order = np.argsort(archive.cells)
    elites = archive.elites.take(order)
    return EliteMap(
        header=header,
        elites=elites,
        cells=archive.cells[order],
        stored_genomes=encode_state_dict({GENOMES_KEY: elites.genomes}, search.space.examples),
        ancestry=search.prune_ancestry(),
        centroids=archive.centroids if isinstance(archive, CvtArchive) else None,
        raster=archive.compute_raster(),
    )


def _resolve_domain_name(domain: Domain, requested_name: str | None, resumed_directory: Path | None) -> str:
    """A resumed run keeps its stored name, since one class has several: in a script, by file, or built in."""
    stored_name = ""
    if resumed_directory:
        stored_name = str(read_run_settings(resumed_directory, domain.settings_rules).get("domain"))
    stored_class_name = re.sub(r".*[:.]|_\d+$|\W", "", stored_name)
    if stored_class_name.lower() == type(domain).__name__.lower():
        return stored_name
    return requested_name or get_import_reference(type(domain))


def _reject_unused_settings(search: Search) -> None:
    unused_names = search.find_unused_settings()
    if not unused_names:
        return
    settings = search.settings
    argument = format_argument(unused_names[0], getattr(settings, unused_names[0]))
    emitters = "no emitter" if settings.algorithm == "random" else f"the emitter {', '.join(settings.emitters)}"
    noise = "noisy" if search.reevaluator else "noise-free"
    raise InputError(
        f"{argument} has no effect on the algorithm {settings.algorithm} with {emitters}, "
        f"the archive {settings.archive} and a {noise} domain; omit it"
    )


def _check_with_dry_run(
    search: Search, settings: dict[str, Any], evaluator: Evaluator, *, needs_checkpoints: bool
) -> None:
    """Run each step of `search` on two discarded genomes, so that an error costs none of the budget.

    It also loads the compiled code, so that the log's times measure the search alone. An emitter that learns only
    supplies initial solutions, since its `ask` must be followed by a `tell` with the results of a full generation.
    """
    domain = search.domain
    genome_count = 2  # an initial solution, then its child
    initial_count = genome_count if search.emitters[0].learns else 0
    trial_search = Search(domain, **settings | {"initial": initial_count, "start_from": ()})
    examples = trial_search.space.examples
    example = trial_search.space.clip(examples[:1].copy())
    evaluator.serialize_if_history_dependent(example, generate_game_seeds(0, SeedStream.HISTORY, 1))
    for _ in range(genome_count):
        genomes = trial_search.ask_without_copy(1)
        trial_search.tell(*evaluator(genomes, trial_search.seeds(1)))
    if needs_checkpoints:
        trial_search.state()
    encode_state_dict({"the domain's genomes": np.concatenate([examples, genomes])}, examples)
    get_package_versions(domain)
    trial_search.archive.compute_raster()
    if not is_unchecked(domain.picture):
        render_picture(domain, genomes[0], _DRY_RUN_PICTURE_SIZE)
    if not is_unchecked(domain.sketch):
        get_sketch_lines(domain, genomes[0])


class _Stage(IntEnum):
    """The points of a run at which the global RNGs are reseeded. The values are part of the seeds."""

    ASK = 0
    TELL = 1
    FINAL_EVALUATION = 2
    PACKAGE_CHANGE = 3


class _IlluminationRun(Run):
    """Adapts a `Search` to the run driver."""

    budget_settings = BUDGET_SETTINGS
    map: EliteMap

    def __init__(self, search: Search, evaluator: Evaluator, settings: RunSettings) -> None:
        self.search = search
        self.evaluator = evaluator
        self.log = []
        self.settings_rules = search.domain.settings_rules
        migrations = make_checkpoint_migrations(self.settings_rules)
        self.checkpoint_format = CheckpointFormat(CheckpointHeader, CHECKPOINT_FORMAT, CHECKPOINT_VERSION, migrations)
        self._settings = settings
        self._start_time = time.perf_counter()
        self._evaluating_seconds = 0.0
        self._log_floor = search.archive.floor
        # Emitters are identified by name, since a user's function is wrapped in the unchecked class `Variation`.
        has_custom_emitter = not set(settings.emitters) <= EMITTERS.keys()
        are_others_unchecked = is_unchecked(search.domain) and is_unchecked(search.archive)
        self._may_use_global_rngs = has_custom_emitter or not are_others_unchecked

    @property
    def settings(self) -> RunSettings:
        """A copy of the settings, so that a callback cannot change what the run stores."""
        return deepcopy(self._settings)

    def has_budget(self) -> bool:
        return self.search.evaluations + self.search.batch_size <= self._settings.evaluations

    def advance(self) -> None:
        self._run_batch(None)
        if not self.log or self.search.evaluations >= self.log[-1]["evaluations"] * _LOG_INTERVAL_RATIO:
            self._append_log_row()

    def get_status(self) -> RunStatus:
        note = "{elites:,} elites, best {best:.5g}".format(**self.log[-1]) if self.log else ""
        return RunStatus(self.search.evaluations, self._settings.evaluations, "evaluations", note)

    def state_dict(self) -> RunState:
        header = CheckpointHeader(
            settings=self._settings,
            log=self.log,
            seconds=time.perf_counter() - self._start_time,
            evaluating_seconds=self._evaluating_seconds,
            floor=self._log_floor,
            packages=get_package_versions(self.search.domain),
        )
        return RunState(header, self.search.state())

    def load_state_dict(self, state: RunState) -> None:
        search = self.search
        header: CheckpointHeader = state.header
        initial_floor = search.archive.floor
        search.restore(migrate_checkpoint_arrays(state.arrays, initial_floor))
        if search.evaluations > self._settings.evaluations:
            raise InputError(
                f"the run has already made {search.evaluations:,} evaluations, "
                f"more than the budget of {self._settings.evaluations:,}"
            )
        self._log_floor = initial_floor if header.floor is None else header.floor
        self.log = migrate_log(header.log, self._log_floor)
        self._evaluating_seconds = header.evaluating_seconds
        self._start_time = time.perf_counter() - header.seconds
        if header.packages != get_package_versions(search.domain) and not search.reevaluator:
            # Scores from another version of a simulator are not comparable with new ones.
            self._reseed_global_rngs(_Stage.PACKAGE_CHANGE)
            search.reevaluate_elites(
                lambda genomes: self._evaluate(genomes, generate_game_seeds(0, SeedStream.REEVALUATION, len(genomes)))
            )

    def compute_results(self) -> bool:
        """The final partial batch runs after the last checkpoint, so a run resumed with a larger budget omits it."""
        search = self.search
        budget = self._settings.evaluations
        has_partial_batch = search.evaluations < budget
        while search.evaluations < budget:
            self._run_batch(budget - search.evaluations)
        search.discard_partial_generations()
        self._reseed_global_rngs(_Stage.FINAL_EVALUATION)
        if search.reevaluator:
            search.reevaluator.finalize(lambda genomes: self._evaluate(genomes, search.seeds(len(genomes))))
        self.log = [row for row in self.log if row["evaluations"] < budget]
        self._append_log_row()
        self.map = _build_map(search, self.settings)
        return has_partial_batch

    def write_results(self, run_directory: Path) -> None:
        self.map.save(run_directory / MAP_FILE)

    def get_code_checksums(self, run_directory: Path) -> Fingerprint:
        domain = self.search.domain
        references = list(domain.code_references)
        if not is_reference(self._settings.domain):  # the name of an entry point
            references.append(get_import_reference(type(domain)))
        return fingerprint_settings([msgspec.to_builtins(self._settings), references], excluded=[run_directory])

    def get_packages(self) -> list[str]:
        return list(get_package_versions(self.search.domain))

    def get_derived_settings(self) -> dict[str, Any]:
        if not self._settings.options:
            return {}
        return {"options": find_derived_values(self.search.domain.options)}

    def get_log_row(self) -> LogRow:
        archive = self.search.archive
        scores = archive.elites.scores if archive.size else np.array([archive.floor])
        return {
            "evaluations": self.search.evaluations,
            "qd_score": archive.qd_score,
            "filled": archive.size / archive.cell_count,
            "elites": archive.size,
            "best": float(scores.max()),
            "median": float(np.median(scores)),
            "mean": float(scores.mean()),
            "out_of_range": self.search.out_of_range,
            "seconds": round(time.perf_counter() - self._start_time, 4),
            "evaluating_seconds": round(self._evaluating_seconds, 4),
        }

    def _run_batch(self, limit: int | None) -> None:
        search = self.search
        self._reseed_global_rngs(_Stage.ASK)
        genomes = search.ask_without_copy(limit)
        start_time = time.perf_counter()
        results = self.evaluator(genomes, search.seeds(len(genomes)))
        self._evaluating_seconds += time.perf_counter() - start_time
        if self.evaluator.is_chunked:
            self._reseed_global_rngs(_Stage.TELL)
        search.tell(*results)

    def _reseed_global_rngs(self, stage: _Stage) -> None:
        """User code may draw from the global RNGs, whose state is in no checkpoint and depends on the workers."""
        if self._may_use_global_rngs:
            reseed_global_rngs((self._settings.seed + 1) << 64 | stage << 62 | self.search.evaluations)

    def _evaluate(self, genomes: Array, seeds: Array) -> tuple[Array, Array]:
        start_time = time.perf_counter()
        results = validate_results(self.evaluator(genomes, seeds), len(genomes), self.search.archive.width)
        self._evaluating_seconds += time.perf_counter() - start_time
        return results

    def _append_log_row(self) -> None:
        """Append a row, and recompute the earlier QD scores if the floor has dropped.

        A floor drops to the lowest score that any elite has ever had, so no earlier elite is below it.
        """
        floor = self.search.archive.floor
        if floor != self._log_floor:
            self.log = [row | {"qd_score": (row["mean"] - floor) * row["elites"]} for row in self.log]
            self._log_floor = floor
        self.log.append(self.get_log_row())
