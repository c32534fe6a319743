"""What a server counts for Prometheus. With several workers, each counts into a file of its own."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, generate_latest, multiprocess

from bipnet.service.answers import Recommendations
from bipnet.service.requests import RecommendRequest

SHARED_FOLDER = "PROMETHEUS_MULTIPROC_DIR"  # read by the library when it is imported
SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5)

Mode = Literal["livemin", "livemax", "livesum"]


class Metrics:
    def __init__(self, enabled: bool) -> None:
        self.enabled, self._registry = enabled, CollectorRegistry()
        _forget_dead_workers()

        def counter(name: str, meaning: str, *labels: str) -> Counter:
            return Counter(f"bipnet_{name}", meaning, labels, registry=self._registry)

        def histogram(name: str, meaning: str, buckets: Sequence[float], *labels: str) -> Histogram:
            return Histogram(f"bipnet_{name}", meaning, labels, buckets=buckets, registry=self._registry)

        def gauge(name: str, meaning: str, mode: Mode, *labels: str) -> Gauge:
            return Gauge(f"bipnet_{name}", meaning, labels, multiprocess_mode=mode, registry=self._registry)

        self._latency = histogram("request_seconds", "Time to answer", SECONDS, "route", "status")
        self._latencies: dict[tuple[str, int], Histogram] = {}
        self._batch_size = histogram("batch_size", "Sessions answered together", (1, 2, 4, 8, 16, 32))
        answers = counter("answers", "Sessions answered", "strategy")
        self._modelled, self._popular = answers.labels("model"), answers.labels("popular")
        self._items = counter("session_items", "Items in the sessions answered")
        self._unknown = counter("unknown_items", "Distinct items of a session that were skipped")
        lookups = counter("embedding_lookups", "Item embeddings, by where they were found", "source")
        self.in_process, self.in_store, self.computed = map(lookups.labels, ("process", "store", "computed"))
        self.shed = counter("shed_requests", "Requests refused because too many were waiting")
        self.store_errors = counter("store_errors", "Failed calls to the store")
        self.load_failures = counter("model_load_failures", "Failed attempts to load the live version")
        self.store_up = gauge("store_up", "1 if every worker's last read of the store succeeded", "livemin")
        self.changed_items = gauge("changed_items", "Items that have live changes", "livemax")
        self.model_workers = gauge("model_workers", "Workers serving a version", "livesum", "version")
        self.model_age = gauge("model_age_seconds", "Age of the oldest version being served", "livemax")

    def request(self, route: str, status: int, seconds: float) -> None:
        if not (latency := self._latencies.get((route, status))):  # `labels` costs more than `observe`
            latency = self._latencies[route, status] = self._latency.labels(route, status)
        latency.observe(seconds)

    def batch(self, requests: list[RecommendRequest], answers: list[Recommendations]) -> None:
        popular = sum(answer["strategy"] == "popular" for answer in answers)
        items = sum(len(request.items or ()) for request in requests)
        unknown = sum(len(answer["unknown_items"]) for answer in answers)
        self._batch_size.observe(len(answers))
        for counter, amount in (
            (self._modelled, len(answers) - popular),
            (self._popular, popular),
            (self._items, items),
            (self._unknown, unknown),
            (self.in_process, items - unknown),
        ):
            if amount:
                counter.inc(amount)

    def render(self) -> bytes:
        if SHARED_FOLDER not in os.environ:
            return generate_latest(self._registry)
        _forget_dead_workers()
        registry = CollectorRegistry()
        multiprocess.MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
        return generate_latest(registry)


def _forget_dead_workers() -> None:
    """Their counts stay, but their gauges would go on telling of a worker that is gone."""
    for path in (
        Path(os.environ[SHARED_FOLDER]).glob("gauge_livesum_*") if SHARED_FOLDER in os.environ else ()
    ):
        pid = int(path.stem.rpartition("_")[2])
        try:
            os.kill(pid, 0)
        except (ProcessLookupError, PermissionError):
            with suppress(FileNotFoundError):  # another worker may be doing the same
                multiprocess.mark_process_dead(pid)  # type: ignore[no-untyped-call]
