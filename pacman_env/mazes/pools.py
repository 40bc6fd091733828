"""The source strings of generated mazes: `random:7` names one maze, and `random:0-999` a pool of 1,000."""

import re
from collections.abc import Sequence

from pacman_env.utils.errors import InputError, select_wording

GENERATED_PREFIX = "random:"
MAX_POOL_SIZE = 10_000

_SEED_RANGE = re.compile(r"([0-9]{1,18})(?:-([0-9]{1,18}))?")


def is_generated(source: str) -> bool:
    """Return whether `source` names a generated maze or a pool, as opposed to a file or a drawing."""
    return source.lower().startswith(GENERATED_PREFIX) and "\n" not in source


def is_pool(source: str) -> bool:
    """Return whether `source` names a range of seeds."""
    return is_generated(source) and "-" in source


def parse_seeds(source: str) -> range:
    """Return the seeds of the generated maze or pool `source`.

    Raises:
        InputError: If `source` has neither a seed nor a non-empty range of seeds.
    """
    if match := _SEED_RANGE.fullmatch(source[len(GENERATED_PREFIX) :]):
        first_seed = int(match[1])
        last_seed = int(match[2] or match[1])
        if first_seed <= last_seed:
            return range(first_seed, last_seed + 1)
    raise InputError(f"invalid maze {source!r}; expected a seed like random:7, or a range like random:0-999")


def count_mazes(sources: Sequence[str]) -> int:
    """Return the number of mazes in `sources`, counting every maze of a pool."""
    return sum(len(parse_seeds(source)) if is_generated(source) else 1 for source in sources)


def validate_maze_count(sources: Sequence[str], level_count: int | None, rules: str) -> None:
    """Check the number of mazes of a game.

    Args:
        sources: The maze sources.
        level_count: The number of levels if they use the mazes in order, or None if they sample them.
        rules: The name of the rule set, for the error message.

    Raises:
        InputError: If there are more than `MAX_POOL_SIZE` mazes, or more than `level_count`.
    """
    maze_count = count_mazes(sources)
    if maze_count > MAX_POOL_SIZE:
        raise InputError(f"a pool can have at most {MAX_POOL_SIZE:,} mazes, not {maze_count:,}")
    if level_count and maze_count > level_count:
        random_order = select_wording(command="--maze-order random", python="maze_order='random'")
        raise InputError(
            f"{rules} has {level_count} levels, so maze {level_count + 1} of the {maze_count} would never be played; "
            f"list at most {level_count}, or use {random_order} or the rule set competition"
        )


def expand_pools(sources: Sequence[str]) -> list[str]:
    """Return `sources` with each pool replaced by the sources of its mazes."""
    expanded = []
    for source in sources:
        if is_generated(source):
            expanded += [f"{GENERATED_PREFIX}{seed}" for seed in parse_seeds(source)]
        else:
            expanded.append(source)
    return expanded
