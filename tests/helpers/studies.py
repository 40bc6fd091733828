"""A small study, and readers for the results of runs."""

import csv

STUDY = """\
population = 6
games = 1
generations = 3
seeds = 2

[grid]
method = ["1M", "2M"]
"""


def write_study(directory, text=STUDY):
    path = directory / "study.toml"
    path.write_text(text, encoding="utf-8")
    return path


def read_rows(path):
    return list(csv.DictReader(path.read_text(encoding="utf-8-sig").splitlines()))


def read_results(directory):
    """Return every result under `directory` that must not depend on where or how the runs executed, by path."""
    results = {}
    for name in ("champion.json", "scores.json", "front.csv", "map.zip"):
        for path in directory.rglob(name):
            results[path.relative_to(directory).as_posix()] = path.read_bytes()
    for path in directory.rglob("log.csv"):
        results[path.relative_to(directory).as_posix()] = [_drop_timings(row) for row in read_rows(path)]
    return results


def _drop_timings(row):
    return {column: value for column, value in row.items() if "seconds" not in column}
