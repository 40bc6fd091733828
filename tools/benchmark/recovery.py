"""Damage recovery of the robots and Ms. Pac-Man, compared with baselines that use the same number of trials."""

from functools import cache
from itertools import combinations, product
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from agents.evaluation import Report, evaluate
from evolution.domains.arms.damaged_arm import TARGET_TOLERANCE, DamagedArm, build_default_arm_map
from evolution.domains.arms.domain import ARM_DAMAGES
from evolution.domains.common.recovery import AdaptationTask
from evolution.domains.hexapod.body import DEFAULT_DAMAGED_LEGS
from evolution.domains.hexapod.gait import LEG_COUNT, TRIPOD_GAIT
from evolution.domains.pacman import changed_game
from evolution.modular import TrainSettings, train
from evolution.qd.adaptation import Adaptation, AdaptSettings
from evolution.qd.elite_map import load_map
from pacman_env.utils.seeds import SeedStream, make_numpy_rng
from pacman_env.utils.statistics import format_with_margin
from tools.benchmark.scores import HELD_OUT_SEED
from tools.benchmark.timing import print_result

if TYPE_CHECKING:
    from evolution.domains.hexapod.injury import DamagedHexapod

HEXAPOD_SEEDS = range(5)
PACMAN_SEEDS = range(1, 11)
ARM_TARGETS = ((0.35, 0.25), (0.45, 0.3), (0.5, 0.0), (0.2, 0.45), (0.4, -0.2))  # (x, y) in meters


def benchmark_hexapod_recovery(_temporary_directory: Path) -> None:
    """Print the quartiles of the results for each damage, over all combinations of legs and `HEXAPOD_SEEDS`."""
    from evolution.domains.hexapod.injury import SHIPPED_MAP, DamagedHexapod  # deferred, because it imports MuJoCo

    elite_map = load_map(SHIPPED_MAP)
    results = {}
    for damage, default_legs in DEFAULT_DAMAGED_LEGS.items():
        if not default_legs:
            continue
        leg_sets = combinations(range(LEG_COUNT), len(default_legs))
        tasks = [DamagedHexapod(elite_map, damage, legs) for legs in leg_sets]
        results[damage] = [_run_hexapod_recovery(task, seed) for task, seed in product(tasks, HEXAPOD_SEEDS)]
    results["all"] = [row for rows in results.values() for row in rows]
    print("  median (quartiles) of: trials | m/s adapted | without the prior | random search | tripod")
    for damage, rows in results.items():
        quartiles = np.quantile(rows, (0.25, 0.5, 0.75), axis=0).T
        cells = [f"{median:.2f} ({lower:.2f}-{upper:.2f})" for lower, median, upper in quartiles]
        print(f"  {damage:<17} {len(rows):>3} runs | {' | '.join(cells)}")


def benchmark_pacman_recovery(_temporary_directory: Path) -> None:
    """Print the held-out scores after adapting the shipped map to two other ghost teams."""
    for team in ("random", "starter"):
        task = changed_game.ChangedGame(load_map(changed_game.SHIPPED_MAP), {"ghosts": team})
        _report_pacman_recovery(task, team)


def benchmark_arm_recovery(_temporary_directory: Path) -> None:
    """Print how often the arm reaches its target, over all damages and `ARM_TARGETS`."""
    elite_map = build_default_arm_map()
    rng = make_numpy_rng(0, SeedStream.SENSING)  # the arm's measurements are noiseless, and do not use it
    rows = []
    for damage, target in product(ARM_DAMAGES, ARM_TARGETS):
        task = DamagedArm(elite_map, damage, target)
        adaptation = _run_adaptation(task, task.make_adaptation(), rng)
        result = task.evaluate_elite(adaptation.best)
        is_attainable = task.compute_distances(slice(None)).min() <= TARGET_TOLERANCE
        rows.append((len(adaptation.tried), result["adapted_distance"], result["unadapted_distance"], is_attainable))
    trial_counts, adapted_distances, unadapted_distances, attainable_flags = np.transpose(rows)
    print_result(f"of {len(rows)} runs, ended within 5 cm", (adapted_distances <= TARGET_TOLERANCE).sum())
    print_result("had an elite within 5 cm", attainable_flags.sum())
    print_result("median trials", float(np.median(trial_counts)))
    print_result("median distance to the target without adapting", float(np.median(unadapted_distances)), "m")
    print_result("median distance to the target after adapting", float(np.median(adapted_distances)), "m")


def _run_adaptation(task: AdaptationTask, adaptation: Adaptation, rng: np.random.Generator) -> Adaptation:
    while not adaptation.done:
        row = adaptation.ask()
        adaptation.tell(row, task.measure(row, rng))
    return adaptation


def _run_hexapod_recovery(task: DamagedHexapod, seed: int) -> list[float]:
    """Return the trial count, then the true speed with the prior, without it, by random search, and of the tripod."""
    rng = make_numpy_rng(seed, SeedStream.SENSING)
    elite_count = len(task.prior)
    with_prior = _run_adaptation(task, task.make_adaptation(), rng)
    trial_count = len(with_prior.tried)
    flat_prior = task.prior.mean() + 1e-9 * rng.random(elite_count)  # the noise breaks the initial tie
    fixed_budget = AdaptSettings(good_enough=np.inf, max_trials=trial_count)
    without_prior = _run_adaptation(task, Adaptation(task.features, flat_prior, fixed_budget), rng)
    random_rows = rng.integers(elite_count, size=trial_count)
    best_random_row = max(random_rows, key=lambda row: task.measure(row, rng))
    gaits = [*task.map.elites.genomes[[with_prior.best, without_prior.best, best_random_row]], TRIPOD_GAIT]
    return [trial_count, *map(task.compute_speed, gaits)]


def _report_pacman_recovery(task: changed_game.ChangedGame, team: str) -> None:
    """Each method uses about 400 games. Training fine-tunes the map's best elite for one generation."""

    @cache
    def evaluate_held_out(row: int) -> Report:
        return evaluate(task.build_network(row), seed=HELD_OUT_SEED)

    best_row = task.map.best()
    best_network_json = task.build_network(best_row).as_text()
    scores: dict[str, list[float]] = {"adapted": [], "random search": [], "training": []}
    for seed in PACMAN_SEEDS:
        rng = make_numpy_rng(seed, SeedStream.SENSING)
        adaptation = _run_adaptation(task, task.make_adaptation(), rng)
        random_rows = rng.choice(len(task.prior), len(adaptation.tried), replace=False).tolist()
        best_random_row = max(random_rows, key=lambda row: task.measure(row, rng).mean())
        settings = TrainSettings(start_from=best_network_json, ghosts=team, population=24, generations=1, seed=seed)
        scores["adapted"].append(evaluate_held_out(adaptation.best).mean_score)
        scores["random search"].append(evaluate_held_out(best_random_row).mean_score)
        scores["training"].append(train(settings).fresh.mean_score)
    unadapted = evaluate_held_out(best_row)
    print(f"  {team}: unadapted {format_with_margin(unadapted.mean_score, unadapted.margin_95)}; median (min, max) of")
    for method, samples in scores.items():
        median = np.median(samples)
        ratio = median / unadapted.mean_score
        print(f"    {method:<14}{median:>7,.0f} ({min(samples):,.0f}, {max(samples):,.0f}): {ratio:.2f} times")
