"""A sheet of a workbook to named columns."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import islice, repeat
from typing import Any
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile

import numpy as np
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from udsr_dsl.data.body import NO_DATA_HINT, Body
from udsr_dsl.data.cells import is_number
from udsr_dsl.data.column import PIECE_ROWS
from udsr_dsl.data.contents import Contents, check_size, numbered
from udsr_dsl.data.layout import Layout
from udsr_dsl.data.records import Record
from udsr_dsl.data.xlsx_cells import sheet_xml
from udsr_dsl.errors import DataError, Diagnostic
from udsr_dsl.language.faults import listing

_HEAD_ROWS = 500  # among which the header is looked for, without going through a long sheet twice


def read_sheet(path: str, wanted: str | None) -> Contents:
    """Without a name, the one visible sheet that holds numbers."""
    try:
        with open(path, "rb") as file:
            sheet = _choose(CalamineWorkbook.from_filelike(file), path, wanted)
        xml = sheet_xml(path, sheet.name)
        hidden = xml.hidden_texts() if xml else {}
    except (CalamineError, BadZipFile, KeyError, ParseError) as error:
        hint = "save it again as an .xlsx workbook without a password, or as CSV"
        raise DataError(Diagnostic("unreadable", f"cannot read {path}: {error}", hint=hint)) from None
    name, records = f"{path}#{sheet.name}", partial(_records, sheet, path, hidden)
    if not (head := list(islice(records(), _HEAD_ROWS))):
        raise DataError(Diagnostic("no-data", f"{name} is empty", hint=NO_DATA_HINT))
    layout = Layout(head)
    body = Body(layout, len(layout.header.cells), "row", 1 + (sheet.start or (0, 0))[1])
    rows = (record for record in records() if record.line >= layout.start)
    filled: list[int] = []
    while chunk := list(islice(rows, PIECE_ROWS)):
        body.add_records(chunk)
        filled += (record.line for record in chunk)
    blank = np.setdiff1d(np.arange(layout.start, (sheet.end or (0, 0))[0] + 2), filled)
    note = (
        f"Skipped as empty, or as nothing but errors such as #N/A: {numbered('row', blank)}."
        if blank.size and not xml
        else None
    )
    return body.contents(
        lambda line: next(one for one in records() if one.line == line), [note] if note else []
    )


def _choose(book: CalamineWorkbook, path: str, wanted: str | None) -> CalamineSheet:
    about = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    names = [sheet.name for sheet in about]
    if not names or (wanted is not None and wanted not in names):
        message = f"{path} has no sheet {'of cells' if wanted is None else repr(wanted)}"
        raise DataError(Diagnostic("no-sheet", message, hint=f"the sheets are: {listing(map(repr, names))}"))
    visible = [sheet.name for sheet in about if sheet.visible == SheetVisibleEnum.Visible]
    read = partial(book.get_sheet_by_name, load_merged_cells=_shows_merges(path))
    sheets = list(map(read, [wanted] if wanted is not None else visible or names))
    for sheet in sheets:
        check_size(f"{path}#{sheet.name}", sheet.height, sheet.width)
    filled = [sheet for sheet in sheets if len(sheets) > 1 and _has_data(sheet, path)]
    if len(filled) > 1:
        message = f"several sheets of {path} hold data: {listing(repr(sheet.name) for sheet in filled)}"
        hint = f'name one, as in "{path}#{filled[0].name}"'
        raise DataError(Diagnostic("several-sheets", message, hint=hint))
    return (filled or sheets)[0]


def _shows_merges(path: str) -> bool:
    """calamine reads the merged cells of every format but one."""
    return not path.lower().endswith(".ods")


def _has_data(sheet: CalamineSheet, path: str) -> bool:
    head = islice(_records(sheet, path, {}), _HEAD_ROWS)
    return sum(any(map(is_number, record.cells)) for record in head) > 1


def _records(sheet: CalamineSheet, path: str, hidden: Mapping[int, Mapping[int, str]]) -> Iterator[Record]:
    """Each row as a CSV file would hold it. A cell that is merged down several rows stands in each."""
    top, left = sheet.start or (0, 0)
    merged: dict[int, list[tuple[int, int]]] = {}
    for (first, column), (last, _) in sheet.merged_cell_ranges if _shows_merges(path) else ():
        merged.setdefault(first, []).append((column - left, last))
    held: dict[int, tuple[int, str]] = {}  # by column: the last row of a merged cell, and its text
    # The rows start at the top of the sheet, but the cells at the first column in use.
    for index, row in enumerate(_rows(sheet, path, 1 + max(hidden, default=-1))):
        if index in hidden:
            row = [hidden[index].get(column, cell) for column, cell in enumerate(row, left)]
        if index < top or row.count("") == len(row):
            continue
        cells = [held[i][1] if i in held and index <= held[i][0] else _text(x) for i, x in enumerate(row)]
        held |= {i: (last, cells[i]) for i, last in merged.get(index, ()) if 0 <= i < len(cells)}
        if any(map(str.strip, cells)):
            yield Record(f"{path}#{sheet.name}", ",", index + 1, _line(cells), cells)


def _rows(sheet: CalamineSheet, path: str, fewest: int) -> Iterator[list[Any]]:
    """With empty ones at the end, if there are too few."""
    count = 0
    try:
        for row in sheet.iter_rows() if sheet.height else ():
            yield row
            count += 1
    except (OverflowError, ValueError):
        xml = sheet_xml(path, sheet.name)
        cells = [c for c in (xml.cells() if xml else ()) if c.row == count and is_number(c.value)]
        largest = max(cells, key=lambda cell: abs(float(cell.value)), default=None)
        place = f"row {count + 1}" + (f" (see {largest.name})" if largest else "")
        message = f"{path}#{sheet.name} has a date or a duration out of range in {place}"
        hint = "correct the cell, or give it the format of a number"
        raise DataError(Diagnostic("bad-cell", message, hint=hint)) from None
    yield from repeat([""] * sheet.width, fewest - count)


def _text(cell: Any) -> str:
    if not isinstance(cell, float):
        return str(cell)
    text = repr(cell).removesuffix(".0")
    # A fourth place keeps a stored 1.234 from being taken for thousands.
    return text + "0" if text[-4:-3] == "." and "e" not in text else text


def _line(cells: Sequence[str]) -> str:
    plain = (" ".join(cell.split()).replace('"', "'") for cell in cells)
    return ",".join(f'"{cell}"' if "," in cell else cell for cell in plain)
