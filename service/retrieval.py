"""Finds a query's best items: a rough int8 scan of the catalogue, then exact scores for a shortlist."""

from typing import NamedTuple

import numpy as np

from bipnet.bundle.arrays import Floats, Ints, Mask
from bipnet.bundle.contents import SCORER, Bundle
from bipnet.service.eligibility import Eligible
from bipnet.service.runtime import Graph
from bipnet.service.session import Session

INELIGIBLE = -(2**30)  # below any rough score
GROUP = 32


class Rough(NamedTuple):
    scores: Ints  # [item]
    tolerance: int  # how far rounding may have moved one score past another


class Ranked(NamedTuple):
    rows: Ints
    scores: Floats
    lifts: Floats | None = None  # how much of each score the ranker added


class Wanted(NamedTuple):
    session: Session
    eligible: Eligible
    k: int
    seen_allowed: bool


class Retriever:
    def __init__(self, bundle: Bundle) -> None:
        self._scorer = Graph(bundle.folder / SCORER)
        self._embeddings = bundle.embeddings
        self._available = bundle.catalogue.available
        self._available_ceiling = None if self._available.all() else _ceiling(self._available)

    def scan(self, queries: Floats) -> list[Rough]:
        scores, tolerances = self._scorer(queries=queries)
        return list(map(Rough, scores, tolerances.tolist()))

    def best(
        self, query: Floats, rough: Rough, eligible: Eligible, k: int, bonuses: dict[int, float]
    ) -> Ranked:
        """The k best eligible items. `bonuses` adds to some items' scores; `rough` is used up."""
        scores = rough.scores
        ceiling = (
            self._available_ceiling if eligible.allowed is self._available else _ceiling(eligible.allowed)
        )
        if ceiling is not None:
            np.minimum(scores, ceiling, out=scores)
        scores.put(eligible.barred, INELIGIBLE)
        # The scan knows nothing of bonuses, so those items go straight to the shortlist.
        bonused = [row for row in bonuses if scores[row] != INELIGIBLE]
        if bonused:
            scores.put(bonused, INELIGIBLE)

        rows = (scores > max(_kth_best_or_less(scores, k) - rough.tolerance, INELIGIBLE)).nonzero()[0]
        if bonused:
            rows = np.concatenate([bonused, rows])
        exact = np.vecdot(self._embeddings.take(rows, axis=0), query)
        if bonused:
            exact[: len(bonused)] += [bonuses[row] for row in bonused]
        order = (-exact).argsort(kind="stable")[:k]
        return Ranked(rows[order], exact[order])


def _ceiling(allowed: Mask) -> Ints:
    """A minimum with this rules items out several times faster than a masked write does."""
    ceiling = allowed.astype(np.int32)
    ceiling *= 2**31 - 1
    ceiling += INELIGIBLE
    return ceiling


def _kth_best_or_less(scores: Ints, k: int) -> int:
    """The k-th best of the groups' maxima is nearly the k-th best of all, and far quicker to find."""
    if k > len(scores):
        return INELIGIBLE
    groups = len(scores) // GROUP
    peaks = scores[: groups * GROUP].reshape(GROUP, groups).max(axis=0) if groups >= 2 * k else scores.copy()
    peaks.partition(-k)
    return int(peaks[-k])
