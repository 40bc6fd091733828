"""Archives with regular cells: a grid over the features, and a list of named cells."""

import math
from collections.abc import Sequence

import numpy as np

from evolution.qd.archives.archive import MAX_CELLS, Archive
from evolution.qd.domain import Feature
from evolution.qd.guards import unchecked, wrap_errors
from evolution.qd.solutions import Solutions
from pacman_env.compiled.jit import inlined, kernel
from pacman_env.compiled.records import Array
from pacman_env.utils.errors import InputError

_FLOAT32_TOLERANCE = 2.0**-23  # relative to the larger absolute bound of a feature's range
_FLOAT64_TOLERANCE = 2.0**-40  # allows for the rounding errors of running means
_MAX_TOLERANCE = 0.01  # in cells


@unchecked
class GridArchive(Archive):
    """An archive with cells of equal size, indexed in C order: the last feature changes fastest.

    A feature on a boundary, up to float32 or float64 rounding, belongs to the upper cell. A feature that is out of
    range belongs to the nearest edge cell.
    """

    # Stored checkpoints of subclasses may contain these names.
    derived_attributes = ("shape", "cell_count", "_first_shape", "_sides")

    def setup(self) -> None:
        """Set `shape` from `settings.cells`, or else from the `cells` of the features.

        Raises:
            InputError: `settings.cells` has the wrong length, or the fully subdivided grid has too many cells.
        """
        cells = self.settings.cells
        if not cells:
            self._first_shape = tuple(feature.cells for feature in self.features)
        elif len(cells) == 1:
            self._first_shape = cells * self.width
        elif len(cells) == self.width:
            self._first_shape = cells
        else:
            raise InputError(f"cells must have 1 value, or 1 for each of the {self.width} features, not {len(cells)}")
        final_cell_count = math.prod(self._first_shape) * 2 ** (self.width * len(self.settings.subdivide_at))
        if final_cell_count > MAX_CELLS:
            raise InputError(
                f"a grid must have at most {MAX_CELLS:,} cells, not {final_cell_count:,}; "
                "reduce cells, or use the archive cvt"
            )
        self._set_shape(self._first_shape)

    def cells_of(self, features: Array) -> Array:
        """Return the cell index of each row of `features`."""
        cells = np.empty(len(features), np.int64)
        _find_grid_cells(features, self.low, self.high, self._sides, cells)
        return cells

    def subdivide(self, level: int) -> None:
        """Set the resolution along each feature to `2**level` times the initial one, and reinsert the elites."""
        shape = tuple(side * 2**level for side in self._first_shape)
        if shape != self.shape:
            self._set_shape(shape)
            self.refill()

    def _set_shape(self, shape: tuple[int, ...]) -> None:
        self.shape = shape
        self.cell_count = math.prod(shape)
        self._sides = np.array(shape)


@unchecked
class EveryCellArchive(Archive):
    """An archive in which every genome competes in every cell, as in the Innovation Engine (Nguyen et al. 2015).

    The cells are the domain's `cell_names`, and the features that `evaluate` returns are a score for each cell. An
    elite's only stored feature is the index of its cell.
    """

    derived_attributes = ("shape", "cell_count", "cell_names")

    def cells_of(self, features: Array) -> Array:
        """Return the cell index of each row of the stored `features`."""
        return features[:, 0].clip(0, self.cell_count - 1).astype(np.int64)

    def add(self, solutions: Solutions) -> tuple[Array, Array]:
        """Let each of `solutions` compete in every cell.

        Returns:
            The cell in which each solution has its highest gain, and that gain.
        """
        is_valid = np.isfinite(solutions.scores)[:, None]
        elite_scores = np.full(self.cell_count, -np.inf)
        elite_scores[self.cells] = self.elites.scores
        gains = np.where(is_valid, solutions.features - elite_scores, -np.inf)
        cell_scores = np.where(is_valid, solutions.features, -np.inf)
        best_rows = cell_scores.argmax(axis=0)
        best_per_cell = Solutions(
            genomes=solutions.genomes[best_rows],
            scores=cell_scores.max(axis=0),
            features=np.arange(self.cell_count, dtype=float)[:, None],
            ids=solutions.ids[best_rows],
            samples=solutions.samples[best_rows],
        )
        super().add(best_per_cell)
        return gains.argmax(axis=1), gains.max(axis=1)

    def to_stored_features(self, features: Array) -> Array:
        """Return the index of the highest score in each row of `features`, with shape (row_count, 1)."""
        return features.argmax(axis=1)[:, None].astype(float)

    def normalize_features(self, features: Array) -> Array:
        """Return `features` unchanged, since they are scores without a range."""
        return features

    def count_out_of_range(self, features: Array, scores: Array) -> int:
        """Return 0, since `features` are scores without a range."""
        return 0

    def _init_features(self) -> None:
        self.cell_names = [str(name) for name in wrap_errors(self.domain.cell_names)()]
        if not self.cell_names or self.domain.noisy:
            raise InputError("the archive every-cell requires a domain that has cell_names and is not noisy")
        cell_count = len(self.cell_names)
        self.cell_count = cell_count
        self.width = cell_count
        self.features = [Feature("cell", -0.5, cell_count - 0.5, cell_count)]
        self.shape = (cell_count,)


def compute_grid_cells(points: Array, features: Sequence[Feature], shape: Sequence[int]) -> Array:
    """Return the cell index of each point, as a `GridArchive` computes it.

    Args:
        points: An array of shape (point_count, feature_count).
        features: The axes, whose ranges the grid covers.
        shape: The number of cells along each axis.
    """
    low = np.array([feature.low for feature in features], float)
    high = np.array([feature.high for feature in features], float)
    cells = np.empty(len(points), np.int64)
    _find_grid_cells(np.array(points, float, order="C"), low, high, np.array(shape), cells)
    return cells


@inlined
def _find_axis_index(value: float, low: float, high: float, side: int) -> int:
    position = (value - low) * side / (high - low)
    index = int(min(max(position, 0), side - 1))
    gap = index + 1 - position  # to the next boundary, in cells
    if gap > _MAX_TOLERANCE or index == side - 1:
        return index
    may_be_rounded_to_float32 = np.float32(value) == value and value != np.floor(value)
    tolerance = _FLOAT32_TOLERANCE if may_be_rounded_to_float32 else _FLOAT64_TOLERANCE
    is_on_boundary = gap * (high - low) <= tolerance * max(abs(low), abs(high)) * side
    return index + 1 if is_on_boundary else index


@kernel
def _find_grid_cells(features: Array, low: Array, high: Array, sides: Array, cells: Array) -> None:
    for row in range(len(features)):
        cell = 0
        for axis in range(len(sides)):
            cell = cell * sides[axis] + _find_axis_index(features[row, axis], low[axis], high[axis], sides[axis])
        cells[row] = cell
