"""Scores the whole catalogue in 8-bit integers, and keeps what rounding may have moved past the k-th best."""

from collections.abc import Sequence
from functools import lru_cache, partial

import numpy as np

from bipnet.bundle.arrays import Arrays, Floats, Ints
from bipnet.bundle.contents import SCORER, Bundle
from bipnet.bundle.quantisation import quantise
from bipnet.service.eligibility import REMEMBERED_FILTERS, Allowed
from bipnet.service.embeddings import Embeddings
from bipnet.service.finders.interface import Sought
from bipnet.service.runtime import Graph
from bipnet.service.shelf import Shelf

INELIGIBLE = -(2**30)  # below any rough score
GROUP = 32


class ScanFinder:
    device, method = "cpu", "int8 scan"

    def __init__(self, bundle: Bundle, shelf: Shelf, constants: Arrays | None = None) -> None:
        self._bundle, self._shelf = bundle, shelf
        self._scorer = Graph(bundle.folder / SCORER, constants)
        self._ceiling = lru_cache(REMEMBERED_FILTERS)(partial(_ceiling, shelf.embeddings))

    def shortlists(self, queries: Floats, sought: Sequence[Sought]) -> list[Ints]:
        table, tolerances = self._scorer(queries=queries)
        shortlists, count = [], table.shape[1]
        has_additions = len(self._shelf.catalogue) > count
        for scores, tolerance, ((allowed, barred), k) in zip(table, tolerances.tolist(), sought, strict=True):
            if (ceiling := self._ceiling(allowed)) is not None:
                np.minimum(scores, ceiling, out=scores)
            scores.put([row for row in barred if row < count] if has_additions else barred, INELIGIBLE)
            shortlists.append(
                (scores > max(_kth_best_or_less(scores, k) - tolerance, INELIGIBLE)).nonzero()[0]
            )
        return shortlists

    def renewed(self) -> "ScanFinder":
        constants = quantise(self._shelf.embeddings.exported, self._bundle.price_levels.count)
        return ScanFinder(self._bundle, self._shelf, constants)


def _ceiling(embeddings: Embeddings, allowed: Allowed) -> Ints | None:
    """A minimum with this rules items out several times faster than a masked write does."""
    if (findable := embeddings.settled_part(allowed.mask)).all():
        return None
    ceiling = findable.astype(np.int32)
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
