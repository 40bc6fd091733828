"""The four criteria that compare each run with the best results of all runs.

Reference: Mouret and Clune (2015), "Illuminating search spaces by mapping elites".
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from evolution.qd.elite_map import EliteMap
from pacman_env.compiled.records import Array
from pacman_env.utils.errors import InputError


class Criteria(NamedTuple):
    """The criteria of one run, each from 0 to 1, and its QD score. Scores count from the lowest floor of all runs.

    An elite's relative score is its score divided by the highest score of any run in its cell.

    Attributes:
        global_performance: The run's highest score, divided by the highest score of all runs.
        reliability: The mean relative score over the cells that any run filled, with 0 for an empty cell.
        precision: The mean relative score over the cells that this run filled.
        coverage: The number of cells that this run filled, divided by the number that any run filled.
        qd_score: The sum of the elites' scores.
    """

    global_performance: float
    reliability: float
    precision: float
    coverage: float
    qd_score: float


def compute_shared_floor(maps: Sequence[EliteMap]) -> float:
    """Return the lowest floor of `maps`, from which their scores are comparable."""
    return min(elite_map.header.floor for elite_map in maps)


def criteria(maps: Sequence[EliteMap]) -> list[Criteria]:
    """Compare maps with each other. Scores count from their lowest floor, and a ratio of 0 / 0 counts as 1.

    Args:
        maps: One or more maps with the same features and cells.

    Returns:
        The criteria of each map, in order.

    Raises:
        InputError: `maps` is empty, or its maps have different cells.
    """
    headers = [elite_map.header for elite_map in maps]
    tessellations = {(tuple(header.features), header.shape, header.cell_count) for header in headers}
    if len(tessellations) != 1:
        raise InputError(
            f"the criteria need one or more maps, all with the same cells, but got {len(maps)} maps "
            f"with {len(tessellations)} different sets of cells"
        )
    floor = compute_shared_floor(maps)
    runs = [(elite_map.cells, np.maximum(elite_map.elites.scores - floor, 0)) for elite_map in maps]
    best_scores = np.full(headers[0].cell_count, -1.0)  # -1 marks a cell that no run filled
    for cells, scores in runs:
        np.maximum.at(best_scores, cells, scores)
    return [_compute_run_criteria(cells, scores, best_scores) for cells, scores in runs]


def _compute_run_criteria(cells: Array, scores: Array, best_scores: Array) -> Criteria:
    attainable_count = int((best_scores >= 0).sum())
    relative_score_sum = float(_divide(scores, best_scores[cells]).sum())
    return Criteria(
        global_performance=float(_divide(scores.max(initial=0), best_scores.max(initial=0))),
        reliability=float(_divide(relative_score_sum, attainable_count)),
        precision=float(_divide(relative_score_sum, len(cells))),
        coverage=float(_divide(len(cells), attainable_count)),
        qd_score=float(scores.sum()),
    )


def _divide(numerator: Array | float, denominator: Array | float) -> Array:
    """Divide elementwise, with the result 1 where `denominator` is 0."""
    return np.divide(numerator, denominator, out=np.ones(np.shape(numerator)), where=denominator > 0)
