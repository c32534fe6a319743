"""Measures how many of the best items a finder finds."""

from collections.abc import Iterable
from itertools import pairwise

import numpy as np

from bipnet.bundle.arrays import Ints
from bipnet.bundle.contents import Bundle
from bipnet.service.eligibility import Allowed, Eligible
from bipnet.service.encoding import Encoder
from bipnet.service.finders.exact import ExactFinder
from bipnet.service.finders.interface import Finder, Sought
from bipnet.service.retrieval import Ranked, Retriever
from bipnet.service.session import Session
from bipnet.service.shelf import Shelf

TOP = 20
LEAST_RECALL = 0.98
TIE = 1e-4  # items without events often have the very same score


def sample_sessions(bundle: Bundle, count: int, seed: int = 0) -> list[Ints]:
    """Parts of past sessions; or single items by popularity, from a bundle of format 1."""
    random, history = np.random.default_rng(seed), bundle.history
    if history is None:
        popularity = bundle.catalogue.popularity
        return list(random.choice(len(popularity), (count, 1), p=popularity / popularity.sum()))
    rows, sizes = history.items_of(random.integers(history.session_count, size=count))
    whole = (rows[start:end] for start, end in pairwise([0, *sizes.cumsum()]))
    return [random.permutation(each)[: random.integers(len(each)) + 1].astype(np.int64) for each in whole]


def share_found(found: Iterable[Ranked], best: Iterable[Ranked]) -> float:
    hits, total = 0, 0
    for ours, theirs in zip(found, best, strict=True):
        hits += int((ours.scores >= theirs.scores[-1:] - TIE).sum())
        total += len(theirs.rows)
    return hits / total if total else 1


class RecallTest:
    """The top 20 unseen items of sample sessions, by the exact scan."""

    def __init__(self, bundle: Bundle, shelf: Shelf, count: int, seed: int = 0) -> None:
        sessions = [
            rows.tolist()[: bundle.manifest.max_length] for rows in sample_sessions(bundle, count, seed)
        ]
        events = [Session([shelf.events[row] for row in rows]) for rows in sessions]
        self._queries, self._embeddings = Encoder(bundle, shelf).encode(events).queries, shelf.embeddings
        on_sale = Allowed(shelf.catalogue)
        self._sought = [Sought(Eligible(on_sale, rows), TOP) for rows in sessions]
        self._best = self._answers(ExactFinder(bundle, shelf))

    def __call__(self, finder: Finder) -> float:
        return share_found(self._answers(finder), self._best)

    def _answers(self, finder: Finder) -> list[Ranked]:
        return Retriever(finder, self._embeddings).best(self._queries, self._sought)
