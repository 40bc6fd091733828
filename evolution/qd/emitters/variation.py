"""Emitters that create each child by mutating a selected parent."""

from collections.abc import Callable
from typing import Any

import numpy as np

from evolution.qd.domain import has_override
from evolution.qd.emitters.emitter import Emitter, Offspring
from evolution.qd.emitters.ziggurat import make_kernel_rng, sample_normal
from evolution.qd.guards import unchecked
from evolution.qd.solutions import NO_PARENT
from pacman_env.compiled.jit import kernel
from pacman_env.compiled.records import Array, Table
from pacman_env.compiled.rng import RngState, sample_integer
from pacman_env.utils.errors import InputError


@unchecked
class Variation(Emitter):
    """Applies a variation operator to selected parents. The baseline algorithms can use it too.

    Wherever an emitter is accepted, a function is equivalent to `Variation(function)`.

    Args:
        vary: A function `(parents, rng)` that returns one child per parent, or None for the domain's `vary`.
    """

    def __init__(self, vary: Callable[[Any, np.random.Generator], Any] | None = None) -> None:
        self._function = vary

    def setup(self) -> None:
        """Raise `InputError` if there is neither a function nor a `vary` method of the domain."""
        if self._function is None and not has_override(self.domain, "vary"):
            raise InputError(
                f"{type(self.domain).__name__} has no method vary; use the emitter gaussian, iso-line or cma-mae"
            )
        self._vary = self.space.wrap_operator(self._function or self.domain.vary)

    def ask(self, count: int) -> Offspring:
        """Return one child of each of `count` parents, or initial solutions while there are no parents."""
        pool = self.selection.pool
        if not pool.size:
            return Offspring(self.sample_initial_solutions(count), np.full(count, NO_PARENT))
        parent_rows = self.selection.select_rows(count)
        return Offspring(self._make_children(pool.genomes, parent_rows), pool.ids[parent_rows])

    def _make_children(self, pool: Array, parent_rows: Array) -> Array:
        return self._vary(pool[parent_rows], self.rng)


@unchecked
class Gaussian(Variation):
    """Adds independent Gaussian noise to each gene.

    Args:
        sigma: The standard deviation of the noise, or None for the search setting `sigma`.
    """

    def __init__(self, sigma: float | None = None) -> None:
        self.sigma: Any = sigma
        self.line_sigma: Any = 0.0

    def setup(self) -> None:
        """Resolve the standard deviations. Raise `InputError` unless the genomes are real vectors."""
        self.require_real_genomes()
        self.sigma = self.resolve_setting("sigma", self.sigma)
        self.line_sigma = self.resolve_setting("line_sigma", self.line_sigma)

    def sample_initial_solutions(self, count: int) -> Array:
        """Return `count` mutations of the domain's `start`, or random genomes if it has none."""
        start = self.space.start
        if start is None:
            return super().sample_initial_solutions(count)
        return self.space.clip(start + self.sigma * self.rng.standard_normal((count, len(start))))

    def _make_children(self, pool: Array, parent_rows: Array) -> Array:
        children = np.empty((len(parent_rows), pool.shape[1]))
        if pool.itemsize not in (4, 8):  # numba supports only float32 and float64
            pool = pool.astype(float)
        _mutate_iso_line(pool, parent_rows, self.sigma, self.line_sigma, make_kernel_rng(self.rng), children)
        return self.space.clip(children)


@unchecked
class IsoLine(Gaussian):
    """Iso+LineDD (Vassiliades and Mouret 2018): Gaussian noise, plus a step along the line to a second parent.

    Each argument overrides the search setting of the same name, unless it is None.

    Args:
        sigma: The standard deviation of the isotropic noise.
        line_sigma: The standard deviation of the step, as a fraction of the distance to the second parent.
    """

    def __init__(self, sigma: float | None = None, line_sigma: float | None = None) -> None:
        self.sigma = sigma
        self.line_sigma = line_sigma


@kernel
def _mutate_iso_line(
    pool: Array, parent_rows: Array, sigma: float, line_sigma: float, rng_states: Table[RngState], children: Array
) -> None:
    rng = rng_states[0]
    for row in range(len(children)):
        parent = pool[parent_rows[row]]
        child = children[row]
        second_parent = pool[sample_integer(rng, len(pool))] if line_sigma else parent
        line_step = line_sigma * sample_normal(rng)
        for gene in range(len(child)):
            child[gene] = parent[gene] + line_step * (second_parent[gene] - parent[gene])
        for gene in range(len(child)):
            child[gene] += sigma * sample_normal(rng)
