"""Holds a written bundle to the PyTorch network and ranker that it came from."""

from itertools import cycle, islice, pairwise

import numpy as np
import torch
from torch import Tensor

from bipnet.bundle.arrays import Floats, Ints
from bipnet.bundle.contents import INDEX, Bundle
from bipnet.bundle.errors import ExportError
from bipnet.bundle.evidence import FROM_NETWORK
from bipnet.bundle.features import Shortlister
from bipnet.bundle.hypergraph import Hyperedges
from bipnet.export.encoders import ItemEncoder
from bipnet.model.frozen import FrozenNetwork
from bipnet.model.ranker import Ranker
from bipnet.model.shortlists import read_visits
from bipnet.service.answers import Recommendations
from bipnet.service.finders.choice import on_cpu
from bipnet.service.finders.exact import ExactFinder
from bipnet.service.recommender import Recommender
from bipnet.service.session import Session
from bipnet.service.shelf import NEW_ITEM

BATCH_SIZES = (1, 2, 7, 32)
TOLERANCE = 1e-3
TOP = 20
MIN_AGREEMENT = 0.99


def check_parity(frozen: FrozenNetwork, ranker: Ranker | None, bundle: Bundle) -> None:
    random = np.random.default_rng(0)
    # An index may miss an item, and has had a check of its own.
    finder = ExactFinder if (bundle.folder / INDEX).exists() else on_cpu
    alone = Recommender(bundle.without_ranker(), finder)
    encoder, events = alone.encoder, alone.shelf.events
    longest = bundle.manifest.max_length
    sessions = [
        random.integers(len(bundle.catalogue), size=length) for length in random.permutation(longest) + 1
    ]

    for size in BATCH_SIZES:
        for start in range(0, longest, size):
            batch = list(islice(cycle(sessions), start, start + size))
            intent = frozen.intent(*_laid_out(batch))
            encoded = encoder.encode([Session([events[row] for row in rows]) for rows in batch])
            _require_close("session encoder", encoded.queries, intent.queries)
            _require_close("session encoder", encoded.repeats, intent.repeats)

    _check_rankings(frozen, alone, sessions)
    _check_item_encoder(frozen, alone, random)
    if ranker is not None:
        _check_ranker(frozen, ranker, alone, Recommender(bundle, finder), sessions)


@torch.no_grad()
def _check_item_encoder(frozen: FrozenNetwork, alone: Recommender, random: np.random.Generator) -> None:
    encoder, level_count = alone.encoder.items, alone.bundle.price_levels.count
    for size in BATCH_SIZES:
        rows = random.integers(len(frozen.terms), size=size)
        items = [alone.shelf.events[row] for row in rows]
        _require_close("item encoder", encoder.embeddings(items), frozen.embeddings[rows])

        # The same items at other prices, and every second one as if it were new.
        rows[::2] = NEW_ITEM
        levels = random.integers(level_count, size=size)
        items = [
            item._replace(row=row, level=level) for item, row, level in zip(items, rows, levels, strict=True)
        ]
        terms = frozen.terms[rows] * torch.from_numpy(rows != NEW_ITEM)[:, None, None]
        vectors, *_ = ItemEncoder(frozen)(terms, torch.tensor([item.hyperedge[1:] for item in items]))
        _require_close("item encoder", encoder.vectors(items), vectors)


def _check_rankings(frozen: FrozenNetwork, alone: Recommender, sessions: list[Ints]) -> None:
    catalogue = alone.bundle.catalogue
    answers = _served(alone, sessions)
    agreeing: list[bool] = []
    for answer, exact in zip(answers, frozen.scores(*_laid_out(sessions)), strict=True):
        served = exact[[catalogue.row_of[item["id"]] for item in answer["items"]]]
        _require_close("scores", np.array([item["score"] for item in answer["items"]]), served)
        eligible = exact[torch.from_numpy(catalogue.available)]
        best = eligible.topk(min(TOP, len(eligible))).values
        agreeing += (served >= best[-1] - TOLERANCE).tolist() + [False] * (len(best) - len(served))
    if np.mean(agreeing) < MIN_AGREEMENT:
        raise ExportError(f"ONNX and PyTorch disagree on the top {TOP} items; nothing was exported")


@torch.no_grad()
def _check_ranker(
    frozen: FrozenNetwork, ranker: Ranker, alone: Recommender, ranked: Recommender, sessions: list[Ints]
) -> None:
    """Served scores must be those of the path that trained the ranker."""
    bundle, catalogue = ranked.bundle, ranked.bundle.catalogue
    # The service's own picks, which are checked already: PyTorch may break ties between items another way.
    retrieved = [
        np.array([catalogue.row_of[item["id"]] for item in answer["items"]], dtype=np.int64)
        for answer in _served(alone, sessions, k=FROM_NETWORK, exclude_seen=True)
    ]
    visits = read_visits(frozen, catalogue, *_laid_out(sessions))
    found = Shortlister.of(bundle, catalogue, bundle.embeddings)(visits, retrieved)
    ends, rows, features = found[:3]
    expected = features[0] + found.lifts(ranker(torch.from_numpy(features)).numpy())
    agreeing = []
    for answer, (start, end) in zip(_served(ranked, sessions), pairwise([0, *ends]), strict=True):
        exact = {
            catalogue.ids[rows[at]]: expected[at] for at in range(start, end) if catalogue.available[rows[at]]
        }
        for item, best in zip(answer["items"], sorted(exact.values(), reverse=True), strict=False):
            scores = [exact.get(item["id"], np.inf), best]
            agreeing.append(np.allclose(scores, item["score"], TOLERANCE / 10, 2 * TOLERANCE))
    if np.mean(agreeing) < MIN_AGREEMENT:
        raise ExportError("ONNX and PyTorch disagree on the ranker; nothing was exported")


def _served(
    recommender: Recommender, sessions: list[Ints], k: int = TOP, exclude_seen: bool = False
) -> list[Recommendations]:
    ids = recommender.bundle.catalogue.ids
    return recommender.recommend_batch(
        {"items": [ids[row] for row in rows], "k": k, "exclude_seen": exclude_seen} for rows in sessions
    )


def _laid_out(sessions: list[Ints]) -> tuple[Ints, Hyperedges]:
    return np.concatenate(sessions), Hyperedges.of_lengths(np.array([len(rows) for rows in sessions]))


def _require_close(part: str, exported: Floats, expected: Tensor) -> None:
    if exported.shape != expected.shape or not np.allclose(
        exported, expected.numpy(), TOLERANCE / 10, TOLERANCE
    ):
        raise ExportError(f"ONNX and PyTorch disagree on the {part}; nothing was exported")
