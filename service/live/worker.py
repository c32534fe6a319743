"""One worker's parts, and the chores that run beside its answers."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress
from functools import partial
from pathlib import Path

from bipnet.bundle.errors import StoreError
from bipnet.service.finders.choice import choose_device
from bipnet.service.live.current import Current, renew_finder
from bipnet.service.live.embedding_cache import Embedder, EmbeddingCache
from bipnet.service.live.following import POLL_SECONDS, Follower
from bipnet.service.live.sessions import StoredSessions
from bipnet.service.live.siblings import Siblings
from bipnet.service.live.swapping import WATCH_SECONDS, Swapper, first_sound, load_warm, settle_memory
from bipnet.service.live.writing import Writer
from bipnet.service.logs import log, report
from bipnet.service.metrics import Metrics
from bipnet.service.settings import ServerSettings
from bipnet.service.stores import left_behind, open_store, store_folder
from bipnet.service.stores.interface import SharedStore

THREADS = 8  # one for each lane and chore, so that none waits for another
PATIENCE_SECONDS = 3  # for the store at the start; after that, callers are told that the worker is not ready


class Worker:
    def __init__(self, models: Path, settings: ServerSettings, meeting_place: Path | None) -> None:
        """`meeting_place` is the folder that the workers of a server share, if there are several."""
        self.settings, self.metrics = settings, Metrics(settings.metrics)
        self._models = models
        store = open_store(store_folder(models, settings.store), settings.redis_url)
        embedder = self._embedder = (
            EmbeddingCache(store, self.metrics) if isinstance(store, SharedStore) else Embedder(self.metrics)
        )
        make_finder, device, reason = choose_device(settings.device)
        report(logging.INFO, "chose a device", device=device, reason=reason)
        load = partial(load_warm, make_finder)
        self.current = Current(first_sound(models, load), embedder, self.metrics)
        self.follower = Follower(self.current, store, self.metrics)
        self._siblings = Siblings(meeting_place, self.current.take) if meeting_place else None
        self.writer = Writer(self.current, store, embedder, self._siblings)
        self.sessions = StoredSessions(store, settings)
        self._swapper = Swapper(models, load, self.current, self.metrics)
        self._filled_for: tuple[str, int] | None = None

    @asynccontextmanager
    async def running(self, _: object = None) -> AsyncIterator[None]:
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(THREADS))
        listener = self._siblings and await self._siblings.listen()
        await self._carry_over()
        chores = [
            asyncio.create_task(_repeat(chore, seconds))
            for chore, seconds in (
                (self.follower.poll, POLL_SECONDS),
                (self._swapper.watch, WATCH_SECONDS),
                (lambda: renew_finder(self.current.recommender), WATCH_SECONDS),
                (self._fill_cache, WATCH_SECONDS),
            )
        ]
        with suppress(TimeoutError):
            await asyncio.wait_for(self.follower.ready.wait(), PATIENCE_SECONDS)
        settle_memory()
        yield
        for chore in chores:
            chore.cancel()
        if listener:
            listener.close()

    async def _carry_over(self) -> None:
        """The follower hands these changes on to the store."""
        if carried := left_behind(self._models, self.settings.store, self.settings.redis_url):
            await self.current.take(carried, self._embedder.compute)
            report(logging.INFO, "carrying changes over from changes.sqlite", changes=len(carried))

    async def _fill_cache(self) -> None:
        """Once for each version, and again if the store has restarted."""
        cache, recommender = self._embedder, self.current.recommender
        occasion = recommender.version, self.follower.restarts
        if (
            not isinstance(cache, EmbeddingCache)
            or not self.follower.ready.is_set()
            or occasion == self._filled_for
        ):
            return
        with suppress(StoreError):  # the follower reports it, and a miss fills a gap
            await cache.fill(recommender, lambda: recommender is self.current.recommender)
            self._filled_for = occasion


async def _repeat(chore: Callable[[], Awaitable[None]], seconds: float) -> None:
    while True:
        try:
            await chore()
        except Exception:  # a chore that died would leave the worker stale without a sign
            log.exception("a background task failed")
        await asyncio.sleep(seconds)
