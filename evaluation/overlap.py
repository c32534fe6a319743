"""Notices a test log that the model was trained on."""

import numpy as np

from bipnet.bundle.history import History
from bipnet.ingest.sessions import Sessions

TELLING_SIZE = 5  # distinct items; smaller sets often coincide by chance
MIN_SESSIONS = 10


def familiar_share(sessions: Sessions, history: History | None) -> float | None:
    """The percentage of the longer sessions whose very set of items is in the history."""
    firsts = ~sessions.repeats
    sizes = np.bincount(sessions.owners[firsts])
    if history is None or (sizes >= TELLING_SIZE).sum() < MIN_SESSIONS:
        return None
    # A set is known by the sum of its items' random marks.
    marks = np.random.default_rng(0).integers(2**63, size=max(len(history), sessions.items.max() + 1))
    known = np.add.reduceat(marks[history.session_items], history.session_starts[:-1])
    own = np.add.reduceat(marks[sessions.items[firsts]], sizes.cumsum() - sizes)
    return round(100 * float(np.isin(own[sizes >= TELLING_SIZE], known).mean()), 4)
