"""Comparison of results with the recorded values in expected/, which has one JSON file for each group of cases.

Integers, strings and list lengths must be equal, floats must agree within a tolerance, and a result may have keys that
the recording lacks. A failure means that the results for a seed have changed. If that is intended, edit the value, or
delete the case from its file and run its test with RECORD_GOLDEN=1 and without xdist. That variable records only the
cases that are missing.
"""

import json
import os
import re
from pathlib import Path

import pytest

from tests.golden.cases import DEFAULT_TOLERANCE

EXPECTED_DIRECTORY = Path(__file__).parent / "expected"
RECORD_VARIABLE = "RECORD_GOLDEN"
RECORDED_DIGITS = 9


def find_differences(actual, expected, tolerance, location):
    """Yield a message for each value in `expected` that `actual` lacks or does not match."""
    if isinstance(expected, dict):
        for key, value in expected.items():
            if key in actual:
                yield from find_differences(actual[key], value, tolerance, f"{location}.{key}")
            else:
                yield f"{location}.{key}: missing"
    elif isinstance(expected, list) and len(actual) == len(expected):
        for index, value in enumerate(expected):
            yield from find_differences(actual[index], value, tolerance, f"{location}[{index}]")
    elif isinstance(expected, float):
        if actual != pytest.approx(expected, rel=tolerance, abs=tolerance):
            yield f"{location}: got {actual!r}, expected {expected!r} within {tolerance}"
    elif actual != expected:
        yield f"{location}: got {actual!r}, expected {expected!r}"


def write_cases(path, cases):
    """Write `cases` as indented JSON, with rounded floats and each list of scalars on one line."""
    rounded = json.loads(json.dumps(cases), parse_float=lambda text: float(f"{float(text):.{RECORDED_DIGITS}g}"))
    text = json.dumps(rounded, indent=2)
    text = re.sub(r"\[\n([^\[\]{}]*)\]", lambda match: f"[{' '.join(match[1].split())}]", text)
    path.write_text(text + "\n", encoding="utf-8", newline="\n")


@pytest.fixture
def assert_golden():
    """Return a function that compares `result` with the case `case_name` of expected/`group`.json."""

    def assert_matches(group, case_name, result, tolerance=DEFAULT_TOLERANCE):
        path = EXPECTED_DIRECTORY / f"{group}.json"
        cases = json.loads(path.read_text(encoding="utf-8")) if path.exists() else {}
        actual = json.loads(json.dumps(result, default=lambda array: array.tolist()))
        if case_name not in cases and os.environ.get(RECORD_VARIABLE):
            cases[case_name] = actual
            write_cases(path, cases)
        assert case_name in cases, f"{path.name} has no case {case_name!r}; set {RECORD_VARIABLE}=1 to record it"
        differences = list(find_differences(actual, cases[case_name], tolerance, case_name))
        assert not differences, "\n".join([f"results differ from {path.name}:", *differences])

    return assert_matches
