"""Popular items, for a session that gives nothing to go on."""

import numpy as np

from bipnet.bundle.catalogue import Catalogue
from bipnet.service.eligibility import Eligible
from bipnet.service.retrieval import Ranked


class Popular:
    def __init__(self, catalogue: Catalogue) -> None:
        self._order = np.argsort(-catalogue.popularity, kind="stable")
        self._scores = (catalogue.popularity / max(catalogue.popularity.max(), 1)).astype(np.float32)

    def best(self, eligible: Eligible, k: int) -> Ranked:
        mask = eligible.mask()
        for reach in (4 * k + len(eligible.barred), len(mask)):  # the head of the list is mostly enough
            head = self._order[:reach]
            rows = head[mask[head]][:k]
            if len(rows) == k:
                break
        return Ranked(rows, self._scores[rows])
