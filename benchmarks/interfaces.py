"""Times Python, HTTP and the command line, on catalogues of about 200, 40,000 and 1,000,000 items."""

import time
from collections.abc import Callable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import quote

import httpx
import numpy as np

from benchmarks.common import BIPNET, exported, measure, parser, test_sessions
from benchmarks.generated_shop import generated_shop
from benchmarks.load import serving
from bipnet import Recommender
from bipnet.bundle.contents import Bundle
from bipnet.bundle.versions import find_bundle
from tests.servers import RedisServer


def median_ms(call: Callable[[Any], object], inputs: Sequence[Any]) -> float:
    times = []
    for each in inputs:
        start = time.perf_counter()
        call(each)
        times.append(time.perf_counter() - start)
    return 1000 * sorted(times)[len(times) // 2]


def time_requests(data: Path, models: Path) -> None:
    recommender, sessions = Recommender.load(models), test_sessions(data)
    catalogue, random = recommender.bundle.catalogue, np.random.default_rng(0)
    ids, categories, prices = catalogue.ids, catalogue.categories.names[1:], catalogue.prices
    dearest = np.sort(prices)[-len(ids) // 200 :].tolist()

    def some(names: Sequence[Any], count: int) -> list[Any]:
        return [names[at] for at in random.integers(len(names), size=count)]

    # Each is drawn anew for each request, so that no filter is remembered.
    extras: dict[str, Callable[[], dict[str, Any]]] = {
        "a test session, k=10": dict,
        "k=500": lambda: {"k": 500},
        "200-item session": lambda: {"items": some(ids, 200)},
        "10,000-item session": lambda: {"items": some(ids, 100) * 100},
        "empty session": lambda: {"items": []},
        "seen items allowed": lambda: {"exclude_seen": False},
        "explain": lambda: {"explain": True},
        "one category": lambda: {"filter": {"categories": some(categories, 1)}},
        "half the categories": lambda: {"filter": {"categories": some(categories, 1 + len(categories) // 2)}},
        "100 candidates": lambda: {"candidates": some(ids, 100)},
        "1,000 excluded": lambda: {"exclude": some(ids, 1000)},
    }
    if not np.isnan(prices).any():
        extras["wide price range"] = lambda: {"filter": {"min_price": random.uniform(0, np.median(prices))}}
        extras["narrow price range"] = lambda: {
            "filter": {"min_price": some(dearest, 1)[0] - random.random()}
        }
    kinds = {
        name: [{"items": items, "k": 10} | extra() for items in sessions[:150]]
        for name, extra in extras.items()
    }
    batches = [[{"items": items, "k": 20} for items in sessions[at : at + 256]] for at in range(0, 2560, 256)]
    with (
        serving(*BIPNET, "serve", "--models", models, "--port") as server,
        httpx.Client(base_url=server.url, trust_env=False) as client,
    ):

        def row(
            name: str, inputs: Sequence[Any], python: Callable[[Any], object], http: Callable[[Any], Any]
        ) -> None:
            checked = median_ms(lambda each: http(each).raise_for_status(), inputs)
            print(f"  {name:30}Python {median_ms(python, inputs):7.3f} ms   httpx {checked:7.3f} ms")

        for name, bodies in kinds.items():
            row(
                name,
                bodies,
                lambda body: recommender.recommend(**body),
                lambda body: client.post("/recommend", json=body),
            )
        row(
            "batch of 256",
            batches,
            recommender.recommend_batch,
            lambda batch: client.post("/recommend/batch", json={"requests": batch}),
        )
        row(
            "similar",
            ids[:300],
            recommender.similar,
            lambda item: client.get(f"/items/{quote(item)}/similar"),
        )
        for name, path, call in (
            ("an item", "", recommender.item),
            ("its embedding", "/embedding", recommender.embedding),
        ):
            row(name, some(ids, 100), call, lambda item, path=path: client.get(f"/items/{quote(item)}{path}"))
        for path in ("/model", "/metrics", "/health/ready"):
            print(f"  {path:30}httpx {median_ms(client.get, [path] * 50):7.3f} ms")
        print(f"  first search{median_ms(recommender.search, ['nothing']):10.0f} ms")
        for name, queries in (("search, found", some(ids, 30)), ("search, nothing found", ["nothing"] * 10)):
            row(name, queries, recommender.search, lambda query: client.get("/items", params={"q": query}))


def time_writes(_: Path, models: Path) -> None:
    catalogue = Bundle.open(find_bundle(models)).catalogue
    ids, numbers = catalogue.ids, range(200)
    new = {"price": 9, "category": catalogue.categories.names[-1]}
    calls: dict[str, list[tuple[str, str, object]]] = {
        "sell out an item": [("PUT", f"/items/{quote(item)}", {"available": False}) for item in ids[:100]],
        "delete an item": [("DELETE", f"/items/{quote(item)}", None) for item in ids[100:200]],
        "add an item": [("PUT", f"/items/new-{number}", new) for number in numbers],
        "add 1,000 items": [
            ("POST", "/items/batch", {"items": [{"id": f"{turn}-{n}", **new} for n in range(1000)]})
            for turn in "abc"
        ],
        "add to a session": [
            ("POST", f"/sessions/{number}/events", {"items": ids[-5:]}) for number in numbers
        ],
        "recommend by session_id": [("POST", "/recommend", {"session_id": number}) for number in numbers],
        "delete a session": [("DELETE", f"/sessions/{number}", None) for number in numbers],
    }
    with TemporaryDirectory(dir=models) as folder, RedisServer(Path(folder) / "redis") as redis:
        for store, flags in (("Redis", ("--redis-url", redis.url)), ("SQLite", ("--store", folder))):
            with (
                serving(
                    *BIPNET, "serve", "--models", models, *flags, "--port", BIPNET_ADMIN_KEY="key"
                ) as server,
                httpx.Client(
                    base_url=server.url, headers={"Authorization": "Bearer key"}, trust_env=False
                ) as client,
            ):
                for name, each in calls.items():
                    taken = median_ms(
                        lambda call: client.request(*call[:2], json=call[2]).raise_for_status(), each
                    )
                    print(f"  {name:30}{store:7}{taken:7.2f} ms")


def time_commands(data: Path, models: Path) -> None:
    test = data / "test.csv.gz"
    print(f"  Recommender.load: {median_ms(Recommender.load, [models]) / 1000:.2f} s")
    inspection = measure("inspect", data / "train.csv.gz", "--items", data / "items.csv.gz")
    print(f"  bipnet inspect: {inspection.seconds:.1f} s")
    with TemporaryDirectory() as folder:
        for words in (
            ("evaluate", test, "--reports", folder),
            ("recommend", test, "--out", f"{folder}/out.parquet"),
            ("models", "list"),
            ("models", "promote", find_bundle(models).name),
        ):
            taken = measure(*words, "--models", models).seconds
            print(
                f"  bipnet {words[0]} {words[1] if words[0] == 'models' else ''}: {taken:.1f} s", flush=True
            )


PARTS = {"requests": time_requests, "writes": time_writes, "commands": time_commands}


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--only", choices=PARTS, help="one of the tables")
    arguments = options.parse_args()
    print(f"bipnet --help: {measure('--help').seconds:.2f} s")
    for data in (
        arguments.data / "eshop",
        arguments.data / "diginetica",
        generated_shop(arguments.models / "data", 10**6),
    ):
        print(data.name)
        for name, part in PARTS.items():
            if arguments.only in (None, name):
                part(data, exported(data, arguments.models))


if __name__ == "__main__":
    main()
