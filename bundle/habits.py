"""Patterns within a session that say which of its own items it will go back to.

Stored rankers were fitted to these numbers. Changing one takes a new bundle format.
"""

import numpy as np

from bipnet.bundle.arrays import Floats, Ints
from bipnet.bundle.cells import sums


def habits(owners: Ints, places: Ints, positions: Ints, candidates: int) -> dict[str, Floats]:
    """Events come oldest first, and `places` says which candidate each one is."""
    latest = owners.searchsorted(owners, "right") - 1
    is_last = places == places.take(latest)
    within = owners[1:] == owners[:-1]
    moves = within & (places[1:] != places[:-1])
    arrivals = np.ones(len(places), dtype=np.bool_)
    arrivals[1:] = moves | ~within
    # Counted in moves between items, so that clicking one item many times does not age the others.
    steps = arrivals.cumsum()
    moves_ago = steps.take(latest) - steps
    return {
        "visits": sums(places, arrivals, candidates),
        "recent visits": sums(places, arrivals * 10 * 0.6**moves_ago, candidates),
        "clicks of the last visit": sums(places, moves_ago == 0, candidates),
        "clicks of the visit before": sums(places, moves_ago == 1, candidates),
        "came after the last item": sums(places[1:], moves & is_last[:-1], candidates),
        "came before the last item": sums(places[:-1], moves & is_last[1:], candidates),
        "very recent repeats": sums(places, 10 * 0.4**positions, candidates),
        "fading repeats": sums(places, 0.9**positions, candidates),
    }
