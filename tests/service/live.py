"""Servers that take writes, and load to put on them."""

import threading
import time
from contextlib import contextmanager
from urllib.parse import quote

import httpx
from prometheus_client.parser import text_string_to_metric_families

from tests.service.requests import ids_of
from tests.shops import running

ADMIN_KEY = "admin-secret"


class Replica(httpx.Client):
    """Every call opens a new connection, so any worker may answer it."""

    def __init__(self, url, process):
        limits, headers = httpx.Limits(max_keepalive_connections=0), {"Authorization": f"Bearer {ADMIN_KEY}"}
        super().__init__(
            base_url=url, headers=headers, limits=limits, timeout=60, trust_env=False, verify=False
        )
        self.process = process

    def change(self, item, **fields):
        return self.put(f"/items/{quote(item)}", json=fields).raise_for_status().json()

    def recommend(self, **request):
        return self.post("/recommend", json=request).raise_for_status().json()

    def offers(self, item):
        return ids_of(self.recommend(items=["1100"], candidates=[item])) == [item]

    def version(self):
        return self.get("/model").json()["model_version"]

    def metric(self, name, **labels):
        families = text_string_to_metric_families(self.get("/metrics").raise_for_status().text)
        samples = (
            sample for family in families for sample in family.samples if sample.name == f"bipnet_{name}"
        )
        return sum(sample.value for sample in samples if labels.items() <= sample.labels.items())


@contextmanager
def replica(models, *flags, **options):
    with (
        running("serve", "--models", models, *flags, **{"BIPNET_ADMIN_KEY": ADMIN_KEY} | options) as (
            url,
            _,
            process,
        ),
        Replica(url, process) as client,
    ):
        client.get("/health/live")
        yield client


def eventually(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline, "it never came about"
        time.sleep(0.02)


@contextmanager
def load(call):
    """Yields the list that gathers what `call(number)` returns or raises, again and again."""
    results, stop = [], threading.Event()

    def repeat():
        while not stop.is_set():
            try:
                results.append(call(len(results)))
            except httpx.HTTPError as error:
                results.append(error)
                time.sleep(0.01)

    thread = threading.Thread(target=repeat)
    thread.start()
    try:
        yield results
    finally:
        stop.set()
        thread.join()
