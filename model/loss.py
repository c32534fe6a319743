"""The loss of predicting the next item (BiPNet's Eq. 30-31), with its softmax estimated from a sample."""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from bipnet.model.encoder import Intent
from bipnet.model.preferences import Edges
from bipnet.model.settings import TrainingSettings

IMPOSSIBLE = -1e4


class Cases(NamedTuple):
    """A step's cases. Items are numbered within the step, the sampled ones first."""

    items: Tensor  # [event]
    edges: Edges
    targets: Tensor  # [case]
    log_chances: Tensor  # [sampled] how likely each sampled item was to be drawn
    embeddings: Tensor  # [item, d + 1 + levels]
    levels: Tensor  # [item]


def item_loss(intent: Intent, cases: Cases, settings: TrainingSettings, with_price: bool = True) -> Tensor:
    query, key = intent.queries, cases.embeddings
    if not with_price:
        query, key = (part[:, : settings.dimension + 1] for part in (query, key))

    # The target, and with repeats the session's items, enter the softmax exactly rather than by sample.
    owners, items = torch.arange(len(query), device=query.device), cases.targets
    exact = (query * key.index_select(0, items)).sum(1)
    if settings.uses("repeats"):
        edges = cases.edges
        repeated = edges.sum((cases.items == edges.spread(items))[:, None].float())[:, 0] > 0
        seen = (edges.spread(query) * key.index_select(0, cases.items)).sum(1) + intent.repeats
        exact = torch.cat([exact.masked_fill(repeated, IMPOSSIBLE), seen])
        owners, items = torch.cat([owners, edges.owners]), torch.cat([items, cases.items])

    count = len(cases.log_chances)
    drawn = items < count
    sampled = _SampledLogSum.apply(  # type: ignore[no-untyped-call]
        query, key[:count], cases.log_chances, owners[drawn], items[drawn]
    )
    right = items == cases.targets[owners]
    everything = torch.logaddexp(sampled, log_sum(exact, owners, len(query)))
    return (everything - log_sum(exact[right], owners[right], len(query))).mean()


def log_sum(logits: Tensor, owners: Tensor, count: int) -> Tensor:
    peaks = logits.new_full((count,), IMPOSSIBLE).scatter_reduce(0, owners, logits.detach(), "amax")
    return torch.zeros_like(peaks).index_add(0, owners, (logits - peaks[owners]).exp()).log() + peaks


class _SampledLogSum(torch.autograd.Function):
    """Log-sum-exp of `query @ key.T - log_chances` without the skipped cells.

    Written by hand because this matrix is most of a step, and autograd would copy it five times.
    """

    @staticmethod
    def forward(
        ctx: Any, query: Tensor, key: Tensor, log_chances: Tensor, skip_rows: Tensor, skip_columns: Tensor
    ) -> Tensor:
        logits = torch.addmm(-log_chances, query, key.T)
        logits[skip_rows, skip_columns] = IMPOSSIBLE
        peaks = logits.amax(1, keepdim=True)
        weights = logits.sub_(peaks).clamp_(min=-40).exp_()
        totals = weights.sum(1, keepdim=True)
        ctx.save_for_backward(query, key, weights, totals)
        return (totals.log() + peaks)[:, 0]

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        query, key, weights, totals = ctx.saved_tensors
        scale = gradient[:, None] / totals
        return (weights @ key) * scale, weights.T @ (query * scale), None, None, None
