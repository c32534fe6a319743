"""A trained network with all that export needs, and the folder that `bipnet train` keeps it in."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import orjson
import torch
from torch import Tensor, nn

from bipnet.bundle.atomic import staged_folder
from bipnet.bundle.catalogue import Catalogue
from bipnet.bundle.contents import CATALOGUE, PRICE_LEVELS, REPORT
from bipnet.bundle.freshness import Freshness
from bipnet.bundle.history import History
from bipnet.bundle.manifest import Description, Manifest
from bipnet.bundle.price_levels import PriceLevels
from bipnet.evaluation.report import write_report
from bipnet.evaluation.results import Results
from bipnet.model.exam import Exam
from bipnet.model.network import Network, network_class
from bipnet.model.nodes import Nodes
from bipnet.model.ranker import Ranker
from bipnet.model.settings import TrainingSettings

WEIGHTS = "weights.npz"
HYPERGRAPH = "hypergraph.npz"
RANKER = "ranker.npz"


class RunManifest(Manifest):
    FORMAT = "bipnet training run"
    FORMAT_VERSION = 3


@dataclass(frozen=True)
class Run:
    network: Network
    catalogue: Catalogue
    price_levels: PriceLevels
    description: Description
    history: History | None  # None in a run of format 1
    ranker: Ranker | None
    results: Results | None  # on the held-out sessions; None in a run of format 1
    freshness: Freshness
    exam: Exam | None  # None in a run of format 1 or 2

    def save_shared(self, folder: Path) -> None:
        """The files that a run and its bundle have in common."""
        self.catalogue.save(folder / CATALOGUE)
        self.price_levels.save(folder / PRICE_LEVELS)
        self.freshness.save(folder)
        _save_weights(self.network, folder / WEIGHTS)
        if self.history is not None:
            self.history.save(folder)
        if self.results is not None:
            subject = "Scores on the newest training sessions, before the fit on all data"
            write_report(
                folder / REPORT, subject, self.results, self.description, self.catalogue, self.price_levels
            )

    def save(self, destination: Path) -> None:
        hypergraph: dict[str, Any] = self.network.hypergraph
        with staged_folder(destination) as folder:
            self.save_shared(folder)
            np.savez(folder / HYPERGRAPH, **hypergraph)
            if self.exam is not None:
                self.exam.save(folder)
            if self.ranker is not None:
                _save_weights(self.ranker, folder / RANKER)
            RunManifest(**dict(self.description)).seal(folder)

    @classmethod
    def load(cls, folder: Path) -> Self:
        manifest = RunManifest.verify(folder)
        catalogue, price_levels = Catalogue.load(folder / CATALOGUE), PriceLevels.load(folder / PRICE_LEVELS)
        settings = TrainingSettings.model_validate(manifest.settings)
        with np.load(folder / HYPERGRAPH) as stored:
            network = network_class(settings)(
                Nodes.of(catalogue, price_levels, settings), dict(stored), settings
            )
        weights = load_weights(folder / WEIGHTS)
        if "newcomers.usual_bias" in weights:
            network.add_newcomers()
        network.load_state_dict(weights)
        ranker = Ranker.of(load_weights(folder / RANKER)) if (folder / RANKER).exists() else None
        scores = (folder / REPORT).with_suffix(".json")
        results = orjson.loads(scores.read_bytes()) if scores.exists() else None
        return cls(
            network.eval(),
            catalogue,
            price_levels,
            manifest,
            History.load(folder),
            ranker,
            results,
            Freshness.load(folder, catalogue, manifest.created),
            Exam.load(folder),
        )


def _save_weights(module: nn.Module, path: Path) -> None:
    weights: dict[str, Any] = {name: value.numpy() for name, value in module.state_dict().items()}
    np.savez(path, **weights)


def load_weights(path: Path) -> dict[str, Tensor]:
    with np.load(path) as stored:
        return {name: torch.from_numpy(value) for name, value in stored.items()}
