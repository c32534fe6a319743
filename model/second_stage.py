"""Fits the ranker on held-out sessions, and decides whether it earns its place."""

from typing import NamedTuple

import numpy as np

from bipnet.bundle.arrays import Ints
from bipnet.evaluation.results import NETWORK_ALONE, assess, modes
from bipnet.model.ranker import Ranker, RankerFitting
from bipnet.model.shortlists import Candidates

MIN_CASES = 1000
JUDGED_BY = "ndcg_at_20"


class SecondStage(NamedTuple):
    ranker: Ranker | None
    summary: str  # completes "The ranker is ..."
    answers: Ints | None = None  # on the held-out cases, each from a ranker that did not learn from it


def fit_second_stage(candidates: Candidates, network_answers: Ints, seed: int) -> SecondStage:
    fitting, trial = RankerFitting(candidates, seed), candidates.trial
    too_few = SecondStage(None, "left out: the newest sessions hold too few cases to fit and check it")
    if len(fitting.cases) < MIN_CASES:
        return too_few
    # Each half is scored by a ranker fitted on the other. No session is in both.
    sessions = trial.sessions.owners[trial.cases]
    middle = int(sessions.searchsorted(sessions[fitting.cases[len(fitting.cases) // 2]]))
    older, newer = np.split(fitting.cases, [fitting.cases.searchsorted(middle)])
    if not len(older):
        return too_few
    halves = (fitting.fit(newer), 0, middle), (fitting.fit(older), middle, len(sessions))
    answers = candidates.answers(np.concatenate([fitting.lifts(*half) for half in halves]))

    gains, clear = {}, False
    for title, mode in modes(assess(trial, answers, {NETWORK_ALONE: network_answers})).items():
        network = mode["baselines"][NETWORK_ALONE]
        gains[title] = mode[JUDGED_BY] - network[JUDGED_BY]
        clear |= (network["model_lead"][JUDGED_BY] or [0])[0] > 0
    change = " and ".join(f"{gain:+.2f} ({title})" for title, gain in gains.items())
    if not clear or min(gains.values()) < 0:
        return SecondStage(None, f"left out: it gave no clear gain, moving validation NDCG@20 by {change}")
    return SecondStage(fitting.fit(fitting.cases), f"on: it moved validation NDCG@20 by {change}", answers)
