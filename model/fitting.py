"""Fits a network to sessions, one step at a time."""

import copy
import json
import math
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from bipnet.bundle.arrays import Floats, Ints
from bipnet.bundle.errors import ExportError, SettingsError
from bipnet.ingest.sessions import Sessions
from bipnet.model import team
from bipnet.model.network import Network, network_class
from bipnet.model.nodes import Nodes
from bipnet.model.resumption import State
from bipnet.model.settings import TrainingSettings
from bipnet.model.step import StepLoss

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
        self.loss = StepLoss(network, sessions, device)
        self.shared_loss = team.in_step(self.loss)
        if team.rank():  # all begin with the same weights, but drop out different values
            torch.manual_seed(settings.seed + team.rank())
        self.sampler = NegativeSampler(events, settings.negatives, self.random)
        self.adam = torch.optim.Adam(network.parameters(), settings.learning_rate, fused=True)
        self.adagrads = {
            name: RowAdagrad(network.table(name), settings.embedding_rate * (2 if name == "bias" else 1))
            for name in network.table_names
        }
        self.adagrads["item"].freeze(cold)
        self.epochs = self.cases_done = self.snapshots = 0
        self.order, self.steps, self.total = sessions.cases, 0, 0.0  # of the epoch under way

    def epoch(self, advance: Callable[[int], object], pause: Callable[[], object] = lambda: None) -> float:
        """Trains on the cases left in this epoch and returns its mean loss. `pause` may take the `state`."""
        if not self.steps:
            self.order, self.total = self.random.permutation(self.sessions.cases), 0.0
        size = min(self.settings.batch_size, max(len(self.order) // MIN_STEPS_PER_EPOCH, MIN_BATCH))
        batches = np.array_split(self.order, math.ceil(len(self.order) / size))
        if len(batches[-1]) < team.size():
            raise SettingsError(f"steps of {len(batches[-1])} cases are too few for {team.size()} processes")
        between_snapshots = math.ceil(len(batches) / SNAPSHOTS_PER_EPOCH)
        for batch in batches[self.steps :]:
            self.total += self.step(batch) * len(batch)
            self.steps += 1
            self.cases_done += len(batch)
            if (len(batches) - self.steps) % between_snapshots == 0:
                self._snapshot()
            advance(len(batch))
            pause()
        if not math.isfinite(self.total):
            raise ExportError("training diverged; lower --learning-rate or --embedding-rate")
        self.epochs, self.steps = self.epochs + 1, 0
        return self.total / len(self.order)

    def step(self, batch: Ints) -> float:
        """Each process takes a share of the cases, and all make the same update."""
        share = np.array_split(batch, team.size())[team.rank()]
        loss = self.shared_loss(share, *self.sampler.draw()) * len(share)
        self.adam.zero_grad()
        torch.autograd.backward(loss * team.size())  # the layers' gradients are averaged, and a sum is meant
        self.adam.step()
        for name, (rows, values) in self.loss.touched.items():
            assert values.grad is not None
            self.adagrads[name].step(*team.summed_rows(rows, values.grad.div_(team.size())))
        return team.summed(loss.detach()).item() / len(batch)

    def state(self) -> State:
        return {
            "network": self.network.state_dict(),
            "averaged": self.averaged.state_dict(),
            "adam": self.adam.state_dict(),
            "squares": {name: each.squares for name, each in self.adagrads.items()},
            "counts": [self.epochs, self.steps, self.cases_done, self.snapshots, self.total],
            "order": torch.from_numpy(self.order),
            "random": json.dumps(self.random.bit_generator.state),
            "dropout": {self.device.type: self._dropout.get_state()},
        }

    def restore(self, state: State) -> None:
        self.network.load_state_dict(state["network"])
        self.averaged.load_state_dict(state["averaged"])
        self.adam.load_state_dict(state["adam"])
        for name, squares in state["squares"].items():
            self.adagrads[name].squares.copy_(squares)
        self.epochs, self.steps, self.cases_done, self.snapshots, self.total = state["counts"]
        self.order, self.random.bit_generator.state = state["order"].numpy(), json.loads(state["random"])
        if not team.rank() and self.device.type in state["dropout"]:
            self._dropout.set_state(state["dropout"][self.device.type])

    @property
    def _dropout(self) -> torch.Generator:
        on_cuda = self.device.type == "cuda"
        return torch.cuda.default_generators[self.device.index or 0] if on_cuda else torch.default_generator

    @torch.no_grad()
    def _snapshot(self) -> None:
        # Later snapshots count for more: the average spans about the latest third of the training so far.
        self.snapshots += 1
        share = 3 / (self.snapshots + 2)
        for mean, now in zip(
            self.averaged.state_dict().values(), self.network.state_dict().values(), strict=True
        ):
            mean.lerp_(now, share)
