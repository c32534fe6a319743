"""A process's copy of the catalogue changes: the latest write to each field of each item."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import orjson

from bipnet.service.stores.interface import Change

# Beside the catalogue's fields. It marks an item that came through the API, and so needs no export.
ADDED = "added"
DELETED = None  # as the value of `available`


class Written(NamedTuple):
    value: Any
    stamp: int


Record = dict[str, Written]


def encode(item: str, field: str, value: object) -> tuple[str, str]:
    """The key and the value that a store keeps. This is part of the stored format."""
    return orjson.dumps([item, field]).decode(), orjson.dumps(value).decode()


class Ledger:
    def __init__(self, changes: Iterable[Change] = ()) -> None:
        self.records: dict[str, Record] = {}  # a record is replaced, never altered, so a copy of this is safe
        self.latest_stamp = 0
        self.merge(changes)

    def merge(self, changes: Iterable[Change]) -> dict[str, Record]:
        """Returns the records that changed. Order and repeats make no difference."""
        changed = {}
        for key, value, stamp in changes:
            item, field = orjson.loads(key)
            record = self.records.get(item, {})
            if field not in record or record[field].stamp < stamp:
                changed[item] = self.records[item] = record | {field: Written(orjson.loads(value), stamp)}
                self.latest_stamp = max(self.latest_stamp, stamp)
        return changed


def changes_of(records: dict[str, Record]) -> Iterator[Change]:
    for item, record in records.items():
        for field, (value, stamp) in record.items():
            yield Change(*encode(item, field, value), stamp)
