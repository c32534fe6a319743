"""Sends requests at a steady rate whatever the server does, and times each from when it was due."""

import asyncio
import gc
import json
import time
from collections import deque
from collections.abc import Sequence
from itertools import cycle
from typing import NamedTuple, cast

import httptools
import numpy as np

FAILED = 0  # in place of a status


class Outcome(NamedTuple):
    status: int
    seconds: float
    body: bytes


def request(route: str, body: object = None, key: str = "") -> bytes:
    content = b"" if body is None else json.dumps(body).encode()
    head = (
        f"{route} HTTP/1.1\r\nHost: bipnet\r\nAuthorization: Bearer {key}\r\n"
        f"Content-Type: application/json\r\nContent-Length: {len(content)}"
    )
    return head.encode() + b"\r\n\r\n" + content


def milliseconds(outcomes: Sequence[Outcome], percentile: float) -> float:
    return 1000 * float(np.percentile([each.seconds for each in outcomes], percentile))


class _Connection(asyncio.Protocol):
    def __init__(self, idle: deque["_Connection"], outcomes: list[Outcome], keeps_bodies: bool) -> None:
        self._idle, self._outcomes, self._keeps_bodies = idle, outcomes, keeps_bodies
        self._parser, self._body = httptools.HttpResponseParser(self), b""
        self.due: float | None = None

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        self._parser.feed_data(data)

    def on_body(self, part: bytes) -> None:
        if self._keeps_bodies:
            self._body += part

    def on_message_complete(self) -> None:
        self._finish(self._parser.get_status_code())
        self._idle.append(self)

    def connection_lost(self, _: Exception | None) -> None:
        self._finish(FAILED)

    def _finish(self, status: int) -> None:
        if self.due is not None:
            self._outcomes.append(Outcome(status, time.perf_counter() - self.due, self._body))
        self.due, self._body = None, b""


async def offer(
    port: int,
    requests: Sequence[bytes],
    rate: float,
    seconds: float,
    *,
    reuse: bool = True,
    bodies: bool = False,
    seed: int | None = None,
) -> list[Outcome]:
    """A request that finds no idle connection opens one, as a shop's many clients would.

    With a seed, requests arrive at random moments (a Poisson process), and not evenly.
    """
    loop, outcomes, opened, opening = asyncio.get_running_loop(), [], [], set()
    idle: deque[_Connection] = deque()

    def send(connection: _Connection, message: bytes, due: float) -> None:
        connection.due = due
        connection.transport.write(message)

    async def open_and_send(message: bytes, due: float) -> None:
        try:
            _, connection = await loop.create_connection(
                lambda: _Connection(idle, outcomes, bodies), "127.0.0.1", port
            )
        except OSError:
            outcomes.append(Outcome(FAILED, time.perf_counter() - due, b""))
        else:
            opened.append(connection)
            send(connection, message, due)

    gc.disable()  # a pause here would count against the server
    count = round(rate * seconds)
    turns = np.arange(count) if seed is None else np.random.default_rng(seed).exponential(size=count).cumsum()
    start = time.perf_counter()
    for number, (turn, message) in enumerate(zip(turns.tolist(), cycle(requests))):
        due = start + turn / rate
        if due > time.perf_counter() or not number % 50:
            await asyncio.sleep(max(due - time.perf_counter(), 0))
        due = min(due, time.perf_counter())
        if reuse and idle and not idle[-1].transport.is_closing():
            send(idle.pop(), message, due)
        else:
            if idle:
                idle.pop().transport.close()
            opening.add(task := asyncio.create_task(open_and_send(message, due)))
            task.add_done_callback(opening.discard)
    while len(outcomes) < count and time.perf_counter() < start + seconds + 30:
        await asyncio.sleep(0.01)
    for connection in opened:
        connection.transport.close()
    return outcomes + [Outcome(FAILED, 30, b"")] * (count - len(outcomes))
