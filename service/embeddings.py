"""The item embeddings: the bundle's, and those of items that were added or changed since."""

import numpy as np

from bipnet.bundle.arrays import Floats, Ints, Mask, mapped
from bipnet.bundle.contents import ITEM_EMBEDDINGS, Bundle

NO_SLOT = -1


class Embeddings:
    def __init__(self, bundle: Bundle) -> None:
        # Copy on write: workers share every page that no change has touched, and the file stays as it is.
        self.exported: Floats = mapped(bundle.folder / ITEM_EMBEDDINGS, "c")
        # The finder does not know these as they are now, so they are scored exactly. The rest are settled.
        self.recent_rows: Ints = np.arange(0)
        self._recent = self.exported[:0].copy()  # has room to grow
        self._slots = np.full(len(self.exported), NO_SLOT)
        self._touched: set[int] = set()
        self.overwritten = np.zeros(len(self.exported), dtype=np.bool_)

    @property
    def recent(self) -> Floats:
        return self._recent[: len(self.recent_rows)]

    @property
    def moved_count(self) -> int:
        """How many of the recent rows a new finder would take over."""
        return len(self.recent_rows) - (len(self._slots) - len(self.exported))

    def is_settled(self, rows: Ints) -> Mask:
        settled: Mask = self._slots.take(rows) == NO_SLOT
        return settled

    def settled_part(self, mask: Mask) -> Mask:
        """Of a mask over the catalogue, one over the exported rows that leaves out the recent ones."""
        if not len(self.recent_rows):
            return mask
        settled = mask.copy()
        settled[self.recent_rows] = False
        return settled[: len(self.exported)]

    def take(self, rows: Ints, /, axis: int = 0) -> Floats:
        found = self.exported.take(rows, axis=axis, mode="clip")
        if len(self._slots) > len(self.exported) and len(added := (rows >= len(self.exported)).nonzero()[0]):
            found[added] = self._recent[self._slots[rows[added]]]
        return found

    def put(self, rows: Ints, values: Floats) -> None:
        """The rows are distinct. Those past the end add items."""
        if (beyond := int(rows.max()) + 1 - len(self._slots)) > 0:
            self._slots = np.append(self._slots, np.full(beyond, NO_SLOT))
        if len(slotless := rows[self._slots[rows] == NO_SLOT]):
            self._slots[slotless] = len(self.recent_rows) + np.arange(len(slotless))
            self.recent_rows = np.append(self.recent_rows, slotless)
        if len(self.recent_rows) > len(self._recent):
            self._recent = np.resize(self._recent, (2 * len(self.recent_rows), self.exported.shape[1]))
        self._recent[self._slots[rows]] = values
        in_bundle = rows < len(self.exported)
        self.exported[rows[in_bundle]] = values[in_bundle]
        self.overwritten[rows[in_bundle]] = True
        self._touched.update(rows[in_bundle].tolist())

    def begin_renewal(self) -> None:
        self._touched = set()

    def end_renewal(self) -> None:
        """A new finder knows every exported row that has not changed since `begin_renewal`."""
        rows = self.recent_rows
        kept = (rows >= len(self.exported)) | np.isin(rows, list(self._touched))
        self._recent, self.recent_rows = self.recent[kept], rows[kept]
        self._slots[rows] = NO_SLOT
        self._slots[self.recent_rows] = np.arange(len(self.recent_rows))
