"""The report of a run: its table, its HTML page and its figures."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from evolution.qd.figures.map_page import render_map_page
from pacman_env.utils.figures import save_figure, validate_figure_format
from pacman_env.utils.files import AnyPath, write_csv, write_file

if TYPE_CHECKING:
    from evolution.qd.run import Illumination


def write_report(result: Illumination, output_directory: AnyPath, format: str = "png") -> None:
    """Write elites.csv, map.html and the figures of a result.

    Args:
        result: The result of `illuminate`.
        output_directory: The directory to write to.
        format: The file format of the figures: png, svg or pdf.

    Raises:
        InputError: `format` is unknown.
    """
    suffix = validate_figure_format(format)
    table = result.map.table()
    del table["genome"]
    columns = [np.asarray(column).tolist() for column in table.values()]
    write_csv(Path(output_directory, "elites.csv"), list(table), zip(*columns, strict=True))
    write_file(Path(output_directory, "map.html"), render_map_page(result.domain, result.map))
    for name, figure in result.figures().items():
        save_figure(figure, Path(output_directory, f"{name}.{suffix}"))
