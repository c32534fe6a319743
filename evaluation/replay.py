"""Replays a log against anything that answers recommendation requests."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from tqdm import tqdm

from bipnet.bundle.arrays import Ints
from bipnet.bundle.catalogue import MAX_SESSION_ITEMS, Catalogue
from bipnet.bundle.errors import DataError
from bipnet.bundle.history import History
from bipnet.bundle.price_levels import PriceLevels
from bipnet.evaluation.baselines import answer_baselines
from bipnet.evaluation.metrics import TOP
from bipnet.evaluation.overlap import familiar_share
from bipnet.evaluation.results import Results, assess
from bipnet.evaluation.trial import EMPTY, SEEN_ALLOWED, SEEN_EXCLUDED, Trial
from bipnet.ingest.log import Log
from bipnet.ingest.sessions import Sessions

CASES_PER_CALL = 256

Answerer = Callable[[list[dict[str, Any]]], Sequence[Mapping[str, Any]]]


def trial_of(log: Log, catalogue: Catalogue, price_levels: PriceLevels) -> Trial:
    """Every prefix of every session is a case."""
    if not len(log.sessions.cases):
        raise DataError(f"{log.reports[0].file}: no session has two events, so there is nothing to predict")
    rows = np.array(
        [catalogue.row_of.get(item, len(catalogue) + own) for own, item in enumerate(log.catalogue.ids)]
    )
    if rows.min() >= len(catalogue):
        raise DataError(
            f"{log.reports[0].file}: the model knows none of its items; "
            f"it has {log.catalogue.ids[0]!r}, the model has {catalogue.ids[0]!r}"
        )
    sessions = Sessions(rows[log.sessions.items], log.sessions.lengths)
    return Trial(sessions, sessions.cases, catalogue, price_levels, catalogue.popularity, catalogue.available)


def evaluate(answer: Answerer, log: Log, trial: Trial, history: History | None) -> Results:
    """A target that the model does not know is a miss, for the baselines too."""
    known = trial.targets[trial.targets < len(trial.catalogue)]
    ids = np.array(log.catalogue.ids, dtype=object)[log.sessions.items].tolist()
    return assess(trial, replay(answer, ids, trial), answer_baselines(trial, history)) | {
        "familiar_sessions": familiar_share(trial.sessions, history),
        "unknown_targets": len(trial.cases) - len(known),
        "unavailable_targets": int((~trial.allowed[known]).sum()),
    }


def replay(answer: Answerer, ids: list[str], trial: Trial) -> Ints:
    """`ids` are those of the trial's events."""
    ends, row_of = trial.cases, trial.catalogue.row_of
    starts = ends - np.minimum(trial.sessions.earlier[ends], MAX_SESSION_ITEMS)
    asked = [
        (mode, case)
        for mode in (SEEN_ALLOWED, SEEN_EXCLUDED)
        for case in trial.counted(mode).nonzero()[0].tolist()
    ]
    answers = np.full((2, len(ends), TOP), EMPTY, dtype=np.int32)
    with tqdm(
        total=len(asked), desc="evaluating", unit="case", unit_scale=True, leave=False, disable=None
    ) as progress:
        for first in range(0, len(asked), CASES_PER_CALL):
            chunk = asked[first : first + CASES_PER_CALL]
            requests = [
                {"items": ids[starts[case] : ends[case]], "k": TOP, "exclude_seen": mode == SEEN_EXCLUDED}
                for mode, case in chunk
            ]
            for (mode, case), result in zip(chunk, answer(requests), strict=True):
                rows = [row_of.get(item["id"], EMPTY) for item in result["items"]]
                answers[mode, case, : len(rows)] = rows
            progress.update(len(chunk))
    return answers
