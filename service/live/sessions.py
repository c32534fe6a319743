"""Sessions that the service keeps for its callers."""

import asyncio

from pydantic import TypeAdapter

from bipnet.service.live.lanes import Lane
from bipnet.service.requests import Entry
from bipnet.service.settings import ServerSettings
from bipnet.service.stores.interface import SessionLimits, Store

ENTRY: TypeAdapter[Entry] = TypeAdapter(Entry)
ENTRIES = TypeAdapter(list[Entry])


class StoredSessions:
    def __init__(self, store: Store, settings: ServerSettings) -> None:
        limits = SessionLimits(settings.session_length, settings.session_seconds, settings.max_sessions)

        def forget(sessions: list[str]) -> list[None]:
            store.forget(sessions)
            return [None] * len(sessions)

        self._appending: Lane[tuple[str, list[str]], int] = Lane(
            lambda events: asyncio.to_thread(store.append, events, limits)
        )
        self._reading: Lane[str, list[str]] = Lane(lambda ids: asyncio.to_thread(store.sessions, ids))
        self._forgetting: Lane[str, None] = Lane(lambda ids: asyncio.to_thread(forget, ids))

    async def append(self, session: str, entries: list[Entry]) -> int:
        events = [ENTRY.dump_json(entry, exclude_none=True).decode() for entry in entries]
        return await self._appending.submit((session, events), len(events))

    async def read(self, session: str) -> list[Entry]:
        return ENTRIES.validate_json(f"[{','.join(await self._reading.submit(session))}]")

    async def forget(self, session: str) -> None:
        await self._forgetting.submit(session)
