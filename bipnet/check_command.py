"""`bipnet check`: holds a device's answers to the exact scan, and times it beside the CPU."""

import statistics
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from bipnet.bundle.contents import Bundle
from bipnet.bundle.errors import BipnetError
from bipnet.bundle.versions import find_bundle
from bipnet.configuration import Configuration, StorageSettings
from bipnet.service.finders.choice import choose_device, on_cpu
from bipnet.service.finders.exact import ExactFinder
from bipnet.service.finders.interface import MakeFinder
from bipnet.service.finders.recall import LEAST_RECALL, TOP, sample_sessions, share_found
from bipnet.service.ledger import ADDED, Record, Written
from bipnet.service.recommender import SESSIONS_PER_RUN, Recommender
from bipnet.service.requests import RecommendRequest
from bipnet.service.retrieval import MOST_MOVED, Ranked
from bipnet.service.settings import DeviceSettings

SESSIONS = 256
ROUNDS = 5
FEW_CHANGES = 50


def run(configuration: Configuration) -> None:
    make_finder, device, reason = choose_device(configuration.get(DeviceSettings).device)
    bundle = Bundle.open(find_bundle(configuration.get(StorageSettings).models))
    print(f"{bundle.manifest.version}, {len(bundle.catalogue):,} items, on {device} ({reason})")
    lowest = min(check_answers(bundle, make_finder))
    time_answers(bundle, list(dict.fromkeys([make_finder, on_cpu])))
    if lowest < LEAST_RECALL:
        raise BipnetError(f"{device} found under {LEAST_RECALL:.0%} of the best items")


def check_answers(bundle: Bundle, make_finder: MakeFinder) -> list[float]:
    """Without the ranker, which runs on the CPU either way. The changes go no further than this process."""
    checked, exact = (Recommender(bundle.without_ranker(), each) for each in (make_finder, ExactFinder))
    catalogue, shares = bundle.catalogue, []
    print(f"\nShare of the exact best items that the {checked.retriever.finder.method} finds:")

    def check(name: str, **fields: Any) -> None:
        requests = _requests(bundle, **fields)
        shares.append(share_found(_ranked(checked, requests), _ranked(exact, requests)))
        print(f"  {name:32}{shares[-1]:8.2%}", flush=True)

    check(f"top {TOP}")
    check("top 500", k=500)
    popular = [catalogue.ids[row] for row in checked.shelf.by_popularity[: 2 * MOST_MOVED].tolist()]
    check("a tenth of the popular excluded", exclude=popular[::10])
    if len(prices := catalogue.prices[~np.isnan(catalogue.prices)]):
        check("the cheaper half", filter={"max_price": float(np.median(prices))})
    if categories := catalogue.categories.names[1:]:
        check("half of the categories", filter={"categories": categories[::2][:5000]})
        check("one category", filter={"categories": categories[:1]})
    for items in (popular[:FEW_CHANGES], popular):
        changes = _changes(items, categories[-1] if categories else None)
        for each in (checked, exact):
            each.take_changes(changes)
        check(f"after {len(changes):,} live changes")
    return shares


def time_answers(bundle: Bundle, finders: list[MakeFinder]) -> None:
    threadpool_limits(1)
    recommenders, requests = [Recommender(bundle, each) for each in finders], _requests(bundle)
    print(f"\nSessions a second on one core, without HTTP:\n  {'':32}{'singly':>8}{'in runs':>10}")
    # They take turns, so that a drift in speed hits all alike.
    rounds = [
        [
            [_rate(each.recommend_batch, requests, size) for size in (1, SESSIONS_PER_RUN)]
            for each in recommenders
        ]
        for _ in range(ROUNDS)
    ]
    for recommender, rates in zip(recommenders, zip(*rounds, strict=True), strict=True):
        finder, (singly, together) = (
            recommender.retriever.finder,
            map(statistics.median, zip(*rates, strict=True)),
        )
        print(f"  {f'{finder.device}, {finder.method}':32}{singly:8,.0f}{together:10,.0f}")


def _requests(bundle: Bundle, **fields: Any) -> list[RecommendRequest]:
    ids = bundle.catalogue.ids
    sessions = sample_sessions(bundle, SESSIONS, seed=2)  # export's own samples have other seeds
    return [
        RecommendRequest(**{"items": [ids[row] for row in rows], "k": TOP, **fields}) for rows in sessions
    ]


def _ranked(recommender: Recommender, requests: list[RecommendRequest]) -> list[Ranked]:
    return [ranked for _, ranked, _ in recommender.rank((each.items, each) for each in requests)]


def _changes(items: list[str], category: str | None) -> dict[str, Record]:
    """A fifth sell out and the rest move to another category; a few items are added."""
    stamp = time.time_ns() // 1000
    moved = {"category": Written(category, stamp)}
    changes = dict.fromkeys(items, moved) | {
        item: {"available": Written(False, stamp)} for item in items[::5]
    }
    added = moved | {ADDED: Written(True, stamp), "available": Written(True, stamp)}
    return changes | {f"added by the check {number}": added for number in range(10)}


def _rate(
    answer: Callable[[list[RecommendRequest]], object], requests: list[RecommendRequest], size: int
) -> float:
    began = time.perf_counter()
    for start in range(0, len(requests), size):
        answer(requests[start : start + size])
    return len(requests) / (time.perf_counter() - began)
