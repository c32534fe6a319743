"""Works out which column of a file holds what."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from bipnet.bundle.errors import DataError
from bipnet.ingest.settings import NO_COLUMN, InputSettings

# Usual names, best first. Two columns that match at the same rank are ambiguous.
USUAL_NAMES = {
    "session": (
        "sessionid",
        "session usersession sessionkey visitid",
        "basketid orderid invoiceid invoiceno ordernumber transactionid cartid",
        "basket order invoice",
    ),
    "item": ("itemid", "productid articleid sku stockcode", "item product"),
    "time": (
        "timestamp eventtime datetime eventtimestamp transactiontimestamp",
        "time ts createdat ordertime invoicetime",
    ),
    "date": ("date eventdate orderdate invoicedate",),
    "price": ("price", "unitprice itemprice productprice", "regularprice"),
    "category": (
        "category",
        "categoryid categorycode categoryname productcategory itemcategory",
        "categories",
    ),
    "brand": ("brand", "brandid brandname itembrand productbrand", "manufacturer vendor"),
    "title": ("title", "productname itemname producttitle"),
    "available": ("available", "isavailable instock availability", "stock stockquantity inventory"),
}
FEATURES = ("price", "category", "brand", "title")


@dataclass(frozen=True)
class Layout:
    """The columns to look for in one kind of file."""

    required: tuple[str, ...]
    optional: tuple[str, ...]
    last_resorts: dict[str, str]  # names that are only plain in this kind of file
    encoding_setting: str

    def encoding(self, settings: InputSettings) -> str:
        return str(getattr(settings, self.encoding_setting))

    def is_header(self, names: Sequence[str], settings: InputSettings) -> bool:
        return all(self._candidates(role, names, settings) for role in self.required)

    def match(self, names: Sequence[str], settings: InputSettings, file: str) -> dict[str, int]:
        """The position of each column that the file has, by role."""
        found = {}
        for role in (*self.required, *self.optional):
            candidates = self._candidates(role, names, settings)
            flag = f"--{'time' if role == 'date' else role}-column"
            if len(candidates) > 1:
                options = " or ".join(repr(names[position]) for position in candidates)
                raise DataError(f"{file}: the {role} could be {options}; choose one with {flag}")
            if candidates:
                found[role] = candidates[0]
            elif role in self.required:
                wanted = repr(settings.column(role)) if settings.column(role) else role
                listed = ", ".join(repr(name[:40]) for name in names[:40])
                raise DataError(f"{file}: no {wanted} column among {listed}; name it with {flag}")
        return found

    def _candidates(self, role: str, names: Sequence[str], settings: InputSettings) -> list[int]:
        if role in self.optional and settings.column("time" if role == "date" else role) == NO_COLUMN:
            return []
        plain = [_plain(name) for name in names]
        ranks = [rank.split() for rank in (*USUAL_NAMES[role], self.last_resorts.get(role, ""))]
        if named := settings.column(role):
            # One flag serves both files, and only one of them may use that name.
            ranks.insert(0, [_plain(named)])
        taken = {_plain(name) for other in USUAL_NAMES if other != role and (name := settings.column(other))}
        for rank in ranks:
            if matches := [at for at, name in enumerate(plain) if name in rank and name not in taken]:
                return matches[:1] if role == "date" and settings.time_column else matches
        return []


EVENT_LOG = Layout(("session", "item"), ("time", "date", *FEATURES), {}, "encoding")
ITEM_FILE = Layout(("item",), (*FEATURES, "available"), {"item": "id", "title": "name"}, "items_encoding")


def require_named_columns(settings: InputSettings, used: Sequence[dict[str, str]]) -> None:
    """A flag that names a column of neither file is a mistake, not something to pass over."""
    for role in USUAL_NAMES:
        named = settings.column(role)
        if (
            named
            and named != NO_COLUMN
            and not any(_plain(columns.get(role, "")) == _plain(named) for columns in used)
        ):
            raise DataError(f"--{role}-column: no column {named!r} was found for the {role}")


def _plain(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.casefold()) or name
