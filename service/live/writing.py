"""Takes catalogue writes. One is acknowledged once it is durable and every worker of this server shows it."""

import asyncio
from collections.abc import Mapping, Sequence

from bipnet.service.ledger import ADDED, DELETED, encode
from bipnet.service.live.current import Current
from bipnet.service.live.embedding_cache import Embedder
from bipnet.service.live.lanes import Lane
from bipnet.service.live.siblings import Siblings
from bipnet.service.stores.interface import Change, Store

REST_SECONDS = 0.05  # a commit costs a busy worker as much as five answers, however little it holds

Fields = Mapping[str, object]


class Writer:
    def __init__(self, current: Current, store: Store, embedder: Embedder, siblings: Siblings | None) -> None:
        self._current, self._store, self._siblings = current, store, siblings
        self._embed = embedder.for_own_change
        self._lane = Lane(self._write, REST_SECONDS)

    async def write(self, changed: Sequence[tuple[str, Fields]], deleted: Sequence[str] = ()) -> list[str]:
        """Returns the items that it added."""
        added = list(dict.fromkeys(item for item, _ in changed if self._is_new(item)))
        values = dict(encode(item, ADDED, True) for item in added)
        for item, fields in changed:
            values.update(encode(item, field, value) for field, value in fields.items())
        values.update(encode(item, "available", DELETED) for item in deleted)
        if values:
            await self._lane.submit(values, len(values))
        return added

    def _is_new(self, item: str) -> bool:
        current = self._current
        return not (
            current.recommender.shelf.is_exported(item) or ADDED in current.ledger.records.get(item, ())
        )

    async def _write(self, writes: list[dict[str, str]]) -> list[None]:
        values = {key: value for write in writes for key, value in write.items()}
        stamp = await asyncio.to_thread(self._store.write, values, self._current.ledger.latest_stamp)
        changes = [Change(key, value, stamp) for key, value in values.items()]
        await self._current.take(changes, self._embed)
        if self._siblings:
            await self._siblings.tell(changes)
        return [None] * len(writes)
