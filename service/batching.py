"""Answers together the requests that are waiting anyway. No timer ever holds one back."""

import asyncio

from bipnet.service.answers import Recommendations
from bipnet.service.recommender import SESSIONS_PER_RUN, Recommender
from bipnet.service.requests import RecommendRequest


class Batcher:
    """Runs on the event loop: handing a run this short to a thread costs more than the run."""

    def __init__(self, recommender: Recommender) -> None:
        self._recommender = recommender
        self._waiting: list[tuple[RecommendRequest, asyncio.Future[Recommendations]]] = []

    def submit(self, request: RecommendRequest) -> asyncio.Future[Recommendations]:
        loop = asyncio.get_running_loop()
        if not self._waiting:
            loop.call_soon(self._run)
        future = loop.create_future()
        self._waiting.append((request, future))
        return future

    def _run(self) -> None:
        batch, self._waiting = self._waiting[:SESSIONS_PER_RUN], self._waiting[SESSIONS_PER_RUN:]
        if self._waiting:
            asyncio.get_running_loop().call_soon(self._run)
        batch = [(request, future) for request, future in batch if not future.cancelled()]
        try:
            answers = self._recommender.recommend_batch([request for request, _ in batch])
        except Exception as error:  # left alone, every caller would wait for ever
            for _, future in batch:
                future.set_exception(error)
        else:
            for (_, future), answer in zip(batch, answers, strict=True):
                future.set_result(answer)
