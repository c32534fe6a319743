"""Holds a written bundle to the PyTorch network and ranker that it came from."""

from itertools import cycle, islice, pairwise

import numpy as np
import torch
from torch import Tensor

from bipnet.bundle.arrays import Floats, Ints
from bipnet.bundle.contents import Bundle
from bipnet.bundle.errors import ExportError
from bipnet.bundle.evidence import FROM_NETWORK
from bipnet.bundle.features import Shortlister
from bipnet.bundle.hypergraph import Hyperedges
from bipnet.export.encoders import ItemEncoder
from bipnet.model.frozen import FrozenNetwork
from bipnet.model.ranker import Ranker
from bipnet.model.shortlists import read_visits
from bipnet.service.answers import Recommendations
from bipnet.service.encoding import Encoder
from bipnet.service.recommender import Recommender
from bipnet.service.session import Session, SessionReader

BATCH_SIZES = (1, 2, 7, 32)
TOLERANCE = 1e-3
TOP = 20
MIN_AGREEMENT = 0.99


def check_parity(frozen: FrozenNetwork, ranker: Ranker | None, bundle: Bundle) -> None:
    random = np.random.default_rng(0)
    reader = SessionReader(bundle)
    encoder = Encoder(bundle, reader.catalogued)
    longest = bundle.manifest.max_length
    sessions = [
        random.integers(len(bundle.catalogue), size=length) for length in random.permutation(longest) + 1
    ]

    for size in BATCH_SIZES:
        for start in range(0, longest, size):
            batch = list(islice(cycle(sessions), start, start + size))
            intent = frozen.intent(*_laid_out(batch))
            encoded = encoder.encode([Session([reader.catalogued[row] for row in rows]) for rows in batch])
            _require_close("session encoder", encoded.queries, intent.queries)
            _require_close("session encoder", encoded.repeats, intent.repeats)

        items = np.array(
            [reader.catalogued[row][1:5] for row in random.integers(len(bundle.catalogue), size=size)]
        )
        _require_close("item encoder", encoder.item_vectors(items), frozen.vectors[items[:, 0]])
        items[:, 1] = random.integers(bundle.price_levels.count, size=size)
        with torch.no_grad():
            repriced = ItemEncoder(frozen)(
                torch.tensor(bundle.terms[items[:, 0]]), torch.tensor(items[:, 1:])
            )[0]
        _require_close("item encoder", encoder.item_vectors(items), repriced)

    _check_rankings(frozen, bundle.without_ranker(), sessions)
    if ranker is not None:
        _check_ranker(frozen, ranker, bundle, sessions)


def _check_rankings(frozen: FrozenNetwork, bundle: Bundle, sessions: list[Ints]) -> None:
    catalogue = bundle.catalogue
    answers = _served(bundle, sessions)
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
def _check_ranker(frozen: FrozenNetwork, ranker: Ranker, bundle: Bundle, sessions: list[Ints]) -> None:
    """Served scores must be those of the path that trained the ranker."""
    catalogue = bundle.catalogue
    # The service's own picks, which are checked already: PyTorch may break ties between items another way.
    retrieved = [
        np.array([catalogue.row_of[item["id"]] for item in answer["items"]], dtype=np.int64)
        for answer in _served(bundle.without_ranker(), sessions, k=FROM_NETWORK, exclude_seen=True)
    ]
    visits = read_visits(frozen, catalogue, *_laid_out(sessions))
    found = Shortlister.of(bundle)(visits, retrieved)
    ends, rows, features = found[:3]
    expected = features[0] + found.lifts(ranker(torch.from_numpy(features)).numpy())
    agreeing = []
    for answer, (start, end) in zip(_served(bundle, sessions), pairwise([0, *ends]), strict=True):
        exact = {
            catalogue.ids[rows[at]]: expected[at] for at in range(start, end) if catalogue.available[rows[at]]
        }
        for item, best in zip(answer["items"], sorted(exact.values(), reverse=True), strict=False):
            scores = [exact.get(item["id"], np.inf), best]
            agreeing.append(np.allclose(scores, item["score"], TOLERANCE / 10, 2 * TOLERANCE))
    if np.mean(agreeing) < MIN_AGREEMENT:
        raise ExportError("ONNX and PyTorch disagree on the ranker; nothing was exported")


def _served(
    bundle: Bundle, sessions: list[Ints], k: int = TOP, exclude_seen: bool = False
) -> list[Recommendations]:
    ids = bundle.catalogue.ids
    return Recommender(bundle).recommend_batch(
        {"items": [ids[row] for row in rows], "k": k, "exclude_seen": exclude_seen} for rows in sessions
    )


def _laid_out(sessions: list[Ints]) -> tuple[Ints, Hyperedges]:
    return np.concatenate(sessions), Hyperedges.of_lengths(np.array([len(rows) for rows in sessions]))


def _require_close(part: str, exported: Floats, expected: Tensor) -> None:
    if exported.shape != expected.shape or not np.allclose(
        exported, expected.numpy(), TOLERANCE / 10, TOLERANCE
    ):
        raise ExportError(f"ONNX and PyTorch disagree on the {part}; nothing was exported")
