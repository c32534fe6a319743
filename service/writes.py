"""What a caller may write: catalogue changes and session events, and the limits on them."""

from typing import Annotated, Any, Self

from pydantic import AfterValidator, ConfigDict, Field, StrictBool, StrictStr, model_validator

from bipnet.service.requests import Entry, Price, Strict, Text

MAX_WRITES = 1000
MAX_TITLE_LENGTH = 4096


def _tidy(text: str) -> str | None:
    """As in a shop's files."""
    return text.replace("\xa0", " ").strip() or None


def _trimmed(item: str) -> str:
    """No item of an export has spaces around its ID, so a write to such an ID would miss it."""
    if not (trimmed := item.strip()):
        raise ValueError("an ID cannot be empty")
    return trimmed


ItemId = Annotated[Text, AfterValidator(_trimmed)]


class ItemChange(Strict):
    """A field that is left out keeps its value, and null clears it."""

    model_config = ConfigDict(
        json_schema_extra={"examples": [{"price": 19.9, "category": "boots", "available": True}]}
    )

    price: Price | None = None
    """0 counts as null."""
    category: Annotated[Text, AfterValidator(_tidy)] | None = None
    brand: Annotated[Text, AfterValidator(_tidy)] | None = None
    title: Annotated[StrictStr, Field(max_length=MAX_TITLE_LENGTH), AfterValidator(_tidy)] | None = None
    available: StrictBool = Field(default_factory=bool)
    """A new item is available unless this says otherwise. Only `true` undoes a sell-out or a delete."""

    @model_validator(mode="after")
    def _changes_something(self) -> Self:
        if not self.given:
            raise ValueError("give at least one of price, category, brand, title and available")
        return self

    @property
    def given(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.model_fields_set if name != "id"}


class ListedChange(ItemChange):
    model_config = ConfigDict(json_schema_extra={"examples": [{"id": "42", "available": False}]})

    id: ItemId


class ChangeBatch(Strict):
    """All of it is stored, or none."""

    items: Annotated[list[ListedChange], Field(max_length=MAX_WRITES, fail_fast=True)] = Field([])
    """Taken in order."""
    delete: Annotated[list[ItemId], Field(max_length=MAX_WRITES, fail_fast=True)] = Field([])
    """Taken after `items`."""


class SessionEvents(Strict):
    model_config = ConfigDict(json_schema_extra={"examples": [{"items": ["42"]}]})

    items: Annotated[list[Entry], Field(min_length=1, max_length=MAX_WRITES, fail_fast=True)]
    """What the visitor has just seen, oldest first."""
