"""The content of a map, which the figures read."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any

import msgspec
import numpy as np

from evolution.qd.archives.ancestry import LineageTable
from evolution.qd.archives.archive import MAX_CELLS
from evolution.qd.domain import Feature
from evolution.qd.formats import MAP_FORMAT, MAP_VERSION
from evolution.qd.genome_space import GenomeSpace
from evolution.qd.settings import RunSettings
from evolution.qd.solutions import Solutions
from evolution.runs.state_codec import decode_state_dict
from pacman_env.compiled.records import Array
from pacman_env.utils.errors import InputError
from pacman_env.utils.files import prefix_errors
from pacman_env.utils.plugins import get_short_name

GENOMES_KEY = "elites/genomes"


class MapHeader(msgspec.Struct, kw_only=True):
    """A map's metadata.

    Attributes:
        settings: The settings of the search, and the domain's name and options.
        evaluations: The number of evaluations that the search had made.
        score_name: The label of the score in figures.
        floor: The score from which the QD score counts.
        features: The axes of the map.
        shape: The number of cells along each feature, or () if the cells form no grid.
        cell_count: The total number of cells.
        cell_names: A name for each cell, or [] if the cells have no names.
        packages: The versions of the distributions that the domain's scores depend on.
        provenance: The versions of this project and its main libraries. Releases before 0.3.0 stored none.
    """

    format: str = MAP_FORMAT
    version: int = MAP_VERSION
    settings: RunSettings
    evaluations: int
    score_name: str
    floor: float
    features: Annotated[list[Feature], msgspec.Meta(min_length=1)]
    shape: tuple[Annotated[int, msgspec.Meta(ge=1)], ...]
    cell_count: Annotated[int, msgspec.Meta(ge=0, le=MAX_CELLS)]
    cell_names: list[str]
    packages: dict[str, str]
    provenance: dict[str, str] = {}


@dataclass(frozen=True, repr=False, eq=False)
class MapData:
    """The tables of an `EliteMap`, and the queries on them.

    Attributes:
        header: The metadata.
        elites: One row per filled cell.
        cells: The cell index of each elite, in ascending order.
        ancestry: The elites and their ancestors.
        stored_genomes: The genomes, encoded as in the map's file.
        centroids: For a CVT, its centroids in the unit cube, of shape (cell_count, feature_count).
        raster: For a custom archive of one or two features, the cell index at each point of a fine grid over them.
    """

    header: MapHeader
    elites: Solutions
    cells: Array
    ancestry: LineageTable
    stored_genomes: Mapping[str, Array] = field(kw_only=True)
    centroids: Array | None = None
    raster: Array | None = None

    @property
    def qd_score(self) -> float:
        """The sum of the elites' scores above the floor."""
        return float(np.maximum(self.elites.scores - self.header.floor, 0).sum())

    @property
    def title(self) -> str:
        """The domain, the algorithm and the number of evaluations, in one line."""
        settings = self.header.settings
        return f"{get_short_name(settings.domain)}: {settings.algorithm}, {self.header.evaluations:,} evaluations"

    def best(self) -> int:
        """Return the row of the elite with the highest score.

        Raises:
            InputError: The map is empty.
        """
        if not self.elites.size:
            raise InputError("the map is empty, so it has no best elite")
        return int(self.elites.scores.argmax())

    def find_row(self, cell: int | str) -> int:
        """Return the row of the elite in a cell.

        Args:
            cell: The cell's index, or its name in any letter case.

        Raises:
            InputError: `cell` is empty, or matches several cells.
        """
        cell_names = self.header.cell_names
        query = str(cell).strip().lower()
        rows = []
        for row, cell_index in enumerate(self.cells.tolist()):
            if query == str(cell_index) or (cell_names and query == cell_names[cell_index].lower()):
                rows.append(row)
        if len(rows) != 1:
            raise InputError(f"cell {cell!r} matches {len(rows)} elites, expected 1; elites.csv lists the filled cells")
        return rows[0]

    def get_lineage(self, row: int) -> LineageTable:
        """Return the ancestors of the elite in `row`, from the earliest to the elite itself."""
        return self.ancestry.get_lineage(int(self.elites.ids[row]))

    def normalize_features(self, features: Array) -> Array:
        """Scale `features`, of shape (..., feature_count), so that each feature's range becomes 0 to 1."""
        low, high = np.transpose([(feature.low, feature.high) for feature in self.header.features])
        return (features - low) / (high - low)

    def table(self) -> dict[str, Any]:
        """Return the elites as named columns, which `pandas.DataFrame` accepts.

        Returns:
            The columns cell, score, one per feature (or name, if the cells have names), samples, born_at and genome.
            Underscores are appended to a feature's name until it is unique.
        """
        elites = self.elites
        cell_names = self.header.cell_names
        columns: dict[str, Any] = {"cell": self.cells, "score": elites.scores}
        last_columns = {"samples": elites.samples, "born_at": elites.ids, "genome": list(elites.genomes)}
        if cell_names:
            columns["name"] = [cell_names[cell] for cell in self.cells]
            return columns | last_columns
        for feature, values in zip(self.header.features, elites.features.T, strict=True):
            column_name = feature.name
            while column_name in columns or column_name in last_columns:
                column_name += "_"
            columns[column_name] = values
        return columns | last_columns

    def decode_genomes(self, space: GenomeSpace) -> Array:
        """Return the elites' genomes as instances of the domain's classes. `load_map` returns them as plain data.

        Args:
            space: The genome space of the map's domain.

        Raises:
            InputError: The genomes are corrupt, or have another dtype or shape than those of `space`.
        """
        examples = space.examples
        with prefix_errors("the map's genomes"):
            genomes = decode_state_dict(self.stored_genomes, examples)[GENOMES_KEY]
            if not len(genomes):
                return examples[:0]
            if genomes.dtype != examples.dtype or genomes.shape[1:] != examples.shape[1:]:
                raise InputError(
                    f"they do not fit the domain: each is {genomes.dtype} of shape {genomes.shape[1:]}, "
                    f"expected {examples.dtype} of shape {examples.shape[1:]}"
                )
        return genomes
