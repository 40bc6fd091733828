"""The settings of a search."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta
from msgspec.structs import force_setattr

from pacman_env.utils.errors import InputError, validate_choice
from pacman_env.utils.plugins import is_reference
from pacman_env.utils.seeds import Seed

BASELINES = ("random", "ea", "ea-diversity", "novelty")
ALGORITHMS = ("map-elites", *BASELINES)
EMITTERS = {
    "domain": "evolution.qd.emitters.variation:Variation",
    "gaussian": "evolution.qd.emitters.variation:Gaussian",
    "iso-line": "evolution.qd.emitters.variation:IsoLine",
    "cma-mae": "evolution.qd.emitters.cma_mae:CmaMae",
    "es": "evolution.qd.emitters.strategy:EvolutionStrategy",
}
SELF_SELECTING_EMITTERS = ("cma-mae", "es")  # they select their own parents
ARCHIVES = {
    "grid": "evolution.qd.archives.grid:GridArchive",
    "cvt": "evolution.qd.archives.cvt:CvtArchive",
    "every-cell": "evolution.qd.archives.grid:EveryCellArchive",
}
EMITTER_HELP = f"{', '.join(EMITTERS)}, or a module:name reference; several emitters divide each batch evenly"
MAX_BATCH = 100_000

Count = Annotated[int, Meta(ge=1, le=10**12)]


class SearchSettings(msgspec.Struct, kw_only=True, frozen=True, forbid_unknown_fields=True):
    """The keyword arguments of `illuminate` and `Search`, which are also the flags of the commands.

    A domain's `defaults` override the defaults here. `evolution.illuminate DOMAIN --help` describes each field.
    """

    evaluations: Annotated[int, Meta(ge=1, le=10**12, description="the evaluation budget")] = 100_000
    algorithm: Annotated[str, Meta(description=", ".join(ALGORITHMS))] = "map-elites"
    emitter: Annotated[str | tuple[str, ...], Meta(description=EMITTER_HELP)] = "gaussian"
    archive: Annotated[str, Meta(description=f"{', '.join(ARCHIVES)}, or a module:name reference")] = "grid"
    cells: Annotated[
        tuple[Count, ...], Meta(description="the number of cells along each feature of a grid, or in total for a CVT")
    ] = ()
    subdivide_at: Annotated[
        tuple[Count, ...], Meta(description="evaluation counts at which a grid's resolution doubles along each feature")
    ] = ()
    start_from: Annotated[
        tuple[str, ...], Meta(description="genomes to evaluate first: maps, exported elites or module:name references")
    ] = ()
    initial: Annotated[
        int, Meta(ge=0, le=10**12, description="the number of initial random genomes, rounded up to full batches")
    ] = 0
    batch: Annotated[
        int, Meta(ge=1, le=MAX_BATCH, description="the batch size, which is also the baselines' population size")
    ] = 200
    sigma: Annotated[
        float, Meta(gt=0, le=1e9, description="the step size (standard deviation) of every emitter except domain")
    ] = 0.1
    line_sigma: Annotated[
        float, Meta(ge=0, le=1e9, description="iso-line: the standard deviation of the step toward a second elite")
    ] = 0.2
    instances: Annotated[
        int, Meta(ge=1, le=1_000, description="cma-mae and es: the number of instances that divide a batch")
    ] = 5
    learning_rate: Annotated[
        float, Meta(ge=0, le=1, description="cma-mae: the archive learning rate (alpha) of the thresholds")
    ] = 0.01
    neighbours: Annotated[int, Meta(ge=1, le=1_000, description="novelty: the number of nearest neighbors (k)")] = 15
    local_competition: Annotated[
        bool, Meta(description="novelty: whether outscoring the nearest neighbors is a second objective")
    ] = True
    repeats: Annotated[
        int,
        Meta(ge=1, le=1_000, description="noisy domains: the number of reevaluations before a child enters the map"),
    ] = 4
    seed: Seed = 0

    def __post_init__(self) -> None:
        force_setattr(self, "algorithm", validate_choice(self.algorithm, ALGORITHMS, "algorithm"))
        emitters = tuple(_normalize_name(name, EMITTERS, "emitter") for name in self.emitters)
        if not emitters:
            raise InputError("emitter is an empty list, but a search needs at least one emitter")
        force_setattr(self, "emitter", emitters[0] if len(emitters) == 1 else emitters)
        force_setattr(self, "archive", _normalize_name(self.archive, ARCHIVES, "archive"))
        if self.subdivide_at and self.archive != "grid":
            raise InputError(f"subdivide_at requires the archive grid, not {self.archive}")

    @property
    def emitters(self) -> tuple[str, ...]:
        """The name or reference of each emitter."""
        return (self.emitter,) if isinstance(self.emitter, str) else self.emitter


class RunSettings(SearchSettings, kw_only=True, frozen=True):
    """The content of a run's settings.toml: the search's settings, and the domain's name and options."""

    domain: str
    options: dict[str, Any] = {}


def make_path_resolver(*path_options: str) -> Callable[[Path, str, Any], Any]:
    """Return a `SettingsRules.resolve_path` for which `start_from` and the domain's `path_options` may name files."""
    path_settings = ("start_from", *path_options)

    def resolve_path(directory: Path, setting: str, value: Any) -> Any:
        if setting not in path_settings or not isinstance(value, str) or not value or directory == Path():
            return value
        is_path = os.path.exists(directory / value)  # noqa: PTH110 - the text may be too long for a file name
        return str(directory / value) if is_path else value

    return resolve_path


def _normalize_name(name: str, built_ins: dict[str, str], setting: str) -> str:
    """Return the short name of a built-in emitter or archive, or any other reference unchanged."""
    if not is_reference(name):
        return validate_choice(name, built_ins, setting)
    short_names = {reference: short_name for short_name, reference in built_ins.items()}
    return short_names.get(name, name)
