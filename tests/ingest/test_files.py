"""Every kind of file, and any number of them, gives what the clean CSV file gives."""

import csv
import json
import os
import zipfile
from datetime import datetime
from pathlib import Path

import duckdb
import numpy as np
import pytest
import xlsxwriter

from bipnet.bundle.errors import DataError
from bipnet.bundle.freshness import FIELDS
from bipnet.ingest.files import OPENERS
from bipnet.ingest.log import read_log
from bipnet.ingest.settings import InputSettings
from tests.ingest.logs import CLEAN, EXPECTED, contents

HEADER, *ROWS = csv.reader(CLEAN.splitlines())
TYPED = [
    [session, item, datetime.fromisoformat(time), float(price) if price else None, category, brand or None]
    for session, item, time, price, category, brand in ROWS
]
OBJECTS = [{name: cell for name, cell in zip(HEADER, row, strict=True) if cell is not None} for row in TYPED]


def write_workbook(path, **sheets):
    with xlsxwriter.Workbook(path, {"default_date_format": "dd/mm/yy hh:mm"}) as workbook:
        for name, rows in sheets.items():
            sheet = workbook.add_worksheet(name)
            for number, row in enumerate(rows, 2):
                sheet.write_row(number, 1, row)
    return path


def write_parquet(path, query):
    duckdb.sql(query).write_parquet(str(plain := path.with_name("plain")))
    return plain.rename(path)


def write_lines(path, objects):
    path.write_text("".join(json.dumps(each, default=str) + "\n" for each in objects))
    return path


def write(path, header=HEADER, rows=TYPED):
    if path.suffix == ".xlsx":
        return write_workbook(path, notes=[["Exported by the shop"]], log=[["March"], [], header, *rows])
    objects = [dict(zip(header, row, strict=True)) for row in rows]
    if path.suffix == ".parquet":
        return write_parquet(path, f"FROM '{write_lines(path.with_name('.rows.jsonl'), objects)}'")
    if path.suffix == ".jsonl":
        return write_lines(path, objects)
    with path.open("w", newline="") as file:
        if path.suffix == ".json":
            json.dump(objects, file, indent=1, default=str)
        else:
            csv.writer(file, delimiter="\t" if path.suffix == ".tsv" else ",").writerows([header, *rows])
    return path


KINDS = [".csv", ".tsv", ".jsonl", ".json", ".parquet", ".xlsx"]


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_file(tmp_path, kind):
    log = read_log(write(tmp_path / f"it's [1]{kind}"))
    assert contents(log) == EXPECTED
    assert log.began == 1_709_371_800


@pytest.mark.parametrize("kind", KINDS)
def test_a_stored_number_is_never_taken_for_thousands_and_a_whole_one_is_an_id(tmp_path, kind):
    path = write(tmp_path / f"log{kind}", ["session", "item", "price"], [[1, 12.0, 1.234], [1, 13.0, 5]])
    if kind in {".csv", ".tsv"}:
        with pytest.raises(DataError, match="--decimal"):
            read_log(path)
    else:
        assert contents(read_log(path)) == (
            [["12", "13"]],
            {"12": (1.234, None, None), "13": (5, None, None)},
        )


@pytest.mark.parametrize("kind", KINDS)
def test_ids_of_19_digits_stay_whole_or_the_rounding_is_named(tmp_path, kind):
    ids = [2053013552326770905, 2053013552326770906]
    path = write(tmp_path / f"log{kind}", ["session", "item"], [[a, b] for a in ids for b in ids])
    if kind == ".xlsx":
        with pytest.raises(DataError, match="rounded"):
            read_log(path)
    else:
        assert contents(read_log(path))[0] == [list(map(str, ids))] * 2


@pytest.mark.parametrize(
    "name", ["a.csv.gz", "a.tsv.bz2", "a.csv.xz", "a.jsonl.zst", "a.parquet.gz", "a.csv.zip"]
)
def test_compressed_files_and_one_that_was_cut_off(tmp_path, name):
    plain, path = write(tmp_path / Path(name).stem), tmp_path / name
    if path.suffix == ".zip":
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.write(plain, plain.name)
    else:
        with OPENERS[path.suffix](path, "wb") as file:
            file.write(plain.read_bytes())
    assert contents(read_log(path)) == EXPECTED
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(DataError, match=name):
        read_log(path)


def test_several_files_each_in_its_own_way_and_a_pattern_in_natural_order(tmp_path):
    parts = [tmp_path / name for name in ("part-2.xlsx", "part-9.parquet", "part-10.jsonl", "part-11.csv")]
    for path, row in zip(parts[:3], TYPED, strict=False):
        write(path, rows=[row])
    write(parts[3], ["Brand", "Category", "Price", "Time", "SKU", "Order"], [TYPED[3][::-1]])
    (tmp_path / "part-12.csv").touch()
    log = read_log(tmp_path / "part-*")
    assert contents(log) == contents(read_log([*parts, parts[0]])) == EXPECTED
    assert (log.reports[0].rows, log.reports[0].kept) == (4, 4)
    assert "columns of " + str(parts[3]) + ": session='Order'" in "\n".join(log.reports[0].lines())


def test_a_pattern_leaves_out_the_item_file_and_a_parquet_folder_is_its_parts(tmp_path):
    write(tmp_path / "log.csv")
    items = write(tmp_path / "items.csv", ["item"], [["007"], ["7"], ["caf\u00e9"]])
    assert contents(read_log(tmp_path / "*.csv", items)) == EXPECTED
    (folder := tmp_path / "table").mkdir()
    (folder / "_SUCCESS").touch()
    write(folder / "part-0.parquet", rows=TYPED[:2])
    write(folder / "part-1.parquet", rows=TYPED[2:])
    assert contents(read_log(folder)) == EXPECTED


def test_each_value_is_as_old_as_the_file_that_it_came_from(tmp_path):
    for name, written in (("a", 1_700_000_000), ("b", 1_700_000_500)):
        path = write(tmp_path / f"{name}.csv", ["session", "item", "price"], [[name, name, 5]])
        os.utime(path, (written, written))
    freshness = read_log(tmp_path / "?.csv").freshness
    assert [freshness.of(item, row)[FIELDS.index("price")] for row, item in enumerate("ab")] == [
        1_700_000_000,
        1_700_000_500,
    ]


def test_nested_json_a_broken_line_and_a_session_as_a_list(tmp_path):
    nested = [
        {"context": {"page": "/"}, "item": {"id": each.pop("item_id")}, **each} for each in map(dict, OBJECTS)
    ]
    path = write_lines(tmp_path / "log.jsonl", nested)
    path.write_text(path.read_text() + '\n{"session_id": "s3", "ite')
    log = read_log(path)
    assert contents(log) == EXPECTED
    assert log.reports[0].dropped == {"not a whole JSON object": (1, '{"session_id": "s3", "ite')}

    lists = write_lines(path, [{"session": 1, "items": ["007", 7]}, {"session": 2, "items": []}])
    stored = write_parquet(
        tmp_path / "log.parquet", "FROM (VALUES (1, ['007', '7']), (2, [])) _(session, items)"
    )
    for log in map(read_log, (lists, stored)):
        assert (contents(log)[0], list(log.reports[0].dropped)) == ([["007", "7"]], ["no item"])


def test_each_item_of_a_list_of_objects_is_an_event(tmp_path):
    shared = {
        "user_pseudo_id": "1.2",
        "device": {"category": "mobile"},
        "params": [{"key": "a"}, {"key": "b"}],
    }
    lists = [
        [],
        [
            {"item_id": "007", "price": 1.234, "item_category": "boots"},
            {"item_id": "7", "item_category": "hats"},
        ],
        [{"item_id": "8", "price": 5}],
    ]
    events = [
        shared | {"event_timestamp": 1_700_000_000_000_000 + at, "items": each}
        for at, each in enumerate(lists)
    ]
    lines = write_lines(tmp_path / "log.jsonl", events)
    for log in map(read_log, (lines, write_parquet(tmp_path / "log.parquet", f"FROM '{lines}'"))):
        assert contents(log) == (
            [["007", "7", "8"]],
            {"007": (1.234, "boots", None), "7": (None, "hats", None), "8": (5, None, None)},
        )
    paths = write_lines(lines, [{"session": 1, "item": "a", "categories": ["men", "boots"]}])
    assert contents(read_log(paths))[1] == {"a": (None, "men > boots", None)}


def test_a_workbook_may_hold_the_log_and_the_items_and_several_sheets_must_be_named(tmp_path):
    items = [["sku", "price"], ["007", 30], ["7"], ["caf\u00e9"]]
    path = write_workbook(tmp_path / "shop.xlsx", items=items, log=[HEADER, *TYPED], blank=[])
    assert contents(read_log(path, path))[1]["007"][0] == 30
    write_workbook(path, March=[HEADER, *TYPED[:2]], April=[HEADER, *TYPED[2:]])
    with pytest.raises(DataError, match=r"'March', 'April' all fit.*--sheet"):
        read_log(path)
    assert contents(read_log(path, settings=InputSettings(sheet="march,april"))) == EXPECTED


def test_a_merged_cell_counts_in_each_of_its_rows(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "orders.xlsx") as workbook:
        sheet = workbook.add_worksheet()
        sheet.write_column("C3", ["SKU", "a", "b", "c", "d"])
        sheet.write_column("B3", ["Order", "", "", "", "second"])
        sheet.merge_range("B4:B6", "first")
    assert contents(read_log(path))[0] == [["a", "b", "c"], ["d"]]


@pytest.mark.parametrize(
    ("encoding", "names"),
    [
        ("cp1252", "Cr\u00e8me br\u00fbl\u00e9e;Espa\u00f1a;S\u00e3o Jo\u00e3o"),
        ("cp1252", "\u00a35 gifts;10 \u20ac"),
        ("cp1250", "\u017b\u00f3\u0142ta \u0142\u00f3d\u017a;\u015bruba;ksi\u0105\u017cka"),
        (
            "cp1251",
            "\u0421\u0430\u043f\u043e\u0433\u0438;"
            "\u0428\u0430\u043f\u043a\u0430 \u0437\u0438\u043c\u043d\u044f\u044f",
        ),
        ("utf-8", "\u20ac;a\u200bb"),
    ],
)
def test_an_encoding_is_found_however_late_it_shows_and_a_guess_is_reported(read, encoding, names):
    plain = f"s,plain,,{'x' * 5000}\n" * 300
    rows = "".join(f"t,{number},{name},\n" for number, name in enumerate(names.split(";")))
    log = read(f"session,item,category,referrer\n{plain}{rows}".encode(encoding))
    assert log.catalogue.categories.values == [*names.split(";"), None]
    assert any(f"read as {encoding}" in note for note in log.reports[0].notes) == (encoding != "utf-8")


@pytest.mark.parametrize("kind", ["csv", "parquet", "jsonl"])
def test_a_file_that_threads_share_keeps_its_order(tmp_path, kind):
    """DuckDB gives each thread megabytes at a time, and these rows fill several such shares."""
    path, count = tmp_path / f"log.{kind}", 600_000
    rows = f"SELECT 'visit-' || md5((range // 7)::TEXT) AS session, range % 991 AS item FROM range({count})"
    duckdb.execute(f"COPY ({rows}) TO '{path}'")
    log = read_log(path)
    items = np.array(log.catalogue.ids, dtype=int)[log.sessions.items]
    assert np.array_equal(items, np.arange(count) % 991)


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"a.xlsx": "session,item"}, "a.xlsx: cannot be read"),
        ({"a.jsonl": "session,item\n1,a\n"}, "no whole JSON object"),
        ({"a.csv": "session,item,time\n1,a,1", "b.csv": "session,item\n1,a"}, "b.csv: has no time column"),
        ({}, "No such file matches"),
    ],
)
def test_files_that_cannot_be_read_are_named(tmp_path, files, cause):
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    with pytest.raises(DataError, match=cause):
        read_log(tmp_path / "*")
