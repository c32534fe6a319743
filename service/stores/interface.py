"""What a store must offer. tests/service/test_stores.py holds both stores to it."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol, runtime_checkable

from bipnet.bundle.errors import StoreError

FORMAT_VERSION = 1
PAGE = 2000  # changes in one call


class Change(NamedTuple):
    """A store keeps, for each key, only the change with the highest stamp."""

    key: str
    value: str
    stamp: int  # microseconds since 1970


class Cursor(NamedTuple):
    epoch: str = "unread"  # changes when the store may have lost something
    position: int = 0


class Page(NamedTuple):
    changes: list[Change]
    cursor: Cursor
    anew: bool  # the cursor no longer held, so this page begins at the beginning
    filling: bool = False  # the store came back empty a moment ago, and others may be putting changes back


class SessionLimits(NamedTuple):
    length: int  # latest events kept
    seconds: float  # from the last event to expiry
    sessions: int  # past this many, those nearest to expiry go


class Store(Protocol):
    """Threads may share one. A call that fails or takes too long raises StoreError, and is not retried."""

    def write(self, values: Mapping[str, str], after: int) -> int:
        """Stores all or none, durably. Returns their stamp, which is above `after` and all in the store."""

    def restore(self, changes: Sequence[Change]) -> None:
        """Takes those of the changes that are later than what it has."""

    def read(self, cursor: Cursor) -> Page:
        """Up to PAGE changes that came after the cursor."""

    def weaknesses(self) -> list[str]:
        """Settings under which it may lose changes."""

    def append(self, events: Sequence[tuple[str, list[str]]], limits: SessionLimits) -> list[int]:
        """Adds events to sessions, and returns the lengths that they reach."""

    def sessions(self, ids: Sequence[str]) -> list[list[str]]:
        """An unknown or expired session is empty."""

    def forget(self, ids: Sequence[str]) -> None: ...


@runtime_checkable
class SharedStore(Store, Protocol):
    """One that several machines use. It also caches what they would each compute."""

    def cache(self, values: Mapping[str, bytes], seconds: float) -> None: ...

    def cached(self, keys: Sequence[str]) -> list[bytes | None]: ...


def read_all(store: Store, cursor: Cursor) -> Page:
    """Every change after the cursor."""
    page = store.read(cursor)
    changes, anew = list(page.changes), page.anew
    while len(page.changes) == PAGE:
        page = store.read(page.cursor)
        if page.anew:
            changes, anew = [], True
        changes += page.changes
    return page._replace(changes=changes, anew=anew)


def require_format(version: int, place: object) -> None:
    if version > FORMAT_VERSION:
        raise StoreError(
            f"{place} has format version {version}, and this bipnet reads versions up to {FORMAT_VERSION}; "
            "upgrade bipnet"
        )
