"""Derive independent random streams from one root seed, so that no generator state needs to be stored."""

import random
import sys
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from enum import StrEnum
from typing import Annotated, Any

import numpy as np
from msgspec import Meta
from numpy.typing import NDArray

MAX_SEED = 2**63 - 1
Seed = Annotated[int, Meta(ge=0, le=MAX_SEED, description="the seed of all randomness")]

# The seeds of the open `seed_global_rngs` blocks that were entered before torch was imported.
_pending_torch_seeds: list[int] = []


class SeedStream(StrEnum):
    """The names of the random streams. They are hashed into seeds, so changing a value changes results."""

    # Games and users' code
    AGENT = "agent"
    BENCHMARK = "benchmark"
    GHOST_TEAM = "ghost team"
    HELD_OUT_GAMES = "fresh games"
    IMPORT = "import"
    RESEED = "reseed"
    VECTOR_TEAM = "vector team"

    # Training
    CRITIC = "critic"
    HALL_GAMES = "hall games"
    HALL_OF_FAME = "hall of fame"
    INITIAL_POPULATION = "first parents"
    NEW_NEURONS = "new neurons"
    PPO = "ppo"
    PPO_GAMES = "ppo games"
    PPO_LOG = "ppo log"
    USER_CODE = "users' code"
    VARIATION = "variation"

    # Training games use the stream f"{TRAINING} {name}", where the name is one of the members that follow.
    TRAINING = "training"
    CHAMPIONS = "champions"
    CHILDREN = "children"
    ISLAND = "island"  # followed by a space and the island's index; without the prefix, its perturbations
    MODULE_USAGE = "usage"
    PARENTS = "parents"
    POLICY_GRADIENT = "credit"
    ROUND = "round"  # followed by a space and the index of the call within the generation
    SUCCESSIVE_HALVING = "race"

    # Quality diversity
    CPPN = "cppn"
    DOMAIN = "domain"
    HISTORY = "history"
    MAP_GAMES = "map games"
    REEVALUATION = "again"
    SEARCH = "search"  # for the global generators, followed by a space and the run's seed
    SENSING = "sensing"
    TRIAL_GAMES = "trial games"


def make_seed_sequence(seed: int, stream: str, step: int = 0) -> np.random.SeedSequence:
    """Return the seed sequence of one step of a stream. Different streams and steps are independent.

    Args:
        seed: The root seed, a non-negative integer.
        stream: A `SeedStream`, or a name built from one.
        step: The index within the stream, such as the generation.
    """
    return np.random.SeedSequence(seed, spawn_key=(zlib.crc32(stream.encode()), step))


def generate_game_seeds(seed: int, stream: str, count: int, step: int = 0) -> NDArray[Any]:
    """Return `count` seeds of dtype uint64. `seed`, `stream` and `step` are as in `make_seed_sequence`."""
    return make_seed_sequence(seed, stream, step).generate_state(count, np.uint64)


def make_python_rng(seed: int, stream: str, step: int = 0) -> random.Random:
    """Return a `random.Random`. `seed`, `stream` and `step` are as in `make_seed_sequence`."""
    return random.Random(int(generate_game_seeds(seed, stream, 1, step)[0]))


def make_numpy_rng(seed: int, stream: str, step: int = 0) -> np.random.Generator:
    """Return a NumPy generator. `seed`, `stream` and `step` are as in `make_seed_sequence`."""
    return np.random.default_rng(make_seed_sequence(seed, stream, step))


@contextmanager
def seed_global_rngs(seed: int, stream: str, step: int = 0, *, torch_seed: int | None = None) -> Iterator[None]:
    """Seed the global generators of `random`, NumPy and torch, and restore their states on exit.

    It never imports torch. If a user's file first imports torch inside the block, torch is seeded at that import.

    Args:
        seed: The root seed.
        stream: A `SeedStream`, or a name built from one.
        step: The index within the stream.
        torch_seed: The seed for torch, instead of the one derived from the stream.
    """
    words = make_seed_sequence(seed, stream, step).generate_state(4)
    if torch_seed is None:
        torch_seed = int(words[0])
    with ExitStack() as stack:
        stack.callback(random.setstate, random.getstate())
        stack.callback(np.random.set_state, np.random.get_state())  # noqa: NPY002
        random.seed(words.tobytes())
        np.random.seed(words[::-1].copy())  # noqa: NPY002
        if torch := _get_imported_torch():
            stack.callback(torch.set_rng_state, torch.get_rng_state())
            if torch.cuda.is_initialized():
                stack.callback(torch.cuda.set_rng_state_all, torch.cuda.get_rng_state_all())
            _seed_torch(torch, torch_seed)
        else:
            _pending_torch_seeds.append(torch_seed)
            stack.callback(_pending_torch_seeds.remove, torch_seed)
        yield


def reseed_global_rngs(seed: int) -> None:
    """Seed the global generators without saving their states, for an inner loop within `seed_global_rngs`.

    Args:
        seed: A non-negative integer below 2**128.
    """
    seed_bytes = seed.to_bytes(16, "little")
    random.seed(seed_bytes)
    np.random.seed(np.frombuffer(seed_bytes, "<u4"))  # noqa: NPY002
    if torch := _get_imported_torch():
        _seed_torch(torch, hash(seed))


def seed_newly_imported_torch() -> None:
    """Seed torch for the innermost open `seed_global_rngs` block. Call it directly after the first import of torch."""
    if _pending_torch_seeds and (torch := _get_imported_torch()):
        _seed_torch(torch, _pending_torch_seeds[-1])


def _get_imported_torch() -> Any:
    if not sys.modules.get("torch"):
        return None
    import torch  # blocks if another thread is still importing it

    return torch


def _seed_torch(torch: Any, seed: int) -> None:
    torch.default_generator.manual_seed(seed)
    if torch.backends.cuda.is_built():
        torch.cuda.manual_seed_all(seed)  # deferred by torch until CUDA is initialized
