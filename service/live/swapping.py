"""Follows the models folder: loads and warms a new live version beside the old one, and then switches."""

import asyncio
import ctypes
import gc
import logging
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

from bipnet.bundle.errors import BipnetError, BundleError
from bipnet.bundle.versions import VERSIONS, earlier_versions, find_bundle, models_folder
from bipnet.bundle.withheld import WITHHELD, open_to_serve
from bipnet.service.finders.interface import MakeFinder
from bipnet.service.live.current import Current
from bipnet.service.logs import report
from bipnet.service.metrics import Metrics
from bipnet.service.recommender import SESSIONS_PER_RUN, Recommender

WATCH_SECONDS = 0.25
SHORT_TURN_SECONDS = 5e-5
RETRY_SECONDS = 5  # a version that fails to load may still be on its way to this machine

Opened = TypeVar("Opened")


def load_warm(make_finder: MakeFinder, folder: Path) -> Recommender:
    recommender = Recommender(open_to_serve(folder), make_finder)
    sessions = [{"items": [item]} for item in recommender.bundle.catalogue.ids[:SESSIONS_PER_RUN]]
    recommender.recommend_batch([*sessions, {"items": []}])
    return recommender


def first_sound(models: Path, open_bundle: Callable[[Path], Opened]) -> Opened:
    """The live version or, if that is damaged, the one that a running server would have gone on with."""
    try:
        return open_bundle(find_bundle(models))
    except BundleError:
        if not (earlier := earlier_versions(models)):
            raise
        return open_bundle(models / VERSIONS / earlier[-1])


def settle_memory() -> None:
    """Keeps collections from walking the catalogue. A version has no cycles, so it is still freed."""
    gc.collect()
    gc.freeze()
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):  # glibc would keep what the old version held
        trim(0)


class Swapper:
    def __init__(
        self, models: Path, load: Callable[[Path], Recommender], current: Current, metrics: Metrics
    ) -> None:
        self._models, self._load, self._current, self._metrics = models, load, current, metrics
        # Always the same thread: each has a heap of its own, which would keep some of what it loaded.
        self._loader = ThreadPoolExecutor(1)
        self._withheld = self._withholds()
        self._failed: Path | None = None
        self._retry_at = 0.0
        self._reason = ""

    async def watch(self) -> None:
        try:
            recommender = await asyncio.get_running_loop().run_in_executor(self._loader, self._load_if_new)
        except Exception as error:  # whatever is wrong with the new version, the old one goes on
            self._metrics.load_failures.inc()
            reason = str(error) if isinstance(error, (BipnetError, OSError)) else type(error).__name__
            if reason != self._reason:
                serving = self._current.recommender.version
                report(
                    logging.ERROR, "the live version cannot be loaded", reason=reason, still_serving=serving
                )
            self._reason = reason
        else:
            if recommender:
                await self._current.switch(recommender)
                self._reason = ""
                settle_memory()
        self._metrics.model_age.set(
            time.time() - self._current.recommender.bundle.manifest.created.timestamp()
        )

    def _load_if_new(self) -> Recommender | None:
        folder, withholds = find_bundle(self._models), self._withholds()
        # `promote --restock` may end the withholding and leave the version as it is.
        if folder == self._current.recommender.bundle.folder and (withholds or not self._withheld):
            return None
        if folder == self._failed and time.monotonic() < self._retry_at:
            return None
        self._failed, self._retry_at = folder, time.monotonic() + RETRY_SECONDS
        # An answer gives up the interpreter's lock hundreds of times, and would wait 5 ms for it each time.
        usual = sys.getswitchinterval()
        sys.setswitchinterval(SHORT_TURN_SECONDS)
        try:
            recommender = self._load(folder)
        finally:
            sys.setswitchinterval(usual)
        self._failed, self._withheld = None, withholds
        return recommender

    def _withholds(self) -> bool:
        return (models_folder(self._models) / WITHHELD).exists()
