"""The loss of one step's cases, from the rows of the tables that they need."""

import numpy as np
import torch
from torch import Tensor, nn

from bipnet.bundle.arrays import Floats, Ints
from bipnet.ingest.sessions import Sessions
from bipnet.model.encoder import Intent
from bipnet.model.loss import Cases
from bipnet.model.network import Convolved, Network
from bipnet.model.preferences import Edges
from bipnet.model.subgraph import Renumbering


def mixes_precision(device: torch.device) -> bool:
    """bfloat16 has the range of fp32, so the loss needs no scaling."""
    return device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)


class StepLoss(nn.Module):
    def __init__(self, network: Network, sessions: Sessions, device: torch.device) -> None:
        super().__init__()
        self.network, self.sessions = network, sessions
        self.renumber = Renumbering(network.nodes.sizes["item"])
        self.precision = torch.autocast(device.type, torch.bfloat16, enabled=mixes_precision(device))
        self.touched: dict[str, tuple[Tensor, Tensor]] = {}  # for each table, the rows read and their values

    def forward(self, batch: Ints, sampled: Ints, log_chances: Floats) -> Tensor:
        network, self.touched = self.network, {}
        prefixes, hyperedges = self.sessions.prefixes(batch, network.settings.max_length)
        items, places = self._sampled_first(sampled, prefixes, self.sessions.items[batch])
        seen, targets = map(network.tensor, places)
        edges = Edges(*map(network.tensor, hyperedges))
        levels = network.tensor(network.nodes.features["price"][items])

        with self.precision:
            states, level_states, for_loss = network.convolve(items, self._read)
            vectors = network.item_vectors(states.float())
            intent = network.encoder(vectors.index_select(0, seen), levels[seen], level_states, edges)
        # Scores stay in fp32: bfloat16 would round one of 10 by 0.03.
        convolved = Convolved(states, level_states, tuple(each.float() for each in for_loss))
        embeddings = network.item_embeddings(vectors, self._read("bias", network.tensor(items)), levels)
        cases = Cases(seen, edges, targets, network.tensor(log_chances), embeddings, levels)
        return network.loss(convolved, Intent(*(each.float() for each in intent)), cases)

    def _read(self, name: str, rows: Tensor) -> Tensor:
        values = self.network.table(name).index_select(0, rows).requires_grad_()
        self.touched[name] = rows, values
        return values

    def _sampled_first(self, sampled: Ints, *others: Ints) -> tuple[Ints, list[Ints]]:
        """The distinct items of a step, the sampled ones first, and the others' places among them."""
        items, (sampled, *groups) = self.renumber(sampled, *others)
        unsampled = np.ones(len(items), dtype=np.bool_)
        unsampled[sampled] = False
        order = unsampled.argsort(kind="stable")
        place = order.argsort()
        return items[order], [place[group] for group in groups]
