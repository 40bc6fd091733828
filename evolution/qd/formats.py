"""The names and versions of the map and checkpoint formats, and the migrations from their older versions.

A domain migrates its own options, through `Domain.settings_rules`.
"""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from evolution.qd.archives.cvt import NearestNeighborIndex
from evolution.qd.archives.elite_store import compute_floor
from evolution.qd.domain import Feature
from evolution.runs.directory import LogRow
from evolution.runs.settings_files import SettingsRules
from pacman_env.compiled.records import Array
from pacman_env.utils.files import Migrations

MAP_FORMAT = "elite-map"
MAP_VERSION = 2
CHECKPOINT_FORMAT = "illumination-run"
CHECKPOINT_VERSION = 2
_VERSION_1_CVT_CELLS = 10_000


def _migrate_map_header_1(header: dict[str, Any]) -> dict[str, Any]:
    """Version 1 wrote a floor of minus infinity as null, and a CVT's cell count only in the settings."""
    cell_counts = header["shape"] or header["settings"]["cells"] or [_VERSION_1_CVT_CELLS]
    return header | {"floor": header["floor"] or 0.0, "cell_count": np.prod(cell_counts, dtype=object), "packages": {}}


MAP_MIGRATIONS: Migrations = {1: _migrate_map_header_1}


def compute_version_1_floor(stored_floor: float, scores: Array) -> float:
    """Return the floor of a version 1 map, whose `stored_floor` is 0 if undeclared, whatever its elites' `scores`."""
    declared_floor = stored_floor or None
    return compute_floor(stored_floor, declared_floor, scores, float(scores.min(initial=np.inf)))


def compute_version_1_cells(
    points: Array, features: list[Feature], shape: tuple[int, ...], centroids: Array | None
) -> Array:
    """Return the cells that the elites of a version 1 map occupied, which it did not store.

    Its grid had no tolerance at the cell boundaries, so `compute_grid_cells` could put two of its elites in one cell.

    Args:
        points: The elites' features, of shape (elite_count, feature_count).
        features: The axes of the map.
        shape: The shape of a grid, or ().
        centroids: The centroids of a CVT, or None.

    Raises:
        KeyError: The map has neither a `shape` nor `centroids`.
    """
    low, high = np.transpose([(feature.low, feature.high) for feature in features])
    if centroids is not None:
        normalized_points = ((points - low) / (high - low)).clip(0, 1)
        return NearestNeighborIndex(centroids)(np.ascontiguousarray(normalized_points))
    if not shape:
        raise KeyError("centroids")
    sides = np.array(shape)
    with np.errstate(over="ignore"):
        indices = ((points - low) * sides / (high - low)).clip(0, sides - 1).astype(np.int64)
    return np.asarray(np.ravel_multi_index(tuple(indices.T), shape), np.int64)


def make_checkpoint_migrations(rules: SettingsRules) -> Migrations:
    """Return the header migrations for the checkpoints of a domain with these `rules`."""

    def migrate_header_1(header: dict[str, Any]) -> dict[str, Any]:
        return header | {"settings": rules.migrate(header["settings"]), "floor": None, "packages": {}}

    return {1: migrate_header_1}


def migrate_checkpoint_arrays(arrays: Mapping[str, Array], initial_floor: float) -> dict[str, Array]:
    """Return a checkpoint's `arrays` in the current layout.

    Version 1 stored the selection or the emitter as one part, `breeder`, and never lowered `initial_floor`.
    """
    if "archive/levels" in arrays:
        return dict(arrays)
    is_cma_mae = "breeder/thresholds" in arrays
    prefix = "emitter-0/" if is_cma_mae else "selection/"
    migrated = {re.sub("^breeder/", prefix, name): array for name, array in arrays.items()}
    migrated["archive/levels"] = np.array([initial_floor, np.inf])
    if is_cma_mae:
        migrated["emitter-0/floor"] = np.array([initial_floor])
    return migrated


def migrate_log(log: list[LogRow], floor: float) -> list[LogRow]:
    """Add the column `mean` to the rows of `log` that releases before 0.3.0 wrote, from their QD scores above `floor`.

    The value is an upper bound for a row in which elites were below a declared floor.
    """

    def add_mean(row: LogRow) -> LogRow:
        migrated: LogRow = {}
        for name, value in row.items():
            migrated[name] = value
            if name == "median":
                migrated["mean"] = floor + row["qd_score"] / max(row["elites"], 1)
        return migrated

    return [row if "mean" in row else add_mean(row) for row in log]
