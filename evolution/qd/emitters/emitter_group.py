"""The division of each batch among a search's emitters."""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import numpy as np

from evolution.qd.emitters.emitter import Emitter, Offspring
from evolution.qd.emitters.selection import Selection
from evolution.qd.genome_space import GenomeSpace, copy_array
from evolution.qd.guards import get_display_name, is_unchecked, wrap_errors
from evolution.qd.solutions import NO_PARENT, Solutions
from pacman_env.compiled.records import Array
from pacman_env.utils.errors import InputError


class EmitterGroup:
    """The emitters of a search, which divide each batch evenly and in order.

    Args:
        emitters: The emitters, which are attached to the search here.
        space: The space of the domain's genomes.
        selection: The search's parent selection.

    Raises:
        InputError: The batch is smaller than the number of emitters, or an emitter rejects the search.
    """

    def __init__(self, emitters: Sequence[Emitter], space: GenomeSpace, selection: Selection) -> None:
        self.emitters = list(emitters)
        self._selection = selection
        batch_size = selection.settings.batch
        if batch_size < len(emitters):
            raise InputError(f"a batch of {batch_size} is too small for {len(emitters)} emitters")
        self._drivers: list[_EmitterDriver] = []
        for index, emitter in enumerate(emitters):
            emitter.attach(space, selection, (batch_size + index) // len(emitters))
            if is_unchecked(emitter):
                self._drivers.append(_EmitterDriver(emitter))
            else:
                self._drivers.append(_ValidatingDriver(emitter, self.get_live_ids))
        self._pending_rows: list[slice | None] = []  # each emitter's rows in the batch that is being evaluated

    @property
    def batch_size(self) -> int:
        """The number of genomes that completes every emitter's generation."""
        return sum(driver.remaining_count for driver in self._drivers)

    def ask(self, count: int, *, is_initial: bool) -> Offspring:
        """Return the next genomes of the emitters, in their order.

        Args:
            count: The number of genomes, at most `batch_size`.
            is_initial: Whether to call `Emitter.sample_initial_solutions` rather than `Emitter.ask`.
        """
        parts = []
        start = 0
        self._pending_rows = []
        for driver in self._drivers:
            row_count = min(driver.remaining_count, count - start)
            rows = None
            if row_count and is_initial:
                parts.append(driver.sample_initial_solutions(row_count))
            elif row_count:
                parts.append(driver.ask(row_count))
                rows = slice(start, start + row_count)
            self._pending_rows.append(rows)
            start += row_count
        if len(parts) == 1:
            return parts[0]
        return Offspring(*map(np.concatenate, zip(*parts, strict=True)))

    def get_probe_mask(self, count: int) -> Array:
        """Return whether each of the `count` genomes that `tell` is about to receive is one of `Emitter.probes`."""
        is_probe = np.zeros(count, bool)
        for driver, rows in zip(self._drivers, self._pending_rows, strict=False):
            if rows:
                non_probe_count = max(0, driver.remaining_count - driver.emitter.probes)
                is_probe[rows.start + non_probe_count : rows.stop] = True
        return is_probe

    def tell(self, solutions: Solutions, cells: Array, gains: Array) -> None:
        """Pass each emitter its own results through `tell`, and all others through `observe`.

        Args:
            solutions: The results of the last `ask`, or of genomes from another source if no `ask` is pending.
            cells: The cell index of each solution.
            gains: The gain of each solution over its cell's previous elite.
        """
        pending_rows = self._pending_rows or [None] * len(self._drivers)
        self._pending_rows = []
        for driver, rows in zip(self._drivers, pending_rows, strict=True):
            if rows and driver.learns:
                driver.tell(solutions.take(rows), cells[rows], gains[rows])
            if driver.observes and rows != slice(0, solutions.size):
                other_rows = np.delete(np.arange(solutions.size), rows or [])
                driver.observe(solutions.take(other_rows), cells[other_rows])

    def discard_partial_generations(self) -> None:
        """Discard the generations that partial batches have left partly evaluated."""
        for driver in self._drivers:
            driver.reset()

    def get_live_ids(self) -> Array:
        """Return the ids that may still become parents."""
        emitter_ids = [ids for driver in self._drivers for ids in driver.list_live_ids()]
        return np.concatenate([self._selection.archive.elites.ids, self._selection.population.ids, *emitter_ids])


class _EmitterDriver:
    """Calls an emitter. If it learns, one `tell` follows each `ask`, even if partial batches split the results."""

    def __init__(self, emitter: Emitter) -> None:
        self.emitter = emitter
        self.learns = emitter.learns
        self.observes = type(emitter).observe is not Emitter.observe
        self.reset()

    def reset(self) -> None:
        self.remaining_count = self.emitter.batch
        self._generation: Offspring | None = None
        self._results: list[tuple[Solutions, Array, Array]] = []

    def sample_initial_solutions(self, count: int) -> Offspring:
        return self._generate(self.emitter.sample_initial_solutions, count)

    def ask(self, count: int) -> Offspring:
        if not self.learns:
            return self._ask_without_learning(count)
        if self._generation is None:
            self._generation = self._generate(self.emitter.ask, self.emitter.batch)
        start = self.emitter.batch - self.remaining_count
        genomes, parents = self._generation
        return Offspring(genomes[start : start + count], parents[start : start + count])

    def tell(self, children: Solutions, cells: Array, gains: Array) -> None:
        self.remaining_count -= children.size
        self._results.append((children, cells, gains))
        if self.remaining_count:
            return
        if len(self._results) > 1:
            children_parts, cell_parts, gain_parts = zip(*self._results, strict=True)
            children = reduce(Solutions.concatenate, children_parts)
            cells = np.concatenate(cell_parts)
            gains = np.concatenate(gain_parts)
        self.reset()
        self._send_results(self.emitter.tell, children, cells, gains)

    def observe(self, solutions: Solutions, cells: Array) -> None:
        self._send_results(self.emitter.observe, solutions, cells)

    def list_live_ids(self) -> list[Array]:
        ids = [np.asarray(wrap_errors(self.emitter.get_live_ids)(), int)]
        if self._generation is not None:
            ids.append(self._generation.parents)
        return ids + [children.ids for children, _, _ in self._results]

    def _ask_without_learning(self, count: int) -> Offspring:
        return self._generate(self.emitter.ask, count)

    def _generate(self, method: Callable[[int], Any], count: int) -> Offspring:
        return _to_offspring(method(count), count)

    def _send_results(self, method: Callable[..., None], solutions: Solutions, *columns: Array) -> None:
        method(solutions, *columns)


class _ValidatingDriver(_EmitterDriver):
    """Passes copies to the emitter, always asks for its full `batch`, and validates what it returns."""

    def __init__(self, emitter: Emitter, get_live_ids: Callable[[], Array]) -> None:
        super().__init__(emitter)
        self._get_live_ids = get_live_ids

    def _ask_without_learning(self, count: int) -> Offspring:
        genomes, parents = self._generate(self.emitter.ask, self.emitter.batch)
        return Offspring(genomes[:count], parents[:count])

    def _generate(self, method: Callable[[int], Any], count: int) -> Offspring:
        offspring = _to_offspring(wrap_errors(method)(count), count)
        method_name = get_display_name(method)
        parents = np.array(offspring.parents)
        valid_ids = np.append(self._get_live_ids(), NO_PARENT)
        if parents.shape != (count,) or not np.isin(parents, valid_ids).all():
            raise InputError(
                f"{method_name} must return one parent for each of its {count} genomes: the id of an elite, or -1"
            )
        return Offspring(self.emitter.space.validate(offspring.genomes, count, method_name), parents.astype(int))

    def _send_results(self, method: Callable[..., None], solutions: Solutions, *columns: Array) -> None:
        wrap_errors(method)(Solutions(*map(copy_array, solutions)), *map(copy_array, columns))


def _to_offspring(result: Any, count: int) -> Offspring:
    return result if isinstance(result, Offspring) else Offspring(result, np.full(count, NO_PARENT))
