"""`bipnet recommend`: a file of sessions in, a file of recommendations out."""

import multiprocessing
import signal
import sys
from argparse import Namespace
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

from threadpoolctl import threadpool_limits
from tqdm import tqdm

from bipnet import steps
from bipnet.batch_output import Rows, writing
from bipnet.bundle.errors import SettingsError
from bipnet.bundle.versions import find_bundle
from bipnet.configuration import Configuration, StorageSettings
from bipnet.ingest.files import find_files
from bipnet.ingest.report import such_as
from bipnet.ingest.settings import NO_COLUMN, InputSettings
from bipnet.ingest.stream import Event, Page, stream_sessions
from bipnet.service.recommender import Recommender
from bipnet.service.requests import Filter, RecommendRequest, SessionItem, validate
from bipnet.service.settings import BatchSettings


class Scored(NamedTuple):
    lines: bytes
    sessions: int
    popular: int  # sessions with no item that the model knows
    empty: int  # sessions for which no item was eligible
    unknown: list[str]


class Scorer:
    def __init__(self, bundle: Path, settings: BatchSettings, out: Path) -> None:
        threadpool_limits(1)  # more cores take more workers
        self._rows = Rows(out)
        self._recommender = Recommender.load(bundle, store=settings.store, redis_url=settings.redis_url)
        self._catalogue = self._recommender.shelf.catalogue
        wanted = {
            name: value
            for name in Filter.model_fields
            if (value := getattr(settings, name)) not in (None, ())
        }
        self._request = validate(
            RecommendRequest,
            {"items": [], "k": settings.k, "exclude_seen": settings.exclude_seen, "filter": wanted or None},
        )
        for feature, names in (("category", settings.categories), ("brand", settings.brands)):
            labels = self._catalogue.categories if feature == "category" else self._catalogue.brands
            if absent := [name for name in names if not labels.find(name)]:
                raise SettingsError(f"no item has the {feature} {absent[0]!r}")

    def score(self, page: Page) -> Scored:
        requests = [
            self._request.model_copy(update={"items": list(map(self._entry, events))}) for _, events in page
        ]
        answers = self._recommender.recommend_batch(requests)
        return Scored(
            "".join(map(self._rows.of, (session for session, _ in page), answers)).encode(),
            len(page),
            sum(answer["strategy"] == "popular" for answer in answers),
            sum(not answer["items"] for answer in answers),
            [item for answer in answers for item in answer["unknown_items"]],
        )

    def _entry(self, event: Event) -> str | SessionItem:
        """The price is what this visitor saw. A known item keeps the catalogue's category and brand."""
        item, price, category, brand = event
        if (row := self._catalogue.row_of.get(item)) is None:
            return SessionItem(id=item, price=price, category=category, brand=brand)
        return (
            item
            if price is None or price == self._catalogue.prices[row]
            else SessionItem(id=item, price=price)
        )


def run(arguments: Namespace, configuration: Configuration) -> None:
    out: Path = arguments.out
    settings, bundle = (
        configuration.get(BatchSettings),
        find_bundle(configuration.get(StorageSettings).models),
    )
    if out.is_dir() or (out.exists() and any(map(out.samefile, find_files(arguments.events)))):
        raise SettingsError(f"--out {out} is a folder or one of the files to read; name another file")
    scorer = Scorer(bundle, settings, out)
    steps.require_writable(out.absolute().parent)
    unused = dict.fromkeys(("title_column", "available_column"), NO_COLUMN)
    reading = configuration.get(InputSettings).model_copy(update=unused)

    popular, empty, unknown, example = 0, 0, 0, None
    with stream_sessions(arguments.events, reading) as stream, writing(out) as write:
        print(*stream.report.lines(), sep="\n", file=sys.stderr)
        pages = (
            map(scorer.score, stream) if settings.workers == 1 else _shared_out(stream, bundle, settings, out)
        )
        with tqdm(total=stream.count, desc="recommending", unit="session", mininterval=1) as progress:
            for page in pages:
                write(page.lines)
                progress.update(page.sessions)
                popular, empty, unknown = (
                    popular + page.popular,
                    empty + page.empty,
                    unknown + len(page.unknown),
                )
                example = example or next(iter(page.unknown), None)
    for count, what in (
        (unknown, f"item(s) of the sessions are unknown to the model and were skipped{such_as(example)}"),
        (popular, "session(s) have no known item and got popular items"),
        (empty, "session(s) have no rows, since no item was eligible"),
    ):
        if count:
            print(f"{count:,} {what}", file=sys.stderr)
    print(f"Wrote recommendations for {stream.count - empty:,} sessions to {out}")


_worker: list[Scorer] = []


def _start_worker(bundle: Path, settings: BatchSettings, out: Path) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the main process stops the workers
    _worker.append(Scorer(bundle, settings, out))


def _score_in_worker(page: Page) -> Scored:
    return _worker[0].score(page)


def _shared_out(pages: Iterable[Page], bundle: Path, settings: BatchSettings, out: Path) -> Iterator[Scored]:
    """In order, with only a few pages under way."""
    context, waiting = multiprocessing.get_context("spawn"), deque[Future[Scored]]()
    with ProcessPoolExecutor(settings.workers, context, _start_worker, (bundle, settings, out)) as pool:
        for page in pages:
            waiting.append(pool.submit(_score_in_worker, page))
            if len(waiting) > 2 * settings.workers:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
