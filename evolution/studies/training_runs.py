"""The data that a report needs from a finished training run: its files, its family and its champion's scores."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import msgspec

from agents.evaluation import Report
from agents.networks.network import Network, load_network
from evolution.modular.run_files import CHAMPION_FILE, FRONT_FILE, HALL_FILE, SCORES_FILE
from evolution.runs.directory import LOG_FILE, read_table
from evolution.runs.provenance import read_segments
from evolution.studies.jobs import Condition
from evolution.studies.scoring import Scorer, get_evaluation_game, resolve_test_game
from pacman_env.utils.errors import InputError
from pacman_env.utils.files import MEGABYTE, prefix_errors, read_text
from pacman_env.utils.plugins import require_trusted

ONE_MODULE = "one module"
PREFERENCE = "preference"
MULTITASK = "multitask"
# The methods of Schrum and Miikkulainen's papers. No other method belongs to a family.
FAMILIES = {
    "1M": ONE_MODULE,
    **dict.fromkeys(("2M", "3M", "MMD", "MMP", "MMR", "MMDPR"), PREFERENCE),
    **dict.fromkeys(("MT", "MT2", "MT3"), MULTITASK),
}
LURING_USAGE_RANGE = (0.90, 0.995)  # of the main module; above this range the other modules are effectively unused
MIN_LURING_POWER_PILLS = 4  # per game
MIN_LURING_GHOSTS = 2  # per power pill


@dataclass(frozen=True)
class TrainingRun:
    """A finished training run.

    Attributes:
        evaluation: The champion's results on held-out games of its training game.
        tests: Its results on each of the study's test games.
        log: The numeric columns of log.csv.
        front: A column for each objective, with a row for each member of the Pareto front.
        hall: The columns of hall.csv, if the run evolved both sides.
    """

    seed: int
    condition: Condition
    champion: Network
    evaluation: Report
    tests: dict[str, Report]
    log: dict[str, list[float]]
    front: dict[str, list[float]]
    hall: dict[str, list[float]] = field(default_factory=dict)

    @classmethod
    def read(
        cls, run_directory: Path, seed: int, condition: Condition, test_games: Mapping[str, Any], scorer: Scorer
    ) -> Self:
        """Read a run's champion, scores, log and optional front, and score the champion on the test games.

        Args:
            run_directory: The run's directory.
            seed: Its seed.
            condition: Its other settings.
            test_games: The study's test games, by name.
            scorer: Plays the games, or returns their cached results.

        Returns:
            The run.

        Raises:
            InputError: If a file is missing or corrupt, or a game needs code that is not trusted.
        """
        champion = load_network(run_directory / CHAMPION_FILE)
        game = get_evaluation_game(condition)
        evaluation = _read_evaluation(run_directory, champion, game, scorer)
        tests = {
            name: scorer.compute_score(champion, game | resolve_test_game(require_trusted(test_game)))
            for name, test_game in test_games.items()
        }
        log = read_table(run_directory / LOG_FILE, ["generation", "best_score"])
        front = read_table(run_directory / FRONT_FILE, ["score"]) if (run_directory / FRONT_FILE).exists() else {}
        if "score" not in condition["objectives"]:
            front.pop("score", None)
        hall = {}
        if condition.get("side") == "both":
            hall = read_table(run_directory / HALL_FILE, ["pacman_generation", "ghosts_generation", "mean_score"])
        return cls(seed, condition, champion, evaluation, tests, log, front, hall)

    @property
    def family(self) -> str | None:
        """The type of network in the papers' claims, if one of the papers' methods evolved it."""
        return FAMILIES.get(self.condition["method"])

    @property
    def score(self) -> float:
        """The champion's mean score on the evaluation games. For a ghost team it is minus Ms. Pac-Man's score."""
        return -self.evaluation.mean_score if self.champion.side == "ghosts" else self.evaluation.mean_score

    @property
    def best_parent(self) -> float:
        """The best training score of the last generation."""
        return self.log["best_score"][-1]

    @property
    def main_module_usage(self) -> float:
        """The fraction of ticks that the most used module plays."""
        return max(self.evaluation.module_usage, default=1)

    @property
    def ghosts_per_power_pill(self) -> float:
        """The ratio over all evaluation games, or 0 if no power pill was eaten."""
        power_pills = self.evaluation.power_pills_eaten
        return (self.evaluation.ghosts_eaten or 0) / power_pills if power_pills else 0.0

    @property
    def is_luring(self) -> bool:
        """Whether the champion has a rarely used module, and eats several ghosts with each of several power pills."""
        return (
            self.family == PREFERENCE
            and self.champion.side == "pacman"
            and LURING_USAGE_RANGE[0] <= self.main_module_usage < LURING_USAGE_RANGE[1]
            and (self.evaluation.power_pills_eaten or 0) >= MIN_LURING_POWER_PILLS
            and self.ghosts_per_power_pill >= MIN_LURING_GHOSTS
        )


def _read_evaluation(run_directory: Path, champion: Network, game: dict[str, Any], scorer: Scorer) -> Report:
    """Read scores.json, or play its games again if it may be of other code or lacks the counts of version 2."""
    text = read_text(run_directory / SCORES_FILE, MEGABYTE)
    with prefix_errors(run_directory / SCORES_FILE):
        stored = msgspec.json.decode(text, type=Report)
    game = game | {"games": stored.games, "seed": stored.seed}
    if code := scorer.compute_players_fingerprint(champion, game):
        segments = read_segments(run_directory)
        if not segments or not code.items() <= segments[-1].code.items():
            return scorer.compute_score(champion, game)
    if stored.ghosts_eaten is not None and stored.power_pills_eaten is not None:
        return stored
    with prefix_errors(run_directory / SCORES_FILE):
        replayed = scorer.compute_score(champion, game)
        if replayed.mean_score != stored.mean_score:
            raise InputError(f"mean_score is {stored.mean_score}, but the champion scores {replayed.mean_score}")
    return replayed
