"""Runs epochs with a progress bar, and chooses how many on held-out sessions."""

import copy
import math
import sys
from typing import Any, NamedTuple, NoReturn

from tqdm import tqdm

from bipnet.ingest.sessions import Sessions
from bipnet.model.fitting import Fitting
from bipnet.model.frozen import FrozenNetwork
from bipnet.model.network import Network
from bipnet.model.validation import validate

MIN_GAIN = 0.0025
# Training stops after this many cases, and at least an epoch, without a gain: a small log's scores are noisy.
PATIENCE_CASES = 100_000
MOST_PATIENCE = 3


class Choice(NamedTuple):
    epochs: int
    network: Network  # as it stood then
    curve: list[dict[str, Any]]


def run_epochs(fitting: Fitting, epochs: int) -> Network:
    with _progress(
        f"fitting on all data ({fitting.device.type})", epochs * len(fitting.sessions.cases)
    ) as progress:
        for _ in range(epochs):
            fitting.epoch(progress.update)
    return fitting.averaged


def choose_epochs(fitting: Fitting, held_out: Sessions) -> Choice:
    cases, most = len(fitting.sessions.cases), fitting.settings.max_epochs
    patience = min(math.ceil(PATIENCE_CASES / cases), MOST_PATIENCE)
    curve, best_quality, last_gain = [], -1.0, 0
    for epoch in range(1, most + 1):
        with _progress(f"validation epoch {epoch} of at most {most}", cases, leave=False) as progress:
            loss = fitting.epoch(progress.update)
        scores = validate(FrozenNetwork(fitting.averaged), held_out)
        curve.append({"epoch": epoch, "loss": round(loss, 4), "validation": scores})
        print(
            f"epoch {epoch}: loss {loss:.3f}, validation P@20 {scores['precision_at_20']:.2f}, "
            f"MRR@20 {scores['mrr_at_20']:.2f}",
            file=sys.stderr,
        )
        quality = sum(
            part[name] for part in (scores, scores["unseen"]) for name in ("precision_at_20", "mrr_at_20")
        )
        if quality > max(best_quality, 0) * (1 + MIN_GAIN):
            last_gain = epoch
        if quality > best_quality:
            best_quality, best_epoch, weights = quality, epoch, copy.deepcopy(fitting.averaged.state_dict())
        if epoch - last_gain >= patience:
            break
    fitting.averaged.load_state_dict(weights)
    return Choice(best_epoch, fitting.averaged, curve)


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
