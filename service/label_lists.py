"""The items of each category or brand, so that a narrow filter need not read the catalogue."""

import numpy as np

from bipnet.bundle.arrays import Ints
from bipnet.bundle.catalogue import Labels


class LabelLists:
    """An item that changes its label joins the new list and stays on the old one: check what comes back."""

    def __init__(self, labels: Labels) -> None:
        self.labels = labels
        rows = labels.codes.astype(np.min_scalar_type(len(labels.names))).argsort(kind="stable")
        self._exported = dict(enumerate(np.split(rows, np.bincount(labels.codes).cumsum()[:-1])))
        self._joined: dict[int, set[int]] = {}

    def relabel(self, row: int, code: int) -> None:
        if self.labels.codes[row] != code:
            self.labels.codes[row] = code
            self._joined.setdefault(code, set()).add(row)

    def count(self, codes: list[int]) -> int:
        return sum(len(self._exported.get(code, ())) + len(self._joined.get(code, ())) for code in codes)

    def rows(self, codes: list[int]) -> Ints:
        joined = np.array([row for code in codes for row in self._joined.get(code, ())], dtype=np.int64)
        return np.concatenate([joined, *(self._exported[code] for code in codes if code in self._exported)])
