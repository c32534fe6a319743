"""The files of a bundle. docs/architecture.md describes each."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from bipnet.bundle.arrays import Floats
from bipnet.bundle.catalogue import Catalogue
from bipnet.bundle.manifest import Manifest
from bipnet.bundle.price_levels import PriceLevels

CATALOGUE = "catalogue.json"
PRICE_LEVELS = "price_levels.npy"
ITEM_EMBEDDINGS = "item_embeddings.npy"
ITEM_TERMS = "item_terms.npy"
SESSION_ENCODER = "session_encoder.onnx"
ITEM_ENCODER = "item_encoder.onnx"
SCORER = "scorer.onnx"


class BundleManifest(Manifest):
    FORMAT = "bipnet bundle"
    FORMAT_VERSION = 1

    version: str
    dimension: int
    max_length: int
    rewards_repeats: bool


@dataclass(frozen=True)
class Bundle:
    folder: Path
    manifest: BundleManifest
    catalogue: Catalogue
    price_levels: PriceLevels
    # [item, dimension + 1 + levels]: vector, bias, one-hot price level. A score is a query times a row.
    embeddings: Floats
    # [item, 1 + layers, dimension]: the ID embedding and each layer's co-occurrence term.
    terms: Floats

    @classmethod
    def open(cls, folder: Path) -> Self:
        return cls(
            folder,
            BundleManifest.verify(folder),
            Catalogue.load(folder / CATALOGUE),
            PriceLevels.load(folder / PRICE_LEVELS),
            # Mapped, so that workers share them; as plain arrays, which index faster than np.memmap.
            np.asarray(np.load(folder / ITEM_EMBEDDINGS, mmap_mode="r")),
            np.asarray(np.load(folder / ITEM_TERMS, mmap_mode="r")),
        )

    @property
    def first_level_column(self) -> int:
        return self.manifest.dimension + 1
