"""The parent of each genome. Extinct lineages are pruned, so the table stays small in a run of any length."""

from typing import NamedTuple

import numpy as np

from evolution.qd.solutions import NO_PARENT, Solutions
from evolution.runs.state_codec import StateDict
from pacman_env.compiled.jit import kernel
from pacman_env.compiled.records import Array

LINEAGE_KEYS = ("ids", "parents", "scores", "positions")  # the stored key of each column of a `LineageTable`
_MIN_ROWS_TO_PRUNE = 200_000


class LineageTable(NamedTuple):
    """A table of genomes' origins and results, in the order of their first evaluations.

    Attributes:
        ids: The id of each genome, strictly ascending.
        parents: The id of each genome's parent, or -1.
        scores: The score of each genome's first evaluation.
        features: The features of that evaluation, of shape (len(ids), feature_count).
    """

    ids: Array
    parents: Array
    scores: Array
    features: Array

    @classmethod
    def from_state_dict(cls, state: StateDict) -> LineageTable:
        """Return the table for which `state_dict` returned `state`."""
        return cls(*(state[key] for key in LINEAGE_KEYS))

    def state_dict(self) -> StateDict:
        """Return the columns by their stored keys."""
        return dict(zip(LINEAGE_KEYS, self, strict=True))

    def take(self, rows: Array | list[int]) -> LineageTable:
        """Return the table of the rows with the indices `rows`."""
        return LineageTable(*(column[rows] for column in self))

    def get_lineage(self, genome_id: int) -> LineageTable:
        """Return the rows from the earliest ancestor of `genome_id` to that genome itself."""
        rows = []
        while genome_id != NO_PARENT:
            row = int(np.searchsorted(self.ids, genome_id))
            rows.append(row)
            genome_id = self.parents[row]
        return self.take(rows[::-1])

    def validate(self, elites: Solutions, feature_count: int) -> None:
        """Validate this table and the elites that were read from a file with it.

        Args:
            elites: The elites, each of which must have its complete lineage in this table.
            feature_count: The expected number of features in both tables.

        Raises:
            ValueError: A table is malformed, or a lineage is incomplete.
        """
        if any(len(column) != elites.size for column in elites):
            raise ValueError("the columns of the elites have different lengths")
        if any(len(column) != len(self.ids) for column in self):
            raise ValueError("the columns of the ancestry have different lengths")
        if not elites.features.shape[1:] == self.features.shape[1:] == (feature_count,):
            raise ValueError(f"the elites and the ancestry must have {feature_count} features per row")
        if not (np.isfinite(elites.features).all() and np.isfinite(elites.scores).all()):
            raise ValueError("the elites' scores and features must be finite")
        if not ((np.diff(self.ids) > 0).all() and (self.parents < self.ids).all()):
            raise ValueError("the ancestry's ids must ascend, with each parent before its children")
        if not np.isin(elites.ids, self.ids).all():
            raise ValueError("an elite is missing from the ancestry")
        if not np.isin(self.parents[self.parents != NO_PARENT], self.ids).all():
            raise ValueError("a parent is missing from the ancestry")

    def __repr__(self) -> str:
        return f"<LineageTable of {len(self.ids):,} genomes: {', '.join(self._fields)}>"


class Ancestry:
    """The growing `LineageTable` of a search whose map has `feature_count` features."""

    def __init__(self, feature_count: int) -> None:
        self.reset(LineageTable(np.empty(0, int), np.empty(0, int), np.empty(0), np.empty((0, feature_count))))

    @property
    def needs_pruning(self) -> bool:
        """Whether enough rows were added since the last `prune` to amortize another."""
        return self._added_count > max(_MIN_ROWS_TO_PRUNE, 2 * self._retained_count)

    def reset(self, table: LineageTable) -> None:
        """Replace all rows with those of `table`."""
        self._tables = [table]
        self._retained_count = len(table.ids)
        self._added_count = 0

    def add(self, table: LineageTable) -> None:
        """Append the rows of `table`, whose ids must follow all earlier ones."""
        self._tables.append(table)
        self._added_count += len(table.ids)

    def prune(self, live_ids: Array) -> LineageTable:
        """Retain only `live_ids` and their ancestors, and return the remaining table."""
        table = LineageTable(*map(np.concatenate, zip(*self._tables, strict=True)))
        is_retained = np.zeros(len(table.ids), bool)
        is_retained[np.searchsorted(table.ids, live_ids[live_ids != NO_PARENT])] = True
        _mark_ancestors(table.ids, table.parents, is_retained)
        pruned_table = table.take(np.flatnonzero(is_retained))
        self.reset(pruned_table)
        return pruned_table


@kernel
def _mark_ancestors(ids: Array, parents: Array, is_retained: Array) -> None:
    """A parent precedes its children, so one backward pass, with a binary search for each parent, marks them all."""
    for row in range(len(ids) - 1, 0, -1):
        if is_retained[row] and parents[row] != NO_PARENT:
            low = 0
            high = row - 1
            while low < high:
                middle = (low + high) // 2
                if ids[middle] < parents[row]:
                    low = middle + 1
                else:
                    high = middle
            is_retained[low] = True
