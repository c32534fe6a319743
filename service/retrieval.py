"""Finds a query's best items: a rough int8 scan of the catalogue, then exact scores for a shortlist."""

from itertools import repeat
from typing import NamedTuple

import numpy as np

from bipnet.bundle.arrays import Floats, Ints, Mask
from bipnet.bundle.contents import SCORER, Bundle
from bipnet.bundle.quantisation import quantise
from bipnet.service.eligibility import Eligible
from bipnet.service.runtime import Graph
from bipnet.service.session import Session
from bipnet.service.shelf import Shelf

INELIGIBLE = -(2**30)  # below any rough score
GROUP = 32
MOST_MOVED = 1000  # or a twentieth of the catalogue, before the rough scorer is made anew


class Rough(NamedTuple):
    scores: Ints  # [exported item]
    tolerance: int  # how far rounding may have moved one score past another
    recent: Floats | None  # the exact scores of the items that the scorer does not know as they are now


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
    def __init__(self, bundle: Bundle, shelf: Shelf) -> None:
        self._bundle, self._shelf, self._embeddings = bundle, shelf, shelf.embeddings
        self._scorer = Graph(bundle.folder / SCORER)
        self._usual_ceiling: Ints | None = None
        self._revision: int | None = None

    def scan(self, queries: Floats) -> list[Rough]:
        scores, tolerances = self._scorer(queries=queries)
        recent = queries @ self._embeddings.recent.T if len(self._embeddings.recent_rows) else repeat(None)
        return list(map(Rough, scores, tolerances.tolist(), recent))

    def best(
        self, query: Floats, rough: Rough, eligible: Eligible, k: int, bonuses: dict[int, float]
    ) -> Ranked:
        """The k best eligible items. `bonuses` adds to some items' scores; `rough` is used up."""
        scores, (allowed, barred) = rough.scores, eligible
        if (ceiling := self._ceiling_for(allowed)) is not None:
            np.minimum(scores, ceiling, out=scores)
        # The scan knows nothing of bonuses, so those items go straight to the shortlist.
        bonused = [row for row in bonuses.keys() - barred if allowed[row]] if bonuses else []
        passed_over = barred + bonused
        scanned = (
            passed_over if len(allowed) == len(scores) else [row for row in passed_over if row < len(scores)]
        )
        scores.put(scanned, INELIGIBLE)

        rows = (scores > max(_kth_best_or_less(scores, k) - rough.tolerance, INELIGIBLE)).nonzero()[0]
        if bonused:
            rows = np.concatenate([bonused, rows])
            exact = np.vecdot(self._embeddings.take(rows), query)
            exact[: len(bonused)] += [bonuses[row] for row in bonused]
        else:
            exact = np.vecdot(self._embeddings.exported.take(rows, axis=0), query)
        ranked = _top(rows, exact, k)
        if rough.recent is None:
            return ranked
        return self._with_recent(ranked, rough.recent, Eligible(allowed, passed_over), k)

    @property
    def needs_rescan(self) -> bool:
        """Exact scores cost several times what rough ones do."""
        return self._embeddings.moved_count > max(MOST_MOVED, len(self._embeddings.exported) // 20)

    def new_scorer(self) -> Graph:
        """Of the embeddings as they stand. Call `begin_rescan` first; this may then run in another thread."""
        constants = quantise(self._embeddings.exported, self._bundle.price_levels.count)
        return Graph(self._bundle.folder / SCORER, constants)

    def begin_rescan(self) -> None:
        self._embeddings.begin_rescan()

    def end_rescan(self, scorer: Graph) -> None:
        self._embeddings.end_rescan()
        self._scorer, self._revision = scorer, None

    def _with_recent(self, ranked: Ranked, scores: Floats, eligible: Eligible, k: int) -> Ranked:
        slots = (scores > (ranked.scores[-1] if len(ranked.rows) == k else -np.inf)).nonzero()[0]
        if not len(slots):
            return ranked
        rows = self._embeddings.recent_rows.take(slots)
        passes = eligible.passes(rows)
        rows, scores = rows[passes], scores.take(slots[passes])
        return _top(np.concatenate([ranked.rows, rows]), np.concatenate([ranked.scores, scores]), k)

    def _ceiling_for(self, allowed: Mask) -> Ints | None:
        """None if the scan may give any item."""
        if allowed is not self._shelf.catalogue.available:
            return _ceiling(self._scannable(allowed))
        if self._revision != self._shelf.revision:
            scannable = self._scannable(allowed)
            self._usual_ceiling = None if scannable.all() else _ceiling(scannable)
            self._revision = self._shelf.revision
        return self._usual_ceiling

    def _scannable(self, allowed: Mask) -> Mask:
        if not len(self._embeddings.recent_rows):
            return allowed
        scannable = allowed.copy()
        scannable[self._embeddings.recent_rows] = False
        return scannable[: len(self._embeddings.exported)]


def _top(rows: Ints, scores: Floats, k: int) -> Ranked:
    order = (-scores).argsort(kind="stable")[:k]
    return Ranked(rows[order], scores[order])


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
