"""The network's two encoders and the ranker as ONNX files."""

import logging
import warnings
from pathlib import Path

import torch
from onnx_ir.passes.common import ClearMetadataAndDocStringPass
from torch import Tensor, nn

from bipnet.model.frozen import FrozenNetwork, without_events
from bipnet.model.nodes import KINDS
from bipnet.model.preferences import Edges
from bipnet.model.ranker import Ranker


class SessionEncoder(nn.Module):
    def __init__(self, frozen: FrozenNetwork) -> None:
        super().__init__()
        self.encoder = frozen.network.encoder
        self.level_states = nn.Buffer(frozen.level_states)

    def forward(
        self, vectors: Tensor, levels: Tensor, owners: Tensor, positions: Tensor, latest: Tensor
    ) -> tuple[Tensor, Tensor]:
        intent = self.encoder(vectors, levels, self.level_states, Edges(owners, positions, latest))
        return intent.queries, intent.repeats


class ItemEncoder(nn.Module):
    def __init__(self, frozen: FrozenNetwork) -> None:
        super().__init__()
        network = frozen.network
        self.encoder, self.newcomers = frozen.item_encoder, network.newcomers
        self.finish, self.embed_newcomers = network.item_vectors, network.embed_newcomers

    def forward(self, terms: Tensor, features: Tensor) -> tuple[Tensor, ...]:
        """The vectors and, if the network has learned them, the biases that items without events get."""
        states = self.encoder(terms, features)
        if self.newcomers is None:
            return (self.finish(states),)
        vectors, biases = self.embed_newcomers(states, features)
        return torch.where(without_events(terms), vectors, self.finish(states)), biases


def write_session_encoder(frozen: FrozenNetwork, path: Path) -> None:
    # No axis of an example has size 1, which the exporter would take for fixed.
    example = {
        "vectors": torch.zeros(3, frozen.network.settings.dimension),
        "levels": torch.zeros(3, dtype=torch.int64),
        "owners": torch.tensor([0, 0, 1]),
        "positions": torch.zeros(3, dtype=torch.int64),
        "latest": torch.tensor([1, 2]),
    }
    axes = dict.fromkeys(example, "events") | {"latest": "sessions"}
    _write(SessionEncoder(frozen), example, axes, ["queries", "repeats"], path)


def write_item_encoder(frozen: FrozenNetwork, path: Path) -> None:
    example = {
        "terms": torch.zeros(2, *frozen.terms.shape[1:]),
        "features": torch.zeros(2, len(KINDS) - 1, dtype=torch.int64),
    }
    outputs = ["vectors"] if frozen.network.newcomers is None else ["vectors", "biases"]
    _write(ItemEncoder(frozen), example, dict.fromkeys(example, "items"), outputs, path)


def write_ranker(ranker: Ranker, path: Path) -> None:
    example = {"features": torch.zeros(len(ranker.mean), 2)}
    _write(ranker, example, {"features": "candidates"}, ["lifts"], path, free_axis=1)


def _write(
    module: nn.Module,
    example: dict[str, Tensor],
    axes: dict[str, str],
    outputs: list[str],
    path: Path,
    free_axis: int = 0,
) -> None:
    for library in ("torch.onnx", "onnx_ir"):  # they warn of their own internals
        logging.getLogger(library).setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        program = torch.onnx.export(
            module.eval(),
            kwargs=example,
            dynamic_shapes={name: {free_axis: axis} for name, axis in axes.items()},
            output_names=outputs,
            verbose=False,
        )
    assert program is not None
    ClearMetadataAndDocStringPass()(program.model)  # stack traces, with paths of this machine
    program.save(path, external_data=False)
