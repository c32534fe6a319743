"""Holds a generated shop of 1,000,000 items to `diginetica`, in serving and training. Needs Linux and wrk."""

import statistics
import time
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from timeit import timeit

import numpy as np
import psutil
import torch
from threadpoolctl import threadpool_limits

from benchmarks.common import BIPNET, Verdicts, export, exported, parser, peak_megabytes, test_sessions
from benchmarks.generated_shop import generated_shop
from benchmarks.load import compare, serving
from bipnet import Recommender
from bipnet.bundle.contents import INDEX, SCORER, Bundle
from bipnet.bundle.versions import find_bundle
from bipnet.export.index import write_index
from bipnet.export.scorer import write_scorer
from bipnet.ingest.log import read_log
from bipnet.model.discretisation import fit_price_levels
from bipnet.model.fitting import Fitting
from bipnet.model.nodes import Nodes
from bipnet.model.settings import TrainingSettings
from bipnet.service.finders.exact import ExactFinder
from bipnet.service.finders.index import IndexFinder
from bipnet.service.finders.recall import LEAST_RECALL, TOP, share_found
from bipnet.service.finders.scan import ScanFinder
from bipnet.service.requests import RecommendRequest

CONNECTIONS = 32
RECALL_SESSIONS = 2000
ROUNDS = 7
STEPS = 10


def serve(small: Path, large: Path, kept: Path, verdicts: Verdicts) -> None:
    bodies = {data: [{"items": items, "k": TOP} for items in test_sessions(data)] for data in (small, large)}
    with serving(*BIPNET, "serve", "--models", exported(small, kept), "--port") as usual:
        began = time.perf_counter()
        with serving(*BIPNET, "serve", "--models", exported(large, kept), "--port") as wide:
            verdicts.hold("from the command to ready, s", time.perf_counter() - began, most=10)
            servers = {small: usual, large: wide}
            trials = {
                data.name: (f"{server.url}/recommend", bodies[data]) for data, server in servers.items()
            }
            rates = compare(trials, CONNECTIONS)
            share = 100 * rates[large.name]["rate"] / rates[small.name]["rate"]
            verdicts.hold("requests/s, % of diginetica's", share, least=40)
            verdicts.hold("worker's peak memory, mapped files too, MB", peak_megabytes(wide.pid), most=2000)
            for data, server in servers.items():
                own = sum(each.anonymous for each in psutil.Process(server.pid).memory_maps())
                print(f"{data.name}: {own / 1e6:.0f} MB of {peak_megabytes(server.pid):.0f} are its own")


def recall(_: Path, large: Path, kept: Path, verdicts: Verdicts) -> None:
    bundle = Recommender.load(exported(large, kept), device="cpu").bundle.without_ranker()
    requests = [RecommendRequest(items=items, k=TOP) for items in test_sessions(large)[:RECALL_SESSIONS]]
    found, best = (
        [ranked for _, ranked, _ in recommender.rank((each.items, each) for each in requests)]
        for recommender in (Recommender(bundle), Recommender(bundle, ExactFinder))
    )
    verdicts.hold(
        "top 20 of the exact scan found, %", 100 * share_found(found, best), least=100 * LEAST_RECALL
    )


def train(small: Path, large: Path, _: Path, verdicts: Verdicts) -> None:
    torch.set_num_threads(1)
    fittings, settings = {}, TrainingSettings()
    for data in (small, large):
        log = read_log(data / "train.csv.gz", data / "items.csv.gz")
        nodes = Nodes.of(log.catalogue, fit_price_levels(log.catalogue, settings), settings)
        fittings[data] = Fitting(nodes, log.sessions.with_cases(), settings, torch.device("cpu"))

    def rate(fitting: Fitting) -> float:
        batches = np.random.default_rng().choice(fitting.sessions.cases, (STEPS, settings.batch_size))
        began = time.perf_counter()
        for batch in batches:
            fitting.step(batch)
        return batches.size / (time.perf_counter() - began)

    rounds = [[rate(fitting) for fitting in fittings.values()] for _ in range(ROUNDS)]
    usual, wide = map(statistics.median, zip(*rounds, strict=True))
    print(f"cases/s on one thread: {usual:,.0f} and {wide:,.0f}")
    verdicts.hold("training cases/s, % of diginetica's", 100 * wide / usual, least=50)


def crossing(small: Path, large: Path, kept: Path, _: Verdicts) -> None:
    """Times both finders on both shops, and draws a line through each one's times."""
    sizes, costs = [], []
    for data in (small, large):
        bundle = Bundle.open(find_bundle(exported(data, kept)))
        with TemporaryDirectory(dir=kept) as folder:
            for path in bundle.folder.iterdir():
                (Path(folder) / path.name).symlink_to(path.resolve())
            bundle = replace(bundle, folder=Path(folder))
            if (bundle.folder / INDEX).exists():
                write_scorer(bundle.embeddings, bundle.price_levels.count, bundle.folder / SCORER)
            else:
                write_index(bundle)
            both = [Recommender(bundle, finder) for finder in (ScanFinder, IndexFinder.open)]
        threadpool_limits(1)
        requests = [RecommendRequest(items=items, k=TOP) for items in test_sessions(data)[:320]]
        rounds = [
            [timeit(partial(each.recommend_batch, requests), number=1) for each in both]
            for _ in range(ROUNDS)
        ]
        sizes.append(len(bundle.catalogue))
        costs.append(np.median(rounds, axis=0) / len(requests))
        print(f"{data.name}: sessions/s by scan {1 / costs[-1][0]:,.0f}, by index {1 / costs[-1][1]:,.0f}")
    size = np.interp(0, [scan - index for scan, index in costs], sizes)
    print(f"they cost the same at about {size:,.0f} items")


PARTS = {"serve": serve, "crossing": crossing, "recall": recall, "train": train}


def main() -> int:
    options, verdicts = parser(__doc__), Verdicts()
    options.add_argument("--only", choices=PARTS)
    arguments = options.parse_args()
    large = generated_shop(arguments.models / "data", 10**6)
    if not ((models := arguments.models / "default" / large.name) / "live").exists():
        cost = export(large, models, "default")
        print(f"the export took {cost.seconds:.0f} s")
        verdicts.hold("its peak memory, MB", cost.megabytes, most=12_000)
    for name, part in PARTS.items():
        if arguments.only in (None, name):
            part(arguments.data / "diginetica", large, arguments.models, verdicts)
    return verdicts.missed


if __name__ == "__main__":
    raise SystemExit(main())
