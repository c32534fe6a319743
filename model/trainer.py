"""Rehearses on the older sessions to choose the epochs and fit the ranker, then fits on all the data."""

import gc
import sys
from datetime import UTC, datetime
from typing import Any, NamedTuple

import numpy as np
import torch

from bipnet.bundle.errors import SettingsError
from bipnet.bundle.features import Shortlister
from bipnet.bundle.manifest import Description
from bipnet.bundle.price_levels import PriceLevels
from bipnet.evaluation.baselines import answer_baselines
from bipnet.evaluation.results import NETWORK_ALONE, Results, assess, without_breakdowns
from bipnet.evaluation.trial import Trial
from bipnet.ingest.log import Log
from bipnet.ingest.sessions import Sessions
from bipnet.ingest.shape import require_enough
from bipnet.model import validation
from bipnet.model.discretisation import fit_price_levels
from bipnet.model.epochs import choose_epochs, run_epochs
from bipnet.model.exam import Exam
from bipnet.model.fitting import Fitting
from bipnet.model.frozen import FrozenNetwork
from bipnet.model.history import count_history
from bipnet.model.newcomers import fit_newcomers
from bipnet.model.nodes import Nodes
from bipnet.model.run import Run
from bipnet.model.second_stage import SecondStage, fit_second_stage
from bipnet.model.settings import TrainingSettings
from bipnet.model.shortlists import Candidates, ranker_features
from bipnet.model.warm_start import WarmStart

MOST_RANKER_CASES = 75_000


class Rehearsal(NamedTuple):
    price_levels: PriceLevels
    epochs: int
    curve: list[dict[str, Any]]
    second_stage: SecondStage
    results: Results
    exam: Exam


def train(log: Log, settings: TrainingSettings, start: WarmStart | None = None) -> Run:
    price_levels, epochs, curve, (ranker, summary, _), results, exam = rehearse(log, settings, start)
    gc.collect()  # frees the rehearsal's networks, which hold cycles, before new ones are made
    sessions = log.sessions.with_cases()
    network = run_epochs(_start_fitting(log, price_levels, sessions, settings, start), epochs)
    fit_newcomers(network, sessions)
    description = Description(
        created=datetime.now(UTC),
        settings=settings.model_dump(mode="json"),
        data=log.sizes,
        metrics={
            "epochs": epochs,
            "warm_start": start and start.version,
            "ranker": {"used": ranker is not None, "summary": summary},
            "validation": without_breakdowns(results),
            "learning_curve": curve,
        },
    )
    history = count_history(sessions, len(log.catalogue))
    return Run(
        network.cpu(), log.catalogue, price_levels, description, history, ranker, results, log.freshness, exam
    )


def rehearse(log: Log, settings: TrainingSettings, start: WarmStart | None = None) -> Rehearsal:
    """Every weight and count here comes from the older sessions, and every score from the newest."""
    require_enough(log)
    sessions, catalogue = log.sessions.with_cases(), log.catalogue
    older, held_out = sessions.split(start.held_out if start else settings.held_out(len(sessions)))
    price_levels = fit_price_levels(catalogue, settings)
    epochs, network, curve = choose_epochs(
        _start_fitting(log, price_levels, older, settings, start), held_out
    )

    print(
        "fitting the ranker and scoring the baselines" if settings.ranker else "scoring the baselines",
        file=sys.stderr,
    )
    frozen, history = FrozenNetwork(network), count_history(older, len(catalogue))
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
    return Rehearsal(price_levels, epochs, curve, stage, assess(trial, answers, baselines), exam)


def _start_fitting(
    log: Log,
    price_levels: PriceLevels,
    sessions: Sessions,
    settings: TrainingSettings,
    start: WarmStart | None,
) -> Fitting:
    if settings.device == "cuda" and not torch.cuda.is_available():
        raise SettingsError("--device cuda: PyTorch finds no CUDA device")
    device = torch.device("cuda" if settings.device != "cpu" and torch.cuda.is_available() else "cpu")
    nodes = Nodes.of(log.catalogue, price_levels, settings)
    return Fitting(nodes, sessions, settings, device, start.fill if start else None)
