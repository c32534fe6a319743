"""Hands out a log's sessions a page at a time, in memory that does not grow with the log."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

from bipnet.ingest.database import MEGABYTES_A_THREAD, scratch_database
from bipnet.ingest.events import Events, read_events
from bipnet.ingest.files import find_files
from bipnet.ingest.loading import require_named_columns
from bipnet.ingest.settings import InputSettings
from bipnet.ingest.visits import group_sessions, ordered

PAGE = 2048  # sessions
PAGING_MEGABYTES = 32

Event = tuple[str, float | None, str | None, str | None]  # item, price, category, brand
Page = list[tuple[str, list[Event]]]  # each session's ID and events


class SessionStream:
    def __init__(self, events: Events) -> None:
        self.report, self._database = events.table.report, events.table.database
        group_sessions(events, longest=self.report.rows)  # whoever is listed is owed an answer
        self._database.run(
            f"CREATE TABLE lined_up AS {ordered(events, 'item, amount, category, brand', 'facts')}"
        )
        (self.count,) = self._database.row(
            """CREATE TABLE named AS
               WITH owned AS (
                   SELECT starts.*, owner, is_visitor FROM starts JOIN log_rows ON first_row = log_rows.rowid)
               SELECT id, length FROM (
                   SELECT owner AS id, length, place FROM owned WHERE NOT is_visitor UNION ALL
                   SELECT owner || '#' || row_number() OVER (PARTITION BY owner ORDER BY place), length, place
                   FROM owned WHERE is_visitor)
               ORDER BY place"""
        )
        self._database.limit_memory(PAGING_MEGABYTES)

    def __iter__(self) -> Iterator[Page]:
        read = 0
        for first in range(0, self.count, PAGE):
            named = self._rows("named", first, PAGE)
            events = iter(self._rows("lined_up", read, size := sum(length for _, length in named)))
            read += size
            yield [(session, list(islice(events, length))) for session, length in named]

    def _rows(self, table: str, first: int, count: int) -> list[Any]:
        return self._database.run(
            f"FROM {table} WHERE rowid >= {first} AND rowid < {first + count}"
        ).fetchall()


@contextmanager
def stream_sessions(
    names: Sequence[Path], settings: InputSettings, excused: Collection[str] = ()
) -> Iterator[SessionStream]:
    """The columns that are named for the `excused` roles need not be there."""
    with scratch_database(MEGABYTES_A_THREAD) as database:
        events = read_events(database, find_files(names), settings)
        require_named_columns([events.table], excused)
        yield SessionStream(events)
