"""The sections of a report on training runs: their order and their text."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from operator import attrgetter
from typing import Any

from evolution.studies.groups import Conditions
from evolution.studies.page import Section, Table
from evolution.studies.plots import plot_strips
from evolution.studies.training_comparisons import (
    compare_conditions,
    compare_families,
    compare_groups,
    get_training_opponents,
    group_by_game,
)
from evolution.studies.training_figures import (
    SCORE_LABEL,
    plot_learning_curves,
    plot_module_usage,
    plot_networks,
    plot_pareto_fronts,
)
from evolution.studies.training_hall import build_hall_section
from evolution.studies.training_runs import LURING_USAGE_RANGE, MIN_LURING_GHOSTS, MIN_LURING_POWER_PILLS, TrainingRun
from evolution.studies.training_tables import (
    flatten_runs,
    tabulate_conditions,
    tabulate_learning_curves,
    tabulate_modules,
    tabulate_runs,
    tabulate_test_game,
    tabulate_test_game_runs,
)


def build_training_sections(
    conditions: Conditions[TrainingRun], test_games: Mapping[str, Mapping[str, Any]]
) -> Iterator[Section]:
    """Yield the sections of the report on the runs in `conditions`, given the study's `test_games`."""
    evaluation_groups = group_by_game(conditions)
    training_groups = group_by_game(conditions, get_training_opponents)
    yield Section(
        "Scores",
        "Each point is a run's champion on held-out games of its training game, against its first opponent. "
        "A ghost team's score is minus Ms. Pac-Man's. Bars and margins are 95% confidence intervals of the mean over "
        "runs. The best parent is the best training score of the last generation, which Schrum and Miikkulainen "
        "report. As the maximum of many noisy means it is biased upward, so it is not comparable with the held-out "
        "score (fresh_score in the tables), nor between their methods and others.",
        {"scores": plot_strips(evaluation_groups, attrgetter("score"), SCORE_LABEL)},
        {"conditions": tabulate_conditions(conditions)},
    )
    if test_games:
        yield _build_test_games_section(conditions, test_games)
    yield build_hall_section(conditions)
    yield Section(
        "Learning curves",
        "The best value of each generation in its training games: the mean over runs, and its 95% confidence interval.",
        plot_learning_curves(training_groups),
        {"learning": tabulate_learning_curves(conditions)},
    )
    min_usage, max_usage = LURING_USAGE_RANGE
    yield Section(
        "Module usage against score",
        "Networks that split the game into threats and edible ghosts use their main module on about 80% of the ticks. "
        "Luring networks use a second module only for rare escapes. A preference network counts as luring, and is "
        f"circled, if on held-out games its main module plays from {min_usage:.0%} to under {max_usage:.1%} of the "
        f"ticks (the band), it eats at least {MIN_LURING_POWER_PILLS} power pills per game, and it eats at least "
        f"{MIN_LURING_GHOSTS} ghosts per power pill.",
        {"usage": plot_module_usage(evaluation_groups)},
    )
    yield Section(
        "Families",
        "Held-out scores of Schrum and Miikkulainen's methods, pooled over conditions that differ only in method: "
        "modular networks against one module, preference neurons against multitask rules, and luring champions against "
        "all others. The Mann-Whitney tests are two-sided, and corrected for these three comparisons. 'First wins' is "
        "the probability that a run of the first beats a run of the second.",
        tables={"families": compare_families(conditions)},
    )
    yield Section(
        "Conditions",
        "Kruskal-Wallis tests whether any condition differs, and Mann-Whitney which pairs do, corrected for the number "
        "of pairs in that game. Only conditions that play the same game are compared, and best parents only for the "
        "same population and number of games. An uncorrected Mann-Whitney p cannot be below 0.1 with three seeds per "
        "condition, nor below 0.0079 with five.",
        tables=compare_conditions(conditions),
    )
    yield Section(
        "Pareto fronts",
        "The nondominated members of each run's last generation, in their training games. A front of more than two "
        "objectives is projected onto each pair.",
        plot_pareto_fronts(training_groups),
    )
    best_runs = {title: _select_best_run(group) for title, group in evaluation_groups.items()}
    yield Section(
        "The champion's network",
        "The best champion on held-out games. Orange links are positive and blue ones negative, a ring is a self-loop, "
        "and each policy neuron shows its module's fraction of the ticks. A module's role is its rule, the thresholds "
        "between which it plays, or else the sensors with the largest weights in its preference.",
        {"network": plot_networks(best_runs)},
        {"modules": [row for best_run in best_runs.values() for row in tabulate_modules(best_run)]},
    )
    get_thrashing_rate = attrgetter("evaluation.thrashing_rate")
    yield Section(
        "Thrashing",
        "The fraction of a champion's ticks on which the task changes between threats, edible ghosts and both.",
        {"thrashing": plot_strips(evaluation_groups, get_thrashing_rate, "thrashing rate on held-out games")},
    )
    yield Section(
        "Every run",
        "Here the margin is that of the champion's mean over its held-out games.",
        tables={"runs": tabulate_runs(conditions), "runs-modules": tabulate_modules(conditions)},
    )


def _build_test_games_section(
    conditions: Conditions[TrainingRun], test_games: Mapping[str, Mapping[str, Any]]
) -> Section:
    all_groups: dict[str, Conditions[TrainingRun]] = {}
    tables: dict[str, Table] = {"tests": [], "tests-kruskal-wallis": [], "tests-mann-whitney": [], "tests-runs": []}
    for test_name, test_game in test_games.items():
        tested = {
            name: [
                replace(run, condition={**run.condition, **test_game}, evaluation=run.tests[test_name]) for run in runs
            ]
            for name, runs in conditions.items()
        }
        groups = group_by_game(tested)
        all_groups |= {f"{test_name}: {title}": group for title, group in groups.items()}
        overall_rows, pair_rows = compare_groups(groups, test_name, attrgetter("score"))
        tables["tests"] += tabulate_test_game(test_name, tested)
        tables["tests-kruskal-wallis"] += overall_rows
        tables["tests-mann-whitney"] += pair_rows
        tables["tests-runs"] += tabulate_test_game_runs(test_name, tested)
    return Section(
        "Test games",
        "Every champion on the games that the study names, all with the same seeds. A setting that a test omits is as "
        "in the champion's training, and conditions are compared where the resulting games are the same.",
        {"tests": plot_strips(all_groups, attrgetter("score"), "champion's mean score on the test games")},
        tables,
    )


def _select_best_run(conditions: Conditions[TrainingRun]) -> Conditions[TrainingRun]:
    name, run = max(flatten_runs(conditions), key=lambda named_run: named_run[1].score)
    return {name: [run]}
