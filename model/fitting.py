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
from bipnet.model.graph import Hypergraph
from bipnet.model.loss import Cases, losses
from bipnet.model.network import BiPNet
from bipnet.model.preferences import Edges
from bipnet.model.settings import TrainingSettings
from bipnet.model.subgraph import SubgraphCutter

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
        self, graph: Hypergraph, sessions: Sessions, settings: TrainingSettings, device: torch.device
    ) -> None:
        torch.manual_seed(settings.seed)
        self.graph, self.sessions, self.settings, self.device = graph, sessions, settings, device
        self.random = np.random.default_rng(settings.seed)
        self.network = BiPNet(graph.sizes, settings).to(device)
        # An item without events is only ever a negative. Its features should speak for it, not its ID.
        cold = self._tensor(np.flatnonzero(graph.events == 0))
        self.network.table("item")[cold] = 0
        self.averaged = copy.deepcopy(self.network).eval()
        self.cutter = SubgraphCutter(graph, settings.layers, device)
        self.sampler = NegativeSampler(graph.events, settings.negatives, self.random)
        self.adam = torch.optim.Adam(self.network.parameters(), settings.learning_rate, fused=True)
        rates = {"bias": 2 * settings.embedding_rate} | dict.fromkeys(graph.sizes, settings.embedding_rate)
        self.adagrads = {name: RowAdagrad(self.network.table(name), rate) for name, rate in rates.items()}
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
        items, cases = self._cases(batch)
        subgraph = self.cutter.around(items)
        rows = {"bias": self._tensor(items)} | subgraph.rows
        read = {
            name: self.network.table(name).index_select(0, at).requires_grad_() for name, at in rows.items()
        }

        states = self.network.convolve({kind: read[kind] for kind in subgraph.rows}, subgraph)[-1]
        vectors = self.network.item_vectors(states["item"])
        levels = self._tensor(self.graph.features["price"][items])
        intent = self.network.encoder(
            vectors.index_select(0, cases.items), levels[cases.items], states["price"], cases.edges
        )
        embeddings = self.network.item_embeddings(vectors, read["bias"], levels)
        interest_loss, price_loss = losses(intent, cases, embeddings, levels, self.settings)
        loss = interest_loss + price_loss  # Eq. 34

        self.adam.zero_grad()
        torch.autograd.backward(loss * len(batch))
        self.adam.step()
        for name, values in read.items():
            assert values.grad is not None
            self.adagrads[name].step(rows[name], values.grad)
        return loss.item()

    def _cases(self, batch: Ints) -> tuple[Ints, Cases]:
        """The distinct items of a step, the sampled ones first, and its cases in terms of them."""
        seen, edges = self.sessions.prefixes(batch, self.settings.max_length)
        sampled, log_chances = self.sampler.draw()
        items, (sampled, seen, targets) = self.cutter.renumber(sampled, seen, self.sessions.items[batch])
        unsampled = np.ones(len(items), dtype=np.bool_)
        unsampled[sampled] = False
        order = unsampled.argsort(kind="stable")
        place = order.argsort()
        return items[order], Cases(
            self._tensor(place[seen]),
            Edges(*map(self._tensor, edges)),
            self._tensor(place[targets]),
            self._tensor(log_chances),
        )

    @torch.no_grad()
    def _snapshot(self) -> None:
        # Later snapshots count for more: the average spans about the latest third of the training so far.
        self.snapshots += 1
        share = 3 / (self.snapshots + 2)
        for mean, now in zip(
            self.averaged.state_dict().values(), self.network.state_dict().values(), strict=True
        ):
            mean.lerp_(now, share)

    def _tensor(self, values: Ints | Floats) -> Tensor:
        return torch.from_numpy(values).to(self.device)
