"""Reads prices as people and spreadsheets write them."""

import math
import re
import unicodedata

from bipnet.bundle.catalogue import MAX_PRICE
from bipnet.bundle.errors import DataError
from bipnet.ingest.table import Table

# A number, with a currency's sign or code on either side. The k of 1.2k is neither.
_CURRENCY = r"(?![kKmM]$)(?:[^\W\d]{1,3}\.?)?[^\w\s.,()+\u2212-]?"
_AMOUNT = re.compile(
    rf"([-\u2212(]?){_CURRENCY}([-+\u2212]?)([\d.,]*\d(?:[eE][-+]?\d+)?(?:[.,]-)?){_CURRENCY}([-)]?)"
)
_SPACING = re.compile(r"[\s'\u2019]")
_NOTATIONS = {
    "point": re.compile(r"(?:[1-9]\d{0,2}(?:,\d\d\d?)*,\d{3}|\d*)(?:\.\d+)?(?:[eE][-+]?\d+)?"),
    "comma": re.compile(r"(?:[1-9]\d{0,2}(?:\.\d{3})+|\d*)(?:,\d+)?(?:[eE][-+]?\d+)?"),
}


def map_prices(table: Table, counted: str, name: str) -> None:
    """Makes a map from a price's text to a positive number. `counted` has `price` and `rows`."""
    report, settings = table.report, table.settings
    query = f"SELECT price, sum(rows) FROM {counted} WHERE price NOT NULL GROUP BY 1"
    counts = dict(table.database.run(query).fetchall())
    readings = {text: _readings(text) for text in sorted(counts)}
    # Values that can be read only one way settle the others.
    marks = (
        {settings.decimal}
        if settings.decimal
        else {min(ways) for ways in readings.values() if len(ways) == 1}
    )

    amounts: dict[str, float] = {}
    unreadable, not_positive = [], []
    for text, ways in readings.items():
        values = set(ways.values())
        if len(values) > 1 and len(marks) != 1:
            raise DataError(
                f"{report.file}: the price {text!r} can be read two ways; "
                "pass --decimal point or --decimal comma"
            )
        amount = ways[min(marks)] if len(values) > 1 else min(values, default=math.nan)
        if amount <= 0:
            not_positive.append(text)
        elif amount <= MAX_PRICE:
            amounts[text] = amount
        else:
            unreadable.append(text)
    left = "the price counts as missing"
    count, example = sum(map(counts.__getitem__, unreadable)), min(unreadable, default=None)
    report.refuse_many(count, "an unreadable price", example, "leave such prices empty")
    report.note(count, f"with an unreadable price: {left}", example)
    count, example = sum(map(counts.__getitem__, not_positive)), min(not_positive, default=None)
    report.note(count, f"with a price of zero or less: {left}", example)
    table.database.create_map(name, amounts, "DOUBLE")


def _readings(text: str) -> dict[str, float]:
    """The text's value under each decimal mark that it allows."""
    if text in {"-", "\u2013", "\u2014"}:  # how spreadsheets show a zero amount
        text = "0"
    if not (match := _AMOUNT.fullmatch(_SPACING.sub("", unicodedata.normalize("NFKC", text)))):
        return {}
    before, inner, digits, after = match.groups()
    digits = digits.replace(",-", ",00").replace(".-", ".00")
    sign = -1 if before or after or inner not in {"", "+"} else 1
    plain = {"point": digits.replace(",", ""), "comma": digits.replace(".", "").replace(",", ".")}
    return {
        mark: sign * float(plain[mark]) for mark, notation in _NOTATIONS.items() if notation.fullmatch(digits)
    }
