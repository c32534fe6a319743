"""Times Python, HTTP and the command line, on a small and a large catalogue."""

import time
from collections.abc import Callable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import quote

import httpx

from benchmarks.common import BIPNET, exported, measure, parser, test_sessions
from benchmarks.load import serving
from bipnet import Recommender
from bipnet.bundle.contents import Bundle
from bipnet.bundle.versions import find_bundle
from bipnet.ingest.log import read_log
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
    ids = Bundle.open(find_bundle(models)).catalogue.ids
    extras: dict[str, dict[str, Any]] = {
        "a test session": {},
        "seen items allowed": {"exclude_seen": False},
        "explain": {"explain": True},
        "empty session": {"items": []},
        "10,000-item session": {"items": (ids[:100] * 100)},
        "k=1000": {"k": 1000},
        "100 candidates": {"candidates": ids[:100]},
        "half the catalogue excluded": {"exclude": ids[::2]},
    }
    kinds = {
        name: [{"items": items, "k": 20} | extra for items in sessions[:300]]
        for name, extra in extras.items()
    }
    batches = [[{"items": items, "k": 20} for items in sessions[at : at + 256]] for at in range(0, 5120, 256)]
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
        for name, queries in (("search, found", ids[:300]), ("search, nothing found", ["nothing"] * 50)):
            row(name, queries, recommender.search, lambda query: client.get("/items", params={"q": query}))


def time_writes(models: Path) -> None:
    catalogue = Bundle.open(find_bundle(models)).catalogue
    ids, numbers = catalogue.ids, range(200)
    new = {"price": 9, "category": catalogue.categories.names[-1]}
    calls: dict[str, list[tuple[str, str, object]]] = {
        "sell out an item": [("PUT", f"/items/{quote(item)}", {"available": False}) for item in ids[:100]],
        "add an item": [("PUT", f"/items/new-{number}", new) for number in numbers],
        "add 1,000 items": [
            ("POST", "/items/batch", {"items": [{"id": f"{turn}-{n}", **new} for n in range(1000)]})
            for turn in "abc"
        ],
        "add to a session": [
            ("POST", f"/sessions/{number}/events", {"items": ids[-5:]}) for number in numbers
        ],
        "recommend by session_id": [("POST", "/recommend", {"session_id": number}) for number in numbers],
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


def main() -> None:
    arguments = parser(__doc__).parse_args()
    print(f"bipnet --help: {measure('--help').seconds:.2f} s")
    for name in ("eshop", "tmall"):
        data = arguments.data / name
        models = exported(data, arguments.models)
        print(name)
        print(f"  reading the training log: {median_ms(read_log, [data / 'train.csv.gz'] * 3):.0f} ms")
        print(f"  Recommender.load: {median_ms(Recommender.load, [models] * 3):.0f} ms")
        evaluation = measure(
            "evaluate", data / "test.csv.gz", "--models", models, "--reports", models / "reports"
        )
        print(f"  bipnet evaluate: {evaluation.seconds:.1f} s")
        print(f"  bipnet models list: {measure('models', 'list', '--models', models).seconds:.1f} s")
        time_requests(data, models)
        time_writes(models)


if __name__ == "__main__":
    main()
