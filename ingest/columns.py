"""Works out which column of a file holds what."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, TypeVar

from bipnet.bundle.errors import DataError
from bipnet.ingest.settings import NO_COLUMN, InputSettings

# Usual names, best first. Two columns that match at the same rank are ambiguous. A + joins several columns.
USUAL_NAMES = {
    "session": (
        "userpseudoid+sessionid",  # Google Analytics names a session after the second in which it began
        "userpseudoid+gasessionid",
        "sessionid",
        "session usersession sessionkey visitid",
        "basketid orderid invoiceid invoiceno ordernumber transactionid cartid",
        "basket order invoice",
        "sessionno sessionnumber visit basketno basketnumber orderno invoicenumber",
        "transaction transactionno transactionnumber receipt receiptid receiptno",
    ),
    "visitor": (
        "visitorid visitor",
        "anonymousid userpseudoid cookieid clientid deviceid",
        "userid user",
        "customerid customer",
    ),
    "item": (
        "itemid",
        "productid articleid sku stockcode",
        "item product",
        "itemcode itemno itemnumber itemsku productcode productno productnumber productsku lineitemsku",
        "article articleno articlenumber skuid variantid variantsku asin ean gtin upc",
    ),
    "time": (
        "timestamp eventtime datetime eventtimestamp transactiontimestamp",
        "time ts createdat ordertime invoicetime",
        "hour+minute+second",
        "hour+minute",
    ),
    "date": (
        "date eventdate orderdate invoicedate",
        "transactiondate purchasedate",
        "year+month+day",
        "datecreated dateadded created createdon",
    ),
    "event_type": (
        "eventtype",
        "event eventname",
        "action actiontype behavior behaviortype behaviour interactiontype",
        "type",
        "status",
        "orderstatus",
        "financialstatus",
    ),
    "quantity": ("quantity qty", "itemquantity productquantity lineitemquantity productqty qtyordered units"),
    "price": ("price", "unitprice itemprice productprice", "regularprice", "lineitemprice variantprice"),
    "category": (
        "category",
        "categoryid categorycode categoryname productcategory itemcategory",
        "categories",
    ),
    "brand": ("brand", "brandid brandname itembrand productbrand", "manufacturer vendor"),
    "title": ("title", "productname itemname producttitle", "itemtitle lineitemname"),
    "available": ("available", "isavailable instock availability", "stock stockquantity inventory"),
}
FEATURES = ("price", "category", "brand", "title")
SPANNING = ("session", "time")  # their flags may name several columns
MOST_TITLE_LINES = 50
LISTED = 40  # columns in a message, and characters of each

Positions = tuple[int, ...]
Place = TypeVar("Place")


@dataclass(frozen=True)
class Layout:
    """The columns to look for in one kind of file."""

    required: tuple[tuple[str, ...], ...]  # one of each group
    optional: tuple[str, ...]
    last_resorts: dict[str, str]  # names that are only plain in this kind of file
    prefix: str  # of the settings that are its own

    @property
    def roles(self) -> list[str]:
        return [*(role for group in self.required for role in group), *self.optional]

    def setting(self, name: str, settings: InputSettings) -> Any:
        return getattr(settings, self.prefix + name)

    def flag(self, name: str) -> str:
        return _flag(self.prefix + name)

    def is_header(self, names: Sequence[str], settings: InputSettings) -> bool:
        return all(any(self._candidates(role, names, settings) for role in group) for group in self.required)

    def best_header(
        self, lines: Iterable[tuple[list[str], Place]], settings: InputSettings
    ) -> tuple[list[str], Place] | None:
        """The line that names the most columns. If none will do, the nearest, for a message to list."""
        ranks = [rank for role in self.roles for rank in self._ranks(role, settings)]
        telling = {part for rank in ranks for name in rank for part in name.split("+")}

        def fitness(line: tuple[list[str], Place]) -> tuple[bool, int, int]:
            names = line[0]
            if telling.isdisjoint(
                plain_name(part) for name in names for part in (name, name.rpartition(".")[2])
            ):
                return False, 0, sum(map(bool, names))
            known = sum(bool(self._candidates(role, names, settings)) for role in self.roles)
            return self.is_header(names, settings), known, sum(map(bool, names))

        return max((line for line in lines if any(line[0])), key=fitness, default=None)

    def match(self, names: Sequence[str], settings: InputSettings, file: str) -> dict[str, Positions]:
        """Where each column that the file has is, by role."""
        candidates = {role: self._candidates(role, names, settings) for role in self.roles}
        for group in self.required:
            if not any(candidates[role] for role in group):
                named = [
                    repr(name) for role in group if (name := settings.column(role)) and name != NO_COLUMN
                ]
                flags = " or ".join(map(column_flag, group))
                wanted = " or ".join(named or group)
                raise DataError(f"{file}: no {wanted} column among {listed(names)}; name it with {flags}")
        if candidates.get("session") and len(candidates["visitor"]) > 1:
            del candidates["visitor"]
        if doubts := [
            f"the {role.replace('_', ' ')} could be {' or '.join(repr(names[at[0]]) for at in options)}; "
            f"choose one with {column_flag(role)}"
            for role, options in candidates.items()
            if len(options) > 1
        ]:
            raise DataError(f"{file}: {', and '.join(doubts)}. Its columns are {listed(names)}")
        return {role: options[0] for role, options in candidates.items() if options}

    def _candidates(self, role: str, names: Sequence[str], settings: InputSettings) -> list[Positions]:
        found = self._named(role, names, settings)
        if found or role not in ("item", "quantity", *FEATURES):
            return found
        # Trackers nest what they know of an item, as in properties.sku and properties.price.
        homes, _, leaves = zip(*(name.rpartition(".") for name in names), strict=True)
        if role == "item":
            return self._named(role, leaves, settings)
        beside = {homes[at] for at, *_ in self._candidates("item", names, settings)}
        return self._named(
            role, [leaf if home in beside else "" for home, leaf in zip(homes, leaves, strict=True)], settings
        )

    def _named(self, role: str, names: Sequence[str], settings: InputSettings) -> list[Positions]:
        plain = [plain_name(name) for name in names]
        taken = {
            part
            for other in USUAL_NAMES
            if other != role and (name := settings.column(other))
            for part in (plain_name(name), *(_parts(name) if other == "time" else ()))
        }
        for rank in self._ranks(role, settings):
            parts = rank[0].split("+") if rank else []
            # A session's ID may be made of the visitor's and another.
            if len(parts) > 1 and set(parts) <= set(plain) - (set() if role == "session" else taken):
                return [tuple(map(plain.index, parts))]
            if matches := [at for at, name in enumerate(plain) if name in rank and name not in taken]:
                matches = [at for at in matches if names[at] == settings.column(role)] or matches
                return [(at,) for at in (matches[:1] if role == "date" and settings.time_column else matches)]
        return []

    def _ranks(self, role: str, settings: InputSettings) -> list[list[str]]:
        named = settings.column("time" if role == "date" else role)
        if named == NO_COLUMN or (role == "date" and named and len(_parts(named)) > 2):
            return []
        ranks = [rank.split() for rank in (*USUAL_NAMES[role], self.last_resorts.get(role, ""))]
        if not named or role == "date":
            return ranks
        # One flag serves both files, and only one of them may use that name.
        return [[plain_name(named)], ["+".join(_parts(named))] if role in SPANNING else [], *ranks]


EVENT_LOG = Layout(
    (("session", "visitor"), ("item",)),
    ("time", "date", "event_type", "quantity", *FEATURES),
    {"item": "items itemids productids", "title": "description"},
    "",
)
ITEM_FILE = Layout((("item",),), (*FEATURES, "available"), {"item": "id", "title": "name"}, "items_")


def listed(names: Sequence[str]) -> str:
    return ", ".join(repr(name[:LISTED]) for name in names[:LISTED]) or "none"


def column_flag(role: str) -> str:
    return _flag(f"{'time' if role == 'date' else role}_column")


def _flag(setting: str) -> str:
    return f"--{setting.replace('_', '-')}"


def _parts(named: str) -> list[str]:
    return [plain_name(part) for part in re.split("[,+]", named)]


@lru_cache(4096)
def plain_name(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.casefold()) or name
