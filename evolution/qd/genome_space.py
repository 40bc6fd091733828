"""The type, shape and bounds of a domain's genomes, against which every batch from user code is validated."""

from collections.abc import Callable
from copy import deepcopy
from functools import partial
from typing import Any

import numpy as np

from evolution.qd.bounds import parse_bounds
from evolution.qd.domain import Domain, has_override
from evolution.qd.guards import get_display_name, is_unchecked, wrap_errors
from evolution.qd.solutions import to_genome_array
from pacman_env.compiled.records import Array
from pacman_env.utils.errors import InputError

_EXAMPLE_COUNT = 16

type Operator[Batch] = Callable[[Any, np.random.Generator], Batch]
"""A function with the signature of `Domain.random` or `Domain.vary`."""


class GenomeSpace:
    """The space of a domain's genomes, inferred from a random sample.

    Args:
        domain: The domain.

    Attributes:
        examples: Random genomes, which define the dtype and the shape.
        bounds: The lower and upper bounds, or None.
        start: `domain.start` in the shape of one genome, or None.
        random: `domain.random`, with validated results.

    Raises:
        InputError: `domain` is not a `Domain`, or its `random`, `bounds` or `start` is invalid.
        UserCodeError: `domain.random` raised an exception.
    """

    def __init__(self, domain: Domain) -> None:
        if not isinstance(domain, Domain):
            raise InputError(f"the domain must be an instance of a subclass of Domain, not {domain!r:.60}")
        raw_examples = wrap_errors(domain.random)(_EXAMPLE_COUNT, np.random.default_rng(0))
        self.examples = _validate_examples(raw_examples, can_vary=has_override(domain, "vary"))
        self.bounds = parse_bounds(domain.bounds, self.examples)
        self.start = None if domain.start is None else _validate_start(domain.start, self.examples)
        self.random = self.wrap_operator(domain.random)

    @property
    def is_real(self) -> bool:
        """Whether the genomes are real vectors."""
        return self.examples.dtype.kind == "f" and self.examples.ndim == 2

    def wrap_operator(self, operator: Operator[Any]) -> Operator[Array]:
        """Wrap `operator` to return an array. Unless it is `unchecked`, it receives copies and is validated."""
        if is_unchecked(operator):
            return partial(_call_unchecked, operator)
        return partial(self._call_validated, operator)

    def validate(self, batch: Any, count: int | None, source: str) -> Array:
        """Convert a batch from user code to an array of this space.

        Args:
            batch: The genomes.
            count: The expected number of genomes, or None to accept any number.
            source: The origin of `batch`, for the error message.

        Returns:
            A copy of the genomes, clipped to `bounds`.

        Raises:
            InputError: `batch` has another shape, or a dtype that cannot be converted.
        """
        examples = self.examples
        try:
            genomes = np.fromiter(batch, object) if examples.dtype == object else np.asarray(batch)
        except TypeError, ValueError:
            raise InputError(f"{source} provided {batch!r:.60}, expected a batch of the domain's genomes") from None
        batch_shape = genomes.shape[:1] if count is None else (count,)
        expected_shape = batch_shape + examples.shape[1:]
        if not genomes.ndim or genomes.shape != expected_shape or not _can_cast(genomes, examples.dtype):
            raise InputError(
                f"{source} provided {genomes.dtype} genomes of shape {genomes.shape}, "
                f"expected {examples.dtype} of shape {expected_shape}"
            )
        return self.clip(copy_array(genomes))

    def clip(self, genomes: Array) -> Array:
        """Clip `genomes` to `bounds` in place, and return them in the domain's dtype."""
        if self.bounds:
            genomes.clip(*self.bounds, out=genomes, casting="unsafe")
        return genomes.astype(self.examples.dtype, copy=False)

    def _call_validated(self, operator: Operator[Any], count_or_parents: Any, rng: np.random.Generator) -> Array:
        count = argument = count_or_parents
        if isinstance(count_or_parents, np.ndarray):
            count = len(count_or_parents)
            argument = copy_array(count_or_parents)
        return self.validate(wrap_errors(operator)(argument, rng), count, get_display_name(operator))


def copy_array(array: Array) -> Array:
    """Return a copy of `array`. Objects are deep-copied separately, so that the rows share no state either."""
    return to_genome_array(map(deepcopy, array)) if array.dtype == object else array.copy()


def _call_unchecked(operator: Operator[Any], count_or_parents: Any, rng: np.random.Generator) -> Array:
    return to_genome_array(operator(count_or_parents, rng))


def _can_cast(genomes: Array, dtype: np.dtype[Any]) -> bool:
    """Signed integers may become unsigned if no value changes."""
    if np.can_cast(genomes.dtype, dtype, "same_kind"):
        return True
    are_integers = genomes.dtype.kind in "iu" and dtype.kind in "iu"
    return are_integers and bool((genomes.astype(dtype) == genomes).all())


def _validate_examples(batch: Any, *, can_vary: bool) -> Array:
    if not hasattr(batch, "__len__") or np.isscalar(batch) or len(batch) != _EXAMPLE_COUNT:
        raise InputError(
            f"the domain's random(count={_EXAMPLE_COUNT}, rng) must return {_EXAMPLE_COUNT} genomes, not {batch!r:.60}"
        )
    examples = to_genome_array(batch)
    if examples.dtype == object and not can_vary and _is_float_matrix(batch):
        return np.array(list(batch))  # without `vary`, lists of floats are meant for the real-valued emitters
    if examples.dtype.kind not in "biufcO" or (examples.dtype == object and examples.ndim > 1):
        raise InputError(f"genomes must be a numeric array or a list of objects, not an array of {examples.dtype}")
    return examples


def _is_float_matrix(rows: Any) -> bool:
    is_rectangular = all(isinstance(row, list | tuple | np.ndarray) and len(row) == len(rows[0]) for row in rows)
    return is_rectangular and all(isinstance(gene, float | np.floating) for row in rows for gene in row)


def _validate_start(start: Any, examples: Array) -> Array:
    shape = examples.shape[1:]
    try:
        genome = np.broadcast_to(np.asarray(start, float), shape)
        if np.isfinite(genome).all():
            return genome
    except TypeError, ValueError:
        pass
    raise InputError(
        f"the domain's start must be one genome of finite numbers, of shape {shape}, "
        f"not {' '.join(repr(start).split()):.60}"
    )
