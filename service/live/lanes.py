"""Sends the calls that are waiting anyway to the store together, one group at a time."""

import asyncio
import time
from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from typing import Generic, TypeVar

from bipnet.bundle.errors import OverloadError, StoreError

DEADLINE_SECONDS = 0.9
MOST_WAITING = 512
GROUP_WEIGHT = 2000

Job = TypeVar("Job")
Result = TypeVar("Result")


class Lane(Generic[Job, Result]):
    """Each kind of call has a lane of its own, so that a flood of one never holds up another."""

    def __init__(
        self, run: Callable[[list[Job]], Awaitable[Sequence[Result]]], longest_rest: float = 0
    ) -> None:
        """After a group, the lane may rest for twice as long as that took, so that the next one is larger."""
        self._run, self._longest_rest = run, longest_rest
        self._waiting: deque[tuple[Job, int, asyncio.Future[Result]]] = deque()
        self._draining: asyncio.Task[None] | None = None

    async def submit(self, job: Job, weight: int = 1) -> Result:
        if len(self._waiting) >= MOST_WAITING:
            raise OverloadError
        future: asyncio.Future[Result] = asyncio.get_running_loop().create_future()
        self._waiting.append((job, weight, future))
        if self._draining is None or self._draining.done():
            self._draining = asyncio.create_task(self._drain())
        try:
            async with asyncio.timeout(DEADLINE_SECONDS):
                return await future
        except TimeoutError:
            raise StoreError("the store did not answer in time") from None

    async def _drain(self) -> None:
        while group := self._next_group():
            started = time.monotonic()
            try:
                results = await self._run([job for job, _ in group])
            except Exception as error:  # left alone, every caller would wait out the deadline
                for _, future in group:
                    if not future.done():
                        future.set_exception(error)
            else:
                for (_, future), result in zip(group, results, strict=True):
                    if not future.done():
                        future.set_result(result)
            # A lone caller never waits for this, and on an idle worker a group takes a millisecond.
            if self._longest_rest and self._waiting:
                await asyncio.sleep(min(2 * (time.monotonic() - started), self._longest_rest))

    def _next_group(self) -> list[tuple[Job, asyncio.Future[Result]]]:
        group, total = [], 0
        while self._waiting and total < GROUP_WEIGHT:
            job, weight, future = self._waiting.popleft()
            if not future.done():
                group.append((job, future))
                total += weight
        return group
