"""The rows of any number of files as one DuckDB table: a tidy text column for each role, in file order."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from bipnet.ingest.columns import Layout, Positions, plain_name
from bipnet.ingest.database import Database, literal
from bipnet.ingest.report import Report, Source
from bipnet.ingest.settings import InputSettings

# Spreadsheets keep an ID as text with ="007" or '007. Most values are clean, and testing for that is cheap.
TIDY = r"""
    CREATE OR REPLACE MACRO trimmed(text) AS CASE
        WHEN unicode(text) IN (9, 32, 39, 61, 160) OR suffix(text, ' ') OR suffix(text, chr(9))
            OR suffix(text, chr(160))
        THEN text.trim(' ' || chr(9) || chr(160)).regexp_replace('^="([^"]*)"$|^''(\d+)$', '\1\2')
        ELSE text END;
"""
MISSING = ["", "null", r"\n", "nan", "n/a", "#n/a", "(not set)"]
# What trackers write for a stranger. Taken as an ID, it would join them all in one session.
NOBODY = [*MISSING, "none", "undefined", "unknown", "-", "guest", "anonymous"]
NOBODY += ["total", "totals", "grand total", "sum", "summe", "gesamt"]  # a spreadsheet's last row
UNITS = ["year", "month", "day", "hour", "minute", "second"]


@dataclass
class Table:
    database: Database
    name: str
    layout: Layout
    settings: InputSettings
    shaped: Callable[[str], str] = str  # turns a query for the roles' columns into the query that is stored
    report: Report = field(default_factory=Report)
    stored: int = 0
    files: dict[int, Path] = field(default_factory=dict)  # by the number of their first row

    @property
    def repeats_header(self) -> str:
        """SQL. Files that were joined end to end repeat their header, and its byte order mark."""
        names = {name for source in self.report.sources for name in source.columns.get("item", ())}
        return f"ltrim(item, chr(65279)) IN ({', '.join(map(literal, names))})"

    def add(self, name: str, names: list[str], cell: Callable[[int, str], str], rows: str) -> Source:
        """`cell` gives the SQL for the text at a position, read for a role, from the relation `rows`."""
        positions = self.layout.match(names, self.settings, name)
        self.report.sources.append(source := Source.of_header(name, names, positions))
        self.database.run(TIDY)
        cells = {(role, at): f"{role}_{at}" for role, each in positions.items() for at in each}
        trimmed = ", ".join(f"trimmed(c.{alias}) AS {alias}" for alias in cells.values())
        columns = ", ".join(
            f'{_value(role, positions.get(role, ()), names)} AS "{role}"' for role in self.layout.roles
        )
        read = ", ".join(f"{cell(at, role)} AS {alias}" for (role, at), alias in cells.items())
        query = self.shaped(f"SELECT {columns} FROM (SELECT {trimmed} FROM (SELECT {read} FROM {rows}) c)")
        self.database.run(f"CREATE TABLE IF NOT EXISTS {self.name} AS FROM ({query}) LIMIT 0")
        (source.rows,) = self.database.row(f"INSERT INTO {self.name} {query}")
        self.stored += source.rows
        return source


def _value(role: str, positions: Positions, names: Sequence[str]) -> str:
    blanks = ", ".join(map(literal, NOBODY if role in {"session", "visitor"} else MISSING))
    longest = max(map(len, NOBODY))
    values = [
        f"""CASE WHEN strlen({text}) > {longest} OR unicode({text}) BETWEEN 48 AND 57 THEN {text}
                 WHEN lower({text}) NOT IN ({blanks}) THEN {text} END"""
        for text in (f"{role}_{at}" for at in positions)
    ]
    if len(values) < 2:
        return values[0] if values else "NULL::VARCHAR"
    if role == "session":
        return " || '/' || ".join(values)
    return _time_of_parts(dict(zip((plain_name(names[at]) for at in positions), values, strict=True)))


def _time_of_parts(parts: dict[str, str]) -> str:
    """Year, month, day, hour, minute and second, in that order unless their names say otherwise."""
    order = sorted(parts, key=UNITS.index) if parts.keys() <= set(UNITS) else list(parts)
    pieces = [
        f"'{':' if name in UNITS[4:] or place > 3 else ' '}' || {parts[name]}"
        for place, name in enumerate(order)
    ]
    if order[-1] == "hour":
        pieces.append("':00'")
    return f"nullif(ltrim(concat({', '.join(pieces)})), '')"
