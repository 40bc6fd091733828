"""The names, versions and migrations of the files that a study stores."""

from typing import Any

from agents.formats import migrate_game_settings

STUDY_FILE = "study.json"
STUDY_FORMAT = "study"
STUDY_VERSION = 2

FAILURES_FILE = "failures.csv"
REPORT_DIRECTORY = "report"

# A cache has no migrations: if its version differs, the games are played again.
SCORE_CACHE_FILE = "played.json"
SCORE_CACHE_FORMAT = "study-scores"
SCORE_CACHE_VERSION = 1


def _migrate_study_version_1(document: dict[str, Any]) -> dict[str, Any]:
    conditions = {name: migrate_game_settings(condition) for name, condition in document["conditions"].items()}
    return document | {"conditions": conditions}


STUDY_MIGRATIONS = {1: _migrate_study_version_1}
