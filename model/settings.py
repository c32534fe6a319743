"""What can be set about the network and its training."""

import math
import os
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from bipnet.bundle.names import join_repeated
from bipnet.model import networks

Refinement = Literal["weighted-neighbours", "cosine", "item-bias", "last-item", "repeats", "joint-loss"]
Ablation = Literal[
    "price", "category", "brand", "logistic-levels", "co-occurrence", "gates", "multi-task", "contrastive"
]
Part = Literal[Ablation, Refinement]


def launched_rank() -> int | None:
    """This process's number under `torchrun`."""
    return int(os.environ["RANK"]) if "TORCHELASTIC_RUN_ID" in os.environ else None


class TrainingSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    model: str = Field("bipnet", description=f"the network to train: {' or '.join(networks.names())}")
    ranker: bool = Field(True, description="add a ranker, if validation shows a gain from it")
    dimension: int = Field(128, ge=4, le=1024, description="size of the embeddings (d)")
    price_levels: int = Field(10, ge=2, le=100, description="price levels in each category (rho)")
    layers: int = Field(1, ge=1, le=4, description="repeats of the convolution (r)")
    heads: int = Field(4, ge=1, description="self-attention heads (h)")
    neighbours: int = Field(12, ge=1, le=1000, description="most neighbours of each type that a node keeps")
    window: int = Field(5, ge=1, le=1000, description="greatest distance at which two events co-occur")
    max_length: int = Field(50, ge=1, le=200, description="latest items of a session that the network reads")
    residual: float = Field(0.2, ge=0, le=1, description="HGCC: share of the initial embedding (gamma)")
    contrastive_weight: float = Field(0.02, ge=0, description="HGCC: weight of the contrastive losses")
    without: tuple[Part, ...] = Field((), description="parts to turn off, separated by commas")

    max_epochs: int = Field(12, ge=1, description="validation chooses the number of epochs, up to this")
    batch_size: int = Field(1024, ge=1, description="most cases in a step; small logs take fewer")
    negatives: int = Field(2048, ge=1, description="items drawn for the sampled softmax of a step")
    learning_rate: float = Field(0.002, gt=0, description="Adam's rate, for the layers")
    embedding_rate: float = Field(0.03, gt=0, description="Adagrad's rate, for the embeddings")
    dropout: float = Field(0.3, ge=0, lt=1, description="share of embedding values dropped in training")
    validation_share: float = Field(0.1, gt=0, le=0.5, description="share of newest sessions held out")
    seed: int = Field(0, ge=0, lt=2**32, description="seed of all randomness")
    device: Literal["auto", "cpu", "cuda"] = Field("auto", description="where to train; auto prefers CUDA")

    @field_validator("model")
    @classmethod
    def _has_a_file(cls, name: str) -> str:
        if name.lower() not in networks.names():
            raise ValueError(f"choose {' or '.join(networks.names())}")
        return name.lower()

    @field_validator("without", mode="before")
    @classmethod
    def _split_at_commas(cls, names: object) -> object:
        names = join_repeated(names)
        return names.replace(",", " ").split() if isinstance(names, str) else names

    @model_validator(mode="after")
    def _heads_divide_dimension(self) -> Self:
        if self.model == "bipnet" and self.dimension % self.heads:
            raise ValueError(f"heads ({self.heads}) must divide dimension ({self.dimension})")
        return self

    def held_out(self, sessions: int) -> int:
        return math.ceil(sessions * self.validation_share)

    def uses(self, part: Part) -> bool:
        return part not in self.without
