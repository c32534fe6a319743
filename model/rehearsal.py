"""Trains on the older sessions and scores on the newest, to choose the epochs and fit the ranker."""

import json
import sys
from typing import Any, NamedTuple, Self

import numpy as np
import torch

from bipnet.bundle.features import Shortlister
from bipnet.bundle.price_levels import PriceLevels
from bipnet.evaluation.baselines import answer_baselines
from bipnet.evaluation.results import NETWORK_ALONE, Results, assess
from bipnet.evaluation.trial import Trial
from bipnet.ingest.log import Log
from bipnet.ingest.sessions import Sessions
from bipnet.model import validation
from bipnet.model.epochs import Choice
from bipnet.model.exam import Exam
from bipnet.model.frozen import FrozenNetwork
from bipnet.model.history import count_history
from bipnet.model.ranker import Ranker
from bipnet.model.resumption import State
from bipnet.model.second_stage import SecondStage, fit_second_stage
from bipnet.model.shortlists import Candidates, ranker_features

MOST_RANKER_CASES = 75_000


class Rehearsal(NamedTuple):
    """Every weight and count behind it comes from the older sessions, and every score from the newest."""

    epochs: int
    curve: list[dict[str, Any]]
    second_stage: SecondStage
    results: Results
    exam: Exam

    @classmethod
    def of(
        cls, choice: Choice, log: Log, price_levels: PriceLevels, older: Sessions, held_out: Sessions
    ) -> Self:
        settings, catalogue = choice.network.settings, log.catalogue
        print(
            "fitting the ranker and scoring the baselines" if settings.ranker else "scoring the baselines",
            file=sys.stderr,
        )
        history, frozen = count_history(older, len(catalogue)), FrozenNetwork(choice.network)
        most = MOST_RANKER_CASES if settings.ranker else validation.MOST_CASES
        cases = validation.sample_cases(held_out, most, settings.seed)
        popularity = history.item_count("sessions", np.arange(len(catalogue))).astype(np.int64)
        # What is sold out today was on sale when these sessions took place.
        trial = Trial(held_out, cases, catalogue, price_levels, popularity, np.ones_like(catalogue.available))
        shortlister = Shortlister(
            catalogue,
            history,
            frozen.embeddings.cpu().numpy(),
            ranker_features(catalogue, settings),
            settings.uses("repeats"),
        )
        candidates = Candidates.of(trial, frozen, shortlister)
        answers, baselines = candidates.answers(), answer_baselines(trial, history)
        stage = (
            fit_second_stage(candidates, answers, settings.seed)
            if settings.ranker
            else SecondStage(None, "turned off")
        )
        if stage.answers is not None:
            answers, baselines = stage.answers, {NETWORK_ALONE: answers, **baselines}
        exam = Exam.of(log.timeline, trial, answers)
        return cls(choice.epochs, choice.curve, stage, assess(trial, answers, baselines), exam)

    def state(self) -> State:
        (ranker, summary, _), exam = self.second_stage, self.exam
        return {
            "epochs": self.epochs,
            "findings": json.dumps([self.curve, summary, self.results]),
            "ranker": ranker and ranker.state_dict(),
            "exam": [torch.tensor(each) for each in (exam.cases, exam.ranks, exam.learned)],
        }

    @classmethod
    def restored(cls, state: State, log: Log, held_out: Sessions) -> Self:
        curve, summary, results = json.loads(state["findings"])
        stage = SecondStage(state["ranker"] and Ranker.of(state["ranker"]), summary)
        exam = Exam(log.timeline, held_out, *(each.numpy() for each in state["exam"]))
        return cls(state["epochs"], curve, stage, results, exam)
