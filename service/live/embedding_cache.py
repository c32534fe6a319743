"""Embeddings for changed items. With Redis, what one process computed the others read.

The shelf is the copy in front: an embedding is looked up here once, when its item changes.
"""

import asyncio
import math
from collections.abc import Callable, Sequence
from contextlib import suppress

import numpy as np

from bipnet.bundle.arrays import Floats
from bipnet.bundle.errors import StoreError
from bipnet.service.metrics import Metrics
from bipnet.service.recommender import Recommender
from bipnet.service.shelf import Event
from bipnet.service.stores.interface import SharedStore

LIFETIME_SECONDS = 24 * 3600
MOST_FILLED = 100_000  # of the most popular items
# It is filled a little at a time, so that answers do not feel it.
FILL_ITEMS = 200
FILL_PAUSE_SECONDS = 0.02
STORED_AS = "<f4"


class Embedder:
    """Computes embeddings. It runs on the event loop: handing over to a thread would cost more."""

    def __init__(self, metrics: Metrics) -> None:
        self._metrics = metrics

    async def compute(self, recommender: Recommender, items: list[Event]) -> Floats:
        self._metrics.computed.inc(len(items))
        return recommender.encoder.items.embeddings(items)

    async def for_own_change(self, recommender: Recommender, items: list[Event]) -> Floats:
        return await self.compute(recommender, items)

    async def look_up(self, recommender: Recommender, items: list[Event]) -> Floats:
        return await self.compute(recommender, items)


class EmbeddingCache(Embedder):
    def __init__(self, store: SharedStore, metrics: Metrics) -> None:
        super().__init__(metrics)
        self._store = store

    async def look_up(self, recommender: Recommender, items: list[Event]) -> Floats:
        """Never fails for want of the store."""
        try:
            found = await asyncio.to_thread(self._store.cached, _keys(recommender, items))
        except StoreError:
            self._metrics.store_errors.inc()
            return await self.compute(recommender, items)
        table = np.empty((len(items), recommender.bundle.embeddings.shape[1]), dtype=np.float32)
        missing = []
        for at, stored in enumerate(found):
            if stored and len(stored) == table[at].nbytes:
                table[at] = np.frombuffer(stored, STORED_AS)
            else:
                missing.append(at)
        self._metrics.in_store.inc(len(items) - len(missing))
        if missing:
            table[missing] = await self.for_own_change(recommender, [items[at] for at in missing])
        return table

    async def for_own_change(self, recommender: Recommender, items: list[Event]) -> Floats:
        """The writer is the first to know of a change, so it would look in the cache in vain."""
        table = await self.compute(recommender, items)
        with suppress(StoreError):
            await self._put(recommender, items, table)
        return table

    async def fill(self, recommender: Recommender, still_wanted: Callable[[], bool]) -> None:
        """With the most popular items, unless another process has set about it."""
        marker, shelf = f"{recommender.version}:filled", recommender.shelf
        if (await asyncio.to_thread(self._store.cached, [marker]))[0]:
            return
        await asyncio.to_thread(self._store.cache, {marker: b"1"}, LIFETIME_SECONDS)
        popular = shelf.by_popularity[: min(len(recommender.bundle.catalogue), MOST_FILLED)]
        for rows in np.array_split(popular, math.ceil(len(popular) / FILL_ITEMS)):
            if not still_wanted():
                return
            await self._put(recommender, [shelf.events[row] for row in rows], shelf.embeddings.take(rows))
            await asyncio.sleep(FILL_PAUSE_SECONDS)

    async def _put(self, recommender: Recommender, items: list[Event], table: Floats) -> None:
        rows = (row.tobytes() for row in table.astype(STORED_AS))
        values = dict(zip(_keys(recommender, items), rows, strict=True))
        await asyncio.to_thread(self._store.cache, values, LIFETIME_SECONDS)


def _keys(recommender: Recommender, items: Sequence[Event]) -> list[str]:
    """Labels that the model has not met all count as none, whatever codes this process gave them."""
    edges = recommender.encoder.items.hyperedges(items).tolist()
    return [
        f"{recommender.version}:{level}:{category}:{brand}:{item.id}"
        for item, (_, level, category, brand) in zip(items, edges, strict=True)
    ]
