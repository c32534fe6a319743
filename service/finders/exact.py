"""Scores the whole catalogue in 32-bit floats. It is slow, and the other finders are held to it."""

from collections.abc import Sequence

import numpy as np

from bipnet.bundle.arrays import Floats, Ints
from bipnet.bundle.contents import Bundle
from bipnet.service.finders.interface import Sought
from bipnet.service.retrieval import top
from bipnet.service.shelf import Shelf

QUERIES_AT_ONCE = 32


class ExactFinder:
    device, method = "cpu", "fp32 scan"

    def __init__(self, _: Bundle, shelf: Shelf) -> None:
        self._embeddings = shelf.embeddings

    def shortlists(self, queries: Floats, sought: Sequence[Sought]) -> list[Ints]:
        parts = (
            queries[start : start + QUERIES_AT_ONCE] for start in range(0, len(queries), QUERIES_AT_ONCE)
        )
        table = (scores for part in parts for scores in part @ self._embeddings.exported.T)
        shortlists = []
        for scores, (eligible, k) in zip(table, sought, strict=True):
            rows = self._embeddings.settled_part(eligible.merged().allowed.mask).nonzero()[0]
            shortlists.append(np.sort(top(rows, scores[rows], k).rows))
        return shortlists

    def renewed(self) -> "ExactFinder":
        return self
