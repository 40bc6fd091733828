"""Compare the retina's coverage across conditions and grid resolutions: python -m tools.retina_controls STUDY...

Coverage is relative to the cells that any run of the studies reached. `OwnUnits` is the archive of a control condition,
which tests why novelty search has a higher coverage here than in the paper.
"""

import sys
from pathlib import Path

import numpy as np

from evolution.qd.archives.grid import GridArchive, compute_grid_cells
from evolution.qd.elite_map import MAP_FILE, load_map
from pacman_env.compiled.records import Array

GRID_RESOLUTIONS = (64, 512)  # cells per feature


class OwnUnits(GridArchive):
    """Measures novelty on unnormalized features, where connection cost has 1,000 times the range of modularity."""

    def normalize_features(self, features: Array) -> Array:
        """Return `features` unchanged."""
        return features


def main(*study_directories: str) -> None:
    """Print the median, minimum and maximum coverage of each condition in `study_directories`, at each resolution."""
    paths = [path for directory in study_directories for path in sorted(Path(directory).glob(f"*/*/{MAP_FILE}"))]
    maps = {path: load_map(path) for path in paths}
    for resolution in GRID_RESOLUTIONS:
        shape = (resolution, resolution)
        cells_by_path = {
            path: np.unique(compute_grid_cells(elite_map.elites.features, elite_map.header.features, shape))
            for path, elite_map in maps.items()
        }
        attainable_count = len(np.unique(np.concatenate(list(cells_by_path.values()))))
        coverages_by_condition: dict[Path, list[float]] = {}
        for path, cells in cells_by_path.items():
            coverages_by_condition.setdefault(path.parents[1], []).append(len(cells) / attainable_count)
        for condition, coverages in coverages_by_condition.items():
            summary = f"{np.median(coverages):.2f} ({min(coverages):.2f} to {max(coverages):.2f})"
            print(f"{resolution} x {resolution}, {condition}: {summary}")


if __name__ == "__main__":
    main(*sys.argv[1:])
