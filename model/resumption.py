"""Keeps the state of a training as it goes, so that the same command can take it up after an interruption."""

import hashlib
import pickle
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import orjson
import torch

from bipnet.bundle.atomic import staged_file
from bipnet.bundle.errors import SettingsError
from bipnet.ingest.log import Log
from bipnet.model import team
from bipnet.model.settings import TrainingSettings
from bipnet.model.warm_start import WarmStart

FORMAT_VERSION = 1
STATE = "state.pt"
# The wait for the next save doubles up to this, but saving takes at most a thirtieth of the time.
LONGEST_WAIT_SECONDS = 120
LEAST_WAITS_A_SAVE = 30

State = dict[str, Any]  # of tensors and plain values, so that reading it runs no code


class Resumption:
    def __init__(
        self, folder: Path | None, log: Log, settings: TrainingSettings, start: WarmStart | None
    ) -> None:
        """Only the leader's folder counts. Without one, nothing is kept."""
        self._folder = folder
        self._job = {
            "data": _digest(log),
            "settings": settings.model_dump(mode="json", exclude={"device"}),
            "warm_start": start and start.version,
        }
        if team.from_leader(self._job) != self._job:
            raise SettingsError("every process needs the same files, settings and live version as the first")
        self.found: State = team.from_leader(self._read(folder / STATE) if folder else {})
        self._started = self._due = time.monotonic()

    def keep(self, state: Callable[[], State], at_once: bool = False) -> None:
        if self._folder is None or ((began := time.monotonic()) < self._due and not at_once):
            return
        try:
            self._folder.mkdir(exist_ok=True)
            for leftover in self._folder.glob(".*.partial"):
                leftover.unlink()
            with staged_file(self._folder / STATE) as staging:
                torch.save({"format_version": FORMAT_VERSION, "job": self._job, "state": state()}, staging)
        except (OSError, RuntimeError):  # PyTorch raises the second for a full disk
            print(f"cannot write to {self._folder}, so this training could not be resumed", file=sys.stderr)
            self._folder = None
        now = time.monotonic()
        self._due = now + max(
            min(now - self._started, LONGEST_WAIT_SECONDS), LEAST_WAITS_A_SAVE * (now - began)
        )

    def _read(self, path: Path) -> State:
        if not path.exists():
            return {}
        try:
            stored = torch.load(path, map_location="cpu", weights_only=True)
        except (OSError, RuntimeError, EOFError, pickle.UnpicklingError):
            print(f"starting afresh: {path} is damaged", file=sys.stderr)
            return {}
        if stored["format_version"] > FORMAT_VERSION or stored["job"] != self._job:
            print("starting afresh: the interrupted training had other data or settings", file=sys.stderr)
            return {}
        print("resuming the interrupted training", file=sys.stderr)
        state: State = stored["state"]
        return state


def _digest(log: Log) -> str:
    sessions, catalogue = log.sessions, log.catalogue
    digest = hashlib.sha256(orjson.dumps(catalogue.ids))
    for values in (sessions.items, sessions.lengths, catalogue.categories.codes, catalogue.brands.codes):
        digest.update(np.ascontiguousarray(values, np.int64).data)
    digest.update(np.nan_to_num(catalogue.prices).data)
    return digest.hexdigest()
