"""The throughput of the MAP-Elites engine compared with pyribs, and that of the domains."""

import time
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from evolution.domains import find_domain
from evolution.qd.archives.cvt import compute_centroids
from evolution.qd.domain import Domain
from evolution.qd.run import illuminate
from evolution.qd.search import Search
from tools.benchmark.timing import measure_milliseconds, measure_rate, print_result

PYRIBS_SPHERE_QD_SCORES = {"gaussian": 416_112, "iso-line": 491_014, "cma-mae": 633_369}  # published by pyribs
DOMAIN_EVALUATIONS = {"retina": 200_000, "reaching-arm": 500_000, "hexapod": 800, "soft-robot": 200}
IMAGE_COUNT = 200


def benchmark_engine(_temporary_directory: Path) -> None:
    """Measure the construction of a CVT, and each emitter on `sphere` and `arm` in both libraries."""
    compute_centroids(10, 2)  # warm-up
    compute_centroids.cache_clear()
    (cvt_milliseconds,) = measure_milliseconds(partial(compute_centroids, 10_000, 2))
    print_result("a CVT of 10,000 cells", cvt_milliseconds / 1_000, "s")
    for name, batch_size in (("sphere", 540), ("arm", 150)):
        domain = _make_domain(name)
        for emitter in PYRIBS_SPHERE_QD_SCORES:
            target_count = 54_000 if emitter == "cma-mae" else 270_000
            evaluation_count = target_count // batch_size * batch_size
            reference = Search(domain, emitter=emitter)
            _run_pyribs(domain, reference, emitter, 30 * batch_size)  # warm-up
            _run_engine(domain, emitter=emitter, evaluations=batch_size)  # warm-up
            with threadpool_limits(1):
                pyribs_rate = measure_rate(partial(_run_pyribs, domain, reference, emitter, evaluation_count))
            rate = measure_rate(partial(_run_engine, domain, emitter=emitter, evaluations=evaluation_count))
            comparison = f"per CPU second = {rate / pyribs_rate:.1f} x pyribs' {pyribs_rate:,.0f}"
            print_result(f"{name}, {emitter}", rate, comparison)


def benchmark_domains(_temporary_directory: Path) -> None:
    """Measure the evaluations per CPU second of each domain in `DOMAIN_EVALUATIONS`."""
    for name, evaluation_count in DOMAIN_EVALUATIONS.items():
        domain = _make_domain(name)
        _run_engine(domain, evaluations=1)  # warm-up
        rate = measure_rate(partial(_run_engine, domain, evaluations=evaluation_count), repeat_count=1)
        print_result(name, rate, "evaluations per CPU second")


def benchmark_images(_temporary_directory: Path) -> None:
    """Measure the `images` domain, and the fraction of its time that is not spent in the classifier."""
    domain: Any = _make_domain("images")
    classifier = domain.classifier
    classifier_seconds = []

    def classify_with_timing(images: Any) -> Any:
        start_time = time.process_time()
        confidences = classifier(images)
        classifier_seconds.append(time.process_time() - start_time)
        return confidences

    vars(classify_with_timing).update(vars(classifier))
    domain.classifier = classify_with_timing
    rate = measure_rate(partial(_run_engine, domain, evaluations=IMAGE_COUNT, initial=50, batch=50), repeat_count=1)
    total_seconds = IMAGE_COUNT / rate
    print_result(f"images, {domain.options.model}", rate, "per CPU second")
    print_result("time outside the classifier", 100 * (1 - sum(classifier_seconds) / total_seconds), "%")


def score_sphere_emitters(_temporary_directory: Path) -> None:
    """Compare each emitter's QD score on `sphere`, at the default budget, with the score that pyribs publishes."""
    for emitter, published_score in PYRIBS_SPHERE_QD_SCORES.items():
        score = illuminate(_make_domain("sphere"), emitter=emitter).log[-1]["qd_score"]
        comparison = f"= {score / published_score - 1:+.1%} on pyribs' {published_score:,}"
        print_result(f"QD score of {emitter} after 5.4 million", score, comparison)


def _make_domain(name: str) -> Domain:
    _, domain_class = find_domain(name)
    return domain_class()


def _run_engine(domain: Domain, **settings: Any) -> float:
    return illuminate(domain, workers=1, **settings).log[-1]["evaluations"]


def _run_pyribs(domain: Domain, reference: Search, emitter: str, evaluation_count: int) -> float:
    """Run the search `reference` in pyribs, with this project's compiled evaluation and precomputed CVT."""
    scheduler = _make_pyribs_scheduler(domain, reference, emitter)
    unused_seeds = np.empty(0)
    for _ in range(evaluation_count // reference.settings.batch):
        scheduler.tell(*domain.evaluate(scheduler.ask(), unused_seeds))
    return evaluation_count


def _make_pyribs_scheduler(domain: Domain, reference: Search, emitter: str) -> Any:
    from ribs.emitters import EvolutionStrategyEmitter, GaussianEmitter, IsoLineEmitter
    from ribs.schedulers import Scheduler

    settings = reference.settings
    archive = _make_pyribs_archive(domain, reference)
    if emitter == "gaussian":
        gaussian = GaussianEmitter(archive, sigma=settings.sigma, x0=domain.start, batch_size=settings.batch)
        return Scheduler(archive, [gaussian])
    if emitter == "iso-line":
        iso_line = IsoLineEmitter(
            archive,
            iso_sigma=settings.sigma,
            line_sigma=settings.line_sigma,
            x0=domain.start,
            batch_size=settings.batch,
        )
        return Scheduler(archive, [iso_line])
    soft_archive = _make_pyribs_archive(
        domain, reference, learning_rate=settings.learning_rate, threshold_min=reference.archive.floor
    )
    strategies = [
        EvolutionStrategyEmitter(
            soft_archive,
            x0=domain.start,
            sigma0=settings.sigma,
            batch_size=settings.batch // settings.instances,
            ranker="imp",
            selection_rule="mu",
            restart_rule="basic",
            seed=seed,
        )
        for seed in range(settings.instances)
    ]
    return Scheduler(soft_archive, strategies, result_archive=archive)


def _make_pyribs_archive(domain: Domain, reference: Search, **options: Any) -> Any:
    from ribs.archives import CVTArchive, GridArchive

    options |= {
        "solution_dim": reference.space.examples.shape[1],
        "ranges": [(feature.low, feature.high) for feature in domain.features],
        "seed": 0,
    }
    archive = reference.archive
    if archive.shape:
        return GridArchive(dims=archive.shape, **options)
    centroids = archive.low + compute_centroids(archive.cell_count, 2) * (archive.high - archive.low)
    return CVTArchive(centroids=centroids, **options)
