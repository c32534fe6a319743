"""BiPNet, assembled."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from bipnet.bundle.arrays import Arrays, Ints
from bipnet.ingest.sessions import Sessions
from bipnet.model.convolution import Convolution, States
from bipnet.model.encoder import Intent, SessionEncoder
from bipnet.model.graph import Hypergraph, adjacency
from bipnet.model.loss import Cases, item_loss
from bipnet.model.network import Convolved, Network, ReadRows, Settled
from bipnet.model.nodes import KINDS, Nodes
from bipnet.model.settings import TrainingSettings
from bipnet.model.subgraph import Layer, SubgraphCutter, gather

# Price levels start small: their logits are not normalised, and large ones swamp the first epochs.
FIRST_SPREAD = {"item": 0.02, "price": 0.04, "category": 0.1, "brand": 0.1}


class BiPNet(Network):
    FEATURES = ("price", "category", "brand")

    def __init__(self, nodes: Nodes, hypergraph: Arrays, settings: TrainingSettings) -> None:
        super().__init__(nodes, hypergraph, settings)
        self.cutter = SubgraphCutter(Hypergraph.of(nodes, hypergraph), settings.layers, self.tensor)
        self.convolution = Convolution(settings.dimension, list(nodes.sizes))
        self.encoder = SessionEncoder(settings, priced=True)
        for kind, size in nodes.sizes.items():
            table = torch.randn(size, settings.dimension) * FIRST_SPREAD[kind]
            if kind != "item":
                table[0] = 0  # "none" says nothing unless training finds that it does
            self.add_table(kind, table)

    @staticmethod
    def build_hypergraph(nodes: Nodes, sessions: Sessions, settings: TrainingSettings) -> Arrays:
        return adjacency(nodes, sessions, settings)

    def convolve(self, items: Ints, read: ReadRows) -> Convolved:
        rows, layers = self.cutter.around(items)
        top = self._states({kind: read(kind, at) for kind, at in rows.items()}, layers)[-1]
        return Convolved(top["item"], top["price"])

    def loss(self, convolved: Convolved, intent: Intent, cases: Cases) -> Tensor:
        if not self.settings.uses("multi-task"):
            return item_loss(intent, cases, self.settings)  # one cross-entropy, on Eq. 35
        price_loss = functional.cross_entropy(intent.levels, cases.levels[cases.targets])  # Eq. 32-33
        return (
            item_loss(intent, cases, self.settings, self.settings.uses("joint-loss")) + price_loss
        )  # Eq. 34

    def settle(self) -> Settled:
        layers = self.cutter.whole().layers
        *below, top = self._states({kind: self.table(kind) for kind in self.nodes.sizes}, layers)
        company = [
            gather(states["item"], layer.reads["item"])["company"]
            for states, layer in zip(below, layers, strict=True)
        ]
        terms = torch.stack([self.table("item"), *company], dim=1)
        return Settled(Convolved(top["item"], top["price"]), terms, ItemEncoder(self.convolution, below))

    def _states(self, embeddings: States, layers: list[Layer]) -> list[States]:
        """The node states before the first layer and after each."""
        states = [embeddings]
        for layer in layers:
            states.append(self.convolution(states[-1], layer))
        return states


class ItemEncoder(nn.Module):
    """Eq. 13 for items with any features, against the trained states of the feature nodes."""

    def __init__(self, convolution: Convolution, below: list[States]) -> None:
        super().__init__()
        self.convolution = convolution
        self.below: list[States] = [
            {kind: states for kind, states in layer.items() if kind != "item"} for layer in below
        ]

    def forward(self, terms: Tensor, features: Tensor) -> Tensor:
        """The terms are an item's ID embedding and each layer's co-occurrence term."""
        picks: States = {kind: features[:, column] for column, kind in enumerate(KINDS[1:])}
        own = terms[:, 0]
        for layer, states in enumerate(self.below, start=1):
            own = self.convolution.items(own, terms[:, layer], states, picks)
        return own


NETWORK = BiPNet
