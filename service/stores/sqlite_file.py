"""One SQLite file that threads and processes share. It is made by the first write."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

from bipnet.bundle.errors import StoreError
from bipnet.service.stores.interface import FORMAT_VERSION, require_format

BUSY_SECONDS = 0.8


class SqliteFile:
    def __init__(self, path: Path, pragmas: str, schema: str) -> None:
        self.path, self._pragmas, self._schema = path, pragmas, schema
        self._own = threading.local()

    @contextmanager
    def transaction(self, writes: bool) -> Iterator[sqlite3.Connection]:
        try:
            with self._connection() as connection:
                connection.execute("BEGIN IMMEDIATE" if writes else "BEGIN")
                yield connection
        except (sqlite3.Error, OSError) as error:
            raise StoreError(f"{self.path}: {error}") from None

    def _connection(self) -> sqlite3.Connection:
        # A connection to a file that was deleted or replaced would take writes and lose them.
        if getattr(self._own, "inode", 0) != self._inode():
            self._own.connection = self._connect()
            self._own.inode = self._inode()
        connection: sqlite3.Connection = self._own.connection
        return connection

    def _inode(self) -> int | None:
        try:
            return self.path.stat().st_ino
        except FileNotFoundError:
            return None

    def _connect(self) -> sqlite3.Connection:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        connection = sqlite3.connect(self.path, BUSY_SECONDS, isolation_level=None)
        if not _version(connection):
            # SQLite does not wait for a rival while it sets the journal mode.
            with FileLock(self.path.with_name(".store.lock"), BUSY_SECONDS):
                if not _version(connection):
                    versioning = f"PRAGMA user_version = {FORMAT_VERSION};"
                    connection.executescript(f"{self._pragmas} BEGIN; {self._schema} {versioning} COMMIT;")
        require_format(_version(connection), self.path)
        connection.executescript(self._pragmas)
        return connection


def _version(connection: sqlite3.Connection) -> int:
    return int(connection.execute("PRAGMA user_version").fetchone()[0])
