"""Count and plot where an agent dies and where it uses each module, over many games."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import product

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from pacman_env.compiled.records import Array
from pacman_env.mazes.graph import MazeGraph
from pacman_env.mazes.pools import expand_pools, is_generated
from pacman_env.mazes.symbols import CELL_UNITS
from pacman_env.options import MAX_MAZES, MAX_MODULES
from pacman_env.utils.errors import InputError
from pacman_env.utils.figures import make_figure
from pacman_env.utils.files import AnyPath
from replays.playback import open_replay, replay_files
from replays.simulation import Playback

_MAX_POOL_MAZES = 6  # of a pool of more than MAX_MAZES
_DEATHS_ROW = MAX_MODULES  # a maze's counts have a row for each module, and then this row
_COLORMAP = colormaps["YlOrRd"].with_extremes(bad="0.55", under="white")  # for walls, and for a count of 0


@dataclass(repr=False)
class Occupancy:
    """Event counts by node, summed over games. The node axis is padded with zeros to the largest maze.

    Attributes:
        graphs: The mazes by title, in the order of the maze axis.
        deaths: The number of deaths, with shape (mazes, nodes).
        module_ticks: The number of ticks on which each module chose the move, with shape (modules, mazes, nodes).
    """

    graphs: dict[str, MazeGraph]
    deaths: Array
    module_ticks: Array


def count_occupancy(playbacks: Iterable[Playback]) -> Occupancy:
    """Count deaths and module usage by node.

    Args:
        playbacks: Replays with the same `mazes` option.

    Returns:
        The counts of each maze that was reached. For a large maze pool, only the six mazes with the most ticks.

    Raises:
        InputError: If the replays have different mazes, or contain no ticks.
    """
    first_game = None
    counts: dict[int, Array] = {}  # by maze index
    for playback in playbacks:
        first_game = first_game or playback.game
        if playback.game.options.mazes != first_game.options.mazes:
            raise InputError("the replays have different mazes; a heat map requires the same mazes in all of them")
        for maze in np.unique(playback.tick_records["maze"]).tolist():
            if maze not in counts:
                counts[maze] = np.zeros((_DEATHS_ROW + 1, len(first_game.graphs[maze].points)), int)
            records = playback.tick_records[playback.tick_records["maze"] == maze]
            np.add.at(counts[maze], (records["module"], records["node"]), 1)
            np.add.at(counts[maze][_DEATHS_ROW], records["node"][records["died"]], 1)
    if first_game is None or not counts:
        raise InputError("the replays contain no ticks; a heat map requires at least one")

    max_maze_count = MAX_MAZES if len(first_game.graphs) <= MAX_MAZES else _MAX_POOL_MAZES
    mazes_by_tick_count = sorted(counts, key=lambda maze: (-counts[maze][:_DEATHS_ROW].sum(), maze))
    selected_mazes = sorted(mazes_by_tick_count[:max_maze_count])
    max_node_count = max(counts[maze].shape[1] for maze in selected_mazes)
    table = np.zeros((_DEATHS_ROW + 1, len(selected_mazes), max_node_count), int)
    sources = expand_pools(first_game.options.mazes)
    graphs = {}
    for index, maze in enumerate(selected_mazes):
        table[:, index, : counts[maze].shape[1]] = counts[maze]
        title = f"Maze {maze + 1}"
        if is_generated(sources[maze]):
            title += f" ({sources[maze]})"
        graphs[title] = first_game.graphs[maze]
    return Occupancy(graphs, deaths=table[_DEATHS_ROW], module_ticks=table[:_DEATHS_ROW])


def heat_map(*sources: AnyPath) -> Figure:
    """Plot where an agent dies and where it uses each module.

    Args:
        *sources: Replay files, or directories of them.

    Returns:
        A figure with a column for each maze of `count_occupancy`, a row for deaths, and a row for each module that
        was used. The color scale follows the square root of a cell's count.

    Raises:
        InputError: If a replay is invalid, or the replays have different mazes or contain no ticks.

    Example:
        heat_map("games").savefig("where.pdf")
    """
    occupancy = count_occupancy(map(open_replay, replay_files(sources)))
    rows = {"deaths": occupancy.deaths}
    for module in np.flatnonzero(occupancy.module_ticks.any(axis=(1, 2))):
        rows[f"ticks of module {module}"] = occupancy.module_ticks[module]
    figure, panels = make_figure(len(rows), len(occupancy.graphs), width=3.3, height=3.1)
    for axes, (row_name, (column, maze_title)) in zip(panels, product(rows, enumerate(occupancy.graphs)), strict=True):
        node_counts = rows[row_name][column]
        _draw_panel(axes, occupancy.graphs[maze_title], node_counts)
        axes.set_title(f"{maze_title}: {node_counts.sum():,} {row_name}", fontsize=9)
    return figure


def _draw_panel(axes: Axes, graph: MazeGraph, node_counts: Array) -> None:
    columns, rows = np.transpose(np.add(graph.points, CELL_UNITS // 2) // CELL_UNITS)
    cell_counts = np.full((graph.grid.height, graph.grid.width), np.nan)
    cell_counts[rows, columns] = 0
    np.add.at(cell_counts, (rows, columns), node_counts[: len(graph.points)])
    norm = PowerNorm(0.5, vmin=0.5, vmax=max(np.nanmax(cell_counts), 1))
    image = axes.imshow(cell_counts, _COLORMAP, norm, interpolation="none")
    colorbar = axes.figure.colorbar(image, ax=axes, shrink=0.8, ticks=MaxNLocator(4, integer=True))
    colorbar.set_label("count per cell", fontsize=8)
    colorbar.ax.tick_params(labelsize=8)
    axes.set_axis_off()
