"""Scores a network in training on held-out sessions, over the whole catalogue."""

import math
from typing import Any

import numpy as np

from bipnet.evaluation.metrics import summarise
from bipnet.ingest.sessions import Sessions
from bipnet.model.frozen import FrozenNetwork

MOST_CASES = 15_000
SCORES_AT_ONCE = 4_000_000


def validate(frozen: FrozenNetwork, sessions: Sessions) -> dict[str, Any]:
    settings = frozen.network.settings
    cases = np.random.default_rng(settings.seed).permutation(sessions.cases)[:MOST_CASES]
    chunks = min(math.ceil(len(cases) * max(len(frozen.vectors), 2000) / SCORES_AT_ONCE), len(cases))
    ranks, unseen_ranks = [], []
    for chunk in np.array_split(cases, chunks):
        items, edges = sessions.prefixes(chunk, settings.max_length)
        scores = frozen.scores(items, edges).cpu().numpy()
        # A tie, or a score that is not a number, counts against the target.
        behind = scores < np.take_along_axis(scores, sessions.items[chunk, None], axis=1)
        ranks += [len(row) - np.count_nonzero(row) for row in behind]
        behind[edges.owners, items] = True
        unseen_ranks += [len(row) - np.count_nonzero(row) for row in behind[~sessions.repeats[chunk]]]
    return summarise(np.array(ranks, dtype=np.float64), np.array(unseen_ranks, dtype=np.float64))
