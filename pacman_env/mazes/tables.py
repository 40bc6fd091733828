"""Load the graphs and lookup tables of a game's mazes, and cache them for all games of this process."""

import threading
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any, cast
from weakref import WeakValueDictionary

from pacman_env.compiled.opaque import call_python
from pacman_env.compiled.records import Array, RecordArray, allocate, get_dtype
from pacman_env.mazes.fill import fill_maze, has_capacity
from pacman_env.mazes.generator import HEIGHT, WIDTH
from pacman_env.mazes.graph import MazeGraph, maze_graph
from pacman_env.mazes.grid import inline_maze_files, maze_text
from pacman_env.mazes.layout import MAZE_LAYOUTS, CapacityError, CompactMaze, Maze
from pacman_env.mazes.pools import count_mazes, expand_pools, is_generated
from pacman_env.mazes.reserved_memory import IS_READABLE_BEFORE_COMMIT, ReservedMemory
from pacman_env.options import MAX_MAZES
from pacman_env.utils.errors import InputError
from pacman_env.utils.files import prefix_errors


class MazeGraphs(Sequence[MazeGraph]):
    """The graphs of a game's mazes, with pools expanded. The graph of a generated maze is built on access.

    Args:
        sources: Drawings, generated mazes and pools.

    Attributes:
        width: The largest number of columns of any maze.
        height: The largest number of rows of any maze.
    """

    def __init__(self, sources: Sequence[str]) -> None:
        self._mazes = [source if is_generated(source) else maze_graph(source) for source in expand_pools(sources)]
        self.width = max(WIDTH if isinstance(maze, str) else maze.grid.width for maze in self._mazes)
        self.height = max(HEIGHT if isinstance(maze, str) else maze.grid.height for maze in self._mazes)

    def __len__(self) -> int:
        return len(self._mazes)

    def __getitem__(self, index: Any) -> Any:
        maze = self._mazes[index]
        return maze_graph(maze_text(maze)) if isinstance(maze, str) else maze


def load_mazes(sources: tuple[str, ...]) -> tuple[MazeGraphs, RecordArray[Maze]]:
    """Load the mazes of a game.

    With more than `MAX_MAZES` mazes, the tables of a generated maze are filled when a level first starts in it.

    Args:
        sources: The maze sources, as in `GameOptions.mazes`.

    Returns:
        The graph and the `Maze` record of each maze. All games with the same mazes share them.

    Raises:
        InputError: If a maze cannot be read, is unplayable, or is too large to be combined with a pool.
    """
    names = tuple(f"maze {position}" if "\n" in source else source for position, source in enumerate(sources, 1))
    texts = tuple(source if is_generated(source) else maze_text(source) for source in sources)
    return _build_mazes(names, texts)


def fill_mazes(mazes: RecordArray[Maze], indices: Array) -> None:
    """Fill the tables of `mazes[indices]` that are still empty. Call it for states that come from another process."""
    for index in set(indices.tolist()):
        if not mazes["is_filled"][index]:
            call_python(mazes["fill_callback"][0], index)


class _MazePool(ReservedMemory):
    """The tables of a pool, with memory committed only for the mazes in use. Calling it fills one maze.

    The first record stores its address and the array of records references it, so it lives while a game can call it.
    """

    def __init__(self, graphs: MazeGraphs) -> None:
        self._graphs = graphs
        self._lock = threading.Lock()
        self._dtype = get_dtype(CompactMaze)
        super().__init__(len(graphs) * self._dtype.itemsize)
        self.commit(0, self._dtype.itemsize)  # a state refers to maze 0 until its game starts
        self.get_records()["fill_callback"][0] = id(self)
        if not IS_READABLE_BEFORE_COMMIT:
            header_bytes = dict(self._dtype.fields or {})["all_pills"][1]  # the scalar fields, with `is_filled`
            for index in range(len(graphs)):
                self.commit(index * self._dtype.itemsize, header_bytes)

    def get_records(self) -> RecordArray[Maze]:
        return cast("RecordArray[Maze]", self.view_as(self._dtype))

    def __call__(self, index: int) -> int:
        maze = self.get_records()[index]
        with self._lock:
            if not maze.is_filled:
                self.commit(index * self._dtype.itemsize, self._dtype.itemsize)
                fill_maze(maze, self._graphs[index])
        return 0


# A game fills the tables that its observer reads, so there must be only one instance of a pool while it is in use.
_pools: WeakValueDictionary[tuple[str, ...], _MazePool] = WeakValueDictionary()


@lru_cache(maxsize=4)
def _build_mazes(names: tuple[str, ...], texts: tuple[str, ...]) -> tuple[MazeGraphs, RecordArray[Maze]]:
    for name, text in zip(names, texts, strict=True):
        if not is_generated(text):
            with prefix_errors(name):
                maze_graph(text)
    graphs = MazeGraphs(texts)
    if len(graphs) > MAX_MAZES:
        key = inline_maze_files(texts)  # the same for a file and for its drawing
        pool = _pools.get(key) or _pools.setdefault(key, _build_pool(graphs, names, texts))
        return graphs, pool.get_records()
    *smaller_layouts, largest_layout = (layout for layout in MAZE_LAYOUTS if has_capacity(get_dtype(layout), graphs))
    for layout in smaller_layouts:
        with suppress(CapacityError):  # the sizes of some tables are known only once they are built
            return graphs, _build_records(layout, graphs)
    return graphs, _build_records(largest_layout, graphs)


def _build_records(layout: type[Maze], graphs: MazeGraphs) -> RecordArray[Maze]:
    mazes = allocate(layout, len(graphs))
    for maze, graph in zip(mazes, graphs, strict=True):
        fill_maze(maze, graph)
    return mazes


def _build_pool(graphs: MazeGraphs, names: tuple[str, ...], texts: tuple[str, ...]) -> _MazePool:
    """Fill the mazes that are not generated immediately, so that no game can fail on one later."""
    pool = _MazePool(graphs)
    for position, (name, text) in enumerate(zip(names, texts, strict=True)):
        if is_generated(text):
            continue
        try:
            pool(count_mazes(texts[:position]))
        except CapacityError:
            raise InputError(
                f"{name} is larger or more open than an arcade maze, "
                f"so a game with it can have at most {MAX_MAZES} mazes, not {len(graphs):,}"
            ) from None
    return pool
