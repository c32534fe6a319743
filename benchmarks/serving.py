"""Holds `bipnet serve` to a plain FastAPI and ONNX server, on real test sessions. Needs Linux and wrk."""

import sys
from pathlib import Path

import numpy as np

from benchmarks.common import BIPNET, Verdicts, exported, parser, peak_megabytes, test_sessions
from benchmarks.exact_network import write_network
from benchmarks.load import compare, serving
from benchmarks.peers.network import Network
from bipnet import Recommender
from bipnet.bundle.contents import Bundle
from bipnet.bundle.versions import find_bundle

K = 20
CONNECTIONS = 32


def against_plain(data: Path, kept: Path, verdicts: Verdicts) -> None:
    bodies = [{"items": items, "k": K} for items in test_sessions(data)]
    ranked, alone = exported(data, kept), exported(data, kept, "no-ranker")
    if not Recommender.load(ranked).info()["metrics"]["ranker"]["used"]:
        raise SystemExit(f"{ranked} has no ranker")
    with (
        serving(*BIPNET, "serve", "--models", ranked, "--port") as with_ranker,
        serving(*BIPNET, "serve", "--models", alone, "--port") as no_ranker,
        serving(
            sys.executable, "-m", "benchmarks.peers.plain_server", write_network(alone, kept / "network")
        ) as plain,
    ):
        servers = {"ranker": with_ranker, "no ranker": no_ranker, "plain": plain}
        trials = {name: (f"{server.url}/recommend", bodies) for name, server in servers.items()}
        busy, single = compare(trials, CONNECTIONS), compare(trials, 1)
        for name, least in (("ranker", 3), ("no ranker", 4)):
            verdicts.hold(
                f"{name}: requests/s, times the plain's",
                busy[name]["rate"] / busy["plain"]["rate"],
                least=least,
            )
            verdicts.hold(f"{name}: worker's peak memory, MB", peak_megabytes(servers[name].pid), most=300)
        ratio = single["no ranker"]["median_ms"] / single["plain"]["median_ms"]
        verdicts.hold("no ranker: median alone, share of the plain's", ratio, most=0.5)


def agreement(data: Path, kept: Path, verdicts: Verdicts) -> None:
    models = exported(data, kept, "no-ranker")
    exact, recommender, same = Network(write_network(models, kept / "network")), Recommender.load(models), []
    for items in test_sessions(data):
        answers = recommender.recommend(items, K), *exact.answer([(items, K)])
        same.append(np.equal(*([item["id"] for item in answer["items"]] for answer in answers)).mean())
    verdicts.hold("places of the top 20 as in exact fp32, %", 100 * float(np.mean(same)), least=99.5)


def with_prices(data: Path, kept: Path, verdicts: Verdicts) -> None:
    models = exported(data, kept, "no-ranker")
    catalogue, random = Bundle.open(find_bundle(models)).catalogue, np.random.default_rng(0)
    unfiltered, filtered, priced = [], [], []
    for items in test_sessions(data):
        rows = [catalogue.row_of[item] for item in items]
        body = {"items": items, "k": K}
        unfiltered.append(body)
        # The categories of the latest items and a popular one, in a price range that never repeats.
        chosen = [
            *rows[-2:],
            random.choice(len(catalogue), p=catalogue.popularity / catalogue.popularity.sum()),
        ]
        categories = [name for row in chosen if (name := catalogue.categories.values[row])]
        wanted = {
            "categories": categories,
            "min_price": random.uniform(0, 1),
            "max_price": random.uniform(3, 20),
        }
        filtered.append(body | {"filter": wanted})
        prices = np.nan_to_num(catalogue.prices[rows], nan=2) * random.uniform(0.5, 1.5, len(rows))
        entries = [{"id": item, "price": round(price, 2)} for item, price in zip(items, prices, strict=True)]
        priced.append(body | {"items": entries})
    with serving(*BIPNET, "serve", "--models", models, "--port") as server:
        kinds = {"unfiltered": unfiltered, "filtered": filtered, "own prices": priced}
        results = compare(
            {name: (f"{server.url}/recommend", bodies) for name, bodies in kinds.items()}, CONNECTIONS
        )
    for name, least in (("filtered", 70), ("own prices", 50)):
        share = results[name]["rate"] / results["unfiltered"]["rate"]
        verdicts.hold(f"{name}, % of the unfiltered rate", 100 * share, least=least)


def main() -> int:
    arguments, verdicts = parser(__doc__).parse_args(), Verdicts()
    for name, benchmark in (
        ("diginetica", against_plain),
        ("diginetica", agreement),
        ("grocery", with_prices),
    ):
        print(f"\n{name}")
        benchmark(arguments.data / name, arguments.models, verdicts)
    return verdicts.missed


if __name__ == "__main__":
    raise SystemExit(main())
