"""Replays a log against anything that answers recommendation requests."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from tqdm import tqdm

from bipnet.bundle.arrays import Floats, Ints
from bipnet.bundle.catalogue import Catalogue
from bipnet.bundle.errors import DataError
from bipnet.evaluation.metrics import CUTOFF, MISS, summarise
from bipnet.ingest.log import Log

CASES_PER_CALL = 256

Answerer = Callable[[list[dict[str, Any]]], Sequence[Mapping[str, Any]]]


def evaluate(answer: Answerer, log: Log, catalogue: Catalogue, longest_session: int) -> dict[str, Any]:
    """Every prefix of every session is a case. A target that the model does not know is a miss."""
    sessions = log.sessions
    if not len(sessions.cases):
        raise DataError(f"{log.reports[0].file}: no session has two events, so there is nothing to predict")
    rows = np.array([catalogue.row_of.get(item_id, -1) for item_id in log.catalogue.ids])
    if rows.max() < 0:
        raise DataError(
            f"{log.reports[0].file}: the model knows none of its items; "
            f"it has {log.catalogue.ids[0]!r}, the model has {catalogue.ids[0]!r}"
        )
    targets = rows[sessions.items[sessions.cases]]
    out_of_reach = {
        "unknown_targets": int((targets < 0).sum()),
        "unavailable_targets": int((~catalogue.available[targets[targets >= 0]]).sum()),
    }
    ids = np.array(log.catalogue.ids, dtype=object)[sessions.items].tolist()
    unseen_cases = sessions.cases[~sessions.repeats[sessions.cases]]

    def ranks(cases: Ints, exclude_seen: bool) -> Floats:
        found = []
        for start in range(0, len(cases), CASES_PER_CALL):
            chunk = cases[start : start + CASES_PER_CALL]
            firsts = chunk - np.minimum(sessions.earlier[chunk], longest_session)
            requests = [
                {"items": ids[first:case], "k": CUTOFF, "exclude_seen": exclude_seen}
                for first, case in zip(firsts, chunk, strict=True)
            ]
            for case, result in zip(chunk, answer(requests), strict=True):
                ranked = [item["id"] for item in result["items"]]
                found.append(ranked.index(ids[case]) + 1 if ids[case] in ranked else MISS)
            progress.update(len(chunk))
        return np.array(found, dtype=np.float64)

    total = len(sessions.cases) + len(unseen_cases)
    with tqdm(
        total=total, desc="evaluating", unit="case", unit_scale=True, leave=False, disable=None
    ) as progress:
        return summarise(ranks(sessions.cases, False), ranks(unseen_cases, True)) | out_of_reach
