"""A CSV or TSV file to named columns: one header line, then rows of the same width."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import partial
from itertools import chain, islice

from udsr_dsl.data.column import Column, Flaw, flaw_of
from udsr_dsl.data.records import Record, not_utf8, read_records
from udsr_dsl.errors import DataError, Diagnostic, Span

_CELLS_AT_ONCE = 5_000
_SUMMARY = re.compile(r"(?i)(?:grand )?(?:totals?|sum|mean|average):?")
_HEADER_FIRST = "the first line must name every column; remove any title or comment above it"


def read_file(path: str, labelled: str | None = None) -> dict[str, Column]:
    try:
        with open(path, encoding="utf-8-sig", newline="") as file:
            return _columns(read_records(file, path), path, labelled)
    except UnicodeDecodeError:
        raise not_utf8(path) from None
    except OSError as error:
        message = f"cannot read {path}: {error.strerror}"
        raise DataError(Diagnostic("unreadable", message, hint="give the path of a local CSV file")) from None


def _columns(records: Iterator[Record], path: str, labelled: str | None) -> dict[str, Column]:
    hint = "write a line of column names, then one line for each observation"
    if (header := next(records, None)) is None:
        raise DataError(Diagnostic("no-data", f"{path} is empty", hint=hint))
    if (first := next(records, None)) is None:
        raise DataError(Diagnostic("no-data", "there are no rows below the header", header.span(), hint))
    names = [cell.strip() for cell in header.cells]
    while not names[-1]:
        names.pop()
    _check_header(names, header, first)

    columns = [Column(name == labelled) for name in names]
    rows = chain([first], records)
    while chunk := list(islice(rows, max(64, _CELLS_AT_ONCE // len(names)))):
        for record in chunk:
            if len(record.cells) != len(names):
                _check_width(record, len(names), header)
        for index, cells in enumerate(islice(zip(*(row.cells for row in chunk), strict=False), len(names))):
            columns[index].add_cells(cells, partial(_locate, chunk, index))
        last = chunk[-1]
    _check_not_summary(last)

    for index, (name, column) in enumerate(zip(names, columns, strict=True)):
        if not name and column.flaws[Flaw.EMPTY] < column.rows and not (index == 0 and _is_index(column)):
            message = f"column {index + 1} holds values but has no header"
            raise DataError(Diagnostic("no-header", message, header.span(index), _HEADER_FIRST))
    return {name: column for name, column in zip(names, columns, strict=True) if name}


def _locate(chunk: list[Record], column: int, row: int) -> Span:
    return chunk[row].span(column)


def _is_index(column: Column) -> bool:
    """Row numbers and labels may go without a header; measurements may not."""
    return not column.numeric or (column.first_bad is None and not (column.values % 1).any())


def _is_number(text: str) -> bool:
    return flaw_of(text.strip()) in (None, Flaw.COMMA)


def _check_header(names: list[str], header: Record, first: Record) -> None:
    over_numbers = [name for name, cell in zip(names, first.cells, strict=False) if name and _is_number(cell)]
    if all(map(_is_number, over_numbers or names)):
        message = "the first line holds numbers, not column names"
        raise DataError(Diagnostic("no-header", message, header.span(), "add a header line, such as x,y"))
    if len(names) == len(first.cells) == 1:
        words, values = (re.split(r"[\s|]+", record.cells[0].strip()) for record in (header, first))
        if len(words) > 1 and len(values) > 1 and any(map(_is_number, values)):
            message = "the cells seem to be divided by spaces or bars"
            hint = "divide them by commas, tabs or semicolons"
            raise DataError(Diagnostic("separator", message, first.span(), hint))
    _check_width(first, len(names), header)
    seen: dict[str, int] = {}
    for index, name in enumerate(names):
        if name and seen.setdefault(name, index) != index:
            message, hint = f"two columns are named {name!r}", "rename or remove one of them"
            earlier = (("the first is here", header.span(seen[name])),)
            raise DataError(Diagnostic("duplicate-header", message, header.span(index), hint, earlier))


def _check_not_summary(last: Record) -> None:
    index, label = next((index, cell.strip()) for index, cell in enumerate(last.cells) if cell.strip())
    if _SUMMARY.fullmatch(label):
        message = f"the last row, {label!r}, seems to sum up the others"
        hint = "remove the row; if it is an observation, move it up or give it another label"
        raise DataError(Diagnostic("summary-row", message, last.span(index), hint))


def _check_width(record: Record, width: int, header: Record) -> None:
    count = len(record.cells)
    if count < width:
        hint = "give each row one cell for each column, and remove any title or notes"
    elif not any(map(str.strip, record.cells[width:])):
        return
    elif not any(map(_is_number, record.cells)):
        hint = _HEADER_FIRST
    else:
        hint = "give each column a header"
        if record.separator == ",":
            hint += ", write decimals with a point, and put quotes around text that holds a comma"
    message = f"this row has {count} cell{'s' * (count != 1)}, but the header has {width}"
    related = (("this line is read as the header", header.span()),)
    raise DataError(Diagnostic("ragged-row", message, record.span(), hint, related))
