"""The version that a worker serves, with every catalogue change that it knows of laid over it."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Sequence

import numpy as np

from bipnet.bundle.arrays import Floats
from bipnet.service.ledger import Ledger, Record
from bipnet.service.live.embedding_cache import Embedder
from bipnet.service.logs import report
from bipnet.service.metrics import Metrics
from bipnet.service.recommender import Recommender
from bipnet.service.shelf import Event
from bipnet.service.stores.interface import Change

Embed = Callable[[Recommender, list[Event]], Awaitable[Floats]]


class Current:
    """Only the event loop changes the recommender, and so never in the middle of an answer."""

    def __init__(self, recommender: Recommender, embedder: Embedder, metrics: Metrics) -> None:
        self.recommender, self.ledger = recommender, Ledger()
        self._embedder, self._metrics = embedder, metrics
        self._changing = asyncio.Lock()
        self._announce()

    async def take(self, changes: Sequence[Change], embed: Embed | None = None) -> None:
        """Once this returns, every answer shows the changes."""
        if changes:
            async with self._changing:
                await self._lay_over(self.recommender, self.ledger.merge(changes), embed)
            self._metrics.changed_items.set(len(self.ledger.records))

    async def switch(self, recommender: Recommender) -> None:
        """Brings a newly loaded version up to date while the old one serves, and then serves it."""
        known = dict(self.ledger.records)
        await self._lay_over(recommender, known)
        await renew_finder(recommender)
        async with self._changing:
            since = {
                item: record for item, record in self.ledger.records.items() if known.get(item) is not record
            }
            await self._lay_over(recommender, since)
            self._metrics.model_workers.labels(self.recommender.version).set(0)
            self.recommender = recommender
        self._announce()

    async def _lay_over(
        self, recommender: Recommender, records: dict[str, Record], embed: Embed | None = None
    ) -> None:
        embed = embed or self._embedder.look_up
        for step, (updates, moved) in enumerate(recommender.shelf.steps(records)):
            if step:
                await asyncio.sleep(0)  # many changes must not hold up the answers
            recommender.shelf.commit(updates, await embed(recommender, moved) if moved else np.empty(0))

    def _announce(self) -> None:
        self._metrics.model_workers.labels(self.recommender.version).set(1)
        version, finder = self.recommender.version, self.recommender.retriever.finder
        report(
            logging.INFO, "serving a version", version=version, device=finder.device, retrieval=finder.method
        )


async def renew_finder(recommender: Recommender) -> None:
    """Keeps answers fast however many items change. One at a time for each recommender."""
    if (retriever := recommender.retriever).needs_renewal:
        retriever.begin_renewal()
        retriever.end_renewal(await asyncio.to_thread(retriever.finder.renewed))
