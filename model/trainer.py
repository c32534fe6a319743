"""Chooses the number of epochs on the newest sessions, then fits on all the data."""

import math
import sys
from datetime import UTC, datetime
from typing import Any, NoReturn

import torch
from tqdm import tqdm

from bipnet.bundle.catalogue import Catalogue
from bipnet.bundle.errors import DataError, SettingsError
from bipnet.bundle.manifest import Description
from bipnet.bundle.price_levels import PriceLevels
from bipnet.ingest.log import Log
from bipnet.ingest.sessions import Sessions
from bipnet.model.discretisation import fit_price_levels
from bipnet.model.fitting import Fitting
from bipnet.model.frozen import FrozenNetwork
from bipnet.model.graph import Hypergraph
from bipnet.model.run import Run
from bipnet.model.settings import TrainingSettings
from bipnet.model.validation import validate

MIN_SESSIONS = 10
MIN_GAIN = 0.005
# Training stops after this many cases, and at least an epoch, without a gain: a small log's scores are noisy.
PATIENCE_CASES = 100_000
MOST_PATIENCE = 3


def train(log: Log, settings: TrainingSettings) -> Run:
    epochs, curve = validation_curve(log, settings)
    sessions = log.sessions.with_cases()
    price_levels = fit_price_levels(log.catalogue, settings.price_levels)
    fitting = _start_fitting(log.catalogue, price_levels, sessions, settings)
    with _progress(f"fitting on all data ({fitting.device.type})", epochs * len(sessions.cases)) as progress:
        for _ in range(epochs):
            fitting.epoch(progress.update)

    description = Description(
        created=datetime.now(UTC),
        settings=settings.model_dump(mode="json"),
        data={
            "events": len(log.sessions.items),
            "sessions": len(log.sessions),
            "cases": len(sessions.cases),
            "items": len(log.catalogue),
            "available_items": int(log.catalogue.available.sum()),
        },
        metrics={"epochs": epochs, "validation": curve[epochs - 1]["validation"], "learning_curve": curve},
    )
    return Run(fitting.averaged.cpu(), fitting.graph, log.catalogue, price_levels, description)


def validation_curve(log: Log, settings: TrainingSettings) -> tuple[int, list[dict[str, Any]]]:
    """Trains on the older sessions. Returns the best epoch, and each epoch's scores on the rest."""
    sessions = log.sessions.with_cases()
    if len(sessions) < MIN_SESSIONS or sessions.items.min() == sessions.items.max():
        raise DataError(
            f"{log.reports[0].file}: training needs at least {MIN_SESSIONS} sessions of two or more events "
            f"(found {len(sessions)}), and at least two different items in them"
        )
    older, held_out = sessions.split(math.ceil(len(sessions) * settings.validation_share))
    price_levels = fit_price_levels(log.catalogue, settings.price_levels)
    fitting = _start_fitting(log.catalogue, price_levels, older, settings)

    cases, most = len(older.cases), settings.max_epochs
    patience = min(math.ceil(PATIENCE_CASES / cases), MOST_PATIENCE)
    curve, qualities, last_gain = [], [0.0], 0
    for epoch in range(1, most + 1):
        with _progress(f"validation epoch {epoch} of at most {most}", cases, leave=False) as progress:
            loss = fitting.epoch(progress.update)
        scores = validate(FrozenNetwork(fitting.averaged, fitting.graph), held_out)
        curve.append({"epoch": epoch, "loss": round(loss, 4), "validation": scores})
        print(
            f"epoch {epoch}: loss {loss:.3f}, validation P@20 {scores['precision_at_20']:.2f}, "
            f"MRR@20 {scores['mrr_at_20']:.2f}",
            file=sys.stderr,
        )
        quality = sum(
            part[name] for part in (scores, scores["unseen"]) for name in ("precision_at_20", "mrr_at_20")
        )
        if quality > max(qualities) * (1 + MIN_GAIN):
            last_gain = epoch
        qualities.append(quality)
        if epoch - last_gain >= patience:
            break
    return qualities.index(max(qualities[1:]), 1), curve


def _start_fitting(
    catalogue: Catalogue, price_levels: PriceLevels, sessions: Sessions, settings: TrainingSettings
) -> Fitting:
    graph = Hypergraph.build(catalogue, price_levels, sessions, settings)
    return Fitting(graph, sessions, settings, _device(settings.device))


def _progress(label: str, cases: int, leave: bool = True) -> "tqdm[NoReturn]":
    # A log file gets a line now and then rather than ten a second.
    interval = 0.2 if sys.stderr.isatty() else 30
    return tqdm(
        total=cases,
        desc=label,
        unit="case",
        unit_scale=True,
        leave=leave,
        mininterval=interval,
        maxinterval=interval,
    )


def _device(choice: str) -> torch.device:
    if choice == "cuda" and not torch.cuda.is_available():
        raise SettingsError("--device cuda: PyTorch finds no CUDA device")
    return torch.device("cuda" if choice != "cpu" and torch.cuda.is_available() else "cpu")
