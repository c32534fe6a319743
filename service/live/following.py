"""Reads the changes that other replicas made, and puts back those that the store has lost."""

import asyncio
import logging
from contextlib import suppress

from bipnet.bundle.errors import StoreError
from bipnet.service.ledger import Record, changes_of
from bipnet.service.live.current import Current
from bipnet.service.logs import report
from bipnet.service.metrics import Metrics
from bipnet.service.stores.interface import PAGE, Change, Cursor, SharedStore, Store, read_all

POLL_SECONDS = 0.1


class Follower:
    def __init__(self, current: Current, store: Store, metrics: Metrics) -> None:
        self._current, self._store, self._metrics = current, store, metrics
        self._cursor = Cursor()
        self._reachable = True
        # Until the changes have been read once, an answer could hold what is sold out.
        self.ready = asyncio.Event()
        self.restarts = 0

    async def poll(self) -> None:
        try:
            await self._catch_up()
        except StoreError as error:
            self._metrics.store_errors.inc()
            if self._reachable:
                report(logging.ERROR, "the store cannot be reached", reason=str(error))
            self._reachable = False
        else:
            if not self._reachable:
                report(logging.INFO, "the store is back")
            self._reachable = True
        self._metrics.store_up.set(self._reachable)

    async def _catch_up(self) -> None:
        page = await asyncio.to_thread(read_all, self._store, self._cursor)
        for start in range(0, len(page.changes), PAGE):
            await self._current.take(page.changes[start : start + PAGE])
            await asyncio.sleep(0)
        if page.anew:
            await asyncio.to_thread(self._refill, dict(self._current.ledger.records), page.changes)
            self.restarts += 1
        self._cursor = page.cursor  # only now, so that a refill that fails is tried again
        if not (page.filling or self.ready.is_set()):
            self.ready.set()
            store = "Redis" if isinstance(self._store, SharedStore) else "SQLite"
            report(logging.INFO, "ready", store=store, changed_items=len(self._current.ledger.records))

    def _refill(self, records: dict[str, Record], held: list[Change]) -> None:
        lacking = list(set(changes_of(records)).difference(held))
        for start in range(0, len(lacking) or 1, PAGE):  # an empty call sets up an empty store
            self._store.restore(lacking[start : start + PAGE])
        if lacking:
            report(logging.WARNING, "gave the store changes that it lacked", changes=len(lacking))
        with suppress(StoreError):  # a managed Redis may not tell its settings
            for weakness in self._store.weaknesses():
                report(logging.WARNING, weakness)
