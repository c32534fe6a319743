"""A network with the convolution done once over the whole hypergraph, ready to score the catalogue."""

import numpy as np
import torch
from torch import Tensor

from bipnet.bundle.arrays import Ints
from bipnet.bundle.hypergraph import Hyperedges
from bipnet.model.convolution import gather
from bipnet.model.graph import Hypergraph
from bipnet.model.loss import log_sum
from bipnet.model.network import BiPNet, Intent
from bipnet.model.preferences import Edges
from bipnet.model.subgraph import SubgraphCutter


class FrozenNetwork:
    @torch.no_grad()
    def __init__(self, network: BiPNet, graph: Hypergraph) -> None:
        self.network = network.eval()
        self.device = network.table("item").device
        self._whole = SubgraphCutter(graph, network.settings.layers, self.device).whole()
        self.states = network.convolve({kind: network.table(kind) for kind in graph.sizes}, self._whole)
        self.vectors = network.item_vectors(self.states[-1]["item"])
        self.levels = self._tensor(graph.features["price"])
        self.embeddings = network.item_embeddings(self.vectors, network.table("bias"), self.levels)

    def item_terms(self) -> Tensor:
        """What an item keeps if its features change: its ID embedding and each co-occurrence term."""
        company = [
            gather(below["item"], layer.reads["item"])["company"]
            for below, layer in zip(self.states, self._whole.layers, strict=False)
        ]
        return torch.stack([self.states[0]["item"], *company], dim=1)

    @torch.no_grad()
    def intent(self, items: Ints, edges: Hyperedges) -> Intent:
        rows = self._tensor(items)
        intent: Intent = self.network.encoder(
            self.vectors[rows], self.levels[rows], self.states[-1]["price"], Edges(*map(self._tensor, edges))
        )
        return intent

    def scores(self, items: Ints, edges: Hyperedges) -> Tensor:
        """Eq. 35 before its softmax. [session, item]"""
        intent = self.intent(items, edges)
        scores = intent.queries @ self.embeddings.T
        if self.network.settings.uses("repeats"):
            places = edges.owners * scores.shape[1] + items
            cells, groups = map(self._tensor, np.unique(places, return_inverse=True))
            scores.view(-1)[cells] += log_sum(intent.repeats, groups, len(cells))
        return scores

    def _tensor(self, values: Ints) -> Tensor:
        return torch.from_numpy(values).to(self.device)
