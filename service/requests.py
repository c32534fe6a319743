"""What a caller may ask, and the limits on it."""

from numbers import Integral
from typing import Annotated, Any, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Discriminator,
    Field,
    GetPydanticSchema,
    StrictBool,
    Tag,
    ValidationError,
    ValidationInfo,
    WithJsonSchema,
    field_validator,
)
from pydantic_core import core_schema

from bipnet.bundle.catalogue import MAX_PRICE, MAX_SESSION_ITEMS, MAX_TEXT_LENGTH
from bipnet.bundle.errors import RequestError
from bipnet.bundle.problems import describe_problems

MAX_BODY_BYTES = 2 * 2**20
MAX_LIST_LENGTH = 50_000
MAX_K = 1000
MAX_BATCH = 256


def _whole(value: object) -> object:
    # Past 2**53 a float has already lost digits of the number that was meant.
    exact_float = isinstance(value, float) and value.is_integer() and abs(value) < 2**53
    if exact_float or (isinstance(value, Integral) and not isinstance(value, bool)):
        return int(value)  # type: ignore[call-overload]
    return value


def _decimal(value: object) -> object:
    return str(number) if type(number := _whole(value)) is int else value


def _not_empty(name: str) -> str:
    if not name:
        raise ValueError("an ID cannot be empty")
    return name


# Strings are tried first, so that a long list of them is checked without a call into Python for each.
_STRING = core_schema.str_schema(strict=True, max_length=MAX_TEXT_LENGTH)
_TEXT = core_schema.union_schema(
    [_STRING, core_schema.no_info_before_validator_function(_decimal, _STRING)],
    mode="left_to_right",
    custom_error_type="text_type",
    custom_error_message=f"Input should be a whole number or a string of up to {MAX_TEXT_LENGTH} characters",
)
Text = Annotated[
    str,
    GetPydanticSchema(lambda *_: _TEXT.copy()),
    WithJsonSchema({"anyOf": [{"type": "string", "maxLength": MAX_TEXT_LENGTH}, {"type": "integer"}]}),
]
Name = Annotated[Text, AfterValidator(_not_empty)]
Texts = Annotated[list[Text], Field(max_length=MAX_LIST_LENGTH, fail_fast=True)]
Price = Annotated[float, Field(strict=True, ge=0, le=MAX_PRICE, allow_inf_nan=False)]
Count = Annotated[int, Field(strict=True, ge=1, le=MAX_K), BeforeValidator(_whole)]


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True)


class SessionItem(Strict):
    """An item as this visitor saw it. What is left out comes from the catalogue, which is never altered."""

    id: Text
    price: Price | None = None
    """A price of 0 counts as left out."""
    category: Text | None = None
    brand: Text | None = None


class Filter(Strict):
    """An item must pass every part that is given."""

    categories: Texts | None = None
    brands: Texts | None = None
    min_price: Price | None = None
    """Inclusive. An item without a price fails any price bound."""
    max_price: Price | None = None
    """Inclusive."""


def _entry_form(value: object) -> str:
    return "<as object>" if isinstance(value, (dict, SessionItem)) else "<as id>"


Entry = Annotated[
    Annotated[Text, Tag("<as id>")] | Annotated[SessionItem, Tag("<as object>")], Discriminator(_entry_form)
]


class Constraints(Strict):
    k: Count = 10
    """How many items to return; fewer come only if fewer are eligible."""
    exclude: Texts | None = None
    """Items never to return."""
    candidates: Texts | None = None
    """If given, only these items may be returned."""
    filter: Filter | None = None


class RecommendRequest(Constraints):
    model_config = ConfigDict(json_schema_extra={"examples": [{"items": ["0108775015", 42], "k": 10}]})

    session_id: Name | None = None
    """A stored session, in place of `items`."""
    items: Annotated[list[Entry], Field(max_length=MAX_SESSION_ITEMS, fail_fast=True)] | None = Field(
        None, validate_default=True
    )
    """The session, oldest first."""
    exclude_seen: StrictBool = True
    """Leave out every item of the session."""
    explain: StrictBool = False
    """Add each score's parts, the session's price preference and its hyperedges."""

    @field_validator("items")
    @classmethod
    def _one_source(cls, items: list[Entry] | None, info: ValidationInfo) -> list[Entry] | None:
        if "session_id" in info.data and (items is None) == (info.data["session_id"] is None):
            raise ValueError("send either `items` or `session_id`")
        return items


class ItemRequest(Strict):
    item: Text
    k: Count = 10


class SearchRequest(Strict):
    q: Text
    k: Count


class BatchRequest(Strict):
    model_config = ConfigDict(json_schema_extra={"examples": [{"requests": [{"items": ["42"]}]}]})

    requests: Annotated[list[RecommendRequest], Field(max_length=MAX_BATCH, fail_fast=True)]


Model = TypeVar("Model", bound=BaseModel)


def validate(model: type[Model], fields: Any) -> Model:
    try:
        return model.model_validate(fields)
    except ValidationError as error:
        raise RequestError(describe_problems(error)) from None
