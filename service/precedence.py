"""Decides, field by field, between a live change and an export's data."""

from collections.abc import Sequence
from typing import Any

from bipnet.bundle.freshness import AVAILABLE, FIELDS
from bipnet.service.ledger import ADDED, Record


def prevailing(record: Record, exported_at: Sequence[float]) -> dict[str, Any]:
    """The live values that hold. `exported_at` says, for each field, when the export's value was true."""
    # Adding an item puts it on sale only while neither a write nor an item file has a word on that.
    if ADDED in record and not exported_at[AVAILABLE]:
        record = {"available": record[ADDED]} | record
    values = {}
    for field, seconds in zip(FIELDS, exported_at, strict=True):
        written = record.get(field)
        # An export never undoes a sell-out or a delete: its stock figures are hours old.
        if written and (written.stamp > seconds * 1e6 or (field == "available" and not written.value)):
            values[field] = written.value
    return values
