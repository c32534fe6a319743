"""What a caller gets back: plain dictionaries, the same in Python as over HTTP."""

from typing import Any, Literal, NotRequired

from typing_extensions import TypedDict  # pydantic needs this one before Python 3.12


class ScoreParts(TypedDict):
    """`interest` and `price` add up to the score. A network that reads no prices has no price part."""

    interest: float
    price: NotRequired[float]
    price_level: NotRequired[int | None]
    ranker: NotRequired[float]


class Item(TypedDict):
    id: str
    score: float
    price: float | None
    category: str | None
    brand: str | None
    title: str | None
    explanation: NotRequired[ScoreParts]


class LevelShare(TypedDict):
    """The predicted chance that the next item has this level. Level 1 is the cheapest; null is unpriced."""

    level: int | None
    probability: float


class FeatureHyperedge(TypedDict):
    id: str
    price_level: int | None
    category: str | None
    brand: str | None


class Hyperedges(TypedDict):
    """The part of the session that the network read, oldest first."""

    session: list[str]
    price: NotRequired[list[int | None]]
    features: NotRequired[list[FeatureHyperedge]]


class Explanation(TypedDict):
    price_levels: NotRequired[list[LevelShare]]
    hyperedges: Hyperedges


class Recommendations(TypedDict):
    """Items, best first. Scores compare within one answer only."""

    items: list[Item]
    strategy: Literal["model", "popular"]
    unknown_items: list[str]
    model_version: str
    request_id: str
    new_items: NotRequired[list[str]]
    unknown_candidates: NotRequired[list[str]]
    explanation: NotRequired[Explanation]


class BatchResults(TypedDict):
    """One result for each request, in order."""

    results: list[Recommendations]


class SimilarItems(TypedDict):
    """Items, most alike first. The score is the product of the two items' vectors."""

    items: list[Item]
    model_version: str


class ItemState(TypedDict):
    """An item as it stands, with the live changes."""

    id: str
    price: float | None
    category: str | None
    brand: str | None
    title: str | None
    available: bool
    price_level: int | None


class FoundItems(TypedDict):
    """Items, the best matches first, and among equal matches the most popular."""

    items: list[ItemState]


class ItemEmbedding(TypedDict):
    """Vectors compare within one model version only."""

    id: str
    embedding: list[float]
    model_version: str


class BatchReceipt(TypedDict):
    """`added` names the written items that the catalogue did not have."""

    written: int
    deleted: int
    added: list[str]


class SessionReceipt(TypedDict):
    """How many events the session now holds."""

    length: int


class ModelInfo(TypedDict):
    model_version: str
    created: str
    demo: bool
    device: str
    retrieval: str
    settings: dict[str, Any]
    data: dict[str, int]
    metrics: dict[str, Any]


class Health(TypedDict):
    status: Literal["ok"]


class Problem(TypedDict):
    loc: list[str | int]
    msg: str
    type: str


class InvalidRequest(TypedDict):
    detail: list[Problem]


class Refusal(TypedDict):
    detail: str
