"""The triple-level convolution (section 4.2)."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from bipnet.model.nodes import Kind
from bipnet.model.subgraph import Layer, gather

States = dict[Kind, Tensor]


class IntraType(nn.Module):
    """Eq. 4-6: attention over a node's neighbours of one other kind."""

    def __init__(self, dimension: int) -> None:
        super().__init__()
        self.similarity = nn.Linear(dimension, dimension, bias=False)  # W, transposed

    def forward(self, targets: Tensor, neighbours: Tensor, present: Tensor) -> Tensor:
        sources = neighbours.view(*present.shape, -1)  # [node, slot, d]
        logits: Tensor = (sources * self.similarity(targets)[:, None]).sum(-1)
        attention = logits.masked_fill(~present, -1e9).softmax(-1) * present
        return (attention[..., None] * sources).sum(1)


class InterType(nn.Module):
    """Eq. 7-12: gates each other kind's message into a node."""

    def __init__(self, dimension: int, others: Sequence[Kind]) -> None:
        super().__init__()
        self.merge_own = nn.Linear(dimension, dimension, bias=False)  # the first block of W_a
        self.merge = nn.ModuleDict({kind: nn.Linear(dimension, dimension, bias=False) for kind in others})
        self.gate = nn.ModuleDict({kind: nn.Linear(dimension, dimension, bias=False) for kind in others})

    def forward(self, own: Tensor, messages: States, picks: States) -> Tensor:
        """Node i gets row `picks[kind][i]` of `messages[kind]`: many items share a row, projected once."""
        merged = self.merge_own(own)  # Eq. 11
        for kind, rows in messages.items():
            merged = merged + self.merge[kind](rows).index_select(0, picks[kind])
        for kind, rows in messages.items():
            gate = torch.tanh(merged + self.gate[kind](rows).index_select(0, picks[kind]))  # Eq. 8-10
            own = own + gate * rows.index_select(0, picks[kind])  # Eq. 7
        return own


class Convolution(nn.Module):
    """Eq. 13-16: one pass. Repeats share the weights."""

    def __init__(self, dimension: int, kinds: Sequence[Kind]) -> None:
        super().__init__()
        self.others = {target: [kind for kind in kinds if kind != target] for target in kinds}
        self.inter = nn.ModuleDict({kind: InterType(dimension, self.others[kind]) for kind in kinds})
        self.intra = nn.ModuleDict(
            {
                f"{source}_to_{target}": IntraType(dimension)
                for target in kinds
                for source in self.others[target]
                if target != "item"
            }
        )

    def forward(self, states: States, layer: Layer) -> States:
        rows = {kind: gather(states[kind], read) for kind, read in layer.reads.items()}
        return {
            kind: self.items(rows[kind]["own"], rows[kind]["company"], states, layer.features)
            if kind == "item"
            else self._features(kind, rows, layer)
            for kind in layer.targets
        }

    def items(self, own: Tensor, company: Tensor, states: States, features: States) -> Tensor:
        """Eq. 13. An item has one neighbour of each other kind, so Eq. 4 returns that neighbour."""
        messages = {kind: states[kind] for kind in self.others["item"]}
        fused: Tensor = self.inter["item"](own, messages, features)
        return fused + company

    def _features(self, target: Kind, rows: dict[Kind, dict[str, Tensor]], layer: Layer) -> Tensor:
        """Eq. 14-16."""
        own, company = rows[target]["own"], rows[target]["company"]
        messages = {
            kind: self.intra[f"{kind}_to_{target}"](own, rows[kind][target], layer.present[target, kind])
            for kind in self.others[target]
        }
        each_its_own = dict.fromkeys(messages, torch.arange(len(own), device=own.device))
        fused: Tensor = self.inter[target](own, messages, each_its_own)
        return fused + company
