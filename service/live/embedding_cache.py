"""Item embeddings in the store, so that what one process computed the others read.

The shelf is the copy in front: an embedding is looked up here once, when its item changes.
"""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from bipnet.bundle.arrays import Floats
from bipnet.bundle.errors import StoreError
from bipnet.service.metrics import Metrics
from bipnet.service.recommender import Recommender
from bipnet.service.shelf import Event
from bipnet.service.stores.interface import Store

LIFETIME_SECONDS = 24 * 3600
MOST_FILLED = 100_000  # of the most popular items
STORED_AS = "<f4"


class EmbeddingCache:
    """Its calls block, and never fail for want of the store."""

    def __init__(self, store: Store, metrics: Metrics) -> None:
        self._store, self._metrics = store, metrics

    def embeddings(self, recommender: Recommender, items: list[Event]) -> Floats:
        try:
            found = self._store.cached(_keys(recommender, items))
        except StoreError:
            self._metrics.store_errors.inc()
            return self.compute(recommender, items)
        table = np.empty((len(items), recommender.bundle.embeddings.shape[1]), dtype=np.float32)
        missing = []
        for at, stored in enumerate(found):
            if stored and len(stored) == table[at].nbytes:
                table[at] = np.frombuffer(stored, STORED_AS)
            else:
                missing.append(at)
        self._metrics.in_store.inc(len(items) - len(missing))
        if missing:
            table[missing] = self.compute_and_share(recommender, [items[at] for at in missing])
        return table

    def compute(self, recommender: Recommender, items: list[Event]) -> Floats:
        self._metrics.computed.inc(len(items))
        return recommender.encoder.items.embeddings(items)

    def compute_and_share(self, recommender: Recommender, items: list[Event]) -> Floats:
        table = self.compute(recommender, items)
        with suppress(StoreError):
            self.put(recommender, items, table)
        return table

    def claim_filling(self, recommender: Recommender) -> list[int]:
        """The rows to fill the cache with; none if another process has set about it."""
        marker = f"{recommender.version}:filled"
        if self._store.cached([marker])[0]:
            return []
        self._store.cache({marker: b"1"}, LIFETIME_SECONDS)
        rows: list[int] = np.argsort(-recommender.bundle.catalogue.popularity)[:MOST_FILLED].tolist()
        return rows

    def put(self, recommender: Recommender, items: list[Event], table: Floats) -> None:
        values = (row.tobytes() for row in table.astype(STORED_AS))
        self._store.cache(dict(zip(_keys(recommender, items), values, strict=True)), LIFETIME_SECONDS)


def _keys(recommender: Recommender, items: Sequence[Event]) -> list[str]:
    """Labels that the model has not met all count as none, whatever codes this process gave them."""
    edges = recommender.encoder.items.hyperedges(items).tolist()
    return [
        f"{recommender.version}:{level}:{category}:{brand}:{item.id}"
        for item, (_, level, category, brand) in zip(items, edges, strict=True)
    ]
