"""The second stage: a few small perceptrons, whose mean corrects the network's score of each candidate."""

import math
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from bipnet.bundle.arrays import Floats, Ints, Mask
from bipnet.bundle.standing import UNTRIED
from bipnet.model.loss import IMPOSSIBLE, log_sum
from bipnet.model.shortlists import Candidates

MEMBERS = 3
HIDDEN = (32, 16)
EPOCHS = 6
BATCH = 128
RATE = 0.01


class Ranker(nn.Module):
    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.first = nn.Linear(inputs, MEMBERS * HIDDEN[0])
        self.second = nn.Parameter(torch.randn(MEMBERS, HIDDEN[1], HIDDEN[0]) * (3 * HIDDEN[0]) ** -0.5)
        self.second_bias = nn.Parameter(torch.zeros(MEMBERS, HIDDEN[1], 1))
        self.last = nn.Parameter(torch.zeros(MEMBERS, 1, HIDDEN[1]))  # it starts out as the network alone
        self.low, self.high, self.mean, self.scale = (nn.Buffer(torch.zeros(inputs, 1)) for _ in range(4))

    @classmethod
    def of(cls, weights: dict[str, Tensor]) -> Self:
        ranker = cls(len(weights["mean"]))
        ranker.load_state_dict(weights)
        return ranker.eval()

    def standardise(self, sample: Tensor) -> None:
        """`sample` is [feature, candidate]. A feature that never varies is ignored."""
        spread, mean = torch.std_mean(sample, dim=1, keepdim=True)
        self.low[:], self.high[:] = sample.aminmax(dim=1, keepdim=True)
        self.mean[:], self.scale[:] = mean, torch.where(spread > 1e-4, 1 / spread, 0)

    def forward(self, features: Tensor) -> Tensor:
        """What to add to the network's scores."""
        return self.opinions(features).mean(0)

    def opinions(self, features: Tensor) -> Tensor:
        """[member, candidate]. Features are held to the range that the ranker learned from."""
        hidden = features.clamp(self.low, self.high)
        weight = self.first.weight * self.scale.T  # cheaper than standardising every candidate
        hidden = functional.silu(torch.addmm(self.first.bias[:, None] - weight @ self.mean, weight, hidden))
        hidden = functional.silu(self.second @ hidden.view(MEMBERS, HIDDEN[0], -1) + self.second_bias)
        return (self.last @ hidden)[:, 0]


class RankerFitting:
    def __init__(self, candidates: Candidates, seed: int) -> None:
        self._candidates, self._seed = candidates, seed
        self._features = torch.from_numpy(candidates.features)
        # An item that the older sessions lack may be in the catalogue only because it is a later target.
        self._unfair = candidates.standings == UNTRIED
        self._right: Mask = candidates.is_target & ~self._unfair
        # Only a case whose target is on its shortlist can teach.
        self.cases = candidates.owners[self._right]

    def fit(self, cases: Ints) -> Ranker:
        torch.manual_seed(self._seed)
        random, ranker = np.random.default_rng(self._seed), Ranker(self._features.shape[1])
        sample, _ = self._candidates.lists.places(random.permutation(cases)[:5000])
        ranker.standardise(self._columns(sample))
        steps = math.ceil(len(cases) / BATCH)
        adam = torch.optim.AdamW(ranker.parameters(), RATE, fused=True)
        schedule = torch.optim.lr_scheduler.OneCycleLR(adam, RATE, total_steps=EPOCHS * steps, pct_start=0.15)
        for _ in range(EPOCHS):
            for batch in np.array_split(random.permutation(cases), steps):
                adam.zero_grad()
                torch.autograd.backward(self._loss(ranker, batch))
                adam.step()
                schedule.step()
        return ranker.eval()

    @torch.no_grad()
    def lifts(self, ranker: Ranker, start: int, end: int) -> Floats:
        """Of the candidates of a run of cases."""
        places = slice(*self._candidates.lists.starts[[start, end]])
        parts = torch.split(self._features[places], 8192)
        return torch.cat([ranker(part.float().T) for part in parts]).numpy()

    def _loss(self, ranker: Ranker, cases: Ints) -> Tensor:
        places, sizes = self._candidates.lists.places(cases)
        base = np.where(self._unfair[places], IMPOSSIBLE, self._candidates.network_scores[places])
        scores = ranker.opinions(self._columns(places)) + torch.from_numpy(base)
        owners = torch.from_numpy(np.arange(len(cases)).repeat(sizes))
        everything = torch.stack([log_sum(member, owners, len(cases)) for member in scores])
        return (everything - scores[:, torch.from_numpy(self._right[places])]).mean()

    def _columns(self, places: Ints) -> Tensor:
        return self._features.index_select(0, torch.from_numpy(places)).float().T
