"""The files of a bundle. docs/architecture.md describes each."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from bipnet.bundle.arrays import Floats, mapped
from bipnet.bundle.catalogue import FEATURES, Catalogue, Feature
from bipnet.bundle.freshness import Freshness
from bipnet.bundle.history import History
from bipnet.bundle.manifest import Manifest
from bipnet.bundle.price_levels import PriceLevels

CATALOGUE = "catalogue.json"
PRICE_LEVELS = "price_levels.npy"
ITEM_EMBEDDINGS = "item_embeddings.npy"
ITEM_TERMS = "item_terms.npy"
SESSION_ENCODER = "session_encoder.onnx"
ITEM_ENCODER = "item_encoder.onnx"
SCORER = "scorer.onnx"
INDEX = "index.faiss"  # in place of the scorer, for a large catalogue
RANKER = "ranker.onnx"
REPORT = "report.html"


class BundleManifest(Manifest):
    FORMAT = "bipnet bundle"
    FORMAT_VERSION = 4

    version: str
    dimension: int
    max_length: int
    rewards_repeats: bool
    # Format 1 lacks these two, and means their defaults.
    network_features: tuple[Feature, ...] = FEATURES
    ranker_features: tuple[Feature, ...] | None = None  # None without a ranker
    demo: bool = False  # since format 4


@dataclass(frozen=True)
class Bundle:
    folder: Path
    manifest: BundleManifest
    catalogue: Catalogue
    price_levels: PriceLevels
    # [item, dimension + 1 + levels]: vector, bias, one-hot price level. A score is a query times a row.
    embeddings: Floats
    terms: Floats  # [item, any, dimension]: what the item encoder starts from
    history: History | None
    freshness: Freshness

    @classmethod
    def open(cls, folder: Path) -> Self:
        return cls.described(folder, BundleManifest.verify(folder))

    @classmethod
    def described(cls, folder: Path, manifest: BundleManifest) -> Self:
        """Checks no file, so it also opens a folder that is not sealed yet."""
        catalogue = Catalogue.load(folder / CATALOGUE)
        return cls(
            folder,
            manifest,
            catalogue,
            PriceLevels.load(folder / PRICE_LEVELS),
            mapped(folder / ITEM_EMBEDDINGS),
            mapped(folder / ITEM_TERMS),
            History.load(folder),
            Freshness.load(folder, catalogue, manifest.created),
        )

    def without_ranker(self) -> Self:
        return replace(self, manifest=self.manifest.model_copy(update={"ranker_features": None}))

    @property
    def first_level_column(self) -> int:
        return self.manifest.dimension + 1
