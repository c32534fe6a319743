"""Intervals from resampling whole sessions, since the cases of one session rise and fall together."""

import numpy as np

from bipnet.bundle.arrays import Floats, Ints
from bipnet.bundle.cells import sums

DRAWS = 1000
CONFIDENCE = 95
MIN_SESSIONS = 20  # fewer give intervals that are far too narrow
# Past this many, sessions are dealt at random into groups that are resampled whole: same spread, fixed cost.
MOST_GROUPS = 2000


class Bootstrap:
    """Every quantity is measured on the same draws, so differences between them are paired."""

    def __init__(self, owners: Ints) -> None:
        random = np.random.default_rng(0)
        sessions, places = np.unique(owners, return_inverse=True)
        self._count = min(len(sessions), MOST_GROUPS)
        self._groups = (random.permutation(len(sessions)) % MOST_GROUPS)[places]
        picks = random.integers(max(self._count, 1), size=(DRAWS, self._count))
        self._times = np.array([np.bincount(each, minlength=self._count) for each in picks], dtype=np.float64)

    def interval(self, values: Floats, weights: Floats | Ints | None = None) -> list[float] | None:
        """Of the sum of the values over the sum of the weights. None with too few sessions."""
        sizes = sums(self._groups, weights, self._count)
        if np.count_nonzero(sizes) < MIN_SESSIONS:
            return None
        totals, sizes = self._times @ sums(self._groups, values), self._times @ sizes
        tail = (100 - CONFIDENCE) / 2
        bounds = np.percentile(totals[sizes > 0] / sizes[sizes > 0], [tail, 100 - tail])
        return [round(bound, 4) for bound in bounds.tolist()]
