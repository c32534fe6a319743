"""Turns pages of sessions into lines of recommendations, in this process or in several."""

import gc
import multiprocessing
import signal
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

from threadpoolctl import threadpool_limits

from bipnet.batch_output import Rows
from bipnet.bundle.errors import SettingsError
from bipnet.ingest.stream import Event, Page
from bipnet.service.recommender import SESSIONS_PER_RUN, Outcome, Recommender
from bipnet.service.requests import Filter, RecommendRequest, SessionItem, validate
from bipnet.service.settings import BatchSettings

# Nobody waits for a single answer here, so runs may be longer than the server's.
MOST_PER_RUN = 128
SCORES_PER_RUN = 2**23


class Scored(NamedTuple):
    lines: bytes
    sessions: int
    popular: int  # sessions with no item that the model knows
    empty: int  # sessions for which no item was eligible
    unknown: list[str]


def request_of(settings: BatchSettings) -> RecommendRequest:
    wanted = {
        name: value for name in Filter.model_fields if (value := getattr(settings, name)) not in (None, ())
    }
    fields = {"items": [], "k": settings.k, "exclude_seen": settings.exclude_seen, "filter": wanted or None}
    return validate(RecommendRequest, fields)


class Scorer:
    def __init__(self, bundle: Path, settings: BatchSettings, out: Path) -> None:
        threadpool_limits(1)  # more cores take more workers
        self._recommender = Recommender.load(
            bundle, store=settings.store, redis_url=settings.redis_url, device=settings.device
        )
        self._catalogue, self._rows = self._recommender.shelf.catalogue, Rows(self._recommender, out)
        self._run = min(MOST_PER_RUN, max(SESSIONS_PER_RUN, SCORES_PER_RUN // len(self._catalogue)))
        self._request = request_of(settings)
        for feature, names in (("category", settings.categories), ("brand", settings.brands)):
            labels = self._catalogue.categories if feature == "category" else self._catalogue.brands
            if absent := [name for name in names if not labels.find(name)]:
                raise SettingsError(f"no item has the {feature} {absent[0]!r}")
        gc.freeze()  # or the collector would walk the whole catalogue every few pages

    def score(self, page: Page) -> Scored:
        asked = [(list(map(self._entry, events)), self._request) for _, events in page]
        outcomes: list[Outcome] = []
        for start in range(0, len(asked), self._run):
            outcomes += self._recommender.rank(asked[start : start + self._run])
        return Scored(
            "".join(map(self._rows.of, (session for session, _ in page), outcomes)).encode(),
            len(page),
            sum(not session.events for session, _, _ in outcomes),
            sum(not len(ranked.rows) for _, ranked, _ in outcomes),
            [item for session, _, _ in outcomes for item in session.unknown],
        )

    def _entry(self, event: Event) -> str | SessionItem:
        """The price is what this visitor saw. A known item keeps the catalogue's category and brand."""
        item, price, category, brand = event
        if not (price or category or brand):
            return item
        if (row := self._catalogue.row_of.get(item)) is None:
            return SessionItem(id=item, price=price, category=category, brand=brand)
        return (
            item
            if price is None or price == self._catalogue.prices[row]
            else SessionItem(id=item, price=price)
        )


_worker: list[Scorer] = []


def _start_worker(bundle: Path, settings: BatchSettings, out: Path) -> None:
    _worker.append(Scorer(bundle, settings, out))


def _score_in_worker(page: Page) -> Scored:
    return _worker[0].score(page)


def score_in_workers(
    pages: Iterable[Page], bundle: Path, settings: BatchSettings, out: Path
) -> Iterator[Scored]:
    """In order, with only a few pages under way."""
    context, waiting = multiprocessing.get_context("spawn"), deque[Future[Scored]]()
    with ProcessPoolExecutor(settings.workers, context, _start_worker, (bundle, settings, out)) as pool:
        for page in pages:
            # Workers start here and inherit the mask, so that only this process hears Ctrl+C.
            signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
            waiting.append(pool.submit(_score_in_worker, page))
            signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT])
            if len(waiting) > 2 * settings.workers:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
