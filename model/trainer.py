"""Rehearses on the older sessions, and then fits on all the data."""

import gc
from datetime import UTC, datetime
from pathlib import Path

from bipnet.bundle.manifest import Description
from bipnet.evaluation.results import without_breakdowns
from bipnet.ingest.log import Log
from bipnet.ingest.sessions import Sessions
from bipnet.ingest.shape import require_enough
from bipnet.model import team
from bipnet.model.discretisation import fit_price_levels
from bipnet.model.epochs import Choice, choose_epochs, run_epochs
from bipnet.model.fitting import Fitting
from bipnet.model.history import count_history
from bipnet.model.network import Network
from bipnet.model.newcomers import fit_newcomers
from bipnet.model.nodes import Nodes
from bipnet.model.rehearsal import Rehearsal
from bipnet.model.resumption import Resumption, State
from bipnet.model.run import Run
from bipnet.model.settings import TrainingSettings
from bipnet.model.warm_start import WarmStart


def train(
    log: Log, settings: TrainingSettings, start: WarmStart | None = None, unfinished: Path | None = None
) -> Run:
    """`unfinished` is the folder for what a second call needs to resume."""
    with team.joined(settings):
        training = Training(log, settings, start, unfinished)
        epochs, curve, (ranker, summary, _), results, exam = rehearsal = training.rehearse()
        network = training.fit_all(epochs, rehearsal.state())
    gc.collect()
    fit_newcomers(network, training.sessions)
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
    history, levels = count_history(training.sessions, len(log.catalogue)), training.price_levels
    return Run(
        network.cpu(), log.catalogue, levels, description, history, ranker, results, log.freshness, exam
    )


def assist(log: Log, settings: TrainingSettings, start: WarmStart | None = None) -> None:
    """The part of every process but the leader: a share of each step."""
    with team.joined(settings):
        training = Training(log, settings, start)
        rehearsed = training.resumption.found.get("rehearsal")
        training.fit_all(rehearsed["epochs"] if rehearsed else training.choose().epochs, {})


class Training:
    def __init__(
        self,
        log: Log,
        settings: TrainingSettings,
        start: WarmStart | None = None,
        unfinished: Path | None = None,
    ) -> None:
        require_enough(log)
        self._log, self._settings, self._start = log, settings, start
        self.sessions, self.price_levels = (
            log.sessions.with_cases(),
            fit_price_levels(log.catalogue, settings),
        )
        newest = start.held_out if start else settings.held_out(len(self.sessions))
        self._older, self._held_out = self.sessions.split(newest)
        self.resumption = Resumption(unfinished, log, settings, start)

    def choose(self) -> Choice:
        return choose_epochs(self._fitting(self._older), self._held_out, self.resumption)

    def rehearse(self) -> Rehearsal:
        if state := self.resumption.found.get("rehearsal"):
            return Rehearsal.restored(state, self._log, self._held_out)
        choice = self.choose()
        gc.collect()  # networks hold cycles, and are as large as the catalogue
        rehearsal = Rehearsal.of(choice, self._log, self.price_levels, self._older, self._held_out)
        self.resumption.keep(lambda: {"rehearsal": rehearsal.state()}, at_once=True)
        return rehearsal

    def fit_all(self, epochs: int, rehearsal: State) -> Network:
        gc.collect()
        fitting = self._fitting(self.sessions)
        return run_epochs(
            fitting,
            epochs,
            lambda: self.resumption.keep(lambda: {"rehearsal": rehearsal, "fitting": fitting.state()}),
        )

    def _fitting(self, sessions: Sessions) -> Fitting:
        settings, fill = self._settings, self._start.fill if self._start else None
        nodes = Nodes.of(self._log.catalogue, self.price_levels, settings)
        fitting = Fitting(nodes, sessions, settings, team.training_device(settings), fill)
        if state := self.resumption.found.pop("fitting", None):
            fitting.restore(state)
        return fitting
