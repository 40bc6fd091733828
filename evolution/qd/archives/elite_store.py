"""The storage of an archive's elites, and the compiled competition for its cells."""

from typing import Any

import numpy as np

from evolution.qd.solutions import Solutions
from pacman_env.compiled.jit import kernel
from pacman_env.compiled.records import Array

EMPTY = -1


class EliteStore:
    """Stores elites in consecutive slots in insertion order, so that memory grows with the filled cells only.

    Args:
        cell_count: The number of cells.
        feature_count: The number of stored features per elite.
        declared_floor: The domain's floor, or None.

    Attributes:
        size: The number of elites, which occupy the first slots.
        table: The genome and results in each slot.
        cells: The cell of each slot.
        slot_of_cell: The slot of each cell, or `EMPTY`.
        floor: The score from which the QD score counts.
        min_score: The lowest score that any elite has ever had.
    """

    def __init__(self, cell_count: int, feature_count: int, declared_floor: float | None) -> None:
        self.feature_count = feature_count
        self.declared_floor = declared_floor
        self.floor = declared_floor or 0.0
        self.min_score = np.inf
        self._view: Solutions | None = None
        self.clear(cell_count)

    @property
    def elites(self) -> Solutions:
        """A view of the occupied slots."""
        if self._view is None or self._view.size != self.size:
            self._view = self.table.take(slice(self.size))
        return self._view

    def clear(self, cell_count: int) -> None:
        """Remove all elites, and set the number of cells to `cell_count`. `floor` and `min_score` are unchanged."""
        self.size = 0
        self.slot_of_cell = np.full(cell_count, EMPTY, np.int32)
        self.table = Solutions.make_empty(self.feature_count)
        self.cells = np.empty(0, np.int64)
        self._view = None

    def compute_gains(self, scores: Array, cells: Array) -> Array:
        """Return each of `scores` minus the elite's in its entry of `cells`: inf if empty, -inf if discarded."""
        gains = np.empty(len(scores))
        _compute_gains(cells, scores, self.slot_of_cell, self.table.scores, gains)
        return gains

    def insert(self, solutions: Solutions, cells: Array, is_admitted: Array) -> None:
        """Store the best admitted solution of each cell, whatever the score of the elite that it replaces.

        Args:
            solutions: The batch.
            cells: The cell of each solution, which is used as an index without a bounds check.
            is_admitted: Whether each solution may replace its cell's elite.
        """
        if len(self.cells) < min(self.size + len(cells), len(self.slot_of_cell)):
            self._grow(solutions)
        table = self.table
        winners = np.empty((2, len(cells)), np.int64)
        self.size, winner_count, min_score = _select_winners(
            cells, solutions.scores, is_admitted, self.slot_of_cell, table.scores, self.cells, self.size, winners
        )
        if not winner_count:
            return
        rows, slots = winners[:, :winner_count]
        table.genomes[slots] = solutions.genomes[rows]
        table.features[slots] = solutions.features[rows]
        table.ids[slots] = solutions.ids[rows]
        table.samples[slots] = solutions.samples[rows]
        self.min_score = min(self.min_score, min_score)
        if self.min_score < self.floor:
            self.floor = compute_floor(self.floor, self.declared_floor, self.elites.scores, self.min_score)

    def _grow(self, batch: Solutions) -> None:
        """Reallocate the slots with the dtypes and row shapes of `batch`, and with capacity for it."""
        capacity = min(2 * (self.size + batch.size), len(self.slot_of_cell))
        table = Solutions(*(np.empty((capacity, *column.shape[1:]), column.dtype) for column in batch))
        if self.size:
            for new_column, old_column in zip(table, self.elites, strict=True):
                new_column[: self.size] = old_column
        self.table = table
        self.cells = np.resize(self.cells, capacity)
        self._view = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_view": None}  # a copy of the view would not share memory with the copied table


def compute_floor(floor: float, declared_floor: float | None, scores: Array, min_score: float) -> float:
    """Return the next floor, by the rule that `Archive.floor` describes.

    Args:
        floor: The current floor.
        declared_floor: The domain's floor, or None.
        scores: The scores of the current elites.
        min_score: The lowest score that any elite has ever had.
    """
    is_cutoff = floor == declared_floor and 2 * np.count_nonzero(scores < floor) <= len(scores)
    return floor if is_cutoff else min(floor, min_score)


@kernel
def _compute_gains(cells: Array, scores: Array, slot_of_cell: Array, slot_scores: Array, gains: Array) -> None:
    for row in range(len(cells)):
        slot = slot_of_cell[cells[row]]
        if scores[row] == -np.inf:
            gains[row] = -np.inf
        elif slot == EMPTY:
            gains[row] = np.inf
        else:
            gains[row] = scores[row] - slot_scores[slot]


@kernel
def _select_winners(
    cells: Array,
    scores: Array,
    is_admitted: Array,
    slot_of_cell: Array,
    slot_scores: Array,
    slot_cells: Array,
    elite_count: int,
    winners: Array,
) -> tuple[int, int, float]:
    """Assign each cell to its highest-scoring admitted row, the first of them in a tie.

    The winners' rows are written to `winners[0]`, their slots to `winners[1]`, and their scores to `slot_scores`.

    Returns:
        The new number of elites, the number of winners, and the lowest of the winners' scores.
    """
    rows = winners[0]
    slots = winners[1]

    # List the admitted rows, allocate slots for their cells, and invalidate the scores in those slots.
    candidate_count = 0
    for row in range(len(cells)):
        if is_admitted[row]:
            cell = cells[row]
            if slot_of_cell[cell] == EMPTY:
                slot_of_cell[cell] = elite_count
                slot_cells[elite_count] = cell
                elite_count += 1
            slot = slot_of_cell[cell]
            rows[candidate_count] = row
            slots[candidate_count] = slot
            slot_scores[slot] = -np.inf
            candidate_count += 1

    # Retain the rows that raise the running maximum of their slot.
    improver_count = 0
    for index in range(candidate_count):
        row = rows[index]
        slot = slots[index]
        if scores[row] > slot_scores[slot]:
            slot_scores[slot] = scores[row]
            rows[improver_count] = row
            slots[improver_count] = slot
            improver_count += 1

    # Retain the rows that set the final maximum of their slot.
    winner_count = 0
    min_score = np.inf
    for index in range(improver_count):
        row = rows[index]
        slot = slots[index]
        if scores[row] == slot_scores[slot]:
            rows[winner_count] = row
            slots[winner_count] = slot
            min_score = min(min_score, scores[row])
            winner_count += 1
    return elite_count, winner_count, min_score
