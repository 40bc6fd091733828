"""Generate an arcade-style maze from a seed.

The left half is a lattice of corridors around small wall tiles. Tiles are merged into blocks, and a corridor remains
only where it separates two blocks. Every corridor therefore lies on a cycle around a block, and blocks are too small
to enclose each other, so the maze is connected and has no dead end. The right half mirrors the left.

Replays and runs store only the seed, so the maze of a seed must never change. The generator therefore calls only
`Random.random`, whose sequence Python guarantees across versions.
"""

from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise, product
from random import Random

import numpy as np

from pacman_env.compiled.records import Array
from pacman_env.mazes.symbols import CELL_UNITS, EMPTY, LAIR, LAIR_EXIT, PILL, POWER_PILL, START, WALL

Tile = tuple[int, int]  # column and row in the left half; the last column spans the center line

WIDTH = 28
HEIGHT = 31
POWER_PILL_COUNT = 4
# The ranges of the arcade mazes, with slightly lower minimums.
PILL_COUNTS = range(200, 251)
_JUNCTION_COUNTS = range(32, 43)
_NODE_COUNTS = range(1_180, 1_381)
_MAX_CORRIDORS = 132

_TILES = list(product(range(4), range(9)))
_LAIR_TILES = ((2, 3), (3, 3), (2, 4), (3, 4))
_START_TILES = {(3, 6), (3, 7)}  # above and below the start, so no block may contain both
_NOTCH_TILES = ((3, 0), (0, 2), (0, 3), (0, 4), (0, 5), (0, 6), (3, 8))  # these may merge with the outer wall
_NOTCH_PROBABILITY = 0.2
_BLOCK_SIZES = (2, 3, 3, 4, 4)  # in tiles


@lru_cache(maxsize=32)
def generate_maze(seed: int) -> str:
    """Generate the maze `random:SEED`: symmetric and connected, with tunnels, a lair and four power pills.

    Args:
        seed: A non-negative integer.

    Returns:
        The drawing, as 31 lines of 28 symbols.
    """
    rng = Random(seed)
    while True:
        left_half = _generate_left_half(rng)
        cells = np.hstack([left_half, left_half[:, ::-1]])
        if _has_arcade_size(cells):
            return "".join("".join(row) + "\n" for row in cells.tolist())


def _choose[Item](rng: Random, choices: Sequence[Item]) -> Item:
    return choices[int(rng.random() * len(choices))]


def _generate_left_half(rng: Random) -> Array:
    # The cell coordinates of the lattice's lines.
    columns = (1, _choose(rng, (4, 5, 6)), 9, 12, 15)
    rows = (1, *_choose(rng, ((4, 7), (4, 8), (5, 8))), 11, 14, 17, 20, 23, 26, 29)
    blocks = _merge_tiles(rng)
    cells = np.full((HEIGHT, WIDTH // 2), WALL)
    for column, (left, right) in enumerate(pairwise(columns)):
        for row, top in enumerate(rows):
            block = blocks.get((column, row))
            if block != blocks.get((column, row - 1)):
                cells[top, left : right + 1] = PILL
            if block != blocks.get((column - 1, row)):
                cells[top : rows[row + 1] + 1, left] = PILL

    around_lair = cells[rows[2] + 1 : rows[6], columns[1] + 1 :]
    around_lair[around_lair == PILL] = EMPTY

    single_tunnels = [(y,) for y in rows[3:7]]
    tunnel_pairs = product(rows[2:4], rows[5:7])
    for y in _choose(rng, [*single_tunnels, *tunnel_pairs]):
        first_corridor_x = np.argmax(cells[y] != WALL)
        cells[y, :first_corridor_x] = EMPTY

    cells[_choose(rng, (2, 3, 4)), 1] = POWER_PILL
    cells[_choose(rng, (24, 26, 27, 28)), 1] = POWER_PILL
    cells[13:16, 11:] = LAIR
    cells[11, -1] = LAIR_EXIT
    cells[23, -1] = START
    return cells


def _merge_tiles(rng: Random) -> dict[Tile, Tile | None]:
    """Map each tile to the first tile of its block, or to None if it belongs to the outer wall."""
    blocks: dict[Tile, Tile | None] = dict.fromkeys(_LAIR_TILES, _LAIR_TILES[0])
    blocks |= {tile: None for tile in _NOTCH_TILES if rng.random() < _NOTCH_PROBABILITY}
    for first_tile in sorted(_TILES, key=lambda _: rng.random()):
        if first_tile in blocks:
            continue
        blocks[first_tile] = first_tile
        block = [first_tile]
        for _ in range(_choose(rng, _BLOCK_SIZES) - 1):
            neighbors = [tile for x, y in block for tile in ((x, y - 1), (x + 1, y), (x, y + 1), (x - 1, y))]
            free_tiles = [tile for tile in neighbors if tile in _TILES and tile not in blocks]
            candidates = [tile for tile in free_tiles if not _START_TILES.issubset([tile, *block])]
            if candidates:
                new_tile = _choose(rng, candidates)
                block.append(new_tile)
                blocks[new_tile] = first_tile
    return blocks


def _has_arcade_size(cells: Array) -> bool:
    is_corridor = ((cells != WALL) & (cells != LAIR)).astype(int)
    degrees = is_corridor * sum(np.roll(is_corridor, shift, axis) for shift in (1, -1) for axis in (0, 1))
    link_count = degrees.sum() // 2 - is_corridor[:, 0].sum()  # a tunnel has no nodes between its ends
    node_count = is_corridor.sum() + link_count * (CELL_UNITS - 1)
    junction_degrees = degrees[degrees > 2]
    return bool(
        int((cells == PILL).sum()) in PILL_COUNTS
        and len(junction_degrees) in _JUNCTION_COUNTS
        and int(node_count) in _NODE_COUNTS
        and junction_degrees.sum() <= _MAX_CORRIDORS
    )
