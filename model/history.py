"""Counts a `History` from sessions."""

import numpy as np
from scipy import sparse

from bipnet.bundle.arrays import Floats
from bipnet.bundle.cells import Ragged
from bipnet.bundle.history import History
from bipnet.ingest.sessions import Sessions
from bipnet.model.counting import follows, incidence, strongest

COVISITS = 64
WINDOW = 10
KIN = 30  # of each item, that a two-step walk may go through
ROWS_AT_ONCE = 5000
HOLDERS = 500
HALF_LIVES = (0.15, 0.02)  # as shares of the log, since a log need not have times


def count_history(sessions: Sessions, items: int) -> History:
    after = follows(sessions.items, items, sessions, WINDOW, decay=1)
    holds = incidence(sessions, items)
    kinship = _kinship(holds)
    # Items that were seen together come first. Those that are only akin fill what room is left.
    near = strongest(after + after.T / 2 + kinship, COVISITS)
    present = near.weights > 0
    pairs = present.nonzero()[0], near.nodes[present]
    strengths = np.zeros((4, len(pairs[0])), dtype=np.float32)
    if strengths.size:  # scipy gives no array for no pairs
        right_after = follows(sessions.items, items, sessions, window=1, decay=1)
        strengths[:] = after[pairs], after[pairs[::-1]], right_after[pairs], kinship[pairs]

    newest_first = sparse.csr_array(holds[::-1].T)
    places, sizes = Ragged(newest_first.indptr, newest_first.indices).places(np.arange(items), HOLDERS)
    # Sessions that are among no item's latest are dropped, so a longer log makes no larger bundle.
    kept, holders = np.unique(holds.shape[0] - 1 - newest_first.indices[places], return_inverse=True)
    stored = holds[kept]
    return History(
        item_counts=_item_counts(sessions, newest_first),
        covisit_starts=np.append(0, present.sum(axis=1).cumsum()),
        covisit_items=pairs[1],
        covisit_strengths=strengths,
        session_starts=stored.indptr.astype(np.int64),
        session_items=stored.indices.astype(np.int32),
        holder_starts=np.append(0, sizes.cumsum()),
        holders=holders.astype(np.int32),
    )


def _kinship(holds: sparse.csr_array) -> sparse.csr_array:
    """[item, item]: walks of one and two steps between items that share sessions."""
    count = holds.shape[1]
    damping = sparse.diags_array((holds.sum(axis=0) + 1) ** -0.5)
    cosines = damping @ holds.T @ sparse.diags_array(holds.sum(axis=1) ** -0.5) @ holds @ damping
    step = _pruned(cosines - sparse.diags_array(cosines.diagonal()), KIN)
    onward = sparse.csr_array(sparse.eye_array(count) + 3 * step)
    walks = sparse.vstack(
        [_pruned(step[row : row + ROWS_AT_ONCE] @ onward, COVISITS) for row in range(0, count, ROWS_AT_ONCE)]
    )
    return sparse.csr_array(walks - sparse.diags_array(walks.diagonal()))


def _pruned(strengths: sparse.sparray, count: int) -> sparse.csr_array:
    nodes, weights = strongest(strengths, count)
    present = weights > 0
    return sparse.csr_array((weights[present], (present.nonzero()[0], nodes[present])), strengths.shape)


def _item_counts(sessions: Sessions, newest_first: sparse.csr_array) -> Floats:
    items, count = newest_first.shape
    ages = (np.arange(count) + 1) / count
    held = newest_first.sum(axis=1)
    recent = [newest_first @ 0.5 ** (ages / half_life) for half_life in HALF_LIVES]
    repeats = np.bincount(sessions.items, sessions.repeats, items)
    repeat_rate = (repeats + 3 * sessions.repeats.mean()) / (held + 3)
    last_seen, first_seen = np.ones(items), np.zeros(items)
    last_seen[held > 0] = ages[newest_first.indices[newest_first.indptr[:-1][held > 0]]]
    first_seen[held > 0] = ages[newest_first.indices[newest_first.indptr[1:][held > 0] - 1]]
    events, closing = np.bincount(sessions.items, minlength=items), sessions.lengths.cumsum() - 1
    ends = [
        (np.bincount(sessions.items[end], minlength=items) + 1) / (events + 5)
        for end in (closing + 1 - sessions.lengths, closing)
    ]
    sizes = newest_first.sum(axis=0)
    size = (newest_first @ sizes + sizes.mean()) / (held + 1)
    return np.stack(
        [held, *recent, repeat_rate, last_seen, first_seen, *ends, size], axis=1, dtype=np.float32
    )
