"""Scores a ranking by where it puts each case's target."""

from typing import Any

import numpy as np

from bipnet.bundle.arrays import Floats

CUTOFF = 20
MISS = np.inf


def summarise(ranks: Floats, unseen_ranks: Floats) -> dict[str, Any]:
    """Ranks count from 1. `unseen_ranks` cover only targets new to their session, seen items excluded."""
    return {**_percentages(ranks), "unseen": _percentages(unseen_ranks)}


def format_summary(summary: dict[str, Any]) -> str:
    rows = (("seen items allowed", summary), ("seen items excluded", summary["unseen"]))
    lines = [f"{'':20}{'cases':>10}{'P@20':>8}{'MRR@20':>8}"]
    lines += [
        f"{name:20}{row['cases']:10,}{row['precision_at_20']:8.2f}{row['mrr_at_20']:8.2f}"
        for name, row in rows
    ]
    for kind in ("unknown", "unavailable"):
        if count := summary.get(f"{kind}_targets"):
            lines.append(f"{count:,} cases are misses because their target is {kind}")
    return "\n".join(lines)


def _percentages(ranks: Floats) -> dict[str, float]:
    hits = ranks[ranks <= CUTOFF]
    each = 100 / max(len(ranks), 1)
    return {
        "cases": len(ranks),
        "precision_at_20": round(len(hits) * each, 4),
        "mrr_at_20": round(float((1 / hits).sum()) * each, 4),
    }
