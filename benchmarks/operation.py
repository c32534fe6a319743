"""Runs real servers through changes, promotions, outages and overload. Needs Linux, wrk and redis-server.

The server under test has one core. Redis, the load and any second replica share the other.
"""

import asyncio
import json
import resource
import shutil
import signal
import statistics
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import httpx
import numpy as np
import psutil
import uvloop

from benchmarks.common import BIPNET, Verdicts, exported, parser, test_sessions
from benchmarks.load import Server, compare, drive, serving, use_other_core
from benchmarks.open_loop import milliseconds, offer, request
from bipnet.bundle import promotion
from bipnet.bundle.catalogue import Catalogue
from bipnet.bundle.contents import Bundle, BundleManifest
from bipnet.bundle.manifest import MANIFEST
from bipnet.bundle.versions import VERSIONS, find_bundle
from tests.servers import RedisServer

ADMIN, KEY = "admin", "reader"
CHANGES_A_SECOND = 200
TURNS = 25
STEADY_RATE = 1000


class Shop(NamedTuple):
    name: str
    bundles: list[Path]
    catalogue: Catalogue
    bodies: list[dict[str, object]]
    work: Path

    @property
    def requests(self) -> list[bytes]:
        return [request("POST /recommend", body) for body in self.bodies]


@contextmanager
def server_of(shop: Shop, *flags: object, **variables: str) -> Iterator[Server]:
    with TemporaryDirectory(dir=shop.work) as store:
        command = *BIPNET, "serve", "--models", shop.work / "models", "--store", store, *flags, "--port"
        with serving(*command, BIPNET_ADMIN_KEY=ADMIN, **variables) as server:
            yield server


def rate_of(shop: Shop, server: Server) -> float:
    return drive(f"{server.url}/recommend", shop.bodies[:4000], 32, KEY)["rate"]


def a_days_changes(catalogue: Catalogue, count: int, seed: int) -> list[bytes]:
    """Six in ten are prices, three stock, and one a new item."""
    random, changes = np.random.default_rng(seed), []
    for number, row in enumerate(random.integers(len(catalogue), size=count).tolist()):
        item, price = (
            catalogue.ids[row],
            np.nan_to_num(catalogue.prices[row], nan=9) * random.uniform(0.7, 1.3),
        )
        change: dict[str, object] = {"price": round(price, 2)}
        if number % 10 == 0:
            item, change = f"new-{seed}-{number}", change | {"category": catalogue.categories.values[row]}
        elif number % 10 > 6:
            change = {"available": bool(random.random() < 0.5)}
        changes.append(request(f"PUT /items/{item}", change, ADMIN))
    return changes


async def changes(shop: Shop, verdicts: Verdicts) -> None:
    with RedisServer(shop.work / "changes") as redis:
        for store, flags in (("SQLite", ()), ("Redis", ("--redis-url", redis.url))):
            with server_of(shop, *flags) as changed, server_of(shop) as quiet:
                await asyncio.sleep(8)  # the cache is being filled
                shares, written = [], []
                for seed in range(TURNS):
                    usual = rate_of(shop, quiet)
                    writes = a_days_changes(shop.catalogue, 2 * CHANGES_A_SECOND, seed)
                    busy, outcomes = await asyncio.gather(
                        asyncio.to_thread(rate_of, shop, changed),
                        offer(changed.port, writes, CHANGES_A_SECOND, 1.3),
                    )
                    shares.append(busy / usual)
                    written += outcomes
            quartiles = np.percentile(shares, [25, 75]).round(2)
            print(f"{store}: quartiles {quartiles}, writes' median {milliseconds(written, 50):.0f} ms")
            verdicts.hold(f"{store}: failed writes", sum(each.status != 200 for each in written), most=0)
            verdicts.hold(
                f"{store}: cost of 200 changes/s, %", 100 * (1 - statistics.median(shares)), most=20
            )


async def metrics_and_keys(shop: Shop, verdicts: Verdicts) -> None:
    with server_of(shop, BIPNET_API_KEY=KEY) as guarded, server_of(shop, "--no-metrics") as bare:
        rates = [[rate_of(shop, server) for server in (guarded, bare)] for _ in range(TURNS)]
    cost = 100 * (1 - statistics.median(with_both / without for with_both, without in rates))
    verdicts.hold("cost of metrics and keys, %", cost, most=10)


async def replicas(shop: Shop, verdicts: Verdicts) -> None:
    with (
        RedisServer(shop.work / "replicas") as redis,
        server_of(shop, "--redis-url", redis.url, "--workers", 2) as first,
        server_of(shop, "--redis-url", redis.url) as second,
    ):
        fresh_connections = httpx.Limits(max_keepalive_connections=0)
        client = httpx.Client(
            headers={"Authorization": f"Bearer {ADMIN}"}, limits=fresh_connections, trust_env=False
        )

        def offers(server: Server, item: str) -> bool:
            answer = client.post(f"{server.url}/recommend", json={"items": [], "candidates": [item]})
            return bool(answer.json()["items"])

        stale, delays = 0, []
        for item in shop.catalogue.ids[:200]:
            client.put(f"{first.url}/items/{item}", json={"available": False}).raise_for_status()
            acknowledged = time.perf_counter()
            stale += offers(first, item)
            while offers(second, item):
                time.sleep(0.005)
            delays.append(time.perf_counter() - acknowledged)
    verdicts.hold("stale answers from the replica that took the change", stale, most=0)
    verdicts.hold("longest delay at the other replica, s", max(delays), most=1)


async def promotions(shop: Shop, verdicts: Verdicts) -> None:
    models, sizes, outcomes = shop.work / "models", [], []
    with server_of(shop) as server:
        await offer(server.port, a_days_changes(shop.catalogue, 1000, 0), 500, 2)
        usual = await offer(server.port, shop.requests, STEADY_RATE, 3)
        before = psutil.Process(server.pid).memory_info().rss / 1e6
        for turn in range(20):
            promotion.roll_back(models) if turn % 2 else promotion.promote(models, shop.bundles[1].name)
            these = await offer(server.port, shop.requests, STEADY_RATE, 3, bodies=True)
            outcomes += these
            assert json.loads(these[-1].body)["model_version"] == find_bundle(models).name, (
                "it did not switch"
            )
            sizes.append(psutil.Process(server.pid).memory_info().rss / 1e6)
    print(f"p99 {milliseconds(outcomes, 99):.0f} ms, and {milliseconds(usual, 99):.0f} ms without promotions")
    print(f"{before:.0f} MB before, and after each rollback:", [round(size) for size in sizes[1::2]])
    verdicts.hold(
        f"failed requests of {len(outcomes):,}", sum(each.status != 200 for each in outcomes), most=0
    )
    growth = statistics.mean(sizes[-6:]) / statistics.mean(sizes[:6]) - 1
    verdicts.hold("growth from the first six switches to the last six, %", 100 * growth, most=5)


async def outages(shop: Shop, verdicts: Verdicts) -> None:
    needs_store = [
        *a_days_changes(shop.catalogue, 1, 0),
        request("POST /recommend", {"session_id": "visitor"}),
        request("POST /sessions/visitor/events", {"items": shop.catalogue.ids[:1]}),
    ]
    with RedisServer(shop.work / "outages") as redis, server_of(shop, "--redis-url", redis.url) as server:
        await asyncio.sleep(8)  # the cache is being filled
        usual = 0.0
        for phase, act, status in (
            ("normal", lambda: None, 200),
            ("hung", lambda: redis.process.send_signal(signal.SIGSTOP), 503),
            ("resumed", lambda: redis.process.send_signal(signal.SIGCONT), 200),
            ("killed", redis.kill, 503),
            ("restarted empty", redis.start_empty, 200),
        ):
            act()
            plain, stored = await asyncio.gather(
                offer(server.port, shop.requests, STEADY_RATE, 10), offer(server.port, needs_store, 30, 10)
            )
            usual = usual or milliseconds(plain, 99)
            print(f"{phase}: p99 {milliseconds(plain, 99):.1f} ms")
            verdicts.hold("  failed requests with items", sum(each.status != 200 for each in plain), most=0)
            verdicts.hold("  their p99, times the normal one", milliseconds(plain, 99) / usual, most=2)
            verdicts.hold(
                f"  other calls not answered {status}", sum(each.status != status for each in stored), most=0
            )
            verdicts.hold("  the slowest of those, s", milliseconds(stored, 100) / 1000, most=1)


async def overload(shop: Shop, verdicts: Verdicts) -> None:
    with server_of(shop) as server:
        sustained = compare({"sustained": (f"{server.url}/recommend", shop.bodies)}, 32)["sustained"]["rate"]
        process, sizes = psutil.Process(server.pid), []

        async def watch_memory() -> None:
            for _ in range(20):
                sizes.append(process.memory_info().rss / 1e6)
                await asyncio.sleep(1)

        outcomes, checks, _ = await asyncio.gather(
            offer(server.port, shop.requests, 3 * sustained, 20),
            offer(server.port, [request("GET /health/ready")], 5, 20, reuse=False),
            watch_memory(),
        )
    statuses = Counter(each.status for each in outcomes)
    served, shed = ([each for each in outcomes if each.status == status] for status in (200, 503))
    print(f"served {len(served) / 20:,.0f}/s of {3 * sustained:,.0f}, p99 {milliseconds(served, 99):.0f} ms")
    print(
        f"statuses {dict(statuses)}; 503s' median {milliseconds(shed, 50):.0f} ms; MB {np.round(sizes[::4])}"
    )
    verdicts.hold("neither served nor refused", len(outcomes) - len(served) - len(shed), most=0)
    verdicts.hold("p99 of the 503s, ms", milliseconds(shed, 99), most=250)
    verdicts.hold("failed health checks", sum(each.status != 200 for each in checks), most=0)
    verdicts.hold("slowest health check, on a new connection, ms", milliseconds(checks, 100), most=1000)
    verdicts.hold("growth of memory in the second half, %", 100 * (sizes[-1] / sizes[10] - 1), most=5)


PARTS = {part.__name__: part for part in (changes, metrics_and_keys, replicas, promotions, outages, overload)}


def copy_as(bundle: Path, folder: Path) -> Path:
    shutil.copytree(bundle, folder, ignore=shutil.ignore_patterns(MANIFEST))
    BundleManifest.verify(bundle).model_copy(update={"version": folder.name}).seal(folder)
    return folder


def main() -> int:
    options = parser(__doc__)
    options.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    options.add_argument("--shop", default="diginetica", help="the data set")
    arguments, verdicts = options.parse_args(), Verdicts()
    data = arguments.data / arguments.shop
    source = find_bundle(exported(data, arguments.models))
    use_other_core()
    resource.setrlimit(resource.RLIMIT_NOFILE, [resource.getrlimit(resource.RLIMIT_NOFILE)[1]] * 2)
    with TemporaryDirectory(dir=arguments.models) as folder:
        work = Path(folder)
        bundles = [copy_as(source, work / "models" / VERSIONS / name) for name in ("first", "second")]
        promotion.promote(work / "models", bundles[0].name)
        bodies: list[dict[str, object]] = [
            {"items": items, "k": 20} for items in test_sessions(data)[:20_000]
        ]
        shop = Shop(data.name, bundles, Bundle.open(bundles[0]).catalogue, bodies, work)
        for name in arguments.only:
            print(f"\n{name}, {shop.name}", flush=True)
            uvloop.run(PARTS[name](shop, verdicts))
    return verdicts.missed


if __name__ == "__main__":
    raise SystemExit(main())
