"""HGCC: a hypergraph convolution over sessions, with two contrastive tasks beside the main one."""

import numpy as np
import torch
from scipy import sparse
from torch import Tensor, nn
from torch.nn import functional

from bipnet.bundle.arrays import Arrays, Ints
from bipnet.ingest.sessions import Sessions
from bipnet.model.counting import incidence, strongest
from bipnet.model.encoder import SHORTEST, Intent, SessionEncoder
from bipnet.model.loss import Cases, item_loss
from bipnet.model.network import Convolved, Network, ReadRows, Settled
from bipnet.model.nodes import Nodes
from bipnet.model.settings import TrainingSettings
from bipnet.model.subgraph import Read, Renumbering, gather

FIRST_SPREAD = 0.02
TEMPERATURE = 0.2
CONTRASTED = 512  # nodes, and hyperedges, that a step tells apart


class HGCC(Network):
    FEATURES = ("category",)

    def __init__(self, nodes: Nodes, hypergraph: Arrays, settings: TrainingSettings) -> None:
        super().__init__(nodes, hypergraph, settings)
        dimension = settings.dimension
        self.renumber = Renumbering(nodes.sizes["item"])
        self.filters = nn.ParameterList(torch.eye(dimension) for _ in range(settings.layers))  # Theta
        self.encoder = SessionEncoder(settings, priced=False)
        self.add_table("item", torch.randn(nodes.sizes["item"], dimension) * FIRST_SPREAD)

    @staticmethod
    def build_hypergraph(nodes: Nodes, sessions: Sessions, settings: TrainingSettings) -> Arrays:
        """Q of Eq. 1, with W = I: its diagonal, and each row's strongest other entries as shares."""
        holds = incidence(sessions, nodes.sizes["item"])  # H, transposed
        shared = holds.T @ sparse.diags_array(1 / holds.sum(axis=1)) @ holds  # H B^-1 H^T
        degrees, diagonal = holds.sum(axis=0), shared.diagonal()
        neighbours = strongest(shared - sparse.diags_array(diagonal), settings.neighbours)
        own = np.where(degrees > 0, diagonal / np.maximum(degrees, 1), 1).astype(np.float32)
        return {"own": own, "warm": degrees > 0, **neighbours.as_shares()._asdict()}

    def convolve(self, items: Ints, read: ReadRows) -> Convolved:
        plan = []
        for _ in self.filters:  # from the top layer down to the rows that it rests on
            shares = self.tensor(self.hypergraph["own"][items, None])
            items, layer = self._plan_read(items)
            plan.append((shares, layer))

        states = initial = read("item", self.tensor(items))
        for theta, (shares, layer) in zip(self.filters, reversed(plan), strict=True):
            own, company = gather(states, layer).values()
            initial = own if states is initial else initial.index_select(0, layer.nodes[: len(own)])
            spread = torch.lerp(company, own, shares)  # Q X
            states = (torch.lerp(spread, initial, self.settings.residual) @ theta).float()  # Eq. 1
        return Convolved(states, states.new_zeros(self.nodes.sizes["price"], 1), (initial, company))

    def loss(self, convolved: Convolved, intent: Intent, cases: Cases) -> Tensor:
        loss = item_loss(intent, cases, self.settings, with_price=False)
        if not self.settings.uses("contrastive"):
            return loss
        # Cases come in random order, so the first ones are a sample.
        nodes = torch.unique(cases.targets[:CONTRASTED])
        node_level = contrast(*(view.index_select(0, nodes) for view in convolved.for_loss))
        hyperedge_level = contrast(
            *(cases.edges.sum(view.index_select(0, cases.items))[:CONTRASTED] for view in convolved.for_loss)
        )
        return loss + self.settings.contrastive_weight * (node_level + hyperedge_level)

    def settle(self) -> Settled:
        count = self.nodes.sizes["item"]
        convolved = self.convolve(np.arange(count), lambda name, rows: self.table(name)[rows])
        terms = (convolved.items * self.tensor(self.hypergraph["warm"][:, None]))[:, None]
        categories = self.tensor(self.nodes.features.get("category", np.zeros(count, dtype=np.int64)))
        encoder = ItemEncoder(terms[:, 0], categories, self.nodes.sizes.get("category", 1))
        items = encoder(terms, categories[:, None].expand(-1, 3))
        return Settled(Convolved(items, convolved.levels), terms, encoder)

    def _plan_read(self, items: Ints) -> tuple[Ints, Read]:
        weights = self.hypergraph["weights"][items]
        present = weights > 0
        involved, (own, others) = self.renumber(items, self.hypergraph["nodes"][items][present])
        sums = {"own": Read.one_each(own), "company": (others, present.sum(axis=1), weights[present])}
        return involved, Read.of(sums, self.tensor)


def contrast(first: Tensor, second: Tensor) -> Tensor:
    """InfoNCE: each row of one view must pick out the same row of the other."""
    first, second = (functional.normalize(view, eps=SHORTEST) for view in (first, second))
    return functional.cross_entropy(
        first @ second.T / TEMPERATURE, torch.arange(len(first), device=first.device)
    )


class ItemEncoder(nn.Module):
    """An item that no session held takes the mean of its category, or else of the shop."""

    def __init__(self, states: Tensor, categories: Tensor, count: int) -> None:
        super().__init__()
        warm = states.any(1, keepdim=True).to(states.dtype)
        sums = states.new_zeros(count, states.shape[1]).index_add(0, categories, states)
        sizes = states.new_zeros(count, 1).index_add(0, categories, warm)
        self.means = nn.Buffer(torch.where(sizes > 0, sums / sizes, states.sum(0) / warm.sum()))

    def forward(self, terms: Tensor, features: Tensor) -> Tensor:
        # Without categories, the one mean serves every code.
        means = self.means.index_select(0, features[:, 1].clamp(max=len(self.means) - 1))
        return torch.where(terms[:, 0].abs().sum(1, keepdim=True) > 0, terms[:, 0], means)


NETWORK = HGCC
