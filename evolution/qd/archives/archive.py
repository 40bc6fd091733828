"""The base class of archives, which store the best genome found so far in each cell."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import numpy as np

from evolution.qd.archives.elite_store import EliteStore
from evolution.qd.domain import Domain
from evolution.qd.genome_space import copy_array
from evolution.qd.guards import get_display_name, is_unchecked, unchecked, wrap_errors
from evolution.qd.settings import SearchSettings
from evolution.qd.solutions import Solutions
from evolution.qd.validation import validate_features, validate_floor
from evolution.runs.state_codec import StateDict, extract_substate, merge_substates
from pacman_env.compiled.jit import kernel
from pacman_env.compiled.records import Array
from pacman_env.utils.errors import InputError, validate_integer

MAX_CELLS = 2**24
_RASTER_SIZE = 240  # pixels along each feature
_BASE_ATTRIBUTES = ("domain", "settings", "features", "low", "high", "width", "size", "floor", "_slots", "_hooks")


@unchecked
class Archive:
    """The map of a running search. A subclass partitions the feature space by defining `cell_count` and `cells_of`.

        class Rings(Archive):
            cell_count = 10

            def cells_of(self, features):
                return np.minimum(np.linalg.norm(features, axis=1), 9).astype(int)

        illuminate(domain, archive=Rings)

    The search sets `domain`, `settings`, `features` and the arrays `low` and `high` of their ranges, and then calls
    `setup`. Attributes that a subclass adds are saved in checkpoints.
    """

    cell_count: int = 0
    """The number of cells."""
    shape: tuple[int, ...] = ()
    """The number of cells along each feature, if they form a grid."""
    cell_names: Sequence[str] = ()
    """A name for each cell, if the cells are classes."""
    derived_attributes: ClassVar[Sequence[str]] = ()
    """The attributes that `setup` computes from the settings, which a checkpoint therefore omits."""
    width: int
    """The number of features per genome that the domain's `evaluate` returns."""
    size: int
    """The number of elites."""
    floor: float
    """The score from which the QD score counts: the domain's floor, or else 0.

    If scores fall below it, it drops to the lowest score that any elite has had. The default of 0 drops as soon as
    one elite is below it. A declared floor is also a cutoff, so it drops only when most elites are below it.
    """

    def attach(self, domain: Domain, settings: SearchSettings) -> None:
        """Initialize the empty archive of a search, and call `setup`. `Search` calls this method.

        Args:
            domain: The domain of the search.
            settings: The settings of the search.

        Raises:
            InputError: The domain's features or floor, or `cell_count`, is invalid.
        """
        self.domain = domain
        self.settings = settings
        self._hooks: Archive | _ValidatedHooks = self if is_unchecked(self) else _ValidatedHooks(self)
        self._init_features()
        self.low = np.array([feature.low for feature in self.features])
        self.high = np.array([feature.high for feature in self.features])
        wrap_errors(self.setup)()
        self.cell_count = self._validate_cell_count()
        self._slots = EliteStore(self.cell_count, len(self.features), validate_floor(domain))
        self.size = 0
        self.floor = self._slots.floor

    def setup(self) -> None:
        """Prepare for a search, for example by setting `cell_count` from `settings.cells`."""

    def cells_of(self, features: Array) -> Array:
        """Map features to cells. It must have no side effects.

        Args:
            features: An array of shape (row_count, feature_count).

        Returns:
            The cell index of each row, an integer from 0 to `cell_count - 1`.

        Raises:
            InputError: If the subclass does not override this method.
        """
        raise InputError(f"{get_display_name(type(self))} needs a method cells_of(features)")

    def update(self, solutions: Solutions) -> None:
        """Observe `solutions` before they are added. An archive with adaptive cells moves them and calls `refill`."""

    def admits(self, solutions: Solutions, gains: Array) -> Array:
        """Decide which solutions may replace the elite of their cell. The best admitted solution of a cell does.

        Args:
            solutions: The batch.
            gains: Each solution's score minus that of its cell's elite, or infinity for an empty cell.

        Returns:
            A boolean for each solution. By default it is true for a positive gain.
        """
        return gains > 0

    @property
    def elites(self) -> Solutions:
        """The elites, in insertion order. It is a view, which the next change to the archive invalidates."""
        return self._slots.elites

    @property
    def cells(self) -> Array:
        """The cell index of each elite."""
        return self._slots.cells[: self.size]

    @property
    def qd_score(self) -> float:
        """The sum of the elites' scores above the floor."""
        return float(np.maximum(self.elites.scores - self.floor, 0).sum())

    def compare(self, solutions: Solutions) -> tuple[Array, Array, Array]:
        """Compare `solutions` with the elites of their cells, without changing the archive.

        Returns:
            Each solution's cell, its gain (infinite for an empty cell), and whether `admits` accepts it.
        """
        cells = self._hooks.cells_of(solutions.features)
        gains = self._slots.compute_gains(solutions.scores, cells)
        return cells, gains, self._hooks.admits(solutions, gains)

    def add(self, solutions: Solutions) -> tuple[Array, Array]:
        """Let each of `solutions` compete for its cell.

        Returns:
            Each solution's cell, and its gain over the previous elite of that cell.
        """
        self._hooks.update(solutions)
        cells, gains, is_admitted = self.compare(solutions)
        self._insert(solutions, cells, is_admitted)
        return cells, gains

    def refill(self, elites: Solutions | None = None, cells: Array | None = None) -> None:
        """Clear the archive and insert elites again, after their scores, features or cells have changed.

        Args:
            elites: The solutions to insert, or None for the current elites.
            cells: Their cells, or None to call `cells_of`.
        """
        if elites is None:
            elites = self.elites
        self._slots.clear(self._validate_cell_count())
        self.size = 0
        if not elites.size:
            return
        if cells is None:
            cells = self._hooks.cells_of(elites.features)
        self._insert(elites, cells, np.isfinite(elites.scores))

    def to_stored_features(self, features: Array) -> Array:
        """Convert the `features` that `evaluate` returned to those that the map stores. By default they are equal."""
        return features

    def normalize_features(self, features: Array) -> Array:
        """Scale `features`, of shape (..., feature_count), so that each feature's range becomes 0 to 1."""
        return (features - self.low) / (self.high - self.low)

    def count_out_of_range(self, features: Array, scores: Array) -> int:
        """Return the number of rows of `features` with an out-of-range value, unless `scores` discards them."""
        return _count_out_of_range(features, scores, self.low, self.high)

    def compute_raster(self) -> Array | None:
        """Return the cell at each point of a fine grid, for figures; or None for a grid or over two features."""
        if self.shape or self.width > 2:
            return None
        points = self.low + compute_pixel_centers(_RASTER_SIZE, self.width) * (self.high - self.low)
        return self._hooks.cells_of(points).reshape([_RASTER_SIZE] * self.width).astype(np.int32)

    def state(self) -> StateDict:
        """Return what a checkpoint must store besides the elites: by default, the attributes that a subclass adds."""
        return {name: value for name, value in vars(self).items() if self._is_stored(name) and not callable(value)}

    def restore(self, state: StateDict) -> None:
        """Load `state`, a result of the method `state`."""
        vars(self).update({name: value for name, value in state.items() if self._is_stored(name)})

    def state_dict(self) -> StateDict:
        """Return the complete state: the elites, the floor and the result of `state`, which subclasses override."""
        levels = np.array([self.floor, self._slots.min_score])
        subclass_state = merge_substates({"own": wrap_errors(self.state)()})
        return {**self.elites._asdict(), "cells": self.cells, "levels": levels, **subclass_state}

    def load_state_dict(self, state: StateDict, examples: Array) -> None:
        """Load the complete state.

        Args:
            state: A result of `state_dict`.
            examples: Genomes with the expected dtype and shape.

        Raises:
            ValueError: The stored genomes, features or cells do not match the domain or this archive.
        """
        elites = Solutions(*(state[name] for name in Solutions._fields))
        elites.validate(examples, len(self.features))
        if not np.isfinite(elites.features).all():
            raise ValueError("the elites' features must be finite")
        subclass_state = extract_substate(state, "own")
        wrap_errors(self.restore)(subclass_state)
        self._slots.floor, self._slots.min_score = map(float, state["levels"])
        self.floor = self._slots.floor
        if not any(map(self._is_stored, subclass_state)):  # the cells depend on the features alone
            self.refill(elites)
            return
        cells = state["cells"].astype(np.int64, casting="same_kind")
        if cells.shape != (elites.size,) or ((cells < 0) | (cells >= self.cell_count)).any():
            raise ValueError(f"cells must contain {elites.size} indices from 0 to {self.cell_count - 1}")
        self.refill(elites, cells)

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {vars(self).get('size', 0):,} elites in {self.cell_count:,} cells>"

    def _is_stored(self, attribute: str) -> bool:
        return attribute not in _BASE_ATTRIBUTES and attribute not in self.derived_attributes

    def _init_features(self) -> None:
        self.features = validate_features(self.domain)
        self.width = len(self.features)

    def _validate_cell_count(self) -> int:
        return validate_integer(self.cell_count, 1, MAX_CELLS, f"{get_display_name(type(self))}.cell_count")

    def _insert(self, solutions: Solutions, cells: Array, is_admitted: Array) -> None:
        self._slots.insert(solutions, cells, is_admitted)
        self.size = self._slots.size
        self.floor = self._slots.floor


class _ValidatedHooks:
    """Calls an archive's methods with copies, and validates their results, which compiled code uses as indices."""

    def __init__(self, archive: Archive) -> None:
        self._archive = archive

    def cells_of(self, features: Array) -> Array:
        method = self._archive.cells_of
        cells = np.asarray(wrap_errors(method)(features.copy()))
        cell_count = len(self._archive._slots.slot_of_cell)
        is_integer_column = cells.shape == features.shape[:1] and cells.dtype.kind in "iu"
        if not is_integer_column or cells.min() < 0 or cells.max() >= cell_count:
            raise InputError(
                f"{get_display_name(method)} must return an integer from 0 to {cell_count - 1} for each row of "
                f"features, not {' '.join(repr(cells).split()):.60}"
            )
        return cells.astype(np.int64)

    def update(self, solutions: Solutions) -> None:
        _call_with_copies(self._archive.update, solutions)

    def admits(self, solutions: Solutions, gains: Array) -> Array:
        method = self._archive.admits
        is_admitted = np.asarray(_call_with_copies(method, solutions, gains.copy()))
        if is_admitted.dtype != bool or is_admitted.shape != gains.shape:
            raise InputError(
                f"{get_display_name(method)} must return a boolean for each of {solutions.size} solutions, "
                f"not {is_admitted.dtype} of shape {is_admitted.shape}"
            )
        return is_admitted & np.isfinite(solutions.scores)


def _call_with_copies(method: Callable[..., Any], solutions: Solutions, *columns: Array) -> Any:
    if is_unchecked(method):  # an inherited method needs no deep copy of the genomes
        return method(solutions, *columns)
    return wrap_errors(method)(Solutions(*map(copy_array, solutions)), *columns)


def compute_pixel_centers(side: int, dimensions: int) -> Array:
    """Return the centers of a grid over the unit cube, in C order, with shape (side**dimensions, dimensions)."""
    indices = np.indices([side] * dimensions).reshape(dimensions, -1).T
    return np.ascontiguousarray(indices + 0.5) / side


@kernel
def _count_out_of_range(features: Array, scores: Array, low: Array, high: Array) -> int:
    count = 0
    for row in range(len(features)):
        is_out_of_range = False
        for axis in range(len(low)):
            is_out_of_range |= not low[axis] <= features[row, axis] <= high[axis]
        count += is_out_of_range and scores[row] > -np.inf
    return count
