"""Answers together the requests that are waiting anyway. No timer ever holds one back."""

import asyncio

from bipnet.service.answers import Recommendations
from bipnet.service.http.admission import Room
from bipnet.service.live.current import Current
from bipnet.service.metrics import Metrics
from bipnet.service.recommender import SESSIONS_PER_RUN, Recommender
from bipnet.service.requests import RecommendRequest


class Batcher:
    """Runs on the event loop: handing a run this short to a thread costs more than the run."""

    def __init__(self, current: Current, metrics: Metrics, most_waiting: int) -> None:
        self._current, self._metrics, self.room = current, metrics, Room(most_waiting)
        self._waiting: list[tuple[RecommendRequest, asyncio.Future[Recommendations]]] = []

    def submit(self, request: RecommendRequest) -> asyncio.Future[Recommendations]:
        self.room.take(1)
        loop = asyncio.get_running_loop()
        if not self._waiting:
            loop.call_soon(self._run)
        future = loop.create_future()
        self._waiting.append((request, future))
        return future

    async def answer_all(self, requests: list[RecommendRequest]) -> list[Recommendations]:
        """From one version, though another may go live meanwhile."""
        recommender, answers = self._current.recommender, []
        self.room.take(places := min(len(requests), SESSIONS_PER_RUN))
        try:
            for start in range(0, len(requests), SESSIONS_PER_RUN):
                await asyncio.sleep(0)  # a long batch must not hold up other callers
                answers += self._answer(recommender, requests[start : start + SESSIONS_PER_RUN])
        finally:
            self.room.give_back(places)
        return answers

    def _run(self) -> None:
        batch, self._waiting = self._waiting[:SESSIONS_PER_RUN], self._waiting[SESSIONS_PER_RUN:]
        self.room.give_back(len(batch))
        if self._waiting:
            asyncio.get_running_loop().call_soon(self._run)
        batch = [(request, future) for request, future in batch if not future.cancelled()]
        try:
            answers = self._answer(self._current.recommender, [request for request, _ in batch])
        except Exception as error:  # left alone, every caller would wait for ever
            for _, future in batch:
                future.set_exception(error)
        else:
            for (_, future), answer in zip(batch, answers, strict=True):
                future.set_result(answer)

    def _answer(self, recommender: Recommender, requests: list[RecommendRequest]) -> list[Recommendations]:
        answers = recommender.recommend_batch(requests)
        if self._metrics.enabled:
            self._metrics.batch(requests, answers)
        return answers
