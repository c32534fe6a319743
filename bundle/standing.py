"""Keeps the ranker from judging items without a history, of which it has learned nothing."""

import numpy as np

from bipnet.bundle.arrays import Floats, Ints
from bipnet.bundle.cells import sums

# How a candidate stands to its session and to the history.
SEEN, TRIED, UNTRIED = range(3)


def fair_lifts(lifts: Floats, scores: Floats, owners: Ints, standings: Ints) -> Floats:
    """An untried item gains what its session's tried ones gain together, so it keeps the network's odds."""
    untried = standings == UNTRIED
    if not untried.any():
        return lifts
    before, after = (
        np.log(sums(owners, np.exp(each.astype(np.float64).clip(-300, 300)) * (standings == TRIED)) + 1e-300)
        for each in (scores, scores + lifts)
    )
    return np.where(untried, (after - before).astype(lifts.dtype).take(owners), lifts)
