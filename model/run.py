"""A trained network with all that export needs, and the folder that `bipnet train` keeps it in."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch

from bipnet.bundle.atomic import staged_folder
from bipnet.bundle.catalogue import Catalogue
from bipnet.bundle.contents import CATALOGUE, PRICE_LEVELS
from bipnet.bundle.manifest import Description, Manifest
from bipnet.bundle.price_levels import PriceLevels
from bipnet.model.graph import KINDS, Hypergraph, Neighbours, feature_hyperedges
from bipnet.model.network import BiPNet
from bipnet.model.settings import TrainingSettings

WEIGHTS = "weights.npz"
HYPERGRAPH = "hypergraph.npz"


class RunManifest(Manifest):
    FORMAT = "bipnet training run"
    FORMAT_VERSION = 1


@dataclass(frozen=True)
class Run:
    network: BiPNet
    graph: Hypergraph
    catalogue: Catalogue
    price_levels: PriceLevels
    description: Description

    def save(self, destination: Path) -> None:
        weights: dict[str, Any] = {name: value.numpy() for name, value in self.network.state_dict().items()}
        adjacency: dict[str, Any] = {
            f"{target}.{source}.{part}": values
            for (target, source), neighbours in self.graph.adjacent.items()
            for part, values in neighbours._asdict().items()
        }
        with staged_folder(destination) as folder:
            np.savez(folder / WEIGHTS, **weights)
            np.savez(folder / HYPERGRAPH, events=self.graph.events, **adjacency)
            self.catalogue.save(folder / CATALOGUE)
            self.price_levels.save(folder / PRICE_LEVELS)
            RunManifest(**dict(self.description)).seal(folder)

    @classmethod
    def load(cls, folder: Path) -> Self:
        manifest = RunManifest.verify(folder)
        catalogue, price_levels = Catalogue.load(folder / CATALOGUE), PriceLevels.load(folder / PRICE_LEVELS)
        with np.load(folder / HYPERGRAPH) as stored:
            adjacent = {
                (target, source): Neighbours(
                    *(stored[f"{target}.{source}.{part}"] for part in Neighbours._fields)
                )
                for target in KINDS
                for source in KINDS
                if f"{target}.{source}.nodes" in stored
            }
            graph = Hypergraph(*feature_hyperedges(catalogue, price_levels), adjacent, stored["events"])
        network = BiPNet(graph.sizes, TrainingSettings.model_validate(manifest.settings))
        with np.load(folder / WEIGHTS) as stored:
            network.load_state_dict({name: torch.from_numpy(value) for name, value in stored.items()})
        return cls(network.eval(), graph, catalogue, price_levels, manifest)
