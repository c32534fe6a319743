"""Ranks by the network alone, for a bundle without a ranker."""

import math

import numpy as np

from bipnet.bundle.arrays import Floats
from bipnet.bundle.contents import Bundle
from bipnet.service.eligibility import Eligible
from bipnet.service.encoding import Encoded
from bipnet.service.finders.interface import Sought
from bipnet.service.retrieval import Ranked, Retriever, Wanted, top
from bipnet.service.session import Session
from bipnet.service.shelf import NEW_ITEM


class FirstStage:
    def __init__(self, bundle: Bundle, retriever: Retriever) -> None:
        self._retriever, self._rewards_repeats = retriever, bundle.manifest.rewards_repeats

    def rank(self, encoded: Encoded, wanted: list[Wanted]) -> list[Ranked]:
        bonuses, end = [], 0
        for session, _, _, seen_allowed in wanted:
            start, end = end, end + len(session.events)
            rewarded = seen_allowed and self._rewards_repeats
            bonuses.append(_repeat_bonuses(session, encoded.repeats[start:end].tolist()) if rewarded else {})
        # A finder knows nothing of bonuses, so those items are scored apart.
        sought = [
            Sought(Eligible(allowed, [*barred, *own]), k)
            for (_, (allowed, barred), k, _), own in zip(wanted, bonuses, strict=True)
        ]
        found = self._retriever.best(encoded.queries, sought)
        return list(map(self._with_own, found, encoded.queries, wanted, bonuses))

    def _with_own(self, others: Ranked, query: Floats, wanted: Wanted, bonuses: dict[int, float]) -> Ranked:
        if not bonuses:
            return others
        rows = np.array(list(bonuses))
        scores = self._retriever.scores(query, rows) + np.array(list(bonuses.values()), dtype=np.float32)
        kept = wanted.eligible.passes(rows)
        return top(np.append(rows[kept], others.rows), np.append(scores[kept], others.scores), wanted.k)


def _repeat_bonuses(session: Session, repeats: list[float]) -> dict[int, float]:
    """What each of the session's own items gains: the log-sum-exp over its events."""
    bonuses: dict[int, float] = {}
    for event, bonus in zip(session.events, repeats, strict=True):
        if event.row != NEW_ITEM:
            so_far = bonuses.get(event.row, -math.inf)
            bonuses[event.row] = max(so_far, bonus) + math.log1p(math.exp(-abs(so_far - bonus)))
    return bonuses
