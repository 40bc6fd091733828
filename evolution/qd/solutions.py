"""Evaluated genomes, as parallel arrays."""

from typing import Any, NamedTuple

import numpy as np

from pacman_env.compiled.records import Array

NO_PARENT = -1


class Solutions(NamedTuple):
    """A table of genomes and their results. Each column has one row per genome."""

    genomes: Array
    """A numeric array with one genome per row, or a one-dimensional array of dtype object."""
    scores: Array
    """The scores, of shape (size,)."""
    features: Array
    """The features, of shape (size, feature_count)."""
    ids: Array
    """The index of each genome's first evaluation in the search."""
    samples: Array
    """The number of evaluations over which each score and each row of features is averaged."""

    @classmethod
    def make_empty(cls, feature_count: int) -> Solutions:
        """Return a table with no rows and `feature_count` features."""
        return cls(np.empty(0), np.empty(0), np.empty((0, feature_count)), np.empty(0, int), np.empty(0, int))

    @property
    def size(self) -> int:
        """The number of rows."""
        return len(self.scores)

    def take(self, rows: Array | slice) -> Solutions:
        """Return the table of `rows`, which is an array of indices, a boolean mask or a slice."""
        return Solutions(*(column[rows] for column in self))

    def concatenate(self, other: Solutions) -> Solutions:
        """Return these rows followed by those of `other`. If either table is empty, return the other without a copy."""
        if not self.size:
            return other
        if not other.size:
            return self
        return Solutions(*(np.concatenate(columns) for columns in zip(self, other, strict=True)))

    def validate(self, examples: Array, feature_count: int) -> None:
        """Validate a table that was read from a checkpoint. A table without rows is always valid.

        Args:
            examples: Genomes with the expected dtype and shape.
            feature_count: The expected number of features.

        Raises:
            ValueError: A column has the wrong shape, or the genomes have the wrong dtype.
        """
        if not any(map(len, self)):
            return
        row_shapes = [examples.shape[1:], (), (feature_count,), (), ()]
        for name, column, row_shape in zip(self._fields, self, row_shapes, strict=True):
            expected_shape = (self.size, *row_shape)
            if column.shape != expected_shape:
                raise ValueError(f"{name} has shape {column.shape}, expected {expected_shape}")
        if self.genomes.dtype != examples.dtype:
            raise ValueError(f"genomes has dtype {self.genomes.dtype}, expected {examples.dtype}")

    def __repr__(self) -> str:
        return f"<{self.size:,} solutions: {', '.join(self._fields)}>"


def to_genome_array(batch: Any) -> Array:
    """Return `batch` itself if it is an array, or else an array of dtype object with its items."""
    return batch if isinstance(batch, np.ndarray) else np.fromiter(batch, object)
