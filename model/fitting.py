"""Fits a network to sessions, one step at a time."""

import copy
import math
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from bipnet.bundle.arrays import Floats, Ints
from bipnet.bundle.errors import ExportError
from bipnet.ingest.sessions import Sessions
from bipnet.model.loss import Cases
from bipnet.model.network import Network, network_class
from bipnet.model.nodes import Nodes
from bipnet.model.preferences import Edges
from bipnet.model.settings import TrainingSettings
from bipnet.model.subgraph import Renumbering

MIN_STEPS_PER_EPOCH = 200
MIN_BATCH = 32
SNAPSHOTS_PER_EPOCH = 20


class RowAdagrad:
    """Adagrad with one accumulator a row, which touches only the rows that it is given."""

    def __init__(self, table: Tensor, rate: float) -> None:
        self.table, self.rate = table, rate
        self.squares = table.new_full((len(table),), 1e-4)

    def freeze(self, rows: Tensor) -> None:
        self.squares[rows] = math.inf

    def step(self, rows: Tensor, gradient: Tensor) -> None:
        squares = self.squares[rows] + torch.linalg.vector_norm(gradient, dim=1).square() / gradient.shape[1]
        self.squares[rows] = squares
        self.table.index_add_(0, rows, gradient.mul_(-self.rate * squares.rsqrt()[:, None]))


class NegativeSampler:
    def __init__(self, events: Ints, draws: int, random: np.random.Generator) -> None:
        chances = (events + 1.0) ** 0.5
        chances /= chances.sum()
        self.draws, self.random, self.cumulative = draws, random, chances.cumsum()[:-1]
        self.log_chances = np.log1p(-((1 - chances) ** draws)).astype(np.float32)

    def draw(self) -> tuple[Ints, Floats]:
        """Distinct items, and the log of each one's chance of being among them."""
        if len(self.log_chances) <= self.draws:
            return np.arange(len(self.log_chances)), np.zeros_like(self.log_chances)
        items = np.unique(self.cumulative.searchsorted(self.random.random(self.draws)))
        return items, self.log_chances[items]


class Fitting:
    """Trains at a steady rate and keeps a moving average of the weights, so any epoch can be the last."""

    def __init__(
        self,
        nodes: Nodes,
        sessions: Sessions,
        settings: TrainingSettings,
        device: torch.device,
        fill: Callable[[Network], None] | None = None,
    ) -> None:
        torch.manual_seed(settings.seed)
        self.sessions, self.settings, self.device = sessions, settings, device
        self.random = np.random.default_rng(settings.seed)
        kind = network_class(settings)
        hypergraph = kind.build_hypergraph(nodes, sessions, settings)
        network = self.network = kind(nodes, hypergraph, settings).to(device)
        if fill:
            fill(network)
        events = np.bincount(sessions.items, minlength=nodes.sizes["item"])
        # An item without events is only ever a negative. Its features should speak for it, not its ID.
        cold = network.tensor(np.flatnonzero(events == 0))
        network.table("item")[cold] = 0
        self.averaged = copy.deepcopy(network).eval()
        self.renumber = Renumbering(len(events))
        self.sampler = NegativeSampler(events, settings.negatives, self.random)
        self.adam = torch.optim.Adam(network.parameters(), settings.learning_rate, fused=True)
        self.adagrads = {
            name: RowAdagrad(network.table(name), settings.embedding_rate * (2 if name == "bias" else 1))
            for name in network.table_names
        }
        self.adagrads["item"].freeze(cold)
        self.snapshots = 0

    def epoch(self, advance: Callable[[int], object]) -> float:
        """Trains on every case once and returns the mean loss."""
        cases = self.random.permutation(self.sessions.cases)
        size = min(self.settings.batch_size, max(len(cases) // MIN_STEPS_PER_EPOCH, MIN_BATCH))
        batches = np.array_split(cases, math.ceil(len(cases) / size))
        between_snapshots = math.ceil(len(batches) / SNAPSHOTS_PER_EPOCH)
        total = 0.0
        for left, batch in zip(reversed(range(len(batches))), batches, strict=True):
            total += self.step(batch) * len(batch)
            if left % between_snapshots == 0:
                self._snapshot()
            advance(len(batch))
        if not math.isfinite(total):
            raise ExportError("training diverged; lower --learning-rate or --embedding-rate")
        return total / len(cases)

    def step(self, batch: Ints) -> float:
        network, touched = self.network, {}

        def read(name: str, rows: Tensor) -> Tensor:
            values = network.table(name).index_select(0, rows).requires_grad_()
            touched[name] = rows, values
            return values

        prefixes, hyperedges = self.sessions.prefixes(batch, self.settings.max_length)
        sampled, log_chances = self.sampler.draw()
        items, places = self._sampled_first(sampled, prefixes, self.sessions.items[batch])
        seen, targets = map(network.tensor, places)
        edges = Edges(*map(network.tensor, hyperedges))

        convolved = network.convolve(items, read)
        vectors = network.item_vectors(convolved.items)
        levels = network.tensor(network.nodes.features["price"][items])
        intent = network.encoder(vectors.index_select(0, seen), levels[seen], convolved.levels, edges)
        embeddings = network.item_embeddings(vectors, read("bias", network.tensor(items)), levels)
        cases = Cases(seen, edges, targets, network.tensor(log_chances), embeddings, levels)
        loss = network.loss(convolved, intent, cases)

        self.adam.zero_grad()
        torch.autograd.backward(loss * len(batch))
        self.adam.step()
        for name, (rows, values) in touched.items():
            assert values.grad is not None
            self.adagrads[name].step(rows, values.grad)
        return loss.item()

    def _sampled_first(self, sampled: Ints, *others: Ints) -> tuple[Ints, list[Ints]]:
        """The distinct items of a step, the sampled ones first, and the others' places among them."""
        items, (sampled, *groups) = self.renumber(sampled, *others)
        unsampled = np.ones(len(items), dtype=np.bool_)
        unsampled[sampled] = False
        order = unsampled.argsort(kind="stable")
        place = order.argsort()
        return items[order], [place[group] for group in groups]

    @torch.no_grad()
    def _snapshot(self) -> None:
        # Later snapshots count for more: the average spans about the latest third of the training so far.
        self.snapshots += 1
        share = 3 / (self.snapshots + 2)
        for mean, now in zip(
            self.averaged.state_dict().values(), self.network.state_dict().values(), strict=True
        ):
            mean.lerp_(now, share)
