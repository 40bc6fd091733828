"""The descriptive tables of a report on training runs."""

from collections.abc import Iterator
from statistics import fmean

from agents.networks.roles import module_roles
from evolution.studies.groups import Conditions
from evolution.studies.page import Table
from evolution.studies.training_runs import TrainingRun
from pacman_env.utils.errors import InputError
from pacman_env.utils.statistics import compute_margin_95


def tabulate_conditions(conditions: Conditions[TrainingRun]) -> Table:
    """Return a row of means over runs for each of the `conditions`."""
    rows = []
    for name, runs in conditions.items():
        scores = [run.score for run in runs]
        best_parents = [run.best_parent for run in runs]
        rows.append(
            {
                "condition": name,
                "runs": len(runs),
                "fresh_score": fmean(scores),
                "fresh_margin": compute_margin_95(scores),
                "highest": max(scores),
                "best_parent": fmean(best_parents),
                "best_parent_margin": compute_margin_95(best_parents),
                "ghosts_per_power_pill": fmean(run.ghosts_per_power_pill for run in runs),
                "luring_runs": sum(run.is_luring for run in runs) if runs[0].family else None,
                "thrashing_rate": fmean(run.evaluation.thrashing_rate for run in runs),
            }
        )
    return rows


def tabulate_learning_curves(conditions: Conditions[TrainingRun]) -> Table:
    """Return a row for each of the `conditions` and each generation that all its runs reached."""
    rows = []
    for name, runs in conditions.items():
        scores_by_generation = zip(*(run.log["best_score"] for run in runs), strict=False)
        for generation, scores in enumerate(scores_by_generation, 1):
            margin = compute_margin_95(scores)
            rows.append(
                {
                    "condition": name,
                    "generation": generation,
                    "best_parent": round(fmean(scores), 1),
                    "margin": None if margin is None else round(margin, 1),
                }
            )
    return rows


def tabulate_runs(conditions: Conditions[TrainingRun]) -> Table:
    """Return a row for each run in `conditions`."""
    return [
        {
            "condition": name,
            "seed": run.seed,
            "fresh_score": run.score,
            "margin": run.evaluation.margin_95,
            "best_parent": run.best_parent,
            "modules": len(run.champion.modules),
            "main_module_usage": run.main_module_usage,
            "power_pills": run.evaluation.power_pills_eaten,
            "ghosts_per_power_pill": run.ghosts_per_power_pill,
            "lures": run.is_luring if run.family else None,
            "pill_score": run.evaluation.pill_score,
            "ghost_score": run.evaluation.ghost_score,
            "thrashing_rate": run.evaluation.thrashing_rate,
            "blended_share": run.evaluation.blended_share,
        }
        for name, run in flatten_runs(conditions)
    ]


def tabulate_modules(conditions: Conditions[TrainingRun]) -> Table:
    """Return a row for each module of the champion of each run in `conditions`."""
    rows = []
    for name, run in flatten_runs(conditions):
        try:
            roles = module_roles(run.champion)
        except InputError:
            roles = ["unknown without its sensors' code"] * len(run.champion.modules)
        for index, (usage, role) in enumerate(zip(run.evaluation.module_usage, roles, strict=False)):
            rows.append({"condition": name, "seed": run.seed, "module": index, "usage": usage, "role": role})
    return rows


def tabulate_test_game(test_name: str, conditions: Conditions[TrainingRun]) -> Table:
    """Return a row for each of the `conditions`, whose runs have the test game `test_name` as their evaluation game."""
    rows = []
    for name, runs in conditions.items():
        scores = [run.score for run in runs]
        summary = {"runs": len(scores), "score": fmean(scores), "margin": compute_margin_95(scores)}
        rows.append({"test": test_name, "condition": name, **summary})
    return rows


def tabulate_test_game_runs(test_name: str, conditions: Conditions[TrainingRun]) -> Table:
    """Return a row for each run in `conditions`, which has the test game `test_name` as its evaluation game."""
    return [
        {"test": test_name, "condition": name, "seed": run.seed, "score": run.score, "margin": run.evaluation.margin_95}
        for name, run in flatten_runs(conditions)
    ]


def flatten_runs(conditions: Conditions[TrainingRun]) -> Iterator[tuple[str, TrainingRun]]:
    """Yield the name of the condition and the run, for each run in `conditions`."""
    for name, runs in conditions.items():
        for run in runs:
            yield name, run
