"""Hands a change to the other workers of this server, so that the next request sees it whichever answers.

It goes straight to them, not through the store, which may fail a moment after it took the change.
"""

import asyncio
import os
from collections.abc import Awaitable, Callable, Sequence
from contextlib import closing, suppress
from pathlib import Path

import orjson

from bipnet.bundle.errors import StoreError
from bipnet.service.live.lanes import DEADLINE_SECONDS
from bipnet.service.stores.interface import Change


class Siblings:
    def __init__(self, folder: Path, take: Callable[[Sequence[Change]], Awaitable[None]]) -> None:
        """Only this user may enter the folder."""
        self._folder, self._take, self._own = folder, take, folder / f"{os.getpid()}.socket"

    async def listen(self) -> asyncio.Server:
        """Call this before the first read of the store, so that no change falls between the two."""
        return await asyncio.start_unix_server(self._hear, self._own)

    async def tell(self, changes: Sequence[Change]) -> None:
        """Returns once all of them show the changes."""
        message = orjson.dumps(list(map(tuple, changes)))
        others = [path for path in self._folder.glob("*.socket") if path != self._own]
        try:
            async with asyncio.timeout(DEADLINE_SECONDS):
                await asyncio.gather(*(_tell(path, message) for path in others))
        except TimeoutError:
            raise StoreError("the change is stored, but a worker has not confirmed it") from None

    async def _hear(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with closing(writer), suppress(ConnectionError, orjson.JSONDecodeError):  # the sender died
            await self._take(list(map(Change._make, orjson.loads(await reader.read()))))


async def _tell(path: Path, message: bytes) -> None:
    # A dead worker needs no telling: its successor reads the store.
    with suppress(ConnectionError, FileNotFoundError):
        reader, writer = await asyncio.open_unix_connection(path)
        with closing(writer):
            writer.write(message)
            writer.write_eof()
            await reader.read()
