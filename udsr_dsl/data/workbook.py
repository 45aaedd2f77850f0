"""A sheet of a workbook to named columns."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from udsr_dsl.data.body import NO_DATA_HINT, Body
from udsr_dsl.data.cells import is_number
from udsr_dsl.data.column import PIECE_ROWS
from udsr_dsl.data.contents import Contents, check_size
from udsr_dsl.data.layout import Layout
from udsr_dsl.data.records import Record
from udsr_dsl.errors import DataError, Diagnostic
from udsr_dsl.language.faults import listing

_HEAD_ROWS = 500  # among which the header is looked for, without going through a long sheet twice


def read_sheet(path: str, wanted: str | None) -> Contents:
    """Without a name, the one visible sheet that holds numbers."""
    try:
        with open(path, "rb") as file:
            sheet = _choose(CalamineWorkbook.from_filelike(file), path, wanted)
    except CalamineError as error:
        hint = "save it again as an .xlsx workbook without a password, or as CSV"
        raise DataError(Diagnostic("unreadable", f"cannot read {path}: {error}", hint=hint)) from None
    name = f"{path}#{sheet.name}"
    if not (head := list(islice(_records(sheet, name), _HEAD_ROWS))):
        raise DataError(Diagnostic("no-data", f"{name} is empty", hint=NO_DATA_HINT))
    layout = Layout(head)
    body = Body(layout, len(layout.header.cells), "row", 1 + (sheet.start or (0, 0))[1])
    rows = (record for record in _records(sheet, name) if record.line > layout.last.line)
    while chunk := list(islice(rows, PIECE_ROWS)):
        body.add_records(chunk)
    return body.contents(lambda line: next(record for record in _records(sheet, name) if record.line == line))


def _choose(book: CalamineWorkbook, path: str, wanted: str | None) -> CalamineSheet:
    about = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    names = [sheet.name for sheet in about]
    if not names or (wanted is not None and wanted not in names):
        message = f"{path} has no sheet {'of cells' if wanted is None else repr(wanted)}"
        raise DataError(Diagnostic("no-sheet", message, hint=f"the sheets are: {listing(map(repr, names))}"))
    visible = [sheet.name for sheet in about if sheet.visible == SheetVisibleEnum.Visible]
    sheets = list(map(book.get_sheet_by_name, [wanted] if wanted is not None else visible or names))
    for sheet in sheets:
        check_size(f"{path}#{sheet.name}", sheet.height, sheet.width)
    filled = [sheet for sheet in sheets if len(sheets) > 1 and _has_data(sheet)]
    if len(filled) > 1:
        message = f"several sheets of {path} hold data: {listing(repr(sheet.name) for sheet in filled)}"
        hint = f'name one, as in "{path}#{filled[0].name}"'
        raise DataError(Diagnostic("several-sheets", message, hint=hint))
    return (filled or sheets)[0]


def _has_data(sheet: CalamineSheet) -> bool:
    head = islice(_records(sheet, sheet.name), _HEAD_ROWS)
    return sum(any(map(is_number, record.cells)) for record in head) > 1


def _records(sheet: CalamineSheet, name: str) -> Iterator[Record]:
    """Each row as a CSV file would hold it. A cell that is merged down several rows stands in each."""
    top, left = sheet.start or (0, 0)
    merged: dict[int, list[tuple[int, int]]] = {}
    for (first, column), (last, _) in sheet.merged_cell_ranges or ():
        merged.setdefault(first, []).append((column - left, last))
    held: dict[int, tuple[int, str]] = {}  # by column: the last row of a merged cell, and its text
    # The rows start at the top of the sheet, but the cells at the first column in use.
    for index, row in enumerate(sheet.iter_rows() if sheet.height else ()):
        if index < top or row.count("") == len(row):
            continue
        cells = [held[i][1] if i in held and index <= held[i][0] else _text(x) for i, x in enumerate(row)]
        held |= {i: (last, cells[i]) for i, last in merged.get(index, ()) if 0 <= i < len(cells)}
        if any(map(str.strip, cells)):
            yield Record(name, ",", index + 1, _line(cells), cells)


def _text(cell: Any) -> str:
    if not isinstance(cell, float):
        return str(cell)
    text = repr(cell).removesuffix(".0")
    # A fourth place keeps a stored 1.234 from being taken for thousands.
    return text + "0" if text[-4:-3] == "." and "e" not in text else text


def _line(cells: Sequence[str]) -> str:
    plain = (" ".join(cell.split()).replace('"', "'") for cell in cells)
    return ",".join(f'"{cell}"' if "," in cell else cell for cell in plain)
