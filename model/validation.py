"""Scores a network in training on held-out sessions, over the whole catalogue."""

import math

import numpy as np

from bipnet.bundle.arrays import Ints
from bipnet.evaluation.metrics import mean_gains
from bipnet.evaluation.results import Results
from bipnet.ingest.sessions import Sessions
from bipnet.model.frozen import FrozenNetwork

MOST_CASES = 15_000
SCORES_AT_ONCE = 4_000_000


def sample_cases(sessions: Sessions, most: int, seed: int) -> Ints:
    return np.sort(np.random.default_rng(seed).permutation(sessions.cases)[:most])


def cases_at_once(frozen: FrozenNetwork) -> int:
    """With too few, the time would go on reading the embeddings again and again."""
    return min(max(math.ceil(SCORES_AT_ONCE / len(frozen.vectors)), 64), 400)


def validate(frozen: FrozenNetwork, sessions: Sessions) -> Results:
    settings = frozen.network.settings
    cases = sample_cases(sessions, MOST_CASES, settings.seed)
    ranks, unseen_ranks = [], []
    for chunk in np.array_split(cases, math.ceil(len(cases) / cases_at_once(frozen))):
        items, edges = sessions.prefixes(chunk, settings.max_length)
        scores = frozen.scores(items, edges).cpu().numpy()
        # A tie, or a score that is not a number, counts against the target.
        behind = scores < np.take_along_axis(scores, sessions.items[chunk, None], axis=1)
        ranks += [len(row) - np.count_nonzero(row) for row in behind]
        behind[edges.owners, items] = True
        unseen_ranks += [len(row) - np.count_nonzero(row) for row in behind[~sessions.repeats[chunk]]]
    allowed, excluded = (mean_gains(np.array(each, dtype=np.float64)) for each in (ranks, unseen_ranks))
    return {**allowed, "unseen": excluded}
