"""The definition of a study: named conditions, expanded from a study file's grids, with seeds and test games."""

import itertools
import math
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from evolution.modular.settings_rules import GAME_SETTINGS_RULES
from evolution.runs.settings_files import read_settings_file
from evolution.studies.condition_names import contains_budget, make_condition_name, match_previous_names
from evolution.studies.formats import STUDY_FILE, STUDY_FORMAT, STUDY_MIGRATIONS, STUDY_VERSION
from evolution.studies.jobs import Condition, normalize_condition, resolve_condition
from evolution.studies.scoring import resolve_test_game
from pacman_env.utils.errors import InputError
from pacman_env.utils.files import MEGABYTE, AnyPath, prefix_errors, read_versioned, write_file
from pacman_env.utils.player_spec import PlayerKind, parse_player_spec
from pacman_env.utils.plugins import get_import_reference, map_references
from pacman_env.utils.seeds import Seed
from pacman_env.utils.settings import make_settings, normalize_keys, to_builtin_value

PRESETS = {"paper": Path(__file__).with_name("paper.toml")}
MAX_CONDITIONS = 1_000
MAX_RUNS = 100_000
DEFAULT_SEED_COUNT = 10
_MAX_NAMES_IN_REPR = 12

Seeds = Annotated[list[Seed], Meta(min_length=1)]
DirectoryName = Annotated[str, Meta(pattern=r"^\w[\w.-]*$", max_length=120)]


class Study(msgspec.Struct, kw_only=True):
    """The runs of a study, as `make_study` and `load_study` return them and study.json stores them.

    Attributes:
        seeds: The seeds that each condition runs with.
        conditions: Every setting except the seed, by the name of the condition's directory.
        own_seeds: The seeds of the conditions that do not use `seeds`.
        tests: By name, the settings in which each test game differs from a champion's training game.
    """

    format: str = STUDY_FORMAT
    version: int = STUDY_VERSION
    seeds: Seeds
    conditions: Annotated[dict[DirectoryName, Condition], Meta(min_length=1)]
    own_seeds: dict[str, Seeds] = {}
    tests: dict[str, dict[str, Any]] = {}

    def __post_init__(self) -> None:
        if self.size > MAX_RUNS:
            raise InputError(f"conditions times seeds is {self.size:,}, over the limit of {MAX_RUNS:,} runs")
        if len({"domain" in condition for condition in self.conditions.values()}) > 1:
            raise InputError("a study is of training or of MAP-Elites, so every condition needs a domain, or none")
        if self.tests and not self.is_training:
            raise InputError("tests are games for the champions of a training study, but this study has a domain")

    def __repr__(self) -> str:
        names = list(self.conditions)[:_MAX_NAMES_IN_REPR]
        if len(names) < len(self.conditions):
            names.append("...")
        return f"<Study of {self.size:,} runs: {', '.join(names)}>"

    @property
    def size(self) -> int:
        """The number of runs."""
        return sum(len(self.own_seeds.get(name, self.seeds)) for name in self.conditions)

    @property
    def is_training(self) -> bool:
        """Whether the runs train agents, as opposed to running MAP-Elites."""
        return "domain" not in next(iter(self.conditions.values()))

    def iter_runs(self, study_directory: Path) -> Iterator[tuple[str, int, Path]]:
        """List the runs seed by seed, so that an interrupted study is balanced among its conditions.

        Args:
            study_directory: The study's directory.

        Yields:
            Each run's condition name, seed and directory.
        """
        seed_lists = [self.own_seeds.get(name, self.seeds) for name in self.conditions]
        for seeds in itertools.zip_longest(*seed_lists):
            for name, seed in zip(self.conditions, seeds, strict=True):
                if seed is not None:
                    yield name, seed, study_directory / name / f"seed-{seed}"

    def save(self, study_directory: AnyPath) -> None:
        """Write study.json into `study_directory`."""
        write_file(Path(study_directory, STUDY_FILE), msgspec.json.format(msgspec.json.encode(self), indent=1) + b"\n")


class _SeedSetting(msgspec.Struct):
    seeds: Annotated[int, Meta(ge=1, le=MAX_RUNS)] | Seeds


def make_study(**settings: Any) -> Study:
    """Create a study from the keys of a study file.

        study = make_study(seeds=5, generations=20, grid={"method": ["1M", "2M"]}, tests={"unseen": {"mazes": "4"}})

    Args:
        **settings: `seeds`, `grid`, `tests`, and the settings that all runs share. A function or class is accepted
            wherever a file has a reference.

    Returns:
        The study, with every condition validated.

    Raises:
        InputError: If a setting or the grid is invalid.
    """
    return _expand_study(settings, {})


def load_study(path: AnyPath, **changes: Any) -> Study:
    """Read a study file.

    Args:
        path: The TOML file. The paths in it are relative to its directory.
        **changes: Values that override its `seeds` or its shared settings.

    Returns:
        The study, with every condition validated.

    Raises:
        InputError: If the file cannot be read or is invalid, or if its grid varies a setting in `changes`.
    """
    settings = read_settings_file(path, GAME_SETTINGS_RULES)
    with prefix_errors(path):
        return _expand_study(settings, changes)


def saved_study(study_directory: AnyPath) -> Study | None:
    """Read the study that last ran in a directory, without loading any of its code.

    Args:
        study_directory: The study's directory.

    Returns:
        The study, or None if the directory has no study.json.

    Raises:
        InputError: If study.json is corrupt or is of a later format version.
    """
    path = Path(study_directory, STUDY_FILE)
    if not path.exists():
        return None
    return read_versioned(path, Study, STUDY_FORMAT, STUDY_VERSION, 200 * MEGABYTE, STUDY_MIGRATIONS)


def override_study(study: Study, seeds: object = None, **budget: Any) -> Study:
    """Change the seeds or the budget of a stored study.

    Args:
        study: The study.
        seeds: A count or a list of seeds for all conditions, or None to keep the study's.
        **budget: New values of `generations` or `evaluations`.

    Returns:
        The changed copy.

    Raises:
        InputError: If `seeds` is invalid, or `budget` is set although the grid varies it.
    """
    if budget and any(map(contains_budget, study.conditions)):
        raise InputError(f"the grid varies the budget, so change {next(iter(budget))} in the study's file")
    conditions = {name: normalize_condition(condition | budget) for name, condition in study.conditions.items()}
    if seeds is None:
        return msgspec.structs.replace(study, conditions=conditions)
    return Study(seeds=_parse_seeds(seeds), conditions=conditions, tests=study.tests)


def reuse_condition_names(study: Study, previous_study: Study) -> Study:
    """Return `study` with the names that its conditions have in `previous_study`.

    Each condition thus keeps its directory when the grid is rewritten or a shared budget grows.
    """
    new_names = match_previous_names(study.conditions, previous_study.conditions)
    if len(set(new_names.values())) < len(new_names):
        return study
    return msgspec.structs.replace(
        study,
        conditions={new_names[name]: condition for name, condition in study.conditions.items()},
        own_seeds={new_names[name]: seeds for name, seeds in study.own_seeds.items() if name in new_names},
    )


def _expand_study(settings: Mapping[str, Any], changes: Mapping[str, Any]) -> Study:
    shared = map_references(_locate_reference, to_builtin_value(normalize_keys(settings) | normalize_keys(changes)))
    shared_seeds = _parse_seeds(shared.pop("seeds", DEFAULT_SEED_COUNT))
    tests = _parse_tests(shared.pop("tests", {}))
    cells = _expand_grids(shared.pop("grid", {}))
    conditions: dict[str, Condition] = {}
    seeds: dict[str, list[int]] = {}
    for cell, grid_seeds in cells:
        if conflicts := cell.keys() & changes.keys():
            raise InputError(f"the grid varies {conflicts.pop()}, so it cannot be set for all conditions")
        condition = resolve_condition(_merge_settings(shared, cell))
        name = next((name for name in conditions if conditions[name] == condition), None)
        if name is None:
            name = make_condition_name(cell, condition, conditions)
        cell_seeds = shared_seeds if grid_seeds is None or "seeds" in changes else _parse_seeds(grid_seeds)
        conditions[name] = condition
        seeds[name] = list(dict.fromkeys(seeds.get(name, []) + cell_seeds))
    own_seeds = {name: condition_seeds for name, condition_seeds in seeds.items() if condition_seeds != shared_seeds}
    return Study(seeds=shared_seeds, conditions=conditions, own_seeds=own_seeds, tests=tests)


def _merge_settings(shared: dict[str, Any], cell: dict[str, Any]) -> dict[str, Any]:
    """Override the shared settings with a cell's. Tables, such as `parameters`, are merged entry by entry."""
    merged = shared | cell
    if "seed" in merged:
        raise InputError("a study has seeds, not seed; write a count (seeds = 5) or a list (seeds = [3, 7])")
    for name, value in cell.items():
        if isinstance(value, dict) and isinstance(shared.get(name), dict):
            merged[name] = shared[name] | value
    return merged


def _locate_reference(reference: str) -> str:
    is_built_in = parse_player_spec(reference).kind is PlayerKind.BUILT_IN  # builtin:name has a reference's form
    return reference if is_built_in else get_import_reference(reference)


def _parse_seeds(raw_value: object) -> list[int]:
    """Convert a list of seeds, or a count that stands for the seeds from 1, to a list without duplicates."""
    seeds = make_settings(_SeedSetting, {"seeds": raw_value}).seeds
    return list(dict.fromkeys(seeds) if isinstance(seeds, list) else range(1, seeds + 1))


def _parse_tests(tables: Any) -> dict[str, dict[str, Any]]:
    if not isinstance(tables, dict) or not all(isinstance(table, dict) for table in tables.values()):
        raise InputError(f"tests must contain a named table per game, such as [tests.unseen], not {tables!r:.60}")
    tests = {}
    for name, table in tables.items():
        with prefix_errors(f"test {name}"):
            tests[name] = resolve_test_game(normalize_keys(table))
    return tests


def _expand_grids(grids: Any) -> list[tuple[dict[str, Any], object]]:
    """Return every combination within each grid, with that grid's seeds or None."""
    tables = grids if isinstance(grids, list) else [grids]
    if not tables or not all(isinstance(table, dict) for table in tables):
        raise InputError(f"grid must be a table of lists, written under [grid] or [[grid]], not {grids!r:.60}")
    cells: list[tuple[dict[str, Any], object]] = []
    for table in map(normalize_keys, tables):
        seeds = table.pop("seeds", None)
        cells += [(cell, seeds) for cell in _list_combinations(table, MAX_CONDITIONS - len(cells))]
    return cells


def _list_combinations(table: Mapping[str, Any], max_count: int) -> list[dict[str, Any]]:
    """A single value counts as a list of one, and a table, such as `parameters`, as a nested grid."""
    axes = {}
    for name, value in table.items():
        if isinstance(value, dict):
            axes[name] = _list_combinations(value, max_count)
        else:
            axes[name] = value if isinstance(value, list) else [value]
        if not axes[name]:
            raise InputError(f"the grid has an empty list for {name}, expected at least one value")
    if math.prod(map(len, axes.values())) > max_count:
        raise InputError(f"the grid is over the limit of {MAX_CONDITIONS:,} conditions")
    return [dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values())]
