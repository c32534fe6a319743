"""What the log and the item file have in common: an item's ID, price, category, brand and title."""

from bipnet.bundle.catalogue import MAX_TEXT_LENGTH
from bipnet.bundle.errors import DataError
from bipnet.ingest.loading import refuse_rounded
from bipnet.ingest.table import Table

COLUMN_OF = {"price": "amount", "category": "category", "brand": "brand", "title": "title"}
# A no-break space looks like any other, so it must not split a category in two.
SPACED = ", ".join(f"replace({role}, chr(160), ' ') AS {role}" for role in ("category", "brand", "title"))


def check_labels(table: Table, relation: str) -> None:
    for role in ("item", "category", "brand"):
        refuse_rounded(table, f"SELECT {role} FROM {relation}", role)
        query = f"SELECT min({role}) FROM {relation} WHERE length({role}) > {MAX_TEXT_LENGTH}"
        if long := table.database.row(query)[0]:
            raise DataError(
                f"{table.report.file}: the {role} {long[:40]!r}... is over {MAX_TEXT_LENGTH} characters long"
            )
