"""Scores a ranking by where it puts each case's target."""

import numpy as np

from bipnet.bundle.arrays import Floats

CUTOFFS = (10, 20)
TOP = max(CUTOFFS)
MISS = np.inf


def gains(ranks: Floats) -> dict[str, Floats]:
    """What each case adds to each metric, in percent. Ranks count from 1."""
    worth = {"precision": np.full(len(ranks), 100.0), "mrr": 100 / ranks, "ndcg": 100 / np.log2(ranks + 1)}
    return {
        f"{name}_at_{cutoff}": np.where(ranks <= cutoff, value, 0.0)
        for cutoff in CUTOFFS
        for name, value in worth.items()
    }


def mean_gains(ranks: Floats) -> dict[str, float]:
    means = {name: round(float(each.sum()) / max(len(ranks), 1), 4) for name, each in gains(ranks).items()}
    return {"cases": len(ranks), **means}
