"""Popular items, for a session that gives nothing to go on."""

import numpy as np

from bipnet.bundle.catalogue import Catalogue
from bipnet.service.eligibility import Eligible
from bipnet.service.retrieval import Ranked


class Popular:
    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue, self._order = catalogue, np.argsort(-catalogue.popularity, kind="stable")
        self._highest = max(catalogue.popularity.max(), 1)

    def best(self, eligible: Eligible, k: int) -> Ranked:
        mask, order = eligible.mask(), self._order
        if len(mask) > len(order):  # live additions have no sessions yet, so they come last
            order = self._order = np.append(order, np.arange(len(order), len(mask)))
        for reach in (4 * k + len(eligible.barred), len(mask)):  # the head of the list is mostly enough
            head = order[:reach]
            rows = head[mask[head]][:k]
            if len(rows) == k:
                break
        return Ranked(rows, (self._catalogue.popularity[rows] / self._highest).astype(np.float32))
