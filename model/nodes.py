"""The kinds of node that a shop has, and each item's feature hyperedge."""

from typing import Literal, NamedTuple, Self

from bipnet.bundle.arrays import Ints
from bipnet.bundle.catalogue import Catalogue, Feature
from bipnet.bundle.price_levels import PriceLevels
from bipnet.model.settings import TrainingSettings

Kind = Literal["item"] | Feature
KINDS: tuple[Kind, ...] = ("item", "price", "category", "brand")


class Nodes(NamedTuple):
    sizes: dict[Kind, int]  # only the kinds that this shop has
    features: dict[Kind, Ints]  # each item's node of every other kind; node 0 stands for none

    @classmethod
    def of(cls, catalogue: Catalogue, price_levels: PriceLevels, settings: TrainingSettings) -> Self:
        sizes: dict[Kind, int] = {"item": len(catalogue), "price": price_levels.count}
        features: dict[Kind, Ints] = {
            "price": price_levels.levels(catalogue.prices, catalogue.categories.codes)
        }
        for kind, labels in catalogue.labels.items():
            if len(labels.names) > 1 and settings.uses(kind):
                sizes[kind], features[kind] = len(labels.names), labels.codes
        return cls(sizes, features)
