"""The network's two encoders as ONNX files."""

import logging
import warnings
from pathlib import Path

import torch
from onnx_ir.passes.common import ClearMetadataAndDocStringPass
from torch import Tensor, nn

from bipnet.model.convolution import States
from bipnet.model.frozen import FrozenNetwork
from bipnet.model.graph import KINDS
from bipnet.model.preferences import Edges


class SessionEncoder(nn.Module):
    def __init__(self, frozen: FrozenNetwork) -> None:
        super().__init__()
        self.encoder = frozen.network.encoder
        self.level_states = nn.Buffer(frozen.states[-1]["price"])

    def forward(
        self, vectors: Tensor, levels: Tensor, owners: Tensor, positions: Tensor, latest: Tensor
    ) -> tuple[Tensor, Tensor]:
        intent = self.encoder(vectors, levels, self.level_states, Edges(owners, positions, latest))
        return intent.queries, intent.repeats


class ItemEncoder(nn.Module):
    """Eq. 13 for items with any features, against the trained states of the feature nodes."""

    def __init__(self, frozen: FrozenNetwork) -> None:
        super().__init__()
        self.convolution, self.finish = frozen.network.convolution, frozen.network.item_vectors
        self.below: list[States] = [
            {kind: states for kind, states in layer.items() if kind != "item"} for layer in frozen.states[:-1]
        ]

    def forward(self, terms: Tensor, features: Tensor) -> Tensor:
        """`terms` [item, 1 + layers, d]; `features` [item, (level, category, brand)]."""
        picks: States = {kind: features[:, column] for column, kind in enumerate(KINDS[1:])}
        own = terms[:, 0]
        for layer, states in enumerate(self.below, start=1):
            own = self.convolution.items(own, terms[:, layer], states, picks)
        return self.finish(own)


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
    settings = frozen.network.settings
    example = {
        "terms": torch.zeros(2, 1 + settings.layers, settings.dimension),
        "features": torch.zeros(2, len(KINDS) - 1, dtype=torch.int64),
    }
    _write(ItemEncoder(frozen), example, dict.fromkeys(example, "items"), ["vectors"], path)


def _write(
    module: nn.Module, example: dict[str, Tensor], axes: dict[str, str], outputs: list[str], path: Path
) -> None:
    for library in ("torch.onnx", "onnx_ir"):  # they warn of their own internals
        logging.getLogger(library).setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        program = torch.onnx.export(
            module.eval(),
            kwargs=example,
            dynamic_shapes={name: {0: axis} for name, axis in axes.items()},
            output_names=outputs,
            verbose=False,
        )
    assert program is not None
    ClearMetadataAndDocStringPass()(program.model)  # stack traces, with paths of this machine
    program.save(path, external_data=False)
