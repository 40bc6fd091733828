"""A finished map, and its file."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from evolution.qd.archives.ancestry import LINEAGE_KEYS, LineageTable
from evolution.qd.formats import (
    MAP_FORMAT,
    MAP_MIGRATIONS,
    MAP_VERSION,
    compute_version_1_cells,
    compute_version_1_floor,
)
from evolution.qd.map_data import GENOMES_KEY, MapData, MapHeader
from evolution.qd.solutions import Solutions
from evolution.runs.checkpoint import read_bundle, write_bundle
from evolution.runs.state_codec import decode_state_dict, merge_substates
from pacman_env.compiled.records import Array
from pacman_env.utils.errors import InputError
from pacman_env.utils.files import AnyPath, prefix_errors

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MAP_FILE = "map.zip"


@dataclass(frozen=True, repr=False, eq=False)
class EliteMap(MapData):
    """The result of a search: the `elites`, in the order of their `cells`, and their `ancestry`.

        elite_map = load_map("runs/retina")
        elite_map.elites.genomes[elite_map.best()]
        pandas.DataFrame(elite_map.table())
        elite_map.heat_map().savefig("map.pdf")

    A CVT has `centroids` in the unit cube. A custom archive of one or two features has a `raster`: the cell index at
    each point of a fine grid over them.
    """

    def heat_map(self, lineage_of: int | None = None) -> Figure:
        """Plot each cell in the color of its score.

        Args:
            lineage_of: The row of an elite whose lineage to draw on top, or None.

        Returns:
            A matplotlib figure.
        """
        from evolution.qd.figures.plots import heat_maps

        return heat_maps({self.title: self}, lineage_of)

    def save(self, path: AnyPath) -> None:
        """Write the map to the file `path`, which `load_map` reads. The ancestry is stored as float32."""
        elite_columns = {name: column for name, column in self.elites._asdict().items() if name != "genomes"}
        elite_columns["cells"] = self.cells
        ancestry = self.ancestry._replace(
            scores=_to_float32(self.ancestry.scores), features=_to_float32(self.ancestry.features)
        )
        arrays = {
            **self.stored_genomes,
            **merge_substates({"elites": elite_columns, "ancestry": ancestry.state_dict()}),
        }
        if self.centroids is not None:
            arrays["centroids"] = self.centroids
        if self.raster is not None:
            arrays["raster"] = self.raster
        write_bundle(Path(path), self.header, arrays, compress=True)

    def __str__(self) -> str:
        header = self.header
        scores = self.elites.scores
        coverage = f"{len(scores):,} elites ({len(scores) / header.cell_count:.1%} of the cells)"
        if not len(scores):
            return coverage
        return f"{coverage}, best {scores.max():.5g}, QD score {self.qd_score:,.7g} from a floor of {header.floor:.5g}"

    def __repr__(self) -> str:
        return f"<EliteMap of {self.title}: {self}>"

    def _repr_html_(self) -> str:
        from pacman_env.utils.figures import render_notebook_summary

        return render_notebook_summary([str(self)], self.heat_map())


def load_map(source: AnyPath) -> EliteMap:
    """Read a map without importing its domain.

    Args:
        source: A map file or a run directory.

    Returns:
        The map. Genomes of custom classes are plain data, and the domain's options are as they were stored.

    Raises:
        InputError: The file is corrupt, or is not a map.
    """
    path = Path(source)
    if path.is_dir():
        path /= MAP_FILE
    header, stored_arrays = read_bundle(path, MapHeader, MAP_FORMAT, MAP_VERSION, MAP_MIGRATIONS)
    with prefix_errors(path):
        try:
            return _decode_map(header, stored_arrays)
        except InputError:
            raise
        except KeyError as missing_key:
            raise InputError(f"the array {missing_key} is missing") from None
        except (TypeError, ValueError, AttributeError) as error:
            raise InputError(f"its arrays are inconsistent ({error})") from None


def _decode_map(header: MapHeader, stored_arrays: dict[str, Array]) -> EliteMap:
    """Validate all arrays, since compiled code and the figures index with them unchecked."""
    arrays = decode_state_dict(stored_arrays)
    elites = Solutions(*(arrays[f"elites/{name}"] for name in Solutions._fields))
    ancestry = LineageTable(*(arrays[f"ancestry/{key}"] for key in LINEAGE_KEYS))
    ancestry.validate(elites, len(header.features))
    centroids = arrays.get("centroids")
    raster = arrays.get("raster")
    _validate_header(header)
    if centroids is not None:
        _validate_centroids(centroids, header)
    if raster is not None:
        _validate_raster(raster, header)
    cells = arrays.get("elites/cells")
    if cells is None:  # format version 1
        header.floor = compute_version_1_floor(header.floor, elites.scores)
        cells = compute_version_1_cells(elites.features, header.features, header.shape, centroids)
    _validate_cells(cells, elites, header)
    stored_genomes = {name: array for name, array in stored_arrays.items() if name.startswith(GENOMES_KEY)}
    return EliteMap(header, elites, cells, ancestry, centroids, raster, stored_genomes=stored_genomes)


def _validate_header(header: MapHeader) -> None:
    feature_count = len(header.features)
    cell_count = header.cell_count
    if not cell_count:
        raise ValueError("cell_count is 0, expected at least 1")
    for feature in header.features:
        if not feature.low < feature.high:
            raise ValueError(f"the feature {feature.name!r} has the empty range {feature.low} to {feature.high}")
    if header.shape and (len(header.shape) != feature_count or math.prod(header.shape) != cell_count):
        raise ValueError(f"shape is {header.shape}, expected {feature_count} axes and {cell_count} cells")
    if len(header.cell_names) not in (0, cell_count):
        raise ValueError(f"cell_names has {len(header.cell_names)} entries, expected 0 or {cell_count}")


def _validate_centroids(centroids: Array, header: MapHeader) -> None:
    expected_shape = (header.cell_count, len(header.features))
    if centroids.shape != expected_shape or not np.isfinite(centroids).all():
        raise ValueError(f"centroids must be finite and of shape {expected_shape}")


def _validate_raster(raster: Array, header: MapHeader) -> None:
    if not (raster.ndim == len(header.features) <= 2 and raster.dtype.kind == "i" and raster.size):
        raise ValueError(
            f"raster is {raster.dtype} of shape {raster.shape}, expected integers with an axis per feature"
        )
    if raster.min() < 0 or raster.max() >= header.cell_count:
        raise ValueError(f"raster must contain cell indices from 0 to {header.cell_count - 1}")


def _validate_cells(cells: Array, elites: Solutions, header: MapHeader) -> None:
    if cells.dtype.kind != "i" or cells.shape != elites.scores.shape:
        raise ValueError(f"elites/cells is {cells.dtype} of shape {cells.shape}, expected {elites.size} integers")
    if (np.diff(cells, prepend=-1, append=header.cell_count) <= 0).any():
        raise ValueError(f"elites/cells must be strictly ascending, from 0 to {header.cell_count - 1}")


def _to_float32(values: Array) -> Array:
    limit = np.finfo(np.float32).max
    return values.clip(-limit, limit).astype(np.float32)
