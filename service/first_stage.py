"""Ranks by the network alone, for a bundle without a ranker."""

import math

from bipnet.bundle.contents import Bundle
from bipnet.service.encoding import Encoded
from bipnet.service.retrieval import Ranked, Retriever, Wanted
from bipnet.service.session import Session
from bipnet.service.shelf import NEW_ITEM


class FirstStage:
    def __init__(self, bundle: Bundle, retriever: Retriever) -> None:
        self._retriever, self._rewards_repeats = retriever, bundle.manifest.rewards_repeats

    def rank(self, encoded: Encoded, wanted: list[Wanted]) -> list[Ranked]:
        answers, end = [], 0
        for query, rough, (session, eligible, k, seen_allowed) in zip(
            encoded.queries, self._retriever.scan(encoded.queries), wanted, strict=True
        ):
            start, end = end, end + len(session.events)
            rewarded = seen_allowed and self._rewards_repeats
            bonuses = _repeat_bonuses(session, encoded.repeats[start:end].tolist()) if rewarded else {}
            answers.append(self._retriever.best(query, rough, eligible, k, bonuses))
        return answers


def _repeat_bonuses(session: Session, repeats: list[float]) -> dict[int, float]:
    """What each of the session's own items gains: the log-sum-exp over its events."""
    bonuses: dict[int, float] = {}
    for event, bonus in zip(session.events, repeats, strict=True):
        if event.row != NEW_ITEM:
            so_far = bonuses.get(event.row, -math.inf)
            bonuses[event.row] = max(so_far, bonus) + math.log1p(math.exp(-abs(so_far - bonus)))
    return bonuses
