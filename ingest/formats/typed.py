"""Parquet and JSON, whose values have types and may be nested."""

import glob
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import orjson

from bipnet.bundle.errors import DataError
from bipnet.ingest.database import literal
from bipnet.ingest.files import COMPRESSED, open_bytes
from bipnet.ingest.formats.delimited import text_of
from bipnet.ingest.report import Source
from bipnet.ingest.table import Table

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
    kind: str  # as DuckDB names it


def read_parquet(table: Table, path: Path) -> None:
    plain = path
    if path.suffix.lower() in COMPRESSED:
        plain = table.database.folder / "body.parquet"
        with open_bytes(path) as packed, plain.open("wb") as copy:
            shutil.copyfileobj(packed, copy)
    rows = f"read_parquet({literal(glob.escape(str(plain.resolve())))})"
    relation = table.database.connection.sql(f"FROM {rows}")
    columns = list(_parquet_columns(zip(relation.columns, relation.types, strict=True)))
    values = ["stored" + "".join('."' + key.replace('"', '""') + '"' for key in keys) for keys, _ in columns]
    _add(table, path, columns, dict(enumerate(values)), f"{rows} AS stored")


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
    kinds = dict.fromkeys((keys for keys, _ in found), "") | dict(sorted(set(found)))
    if kinds:
        source = _add_json(table, path, list(map(Column._make, kinds.items())), f"{lines} WHERE {is_object}")
    else:
        table.report.sources.append(source := Source(str(path)))
    body.unlink()
    broken, example = next(((count, line) for shape, count, line in shapes if shape is None), (0, None))
    source.rows += broken
    table.report.refuse_many(broken, "no whole JSON object", example, "write one object a line", source)
    table.report.drop(broken, "not a whole JSON object", example)


def _add_json(table: Table, path: Path, columns: list[Column], lines: str) -> Source:
    positions = table.layout.match(_names(columns), table.settings, str(path))
    used = [at for each in positions.values() for at in each]
    pointers = (
        "".join("/" + key.replace("~", "~0").replace("/", "~1") for key in columns[at].keys) for at in used
    )
    values = {
        at: f"cells[{place}]" if columns[at].kind == "JSON" else f"try_cast(cells[{place}] AS JSON[])"
        for place, at in enumerate(used, 1)
    }
    rows = f"(SELECT json_extract(line, [{', '.join(map(literal, pointers))}]) AS cells FROM {lines})"
    return _add(table, path, columns, values, rows)


def _add(table: Table, path: Path, columns: list[Column], values: dict[int, str], rows: str) -> Source:
    names = _names(columns)
    cells, kinds = [], {}
    for role, positions in table.layout.match(names, table.settings, str(path)).items():
        for at in positions:
            value, kind = values[at], columns[at].kind
            if kind.startswith(("STRUCT", "MAP")) and role in {"session", "visitor", "item"}:
                raise DataError(f"{path}: {names[at]!r} holds objects, where the {role}'s ID is needed")
            if kind.endswith("[]") and role == "item":  # a whole session in one row
                value, kind = f"unnest(if(len({value}) > 0, {value}, [NULL]))", kind.removesuffix("[]")
            cells.append(f"{value} AS c{at}")
            kinds[at] = kind
    table.database.run(NUMBERS)
    rows = f"(SELECT {', '.join(cells)} FROM {rows})"
    return table.add(str(path), names, lambda at, role: _as_text(f"c{at}", kinds[at], role), rows)


def _as_text(value: str, kind: str, role: str) -> str:
    macro = "price_text" if role == "price" else "id_text"
    if kind == "JSON":
        return f"{macro}({value} ->> '$', NOT prefix({value}, '\"'))"
    return f"{macro}({value}::VARCHAR, {kind.startswith(('DOUBLE', 'FLOAT', 'DECIMAL'))})"


def _names(columns: list[Column]) -> list[str]:
    return [".".join(column.keys) for column in columns]


def _parquet_columns(fields: Iterable[tuple[str, Any]], *keys: str) -> Iterator[Column]:
    for name, kind in fields:
        if kind.id == "struct":
            yield from _parquet_columns(kind.children, *keys, name)
        else:
            yield Column((*keys, name), str(kind))


def _json_columns(shape: dict[str, Any], *keys: str) -> Iterator[Column]:
    for name, kind in shape.items():
        if isinstance(kind, dict):
            yield from _json_columns(kind, *keys, name)
        elif isinstance(kind, list):
            yield Column(
                (*keys, name), "STRUCT[]" if any(isinstance(each, dict) for each in kind) else "JSON[]"
            )
        else:
            yield Column((*keys, name), "JSON")
