"""Runs epochs with a progress bar, and chooses how many on held-out sessions."""

import copy
import math
import sys
from collections.abc import Callable
from typing import Any, NamedTuple, NoReturn

from tqdm import tqdm

from bipnet.ingest.sessions import Sessions
from bipnet.model import team
from bipnet.model.fitting import Fitting
from bipnet.model.frozen import FrozenNetwork
from bipnet.model.network import Network
from bipnet.model.resumption import Resumption
from bipnet.model.validation import validate

MIN_GAIN = 0.0025
# Training stops after this many cases, and at least an epoch, without a gain: a small log's scores are noisy.
PATIENCE_CASES = 100_000
MOST_PATIENCE = 3


class Choice(NamedTuple):
    epochs: int
    network: Network  # as it stood then
    curve: list[dict[str, Any]]


def run_epochs(fitting: Fitting, epochs: int, pause: Callable[[], None]) -> Network:
    label, cases = f"fitting on all data ({fitting.device.type})", epochs * len(fitting.sessions.cases)
    with _progress(label, cases, fitting.cases_done) as progress:
        while fitting.epochs < epochs:
            fitting.epoch(progress.update, pause)
    return fitting.averaged


def choose_epochs(fitting: Fitting, held_out: Sessions, resumption: Resumption) -> Choice:
    cases, most = len(fitting.sessions.cases), fitting.settings.max_epochs
    patience = min(math.ceil(PATIENCE_CASES / cases), MOST_PATIENCE)
    curve, weights = resumption.found.pop("curve", []), resumption.found.pop("best", None)

    def pause() -> None:
        resumption.keep(lambda: {"fitting": fitting.state(), "curve": curve, "best": weights})

    while len(curve) < min(most, _last_gain(curve) + patience):
        label = f"validation epoch {len(curve) + 1} of at most {most}"
        with _progress(label, cases, fitting.cases_done - len(curve) * cases, leave=False) as progress:
            loss = fitting.epoch(progress.update, pause)
        scores = team.from_leader({} if team.rank() else validate(FrozenNetwork(fitting.averaged), held_out))
        curve.append({"epoch": fitting.epochs, "loss": round(loss, 4), "validation": scores})
        print(
            f"epoch {fitting.epochs}: loss {loss:.3f}, validation P@20 {scores['precision_at_20']:.2f}, "
            f"MRR@20 {scores['mrr_at_20']:.2f}",
            file=sys.stderr,
        )
        if max(curve, key=_quality) is curve[-1]:
            weights = copy.deepcopy(fitting.averaged.state_dict())
        pause()
    fitting.averaged.load_state_dict(weights)
    return Choice(max(curve, key=_quality)["epoch"], fitting.averaged, curve)


def _quality(point: dict[str, Any]) -> float:
    modes = point["validation"], point["validation"]["unseen"]
    return float(sum(mode[name] for mode in modes for name in ("precision_at_20", "mrr_at_20")))


def _last_gain(curve: list[dict[str, Any]]) -> int:
    best, last = 0.0, 0
    for epoch, quality in enumerate(map(_quality, curve), 1):
        best, last = max(best, quality), epoch if quality > best * (1 + MIN_GAIN) else last
    return last


def _progress(label: str, cases: int, done: int, leave: bool = True) -> "tqdm[NoReturn]":
    # A log file gets a line now and then rather than ten a second.
    interval = 0.2 if sys.stderr.isatty() else 30
    return tqdm(
        total=cases,
        initial=done,
        desc=label,
        unit="case",
        unit_scale=True,
        leave=leave,
        mininterval=interval,
        maxinterval=interval,
    )
