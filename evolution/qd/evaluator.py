"""Parallel evaluation of batches, with results that do not depend on the number of workers."""

import pickle
import random
import sys
import threading
import uuid
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from importlib import metadata
from typing import Any, Self

import msgspec
import numpy as np

from evolution.qd.domain import Domain, build_domain
from evolution.qd.domain_state import assign_module_values, collect_module_values, is_history_dependent
from evolution.qd.genome_space import copy_array
from evolution.qd.guards import is_unchecked, wrap_errors
from evolution.qd.validation import validate_results
from pacman_env.compiled.records import Array
from pacman_env.utils.errors import InputError, format_argument, format_error, validate_choice, validate_integer
from pacman_env.utils.pickling import dumps
from pacman_env.utils.plugins import make_plugin_payload, pickle_user_modules_by_value
from pacman_env.utils.seeds import SeedStream, reseed_global_rngs, seed_global_rngs
from pacman_env.utils.threads import limit_threads, list_threaded_libraries
from pacman_env.utils.workers import Executor, WorkerPool, resolve_worker_count

Chunk = tuple[Array, Array]  # genomes and their seeds
Results = tuple[Array, Array]  # scores and features
type ChunkMethod[Result] = Callable[[_ChunkEvaluator, Chunk], Result]

_worker_cache = threading.local()  # a Dask worker has several threads, and a domain need not be thread-safe
_global_rng_lock = threading.Lock()


class Evaluator:
    """Evaluates batches in this thread, on a pool of threads or processes, or on a cluster. Use it in a `with` block.

    A batch is split into the same chunks for any number of workers. Unless the domain is `unchecked`, its `evaluate`
    receives copies of the genomes. If `is_chunked`, each chunk runs on one thread, with seeded global RNGs.

    Args:
        domain: The domain, whose `parallel` selects threads or processes.
        feature_count: The number of features that `domain.evaluate` returns per genome.
        workers: The number of threads or processes, or None for one per core.
        rebuild: Whether other processes build the domain from its class and options, rather than receive a copy.
        cluster: The executor of a Dask cluster, which replaces the pool.

    Raises:
        InputError: `workers`, `domain.parallel` or `domain.chunk` is invalid, or other processes were requested
            explicitly and the domain cannot be pickled.
    """

    def __init__(
        self, domain: Domain, feature_count: int, workers: int | None, *, rebuild: bool, cluster: Executor | None = None
    ) -> None:
        self._local_evaluator = _ChunkEvaluator(domain, feature_count)
        self._feature_count = feature_count
        parallel = validate_choice(domain.parallel, ("processes", "threads", "none"), "value of parallel")
        self._chunk_size = validate_integer(domain.chunk, 1, 10**12, "the domain's chunk")
        self.is_chunked = parallel != "none"
        self._is_remote = cluster is not None
        self._cache_key = uuid.uuid4()
        self._payload = b""  # the pickled domain, if other processes evaluate
        worker_count = resolve_worker_count(workers)
        uses_process_pool = parallel == "processes" and worker_count > 1
        if self.is_chunked and (self._is_remote or uses_process_pool):
            try:
                self._payload = _make_payload(domain, rebuild=rebuild, remote=self._is_remote)
            except (TypeError, ValueError, pickle.PicklingError) as error:
                if self._is_remote or workers is not None:
                    raise InputError(
                        f"the domain cannot be copied to other processes ({format_error(error)}); pass its name, so "
                        f"that they build it themselves, or use {format_argument('workers', 1)}"
                    ) from None
        is_parallel = self._payload or parallel == "threads"
        pool_size = worker_count if is_parallel else 1
        self._executor: Executor = cluster or WorkerPool(pool_size, processes=bool(self._payload))

    def __call__(self, genomes: Array, seeds: Array) -> tuple[Any, Any]:
        """Return the scores and features of `genomes`, each evaluated with its entry of `seeds`."""
        if not self.is_chunked:
            return self._local_evaluator.evaluate_batch(genomes, seeds)
        size = self._chunk_size
        chunks = [(genomes[start : start + size], seeds[start : start + size]) for start in range(0, len(seeds), size)]
        with limit_threads():  # BLAS's thread count is process-wide, so no chunk may restore it while others run
            if self._payload:
                results = self._map_in_workers(_ChunkEvaluator.evaluate_seeded, chunks)
            else:
                results = self._evaluate_locally(chunks)
        scores, features = zip(*results, strict=True)
        return np.concatenate(scores), np.concatenate(features)

    def serialize_if_history_dependent(self, genomes: Array, seeds: Array) -> None:
        """Switch to serial evaluation in this process if a trial shows that results depend on earlier evaluations.

        Each worker would have its own copy of that state, so the results would depend on their number.

        Args:
            genomes: The genomes to evaluate in the trial.
            seeds: Their seeds.

        Raises:
            InputError: The domain is history-dependent, and was to be evaluated on a cluster.
        """
        is_parallel = self._is_remote or self._executor.count > 1
        if not self.is_chunked or self._local_evaluator.is_unchecked or not is_parallel:
            return
        chunk = genomes, seeds
        with limit_threads():
            if self._payload:
                (is_dependent,) = self._map_in_workers(_ChunkEvaluator.is_history_dependent, [chunk])
            else:
                is_dependent = self._local_evaluator.is_history_dependent(chunk)
        if is_dependent and self._is_remote:
            raise InputError(
                "the domain's evaluate changes state that affects later evaluations, so results would depend on the "
                "cluster's workers; draw random numbers from its seeds, or omit "
                f"{format_argument('scheduler', 'ADDRESS')}"
            )
        if is_dependent:
            self._switch_to_serial()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_exception_info: object) -> None:
        if not self._is_remote:
            self._executor.close()

    def _evaluate_locally(self, chunks: list[Chunk]) -> list[Results]:
        evaluator = self._local_evaluator
        if evaluator.is_thread_safe:
            return list(self._executor.map(evaluator.evaluate_chunk, chunks))
        if self._executor.count > 1:
            reseed_global_rngs(0)
            expected_draws = _sample_global_rngs()
            reseed_global_rngs(0)
            results = list(self._executor.map(evaluator.evaluate_chunk, chunks))
            if _sample_global_rngs() == expected_draws:
                return results
            self._switch_to_serial()  # `evaluate` uses a global RNG, which is a race condition between threads
        return [evaluator.evaluate_seeded(chunk) for chunk in chunks]

    def _switch_to_serial(self) -> None:
        self._executor.close()
        self._executor = WorkerPool(1)
        self._payload = b""

    def _map_in_workers[Result](self, method: ChunkMethod[Result], chunks: list[Chunk]) -> list[Result]:
        """A domain may be large, so it is sent only with the retries of chunks whose worker had not cached it."""
        run_job = partial(_evaluate_in_worker, method, self._cache_key, self._feature_count)
        with pickle_user_modules_by_value(self._is_remote):
            jobs = [dumps(chunk) for chunk in chunks]
        results: list[Any] = list(self._executor.map(partial(run_job, b""), jobs))
        missed_indices = [index for index, result in enumerate(results) if result is None]
        if missed_indices:
            missed_jobs = [jobs[index] for index in missed_indices]
            retry_results = self._executor.map(partial(run_job, self._payload), missed_jobs)
            for index, result in zip(missed_indices, retry_results, strict=True):
                results[index] = result
        return results


class _ChunkEvaluator:
    """Calls a domain's `evaluate` in this process, with the seeding, copies and validation that it needs."""

    def __init__(self, domain: Domain, feature_count: int) -> None:
        self._domain = domain
        self._feature_count = feature_count
        self.is_unchecked = is_unchecked(domain)
        self.is_thread_safe = self.is_unchecked and domain.parallel == "threads"
        self._evaluate = domain.evaluate if self.is_unchecked else self._evaluate_copies
        self.evaluate_batch = domain.evaluate if self.is_unchecked else self._evaluate_validated

    def evaluate_chunk(self, chunk: Chunk) -> Results:
        with limit_threads():
            return self._evaluate_validated(*chunk)

    def evaluate_seeded(self, chunk: Chunk) -> Results:
        if self.is_thread_safe:
            return self.evaluate_chunk(chunk)
        _, seeds = chunk
        while True:
            library_count = len(list_threaded_libraries())
            reseed_global_rngs(int(seeds[0]))
            results = self.evaluate_chunk(chunk)
            # A library that `evaluate` itself imported was neither seeded nor limited to one thread.
            if self.is_unchecked or len(list_threaded_libraries()) == library_count:
                return results

    def is_history_dependent(self, chunk: Chunk) -> bool:
        return is_history_dependent(self._domain, partial(self.evaluate_seeded, chunk))

    def _evaluate_validated(self, genomes: Array, seeds: Array) -> Results:
        return validate_results(self._evaluate(genomes, seeds), len(seeds), self._feature_count)

    def _evaluate_copies(self, genomes: Array, seeds: Array) -> Any:
        return wrap_errors(self._domain.evaluate)(copy_array(genomes), seeds.copy())


def get_package_versions(domain: Domain) -> dict[str, str]:
    """Return the installed version of each of `domain.packages`, without a local suffix such as "+cpu".

    Raises:
        InputError: A package is not installed.
    """
    names = [domain.packages] if isinstance(domain.packages, str) else domain.packages
    try:
        return {name: metadata.version(name).partition("+")[0] for name in names}
    except metadata.PackageNotFoundError as error:
        raise InputError(f"the domain's packages include {error.name}, which is not installed") from None


def get_domain_options(domain: Domain) -> dict[str, Any]:
    """Return `domain.options` as JSON-compatible data."""
    if not isinstance(domain.options, domain.Options):
        return {}
    return msgspec.json.decode(msgspec.json.encode(domain.options))


def _sample_global_rngs() -> list[float]:
    """Draw one value from each global RNG, which shows whether it was used since it was seeded."""
    torch = sys.modules.get("torch")
    return [random.random(), np.random.random(), torch.rand(1).item() if torch else 0]  # noqa: NPY002


def _make_payload(domain: Domain, *, rebuild: bool, remote: bool) -> bytes:
    options = get_domain_options(domain)
    make_domain = partial(build_domain, type(domain), options) if rebuild else lambda: domain
    plugin_payload = make_plugin_payload(options) if remote else None
    module_values = [] if remote else collect_module_values(domain)  # a cluster receives entire modules
    with pickle_user_modules_by_value(remote):
        return dumps((plugin_payload, get_package_versions(domain), module_values, dumps(make_domain)))


def _load_domain(payload: bytes) -> Domain:
    plugin_payload, expected_versions, module_values, pickled_factory = pickle.loads(payload)
    if plugin_payload:
        plugin_payload.receive()
    with _global_rng_lock:
        with seed_global_rngs(0, SeedStream.IMPORT):  # as when a reference is imported
            make_domain = pickle.loads(pickled_factory)
        assign_module_values(module_values)
        domain = make_domain()
    actual_versions = get_package_versions(domain)
    if actual_versions != expected_versions:
        raise InputError(
            f"a worker has {actual_versions} and this machine {expected_versions}, so results would differ"
        )
    return domain


def _evaluate_in_worker[Result](
    method: ChunkMethod[Result], cache_key: uuid.UUID, feature_count: int, payload: bytes, job: bytes
) -> Result | None:
    """Apply `method` to the pickled chunk `job`. Return None if the domain is neither cached nor in `payload`."""
    if getattr(_worker_cache, "key", None) != cache_key:
        if not payload:
            return None
        _worker_cache.evaluator = _ChunkEvaluator(_load_domain(payload), feature_count)
        _worker_cache.key = cache_key
    evaluator: _ChunkEvaluator = _worker_cache.evaluator
    chunk = pickle.loads(job)
    with nullcontext() if evaluator.is_thread_safe else _global_rng_lock:
        return method(evaluator, chunk)
