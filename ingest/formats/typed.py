"""Parquet and JSON, whose values have types and may be nested."""

import glob
import shutil
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import orjson

from bipnet.bundle.errors import DataError
from bipnet.ingest.database import literal
from bipnet.ingest.files import COMPRESSED, open_bytes
from bipnet.ingest.report import Source
from bipnet.ingest.table import Table
from bipnet.ingest.text import text_of

LARGEST_ARRAY = 100_000_000  # bytes. DuckDB holds an array whole, where it streams lines
MOST_SHAPES = 100_000
# A fourth decimal keeps 1.234 from looking like thousands. IDs turn into floats where a column has gaps.
NUMBERS = r"""
    CREATE OR REPLACE MACRO price_text(text, is_number) AS
        if(is_number AND text LIKE '%.___' AND text NOT LIKE '%e%', text || '0', text);
    CREATE OR REPLACE MACRO id_text(text, is_number) AS
        if(is_number AND contains(text, '.') AND suffix(text, '0'), regexp_replace(text, '\.0+$', ''), text);
"""


class Column(NamedTuple):
    keys: tuple[str, ...]  # that lead to it
    kind: str  # of one value, as DuckDB names it
    listed_at: int = 0  # how many of the keys lead to a list, if it is one or lies in one

    @property
    def steps(self) -> tuple[tuple[str, ...], tuple[str, ...]]:
        """The keys that lead to it or its list, and those within an element of that list."""
        return (
            (self.keys[: self.listed_at], self.keys[self.listed_at :]) if self.listed_at else (self.keys, ())
        )


def read_parquet(table: Table, path: Path) -> None:
    plain = path
    if path.suffix.lower() in COMPRESSED:
        plain = table.database.folder / "body.parquet"
        with open_bytes(path) as packed, plain.open("wb") as copy:
            shutil.copyfileobj(packed, copy)
    rows = f"read_parquet({literal(glob.escape(str(plain.resolve())))})"
    relation = table.database.connection.sql(f"FROM {rows}")
    columns = list(_parquet_columns(zip(relation.columns, relation.types, strict=True)))

    def value(column: Column) -> str:
        outer, inner = ("".join('."' + key.replace('"', '""') + '"' for key in keys) for keys in column.steps)
        return f"[each{inner} FOR each IN stored{outer}]" if inner else f"stored{outer}"

    _add(table, path, columns, lambda used: (list(map(value, used)), f"{rows} AS stored"))


def read_json(table: Table, path: Path) -> None:
    database, body = table.database, table.database.folder / "body.json"
    with text_of(table, path) as blocks, body.open("w", encoding="utf-8") as copy:
        copy.write(first := next(blocks))
        copy.writelines(blocks)
    if first.lstrip().startswith("["):
        if body.stat().st_size > LARGEST_ARRAY:
            raise DataError(f"{path}: a JSON array may have {LARGEST_ARRAY:,} bytes; write one object a line")
        lines = f"(SELECT json::VARCHAR AS line FROM read_json_objects({literal(body)}, format = 'array'))"
    else:
        # Read as plain lines, so that a broken one can be shown.
        lines = f"""read_csv({literal(body)}, columns = {{line: 'VARCHAR'}}, delim = {literal(chr(31))},
            quote = '', escape = '', header = false, auto_detect = false)"""
    is_object = "prefix(ltrim(line), '{') AND json_valid(line)"
    shapes = database.run(
        rf"""SELECT if({is_object}, json_structure(line), NULL) AS shape, count(*), min(line)
             FROM {lines} WHERE regexp_matches(line, '\S')
             GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT {MOST_SHAPES + 1}"""
    ).fetchall()
    if len(shapes) > MOST_SHAPES:
        raise DataError(f"{path}: its objects have over {MOST_SHAPES:,} different sets of keys")
    # Where one key has several kinds, a list sorts last and wins.
    found = [column for shape, _, _ in shapes if shape for column in _json_columns(orjson.loads(shape))]
    columns = dict.fromkeys(column.keys for column in found) | {
        each.keys: each for each in sorted(set(found))
    }
    if columns:
        reading = partial(_json_values, f"{lines} WHERE {is_object}")
        source = _add(table, path, list(filter(None, columns.values())), reading)
    else:
        table.report.sources.append(source := Source(str(path)))
    body.unlink()
    broken, example = next(((count, line) for shape, count, line in shapes if shape is None), (0, None))
    source.rows += broken
    table.report.refuse_many(broken, "no whole JSON object", example, "write one object a line", source)
    table.report.drop(broken, "not a whole JSON object", example)


def _json_values(lines: str, used: list[Column]) -> tuple[list[str], str]:
    """Each line is parsed once, for all its cells."""
    outer, inner = zip(*(map(_pointer, column.steps) for column in used), strict=True)
    values = [
        f"[json_extract(each, {within}) FOR each IN try_cast(cells[{place}] AS JSON[])]"
        if column.listed_at
        else f"cells[{place}]"
        for place, (column, within) in enumerate(zip(used, inner, strict=True), 1)
    ]
    return values, f"(SELECT json_extract(line, [{', '.join(outer)}]) AS cells FROM {lines})"


def _pointer(keys: tuple[str, ...]) -> str:
    return literal("".join("/" + key.replace("~", "~0").replace("/", "~1") for key in keys) or "$")


def _add(
    table: Table, path: Path, columns: list[Column], reading: Callable[[list[Column]], tuple[list[str], str]]
) -> Source:
    """`reading` gives the SQL for some columns' values, and the relation that they come from."""
    names = [".".join(column.keys) for column in columns]
    positions = table.layout.match(names, table.settings, str(path))
    used = {at: columns[at] for each in positions.values() for at in each}
    values, rows = reading(list(used.values()))
    item, cells, kinds = used[positions["item"][0]], [], {}
    for (at, column), value in zip(used.items(), values, strict=True):
        kinds[at] = column.kind
        if column.listed_at and column.steps[0] == item.steps[0]:  # each of a row's items gets a row
            value = f"unnest(if(len({value}) > 0, {value}, [NULL]))"
        elif column.listed_at:  # such as a path of categories
            value, kinds[at] = (
                f"array_to_string([{_as_text('each', column.kind, '')} FOR each IN {value}], ' > ')",
                "",
            )
        cells.append(f"{value} AS c{at}")
    table.database.run(NUMBERS)
    rows = f"(SELECT {', '.join(cells)} FROM {rows})"
    return table.add(str(path), names, lambda at, role: _as_text(f"c{at}", kinds[at], role), rows)


def _as_text(value: str, kind: str, role: str) -> str:
    macro = "price_text" if role == "price" else "id_text"
    if kind == "JSON":
        return f"{macro}({value} ->> '$', NOT prefix({value}, '\"'))"
    return f"{macro}({value}::VARCHAR, {kind.startswith(('DOUBLE', 'FLOAT', 'DECIMAL'))})"


def _parquet_columns(fields: Iterable[tuple[str, Any]], *keys: str, listed_at: int = 0) -> Iterator[Column]:
    for name, kind in fields:
        depth = listed_at
        if kind.id == "list" and not listed_at:
            kind, depth = kind.child, len(keys) + 1
        if kind.id == "struct":
            yield from _parquet_columns(kind.children, *keys, name, listed_at=depth)
        else:
            yield Column((*keys, name), str(kind), depth)


def _json_columns(shape: dict[str, Any], *keys: str, listed_at: int = 0) -> Iterator[Column]:
    for name, kind in shape.items():
        depth = listed_at
        if isinstance(kind, list) and not listed_at:
            kind, depth = kind[0], len(keys) + 1
        if isinstance(kind, dict):
            yield from _json_columns(kind, *keys, name, listed_at=depth)
        elif kind != "NULL" or not depth:  # an empty list does not say what it would hold
            yield Column((*keys, name), "JSON", depth)
