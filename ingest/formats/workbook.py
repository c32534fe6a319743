"""Excel and OpenDocument workbooks."""

import csv
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from python_calamine import CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from bipnet.bundle.errors import DataError
from bipnet.ingest.columns import EVENT_LOG, MOST_TITLE_LINES, listed
from bipnet.ingest.files import kind_of, open_bytes
from bipnet.ingest.formats.csv_body import Body, add_csv
from bipnet.ingest.report import Source
from bipnet.ingest.table import Table

EXACT = 1e15  # a spreadsheet keeps 15 digits of a number


class Sheet(NamedTuple):
    cells: CalamineSheet
    names: list[str]
    header_line: int


def read_workbook(table: Table, path: Path) -> None:
    with open_bytes(path) as stream, CalamineWorkbook.from_filelike(stream) as workbook:
        sheets = _chosen_sheets(table, path, workbook)
        if not sheets:
            table.report.sources.append(Source(str(path)))
        for sheet in sheets:
            label = f"{path} [{sheet.cells.name}]" if len(workbook.sheet_names) > 1 else str(path)
            positions = table.layout.match(sheet.names, table.settings, label)
            body = table.database.folder / "body.csv"
            with body.open("w", encoding="utf-8", newline="") as copy:
                used = {at: role for role, each in positions.items() for at in each}
                csv.writer(copy, lineterminator="\n").writerows(_rows(sheet, used))
            add_csv(table, label, Body(body, sheet.names, sheet.header_line))


def _rows(sheet: Sheet, used: dict[int, str]) -> Iterator[list[str]]:
    """A cell that is merged over several rows, as an order's number often is, counts in each of them."""
    left = (sheet.cells.start or (0, 0))[1]
    merged = {
        (number, column - left)
        for (top, column), (bottom, _) in sheet.cells.merged_cell_ranges or ()
        if column - left in used and top >= sheet.header_line
        for number in range(top + 1, bottom + 1)
    }
    texts = [""] * len(sheet.names)
    for number, row in islice(enumerate(sheet.cells.iter_rows()), sheet.header_line, None):
        for at, role in used.items():
            if not (merged and (number, at) in merged):
                texts[at] = _text(row[at], role)
        yield texts


def _chosen_sheets(table: Table, path: Path, workbook: CalamineWorkbook) -> list[Sheet]:
    layout, settings = table.layout, table.settings
    name_of = {name.casefold().strip(): name for name in workbook.sheet_names}
    named, flag = layout.setting("sheet", settings), layout.flag("sheet")
    if absent := [name for name in named if name.casefold() not in name_of]:
        raise DataError(f"{path}: {flag}: no sheet {absent[0]!r} among {listed(workbook.sheet_names)}")
    shown = [
        sheet.name
        for sheet in workbook.sheets_metadata
        if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible
    ]
    sheets = []
    for name in [name_of[name.casefold()] for name in named] or shown:
        cells = workbook.get_sheet_by_name(name, load_merged_cells=kind_of(path) != ".ods")
        if header := layout.best_header(_first_lines(cells), settings):
            sheets.append(Sheet(cells, *header))
    if named:
        return sheets
    fitting = [sheet for sheet in sheets if layout.is_header(sheet.names, settings)]
    if layout is not EVENT_LOG:  # the log has an item column too
        fitting = [sheet for sheet in fitting if not EVENT_LOG.is_header(sheet.names, settings)] or fitting
    if len(fitting) > 1:
        names = listed([sheet.cells.name for sheet in fitting])
        raise DataError(f"{path}: the sheets {names} all fit; name one or several with {flag}")
    return fitting or sorted(sheets, key=lambda sheet: sheet.cells.height)[-1:]


def _first_lines(cells: CalamineSheet) -> Iterator[tuple[list[str], int]]:
    for number, row in enumerate(islice(cells.iter_rows(), MOST_TITLE_LINES) if cells.height else (), 1):
        yield [_text(cell, "").strip() for cell in row], number


def _text(cell: Any, role: str) -> str:
    if not isinstance(cell, float | int) or isinstance(cell, bool):
        return str(cell).replace("\r\n", "\n").replace("\r", "\n")
    if abs(cell) >= EXACT and role != "time":
        return f"{cell:.14e}"  # as a rounded ID, it is refused
    if cell == int(cell):
        return str(int(cell))
    # A fourth decimal keeps 1.234 from looking like thousands.
    return f"{cell}0" if role == "price" and str(cell)[-4:-3] == "." else str(cell)
