"""Which training runs can be compared with each other, and the rank tests between them."""

from collections.abc import Callable, Iterator
from operator import attrgetter

from evolution.runs.settings_files import find_derived_values
from evolution.studies.groups import Conditions, Groups, group_conditions
from evolution.studies.jobs import Condition, make_job
from evolution.studies.page import Table
from evolution.studies.scoring import get_evaluation_game
from evolution.studies.statistics import tabulate_kruskal_wallis, tabulate_mann_whitney
from evolution.studies.training_runs import MULTITASK, ONE_MODULE, PREFERENCE, TrainingRun

_MODULAR = "modular"
_LURING = "luring"
_NOT_LURING = "not luring"
_CLAIMS = [(_MODULAR, ONE_MODULE), (PREFERENCE, MULTITASK), (_LURING, _NOT_LURING)]


def group_by_game(
    conditions: Conditions[TrainingRun], get_extra_settings: Callable[[TrainingRun], Condition] = lambda _run: {}
) -> Groups[TrainingRun]:
    """Group the conditions that have the same evaluation game and the same result of `get_extra_settings`."""
    settings = {
        name: get_evaluation_game(runs[0].condition) | get_extra_settings(runs[0]) for name, runs in conditions.items()
    }
    setting_names = dict.fromkeys(name for condition in settings.values() for name in condition)
    return group_conditions(conditions, settings, list(setting_names))


def get_training_opponents(run: TrainingRun) -> Condition:
    """Return the settings that name a run's opponents in training."""
    side = run.condition["side"]
    opponents = {}
    if side != "ghosts":
        opponents["ghosts"] = run.condition["ghosts"]
    if side != "pacman":
        opponents["side"] = side
        opponents["against"] = run.condition["against"]
    return opponents


def compare_groups(
    groups: Groups[TrainingRun], measure: str, get_value: Callable[[TrainingRun], float]
) -> tuple[Table, Table]:
    """Return the Kruskal-Wallis table and the Mann-Whitney table of one measure, tested within each of the `groups`.

    `get_value` returns the value of a run, and `measure` is its name in the tables.
    """
    overall_rows: Table = []
    pair_rows: Table = []
    for title, conditions in groups.items():
        samples = {name: [get_value(run) for run in runs] for name, runs in conditions.items()}
        overall_rows += [{"game": title, "measure": measure} | row for row in tabulate_kruskal_wallis(samples)]
        pair_rows += [{"measure": measure} | row for row in tabulate_mann_whitney(samples)]
    return overall_rows, pair_rows


def compare_conditions(conditions: Conditions[TrainingRun]) -> dict[str, Table]:
    """Return the tables of tests between conditions, on the evaluation scores and on the best parents."""
    score_overall, score_pairs = compare_groups(group_by_game(conditions), "fresh score", attrgetter("score"))
    parent_groups = group_by_game(conditions, _get_selection_bias_settings)
    parent_overall, parent_pairs = compare_groups(parent_groups, "best parent", attrgetter("best_parent"))
    return {"kruskal-wallis": score_overall + parent_overall, "mann-whitney": score_pairs + parent_pairs}


def compare_families(conditions: Conditions[TrainingRun]) -> Table:
    """Test the papers' three claims, on scores that are pooled over the conditions that differ only in method."""
    family_conditions = {name: runs for name, runs in conditions.items() if runs[0].family}
    rows: Table = []
    for title, group in group_by_game(family_conditions, _get_settings_except_method).items():
        samples: dict[str, list[float]] = {name: [] for claim in _CLAIMS for name in claim}
        for runs in group.values():
            for run in runs:
                for name in _list_pools(run):
                    samples[name].append(run.score)
        rows += [{"game": title} | row for row in tabulate_mann_whitney(samples, _CLAIMS)]
    return rows


def _get_selection_bias_settings(run: TrainingRun) -> Condition:
    """The best parent is the maximum of noisy means, so its upward bias depends on these settings."""
    method = "MM-NEAT" if run.family else run.condition["method"]
    sample_sizes = {name: run.condition[name] for name in ("population", "games")}
    return {"method": method} | get_training_opponents(run) | sample_sizes


def _get_settings_except_method(run: TrainingRun) -> Condition:
    method_settings = {"method", "module_rules", *find_derived_values(make_job(run.condition, run.seed).settings)}
    return {name: value for name, value in run.condition.items() if name not in method_settings}


def _list_pools(run: TrainingRun) -> Iterator[str]:
    yield str(run.family)
    yield _LURING if run.is_luring else _NOT_LURING
    if run.family != ONE_MODULE:
        yield _MODULAR
