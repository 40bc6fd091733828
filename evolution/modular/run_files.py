"""The files in a training run's directory."""

from pathlib import Path

CHAMPION_FILE = "champion.json"
SCORES_FILE = "scores.json"
FRONT_FILE = "front.csv"
HALL_FILE = "hall.csv"
LATEST_FILE = "latest.json"  # the champion so far, while a finished run is being extended
BUDGET_SETTINGS = ("generations", "minutes")  # the settings that may change when a run resumes


def delete_outdated_front(run_directory: Path, current_files: set[Path]) -> None:
    """Delete the Pareto front's networks in `run_directory` that are not among `current_files`."""
    for path in set(run_directory.glob("front/[0-9][0-9][0-9].json")) - current_files:
        path.unlink()


def delete_outdated_hall(run_directory: Path, current_files: set[Path]) -> None:
    """Delete the hall-of-fame networks in `run_directory` that are not among `current_files`."""
    generation_pattern = "[0-9]" * 6
    for side in ("pacman", "ghosts"):
        for path in set(run_directory.glob(f"hall/{side}-{generation_pattern}.json")) - current_files:
            path.unlink()
