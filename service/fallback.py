"""Popular items, for a session that gives nothing to go on."""

import numpy as np

from bipnet.service.eligibility import Eligible
from bipnet.service.retrieval import Ranked
from bipnet.service.shelf import Shelf


class Popular:
    def __init__(self, shelf: Shelf) -> None:
        self._shelf, self._highest = shelf, max(shelf.catalogue.popularity.max(), 1)

    def best(self, eligible: Eligible, k: int) -> Ranked:
        popularity, order = self._shelf.catalogue.popularity, self._shelf.by_popularity
        if (narrow := eligible.allowed.narrow) is not None:
            order = narrow[(-popularity[narrow]).argsort(kind="stable")]
        reach = 4 * k + len(eligible.barred)  # the head of the list is mostly enough
        while len(rows := (head := order[:reach])[eligible.passes(head)][:k]) < k and reach < len(order):
            reach *= 16
        return Ranked(rows, (popularity[rows] / self._highest).astype(np.float32))
