"""Finds each query's best items: a finder draws up a shortlist, and all of it gets its exact score."""

import math
from collections.abc import Sequence
from itertools import repeat
from typing import NamedTuple

import numpy as np

from bipnet.bundle.arrays import Floats, Ints
from bipnet.service.eligibility import Eligible
from bipnet.service.embeddings import Embeddings
from bipnet.service.finders.interface import Finder, Sought
from bipnet.service.session import Session

# The finder is made anew once a twentieth of the items have moved, but within these bounds.
FEWEST_MOVED = 1000
MOST_MOVED = 5000
ROWS_AT_ONCE = 512  # so that their copies stay in the CPU's cache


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
    def __init__(self, finder: Finder, embeddings: Embeddings) -> None:
        self.finder, self._embeddings = finder, embeddings

    def best(self, queries: Floats, sought: Sequence[Sought]) -> list[Ranked]:
        """For each query, the k best eligible items."""
        wide = [at for at, (eligible, _) in enumerate(sought) if eligible.allowed.narrow is None]
        if wide:
            searching, embeddings = queries[wide], self._embeddings
            shortlists = self.finder.shortlists(searching, [sought[at] for at in wide])
            recent = searching @ embeddings.recent.T if len(embeddings.recent_rows) else repeat(None)
            searched = zip(shortlists, recent, strict=False)
        answers = []
        for query, (eligible, k) in zip(queries, sought, strict=True):
            if (narrow := eligible.allowed.narrow) is None:
                rows, recent_scores = next(searched)
            else:
                rows, recent_scores = narrow[eligible.passes(narrow)], None
            ranked = top(rows, self.scores(query, rows), k)
            answers.append(
                ranked if recent_scores is None else self._with_recent(ranked, recent_scores, eligible, k)
            )
        return answers

    def scores(self, query: Floats, rows: Ints) -> Floats:
        if len(rows) > ROWS_AT_ONCE:
            parts = np.array_split(rows, math.ceil(len(rows) / ROWS_AT_ONCE))
            return np.concatenate([self.scores(query, part) for part in parts])
        scores: Floats = np.vecdot(self._embeddings.take(rows), query)
        return scores

    @property
    def needs_renewal(self) -> bool:
        """Items that the finder does not know as they are now cost each request an exact score."""
        share = len(self._embeddings.exported) // 20
        return self._embeddings.moved_count > min(max(share, FEWEST_MOVED), MOST_MOVED)

    def begin_renewal(self) -> None:
        """After this, `finder.renewed` may run in another thread."""
        self._embeddings.begin_renewal()

    def end_renewal(self, finder: Finder) -> None:
        self._embeddings.end_renewal()
        self.finder = finder

    def _with_recent(self, ranked: Ranked, scores: Floats, eligible: Eligible, k: int) -> Ranked:
        slots = (scores > (ranked.scores[-1] if len(ranked.rows) == k else -np.inf)).nonzero()[0]
        if not len(slots):
            return ranked
        rows = self._embeddings.recent_rows.take(slots)
        passes = eligible.passes(rows)
        rows, scores = rows[passes], scores.take(slots[passes])
        return top(np.concatenate([ranked.rows, rows]), np.concatenate([ranked.scores, scores]), k)


def top(rows: Ints, scores: Floats, k: int) -> Ranked:
    """Earlier rows win ties."""
    if len(rows) > 4 * k + 256:
        kept = (scores >= np.partition(scores, -k)[-k]).nonzero()[0]
        rows, scores = rows[kept], scores[kept]
    order = (-scores).argsort(kind="stable")[:k]
    return Ranked(rows[order], scores[order])
