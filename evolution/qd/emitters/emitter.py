"""The base class of emitters."""

from typing import Any, NamedTuple

import numpy as np

from evolution.qd.archives.archive import Archive
from evolution.qd.domain import Domain
from evolution.qd.emitters.selection import Selection
from evolution.qd.genome_space import GenomeSpace, copy_array
from evolution.qd.guards import get_display_name, is_unchecked, unchecked, wrap_errors
from evolution.qd.settings import SearchSettings
from evolution.qd.solutions import NO_PARENT, Solutions
from evolution.runs.state_codec import StateDict
from pacman_env.compiled.records import Array
from pacman_env.utils.errors import InputError, validate_integer
from pacman_env.utils.settings import make_settings

_BASE_ATTRIBUTES = ("domain", "settings", "archive", "rng", "batch", "space", "selection", "used_settings")


class Offspring(NamedTuple):
    """Genomes with their parents, from which lineages are recorded.

    Attributes:
        genomes: A batch of genomes.
        parents: The id of each genome's parent: an elite, a solution that the emitter retains, or -1 for none.
    """

    genomes: Any
    parents: Array


@unchecked
class Emitter:
    """A source of genomes to evaluate. The base class samples at random.

    A subclass overrides `ask`, and also `tell` if it learns from the results.

        class OneFifth(Emitter):
            step = 0.5

            def ask(self, count):
                parents = self.select(count)
                return Offspring(parents.genomes + self.rng.normal(0, self.step, parents.genomes.shape), parents.ids)

            def tell(self, children, cells, gains):
                self.step *= 1.1 if (gains > 0).mean() > 0.2 else 0.98

        illuminate(domain, emitter=OneFifth)

    The search sets `domain`, `settings`, `archive`, `rng` and `batch`, and then calls `setup`. Attributes that a
    subclass adds are saved in checkpoints. The genomes of `ask` are validated, and clipped to the domain's bounds.
    """

    domain: Domain
    """The domain of the search."""
    settings: SearchSettings
    """The settings of the search."""
    archive: Archive
    """The archive of the search."""
    rng: np.random.Generator
    """The RNG of the search, whose state is saved in checkpoints."""
    batch: int
    """The number of genomes that this emitter contributes to each batch."""
    probes: int = 0
    """The number of genomes at the end of each `ask` that only inform `tell`. They never enter a noisy domain's map."""

    def attach(self, space: GenomeSpace, selection: Selection, batch: int) -> None:
        """Connect the emitter to a search, and call `setup`. `Search` calls this method.

        Args:
            space: The space of the domain's genomes.
            selection: The search's parent selection, which refers to its archive and RNG.
            batch: The number of genomes that this emitter contributes to each batch.

        Raises:
            InputError: `probes` is not an integer from 0 to `batch`.
        """
        self.space = space
        self.selection = selection
        self.batch = batch
        self.rng = selection.rng
        self.archive = selection.archive
        self.domain = selection.archive.domain
        self.settings = selection.settings
        self.used_settings: set[str] = set() if is_unchecked(self) else set(SearchSettings.__struct_fields__)
        wrap_errors(self.setup)()
        validate_integer(self.probes, 0, batch, f"{get_display_name(type(self))}.probes")

    @property
    def learns(self) -> bool:
        """Whether the class overrides `tell`. If so, calls of `ask` and `tell` alternate strictly."""
        return type(self).tell is not Emitter.tell

    def setup(self) -> None:
        """Prepare for a search."""

    def ask(self, count: int) -> Any:
        """Generate the genomes to evaluate next.

        Args:
            count: The number of genomes, which is always `batch`.

        Returns:
            A batch of `count` genomes, or an `Offspring` that also names their parents.
        """
        return self.sample_initial_solutions(count)

    def tell(self, children: Solutions, cells: Array, gains: Array) -> None:
        """Learn from the results of the last `ask`.

        Args:
            children: Its genomes and their results, in order.
            cells: The cell index of each child.
            gains: Each child's score minus that of its cell's previous elite, or infinity for an empty cell.
        """

    def observe(self, solutions: Solutions, cells: Array) -> None:
        """Receive the results that `tell` does not: those of initial solutions, other emitters and `Search.add`.

        Args:
            solutions: The genomes and their results.
            cells: The cell index of each solution.
        """

    def sample_initial_solutions(self, count: int) -> Any:
        """Return `count` genomes for the `initial` batches, or while there are no parents. The default is random."""
        return self.space.random(count, self.rng)

    def select(self, count: int) -> Solutions:
        """Sample parents uniformly from the elites, with replacement.

        Args:
            count: The number of parents.

        Returns:
            Copies of the parents. While there are no elites, they are initial solutions with a score of minus infinity.
        """
        pool = self.selection.pool
        if pool.size:
            parents = pool.take(self.rng.integers(pool.size, size=count))
            return parents._replace(genomes=copy_array(parents.genomes))
        genomes = self.sample_initial_solutions(count)
        return Solutions(
            genomes=self.space.validate(genomes, count, get_display_name(self.sample_initial_solutions)),
            scores=np.full(count, -np.inf),
            features=np.full((count, len(self.archive.features)), np.nan),
            ids=np.full(count, NO_PARENT),
            samples=np.zeros(count, int),
        )

    def state(self) -> StateDict:
        """Return what a checkpoint must store, by name: by default, the attributes that a subclass adds."""
        attributes = vars(self).items()
        return {name: value for name, value in attributes if name not in _BASE_ATTRIBUTES and not callable(value)}

    def restore(self, state: StateDict) -> None:
        """Load `state`, a result of the method `state`."""
        vars(self).update({name: value for name, value in state.items() if name not in _BASE_ATTRIBUTES})

    def get_live_ids(self) -> Array:
        """Return the ids of non-elites that may become parents: by default, those in `Solutions` attributes."""
        ids = [value.ids for value in vars(self).values() if isinstance(value, Solutions)]
        return np.concatenate([np.empty(0, int), *ids])

    def resolve_setting(self, name: str, override: Any) -> Any:
        """Return the value of a search setting for this emitter.

        Args:
            name: The name of a field of `SearchSettings`.
            override: The emitter's own value, or None to use the search's.

        Raises:
            InputError: `override` is invalid for that field.
        """
        if override is not None:
            return getattr(make_settings(SearchSettings, {name: override}), name)
        self.used_settings.add(name)
        return getattr(self.settings, name)

    def require_real_genomes(self) -> None:
        """Raise `InputError` unless the domain's genomes are real vectors."""
        if not self.space.is_real:
            examples = self.space.examples
            raise InputError(
                f"the emitter {type(self).__name__} needs rows of real numbers, not {examples.dtype} genomes of shape "
                f"{examples.shape[1:]}; use the emitter domain, which calls the domain's vary"
            )
