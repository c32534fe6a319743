"""An event loop that keeps up with new connections while it is busy.

libuv accepts one connection in each turn of the loop, and a busy turn takes 10 ms. New callers, health checks
among them, would queue in the kernel for seconds, where they can be neither answered nor refused.
"""

import asyncio
import socket
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import uvloop

GRACE_SECONDS = 0.002  # an idle worker takes a connection sooner than this, which keeps workers in balance


class Loop(uvloop.Loop):
    async def create_server(  # type: ignore[override]
        self, make_protocol: Callable[[], asyncio.Protocol], *, sock: socket.socket, **options: Any
    ) -> asyncio.AbstractServer:
        opening: set[asyncio.Task[None]] = set()

        async def take_on(connection: socket.socket) -> None:
            with suppress(OSError):
                await self.connect_accepted_socket(make_protocol, connection)

        def accept_the_rest() -> None:
            with suppress(OSError):  # none is waiting, or the server has closed
                while True:
                    opening.add(task := self.create_task(take_on(sock.accept()[0])))
                    task.add_done_callback(opening.discard)

        def accepted_one() -> asyncio.Protocol:
            self.call_later(GRACE_SECONDS, accept_the_rest)
            return make_protocol()

        return await super().create_server(accepted_one, sock=sock, **options)
