"""The embedded store, which the workers of one machine share.

Lists go in and out as JSON: a call for each row would wait for the interpreter's lock each time.
"""

import sqlite3
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

import orjson

from bipnet.service.stores.interface import PAGE, Change, Cursor, Page, SessionLimits
from bipnet.service.stores.sqlite_file import SqliteFile

CHANGES = "changes.sqlite"
# Sessions have a file of their own, so that they take neither the lock nor the room of catalogue writes.
EXPIRING = "sessions.sqlite"

# Without a write-ahead log, the changes can still be read on a disk that is full or read-only.
CHANGES_PRAGMAS = "PRAGMA journal_mode = PERSIST; PRAGMA synchronous = FULL;"
CHANGES_SCHEMA = """
    CREATE TABLE changes (position INTEGER PRIMARY KEY AUTOINCREMENT, key TEXT UNIQUE, value TEXT, stamp INT);
    CREATE TABLE state (epoch TEXT, clock INT);
    INSERT INTO state VALUES (hex(randomblob(8)), 0);
"""
EXPIRING_PRAGMAS = """
    PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA secure_delete = ON;
    PRAGMA max_page_count = 262144; -- 1 GiB
"""
EXPIRING_SCHEMA = """
    CREATE TABLE sessions (id BLOB PRIMARY KEY, events BLOB, expires REAL);
    CREATE INDEX sessions_by_expiry ON sessions (expires);
    CREATE TABLE embeddings (key BLOB PRIMARY KEY, value BLOB, expires REAL);
    CREATE INDEX embeddings_by_expiry ON embeddings (expires);
"""
MERGE = """
    INSERT OR REPLACE INTO changes (key, value, stamp)
    SELECT * FROM (SELECT json_extract(value, '$[0]') AS name, json_extract(value, '$[1]'),
                          json_extract(value, '$[2]') AS made FROM json_each(?) ORDER BY made)
    WHERE NOT EXISTS (SELECT 1 FROM changes WHERE key = name AND stamp >= made)
"""


class SqliteStore:
    shared = False

    def __init__(self, folder: Path) -> None:
        self._changes = SqliteFile(folder / CHANGES, CHANGES_PRAGMAS, CHANGES_SCHEMA)
        self._expiring = SqliteFile(folder / EXPIRING, EXPIRING_PRAGMAS, EXPIRING_SCHEMA)

    def write(self, values: Mapping[str, str], after: int) -> int:
        with self._changes.transaction(writes=True) as database:
            (clock,) = database.execute("SELECT clock FROM state").fetchone()
            stamp: int = max(clock + 1, after + 1, time.time_ns() // 1000)
            _merge(database, [(key, value, stamp) for key, value in values.items()])
        return stamp

    def restore(self, changes: Sequence[Change]) -> None:
        if changes:
            with self._changes.transaction(writes=True) as database:
                _merge(database, [(key, value, stamp) for key, value, stamp in changes])

    def read(self, cursor: Cursor) -> Page:
        if not self._changes.path.exists():
            return Page([], Cursor(""), anew=cursor.epoch != "")
        with self._changes.transaction(writes=False) as database:
            epoch, latest = database.execute(
                "SELECT epoch, (SELECT coalesce(max(position), 0) FROM changes) FROM state"
            ).fetchone()
            anew = epoch != cursor.epoch or latest < cursor.position
            start = 0 if anew else cursor.position
            rows, end = database.execute(
                """SELECT json_group_array(json_array(key, value, stamp)), max(position)
                   FROM (SELECT * FROM changes WHERE position > ? ORDER BY position LIMIT ?)""",
                (start, PAGE),
            ).fetchone()
        return Page(list(map(Change._make, orjson.loads(rows))), Cursor(epoch, end or start), anew)

    def weaknesses(self) -> list[str]:
        return []

    def append(self, events: Sequence[tuple[str, list[str]]], limits: SessionLimits) -> list[int]:
        lengths = []
        with self._expiring.transaction(writes=True) as database:
            database.execute("DELETE FROM sessions WHERE expires <= ?", [time.time()])
            for session, added in events:
                kept = (_session(database, session) + added)[-limits.length :]
                row = session.encode(), orjson.dumps(kept), time.time() + limits.seconds
                database.execute("INSERT OR REPLACE INTO sessions VALUES (?, ?, ?)", row)
                lengths.append(len(kept))
            database.execute(
                """DELETE FROM sessions WHERE rowid IN (SELECT rowid FROM sessions ORDER BY expires
                   LIMIT max((SELECT count(*) FROM sessions) - ?, 0))""",
                [limits.sessions],
            )
        return lengths

    def sessions(self, ids: Sequence[str]) -> list[list[str]]:
        if not self._expiring.path.exists():
            return [[] for _ in ids]
        with self._expiring.transaction(writes=False) as database:
            return [_session(database, session) for session in ids]

    def forget(self, ids: Sequence[str]) -> None:
        if self._expiring.path.exists():
            with self._expiring.transaction(writes=True) as database:
                database.executemany("DELETE FROM sessions WHERE id = ?", [[each.encode()] for each in ids])

    def cache(self, values: Mapping[str, bytes], seconds: float) -> None:
        now = time.time()
        with self._expiring.transaction(writes=True) as database:
            database.execute("DELETE FROM embeddings WHERE expires <= ?", [now])
            rows = [(key.encode(), value, now + seconds) for key, value in values.items()]
            database.executemany("INSERT OR REPLACE INTO embeddings VALUES (?, ?, ?)", rows)

    def cached(self, keys: Sequence[str]) -> list[bytes | None]:
        if not self._expiring.path.exists():
            return [None] * len(keys)
        query = "SELECT max(value) FROM embeddings WHERE key = ? AND expires > ?"
        with self._expiring.transaction(writes=False) as database:
            return [database.execute(query, (key.encode(), time.time())).fetchone()[0] for key in keys]


def _merge(database: sqlite3.Connection, changes: list[tuple[str, str, int]]) -> None:
    database.execute(MERGE, [orjson.dumps(changes).decode()])
    database.execute("UPDATE state SET clock = max(clock, ?)", [max(stamp for _, _, stamp in changes)])


def _session(database: sqlite3.Connection, session: str) -> list[str]:
    query = "SELECT events FROM sessions WHERE id = ? AND expires > ?"
    row = database.execute(query, (session.encode(), time.time())).fetchone()
    events: list[str] = orjson.loads(row[0]) if row else []
    return events
