"""What can be said about a shop's files."""

import codecs
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from bipnet.bundle.names import Joined, Names

NO_COLUMN = "none"  # in place of an optional column's name, to have it ignored


class InputSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    session_column: Joined | None = Field(None, description="column(s) of the session, basket or order ID")
    visitor_column: str | None = Field(None, description="column of the visitor, for rows without a session")
    item_column: str | None = Field(None, description="column of the item ID")
    time_column: Joined | None = Field(None, description="column(s) of the event's time, as year,month,day")
    event_type_column: str | None = Field(None, description="column that says view, cart, purchase and so on")
    quantity_column: str | None = Field(None, description="column of the quantity, negative for a return")
    price_column: str | None = Field(None, description="column of the unit price")
    category_column: str | None = Field(None, description="column of the category")
    brand_column: str | None = Field(None, description="column of the brand")
    title_column: str | None = Field(None, description="column of the item's title")
    available_column: str | None = Field(None, description="item file's column that says what is on sale")

    event_types: Names = Field(
        (), description="the types that count, as view,cart (default: all but removals, refunds and the like)"
    )
    session_gap: float = Field(30, gt=0, le=1e7, description="idle minutes that end a visitor's session")
    max_session_events: int = Field(500, ge=2, le=10**9, description="a longer session is dropped as a bot's")
    shuffle_baskets: bool = Field(False, description="the rows of a session are in no real order")

    date_order: Literal["day-first", "month-first", "year-first"] | None = Field(
        None, description="how to read 03/04/2024"
    )
    decimal: Literal["point", "comma"] | None = Field(None, description="the decimal mark in 1.234 or 1,234")
    quotes: Literal["double", "backslash", "none"] | None = Field(
        None,
        description='within CSV quotes, a quote is "" or \\"; none if nothing is quoted (default: double)',
    )
    encoding: str | None = Field(None, description="of the event log, such as cp1250 (default: detected)")
    items_encoding: str | None = Field(None, description="of the item file (default: detected)")
    sheet: Names = Field((), description="the log's sheet(s), where several of a workbook could be meant")
    items_sheet: Names = Field((), description="the same for the item file")
    data_time: datetime | None = Field(
        None,
        description="when the files' data was true, as 2027-01-03T22:00Z (default: when they were written)",
    )

    @field_validator("data_time", mode="wrap")
    @classmethod
    def _past_time(cls, value: object, parse: Callable[[object], datetime | None]) -> datetime | None:
        with suppress(ValidationError):
            if (moment := parse(value)) is None or moment.timestamp() <= time.time() + 60:
                return moment
        raise ValueError("give a time in the past, such as 2027-01-03T22:00Z")

    @field_validator("encoding", "items_encoding")
    @classmethod
    def _known_encoding(cls, name: str | None) -> str | None:
        if name is None:
            return None
        try:
            "".encode(name)
        except LookupError:
            raise ValueError(f"{name!r} is not a text encoding") from None
        return codecs.lookup(name).name

    def column(self, role: str) -> str | None:
        named: str | None = getattr(self, f"{role}_column", None)
        return named
