"""MAP-Elites and its baselines, with an ask/tell interface.

Reference: Mouret and Clune (2015), "Illuminating search spaces by mapping elites".
"""

import json
import os
import zlib
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from evolution.qd.archives.ancestry import Ancestry, LineageTable
from evolution.qd.archives.grid import EveryCellArchive, GridArchive
from evolution.qd.archives.reevaluation import EvaluateFunction, Reevaluator
from evolution.qd.components import ComponentRegistry
from evolution.qd.domain import Domain, get_default_settings
from evolution.qd.elite_map import EliteMap, load_map
from evolution.qd.emitters.emitter import Emitter, Offspring
from evolution.qd.emitters.emitter_group import EmitterGroup
from evolution.qd.emitters.selection import SELECTIONS, Selection
from evolution.qd.genome_space import GenomeSpace, copy_array
from evolution.qd.guards import get_display_name, is_unchecked, wrap_errors
from evolution.qd.settings import SearchSettings
from evolution.qd.solutions import NO_PARENT, Solutions
from evolution.qd.validation import validate_results
from evolution.runs.state_codec import (
    StateDict,
    decode_state_dict,
    encode_state_dict,
    extract_substate,
    merge_substates,
)
from pacman_env.compiled.records import Array
from pacman_env.utils.errors import InputError, validate_integer, wrap_user_errors
from pacman_env.utils.files import MEGABYTE, prefix_errors, read_text
from pacman_env.utils.plugins import is_reference
from pacman_env.utils.seeds import SeedStream, make_seed_sequence
from pacman_env.utils.settings import make_settings

_MAX_EXPORTED_ELITE_BYTES = 100 * MEGABYTE


class Search:
    """MAP-Elites, or one of its baselines, for a custom ask/tell loop.

        search = Search(domain, emitter="iso-line", seed=1)
        for _ in range(100):
            genomes = search.ask()
            search.tell(*domain.evaluate(genomes, search.seeds(len(genomes))))
        print(search.archive.qd_score)

    Args:
        domain: The problem to map.
        **settings: The fields of `SearchSettings`. `emitter` may also be an `Emitter` class or instance, a function
            `(parents, rng)` that returns children, or a list of any of these. `archive` may be an `Archive` class or
            instance, and `start_from` an `EliteMap` or a batch of genomes.

    Attributes:
        settings: The validated settings, with the domain's defaults.
        archive: The archive.
        evaluations: The number of results that `tell` and `add` have received.
        out_of_range: The number of those results with a feature outside its range.

    Raises:
        InputError: The domain or a setting is invalid.
        UserCodeError: The domain, an emitter or the archive raised an exception.
    """

    def __init__(self, domain: Domain, **settings: Any) -> None:
        self.domain = domain
        self.space = GenomeSpace(domain)
        self._components = ComponentRegistry()
        self.settings = self._make_settings(get_default_settings(domain, settings.get("algorithm")) | settings)
        algorithm = self.settings.algorithm
        self.rng = np.random.Generator(np.random.SFC64(make_seed_sequence(self.settings.seed, SeedStream.SEARCH)))
        self.archive = self._components.build_archive(self.settings.archive)
        self.archive.attach(domain, self.settings)
        self.selection = SELECTIONS.get(algorithm, Selection)(self.archive, self.rng)
        emitters = [self._components.build_emitter(name, algorithm) for name in self.settings.emitters]
        if algorithm == "random":
            emitters = [Emitter()]
        self._emitter_group = EmitterGroup(emitters, self.space, self.selection)
        self.reevaluator = Reevaluator(self.archive, self.settings) if domain.noisy else None
        self._ancestry = Ancestry(len(self.archive.features))
        self.evaluations = 0
        self.out_of_range = 0
        self._needs_copies = self.space.examples.dtype == object or not is_unchecked(domain)
        # Between `ask` and `tell`: the new genomes, and the size of the batch including reevaluations.
        self._pending_batch: tuple[Offspring, int] | None = None

    @property
    def emitters(self) -> list[Emitter]:
        """The emitters, in the order of their rows in a batch."""
        return self._emitter_group.emitters

    @cached_property
    def queued_genomes(self) -> Array:
        """The genomes of `start_from` and `add` that `ask` has not returned yet.

        They are loaded on first use, so that a resumed search does not read the files again.
        """
        return np.concatenate([self.space.examples[:0], *map(self._load_genomes, self.settings.start_from)])

    @property
    def batch_size(self) -> int:
        """The number of genomes that the next `ask` returns. For a noisy domain it includes reevaluations."""
        reevaluation_count = self.reevaluator.batch_size if self.reevaluator else 0
        return self._count_new_genomes() + reevaluation_count

    def ask(self, limit: int | None = None) -> Array:
        """Return the next batch to evaluate. `tell` must follow before the next `ask`.

        Args:
            limit: The maximum number of genomes. If it splits the generation of an emitter that learns, the next
                batches contain the rest, and the emitter's `tell` is called once all of it is evaluated.

        Raises:
            InputError: The previous batch awaits `tell`, or an emitter returned invalid genomes.
        """
        if limit is not None:
            limit = validate_integer(limit, 1, 10**12, "the limit")
        genomes = self.ask_without_copy(limit)
        genomes = copy_array(genomes) if self._needs_copies else genomes.view()
        genomes.flags.writeable = genomes.flags.owndata  # a view is read-only, since the archive will store its base
        return genomes

    def ask_without_copy(self, limit: int | None = None) -> Array:
        """Return the batch of `ask(limit)` as the search's own array, which the caller must not modify."""
        self._require_no_pending_batch("ask was called twice")
        is_full_batch = limit is None or limit >= self.batch_size
        count = self._count_new_genomes()
        if limit is not None:
            count = min(limit, count)
        if len(self.queued_genomes):
            offspring = Offspring(self.queued_genomes[:count], np.full(count, NO_PARENT))
            self.queued_genomes = self.queued_genomes[count:]
        else:
            offspring = self._emitter_group.ask(count, is_initial=self.evaluations < self.settings.initial)
        genomes = offspring.genomes
        if self.reevaluator and is_full_batch:
            genomes = np.concatenate([genomes, *self.reevaluator.ask()])
        self._pending_batch = offspring, len(genomes)
        return genomes

    def seeds(self, count: int) -> Array:
        """Return new random seeds for `count` evaluations, as an array of uint64."""
        return self.rng.bit_generator.random_raw(count)

    def tell(self, scores: ArrayLike, features: ArrayLike) -> None:
        """Add the results of the last `ask`, in its order, to the archive, and update the emitters.

        Args:
            scores: The scores, of shape (batch_size,). A score of minus infinity discards a genome.
            features: The features, of shape (batch_size, feature_count).

        Raises:
            InputError: No batch is pending, or the results are invalid. In the second case the batch stays pending.
        """
        if not self._pending_batch:
            raise InputError("tell was called with no pending batch; call ask first")
        offspring, batch_size = self._pending_batch
        results = validate_results((scores, features), batch_size, self.archive.width)
        self._pending_batch = None
        self._process_results(offspring, *results)

    def add(self, genomes: Any, scores: ArrayLike | None = None, features: ArrayLike | None = None) -> None:
        """Add genomes from another source. With results they compete at once; without, the next `ask` returns them.

        Args:
            genomes: A batch of the domain's genomes.
            scores: Their scores, of shape (len(genomes),), or None.
            features: Their features, of shape (len(genomes), feature_count), or None.

        Raises:
            InputError: A batch awaits `tell`, or the genomes or results are invalid.
        """
        self._require_no_pending_batch("add was called between ask and tell")
        genomes = self.space.validate(genomes, None, "the caller of add")
        if scores is None and features is None:
            self.queued_genomes = np.concatenate([self.queued_genomes, genomes])
        elif len(genomes):
            results = validate_results((scores, features), len(genomes), self.archive.width)
            self._process_results(Offspring(genomes, np.full(len(genomes), NO_PARENT)), *results)

    def discard_partial_generations(self) -> None:
        """Discard the genomes that emitters have generated and that `ask(limit)` has not returned yet."""
        self._emitter_group.discard_partial_generations()

    def find_unused_settings(self) -> list[str]:
        """Return the names of the settings that differ from the domain's defaults and that this search never reads."""
        if not is_unchecked(self.archive):  # it may read any setting
            return []
        settings = self.settings
        unused = {"sigma", "line_sigma", "instances", "learning_rate"}
        if settings.algorithm == "random":
            unused |= {"emitter", "initial"}
        if settings.algorithm != "novelty":
            unused |= {"neighbours", "local_competition"}
        if not self.reevaluator:
            unused.add("repeats")
        if isinstance(self.archive, EveryCellArchive):
            unused.add("cells")
        for emitter in self.emitters:
            unused -= emitter.used_settings
        domain_defaults = get_default_settings(self.domain, settings.algorithm)
        unused_defaults = {name: value for name, value in domain_defaults.items() if name in unused}
        defaults = make_settings(SearchSettings, unused_defaults)
        return sorted(name for name in unused if getattr(settings, name) != getattr(defaults, name))

    def prune_ancestry(self) -> LineageTable:
        """Reduce the ancestry to the elites, the other potential parents and their ancestors, and return it."""
        live_ids = self._emitter_group.get_live_ids()
        if self.reevaluator:
            live_ids = np.concatenate([live_ids, self.reevaluator.candidates.ids])
        return self._ancestry.prune(live_ids)

    def reevaluate_elites(self, evaluate: EvaluateFunction) -> None:
        """Replace the elites' results with those of `evaluate(genomes)`. These do not count in `evaluations`."""
        elites = self.archive.elites
        if not elites.size:
            return
        _, first_rows = np.unique(elites.ids, return_index=True)  # in an every-cell archive, a genome has many rows
        elites = elites.take(np.sort(first_rows))
        scores, features = evaluate(elites.genomes)
        self.archive.refill(elites.take(slice(0)))
        self.archive.add(elites._replace(scores=scores, features=features))

    def state(self) -> dict[str, Array]:
        """Return numeric arrays from which `restore` continues exactly, except for a generation that `limit` split.

        Raises:
            InputError: A batch awaits `tell`, or the state of an emitter or the archive cannot be encoded.
        """
        self._require_no_pending_batch("state was called between ask and tell")
        rng_state = json.dumps(self.rng.bit_generator.state, default=np.ndarray.tolist).encode()
        substates = {
            "archive": self.archive.state_dict(),
            "selection": _to_columns(self.selection.population) | self.selection.state_dict(),
            "retester": _to_columns(self.reevaluator.candidates) if self.reevaluator else {},
            "ancestry": self.prune_ancestry().state_dict(),
            "search": {
                "counts": np.array([self.evaluations, self.out_of_range]),
                "generator": np.frombuffer(rng_state, np.uint8),
            },
        }
        if len(self.queued_genomes):
            substates["search"]["genomes"] = self.queued_genomes
        for index, emitter in enumerate(self.emitters):
            emitter_state = wrap_errors(emitter.state)()
            if not isinstance(emitter_state, dict):
                raise InputError(f"{get_display_name(emitter.state)} must return a dict, not {emitter_state!r:.60}")
            substates[f"emitter-{index}"] = emitter_state
        return encode_state_dict(merge_substates(substates), self.space.examples)

    def restore(self, arrays: dict[str, Array]) -> None:
        """Continue from a saved state.

        Args:
            arrays: The result of `state` on a search with the same domain and settings.

        Raises:
            InputError: `arrays` is corrupt, or does not match the domain or the settings.
        """
        try:  # kernels read these arrays unchecked, and the domain may have been edited since they were saved
            self._load_state_dict(decode_state_dict(arrays, self.space.examples))
        except (KeyError, TypeError, ValueError, IndexError) as error:
            raise InputError(f"the checkpoint does not fit this domain and these settings ({error})") from error

    def __repr__(self) -> str:
        return f"<Search after {self.evaluations:,} evaluations: {self.archive.size:,} elites>"

    def _make_settings(self, values: dict[str, Any]) -> SearchSettings:
        """Replace the objects in `values` with names, and validate the result."""
        emitters = values["emitter"]
        if not isinstance(emitters, list | tuple):
            emitters = [emitters]
        values["emitter"] = [self._components.register(emitter) for emitter in emitters]
        if "archive" in values:
            values["archive"] = self._components.register(values["archive"])
        values["start_from"] = self._register_start_from(values.get("start_from"))
        return make_settings(SearchSettings, values)

    def _register_start_from(self, start_from: Any) -> list[str]:
        """Return the strings to store for `start_from`. Genomes are queued, and stored as a count and a checksum."""
        if start_from is None:
            return []
        sources = start_from if isinstance(start_from, list | tuple) else [start_from]
        if all(isinstance(source, str | os.PathLike) or callable(source) for source in sources):
            return [_resolve_if_path(self._components.register(source)) for source in sources]
        genomes = start_from.decode_genomes(self.space) if isinstance(start_from, EliteMap) else start_from
        self.queued_genomes = self.space.validate(genomes, None, "start_from")
        (encoded_genomes,) = encode_state_dict({"genomes": self.queued_genomes}, self.space.examples).values()
        checksum = zlib.crc32(encoded_genomes.tobytes())
        return [f"{len(self.queued_genomes)} genomes from Python ({checksum:08x})"]

    def _load_genomes(self, source: str) -> Array:
        if is_reference(source):
            genomes = self._components.resolve(source)
            if callable(genomes):
                genomes = wrap_errors(genomes)(self.domain)
            return self.space.validate(genomes, None, source)
        if Path(source).suffix.lower() == ".json":
            text = read_text(source, _MAX_EXPORTED_ELITE_BYTES)
            with wrap_user_errors(f"{source} is not an elite that this domain exported"):
                genome = self.domain.parse(text)
            return self.space.validate([genome], 1, source)
        elite_map = load_map(source)
        with prefix_errors(source):
            return self.space.validate(elite_map.decode_genomes(self.space), None, "the map")

    def _count_new_genomes(self) -> int:
        return min(len(self.queued_genomes), self.settings.batch) or self._emitter_group.batch_size

    def _require_no_pending_batch(self, problem: str) -> None:
        if self._pending_batch:
            raise InputError(f"{problem}; call tell with the results of the pending batch first")

    def _process_results(self, offspring: Offspring, scores: Array, features: Array) -> None:
        """The results of `offspring` come first, and any others are reevaluations."""
        archive = self.archive
        count = len(offspring.parents)
        ids = np.arange(self.evaluations, self.evaluations + count)
        children = Solutions(offspring.genomes, scores[:count], features[:count], ids, np.ones(count, int))
        self.evaluations += len(scores)
        self.out_of_range += archive.count_out_of_range(features, scores)
        stored_features = archive.to_stored_features(children.features)
        self._ancestry.add(LineageTable(ids, offspring.parents, children.scores, stored_features))
        if self.reevaluator:
            if len(scores) > count:
                self.reevaluator.tell(scores[count:], features[count:])
            cells, gains = self.reevaluator.add(children, self._emitter_group.get_probe_mask(count))
        else:
            cells, gains = archive.add(children)
        self.selection.update(children)
        self._emitter_group.tell(children, cells, gains)
        self._subdivide_grid()
        if self._ancestry.needs_pruning:
            self.prune_ancestry()

    def _load_state_dict(self, state: StateDict) -> None:
        self._pending_batch = None
        self.queued_genomes = self.space.examples[:0]
        self.discard_partial_generations()
        if "search/genomes" in state:
            self.queued_genomes = self.space.validate(state["search/genomes"], None, "search/genomes")
        self.evaluations, self.out_of_range = state["search/counts"].tolist()
        self.rng.bit_generator.state = json.loads(state["search/generator"].tobytes())
        self._subdivide_grid()
        self.archive.load_state_dict(extract_substate(state, "archive"), self.space.examples)
        selection_state = extract_substate(state, "selection")
        self.selection.population = self._load_solutions(selection_state)
        self.selection.load_state_dict(selection_state)
        if self.reevaluator:
            self.reevaluator.candidates = self._load_solutions(extract_substate(state, "retester"))
        for index, emitter in enumerate(self.emitters):
            wrap_errors(emitter.restore)(extract_substate(state, f"emitter-{index}"))
        lineage_table = LineageTable.from_state_dict(extract_substate(state, "ancestry"))
        lineage_table.validate(self.archive.elites, len(self.archive.features))
        self._ancestry.reset(lineage_table)

    def _load_solutions(self, columns: StateDict) -> Solutions:
        if "ids" not in columns:
            return Solutions.make_empty(self.archive.width)
        solutions = Solutions(*(columns[name] for name in Solutions._fields))
        solutions.validate(self.space.examples, self.archive.width)
        return solutions

    def _subdivide_grid(self) -> None:
        if self.settings.subdivide_at and isinstance(self.archive, GridArchive):
            level = sum(self.evaluations >= threshold for threshold in self.settings.subdivide_at)
            self.archive.subdivide(level)


def _to_columns(solutions: Solutions) -> StateDict:
    return solutions._asdict() if solutions.size else {}


def _resolve_if_path(source: Any) -> str:
    """Return the absolute path if `source` names an existing file or directory, or else its text."""
    if str(source) and Path(source).exists():
        return Path(source).resolve().as_posix()
    return os.fspath(source)
