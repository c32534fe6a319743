"""A scratch DuckDB database on disk, so that a log need not fit in memory."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import duckdb
import orjson

from bipnet.bundle.errors import DataError

MEGABYTES = 2000
MEGABYTES_A_THREAD = 250  # with less, DuckDB's threads run out of room for their buffers


class Database:
    def __init__(self, folder: Path, megabytes: int) -> None:
        self.folder = folder
        self.connection = duckdb.connect(
            config={
                "autoinstall_known_extensions": False,
                "temp_directory": str(folder / "spill"),
                "memory_limit": f"{megabytes}MB",
            }
        )
        (threads,) = self.row("SELECT current_setting('threads')")
        self.run(
            f"""ATTACH {literal(folder / "scratch.db")}
                    (STORAGE_VERSION 'latest', RECOVERY_MODE 'no_wal_writes');
                USE scratch; SET TimeZone = 'UTC'; SET enable_progress_bar = false;
                SET threads = {min(threads, max(1, megabytes // MEGABYTES_A_THREAD))};
                -- It would turn a long IN list into a join, and a join loses the order of a file's rows.
                SET disabled_optimizers = 'in_clause';
                -- A checkpoint would only cost time, and may number a table's rows anew.
                PRAGMA disable_checkpoint_on_shutdown; SET checkpoint_threshold = '1000TB'"""
        )

    def run(self, query: str, *parameters: object) -> duckdb.DuckDBPyConnection:
        return self.connection.execute(query, parameters)

    def row(self, query: str, *parameters: object) -> tuple[Any, ...]:
        return self.run(query, *parameters).fetchall()[0]

    def limit_memory(self, megabytes: int) -> None:
        """For when the heavy queries are done, and what DuckDB still holds is only a cache."""
        self.run(f"SET threads = 1; SET memory_limit = '{megabytes}MB'")

    def create_map(self, table: str, values: dict[str, float] | dict[str, bool], kind: str) -> None:
        """A table of `text` and `value`. Long lists reach DuckDB far quicker as JSON."""
        self.run(
            f"""CREATE TABLE {table} AS
                SELECT unnest(?::JSON::VARCHAR[]) AS text, unnest(?::JSON::{kind}[]) AS value""",
            orjson.dumps(list(values)).decode(),
            orjson.dumps(list(values.values())).decode(),
        )


@contextmanager
def scratch_database(megabytes: int = MEGABYTES) -> Iterator[Database]:
    with TemporaryDirectory(prefix="bipnet-") as folder:
        database = Database(Path(folder), megabytes)
        try:
            with database.connection:
                yield database
        except RuntimeError as error:
            if str(error) == "Query interrupted":  # what DuckDB makes of Ctrl+C
                raise KeyboardInterrupt from None
            raise
        except (duckdb.IOException, duckdb.OutOfMemoryException, duckdb.TransactionException) as error:
            remedy = f"if {Path(folder).parent} is full, set TMPDIR to another folder"
            raise DataError(f"{str(error).splitlines()[0]}; {remedy}") from None


def literal(text: object) -> str:
    return "'" + str(text).replace("'", "''") + "'"
