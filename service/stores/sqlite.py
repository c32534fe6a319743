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
SESSIONS = "sessions.sqlite"

# Without a write-ahead log, the changes can still be read on a disk that is full or read-only.
CHANGES_PRAGMAS = "PRAGMA journal_mode = PERSIST; PRAGMA synchronous = FULL;"
CHANGES_SCHEMA = """
    CREATE TABLE changes (position INTEGER PRIMARY KEY AUTOINCREMENT, key TEXT UNIQUE, value TEXT, stamp INT);
    CREATE TABLE state (epoch TEXT, clock INT);
    INSERT INTO state VALUES (hex(randomblob(8)), 0);
"""
SESSIONS_PRAGMAS = """
    PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA secure_delete = ON;
    PRAGMA max_page_count = 262144; -- 1 GiB
"""
SESSIONS_SCHEMA = """
    CREATE TABLE sessions (id TEXT PRIMARY KEY, events TEXT, expires REAL);
    CREATE INDEX sessions_by_expiry ON sessions (expires);
"""
MERGE = """
    INSERT OR REPLACE INTO changes (key, value, stamp)
    SELECT * FROM (SELECT json_extract(value, '$[0]') AS name, json_extract(value, '$[1]'),
                          json_extract(value, '$[2]') AS made FROM json_each(?) ORDER BY made)
    WHERE NOT EXISTS (SELECT 1 FROM changes WHERE key = name AND stamp >= made)
"""


class SqliteStore:
    def __init__(self, folder: Path) -> None:
        self._changes = SqliteFile(folder / CHANGES, CHANGES_PRAGMAS, CHANGES_SCHEMA)
        self._sessions = SqliteFile(folder / SESSIONS, SESSIONS_PRAGMAS, SESSIONS_SCHEMA)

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
        ids, lengths = list(dict.fromkeys(session for session, _ in events)), []
        with self._sessions.transaction(writes=True) as database:
            database.execute("DELETE FROM sessions WHERE expires <= ?", [time.time()])
            held = dict(zip(ids, _events(database, ids), strict=True))
            for session, added in events:
                held[session] = (held[session] + added)[-limits.length :]
                lengths.append(len(held[session]))
            database.execute(
                """INSERT OR REPLACE INTO sessions
                   SELECT json_extract(value, '$[0]'), json_extract(value, '$[1]'), ? FROM json_each(?)""",
                [
                    time.time() + limits.seconds,
                    _json([(_json(session), kept) for session, kept in held.items()]),
                ],
            )
            database.execute(
                """DELETE FROM sessions WHERE rowid IN (SELECT rowid FROM sessions ORDER BY expires
                   LIMIT max((SELECT count(*) FROM sessions) - ?, 0))""",
                [limits.sessions],
            )
        return lengths

    def sessions(self, ids: Sequence[str]) -> list[list[str]]:
        if not self._sessions.path.exists():
            return [[] for _ in ids]
        with self._sessions.transaction(writes=False) as database:
            return _events(database, ids)

    def forget(self, ids: Sequence[str]) -> None:
        if self._sessions.path.exists():
            with self._sessions.transaction(writes=True) as database:
                database.execute(
                    "DELETE FROM sessions WHERE id IN (SELECT value FROM json_each(?))", [_keys(ids)]
                )


def _merge(database: sqlite3.Connection, changes: list[tuple[str, str, int]]) -> None:
    database.execute(MERGE, [_json(changes)])
    database.execute("UPDATE state SET clock = max(clock, ?)", [max(stamp for _, _, stamp in changes)])


def _events(database: sqlite3.Connection, ids: Sequence[str]) -> list[list[str]]:
    # `+` keeps the planner off the index of expiries, which would read every session.
    (found,) = database.execute(
        """SELECT json_group_array(json_array(sessions.id, json(events))) FROM sessions
           WHERE sessions.id IN (SELECT value FROM json_each(?)) AND +expires > ?""",
        [_keys(ids), time.time()],
    ).fetchone()
    events = dict(orjson.loads(found))
    return [events.get(_json(session), []) for session in ids]


def _keys(ids: Sequence[str]) -> str:
    """An ID is kept as its JSON, since SQLite's own JSON functions end a text at a NUL."""
    return _json(list(map(_json, ids)))


def _json(value: object) -> str:
    return orjson.dumps(value).decode()
