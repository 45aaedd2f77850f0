"""A text file to named columns: finding what divides its cells, then reading it block by block."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import islice, pairwise

import numpy as np

from udsr_dsl.data.body import LAST_ROWS, NO_DATA_HINT, Body
from udsr_dsl.data.cells import COMMA, POINT, decimal_marks
from udsr_dsl.data.column import Piece
from udsr_dsl.data.contents import Contents, check_size
from udsr_dsl.data.layout import Layout, find_layout, named_width
from udsr_dsl.data.records import GAPS, SPACES, Record, Text, read_records
from udsr_dsl.errors import DataError, Diagnostic

_THREADS = 3
_MARKS = ("\t", ";", ",", "|")
_HEAD_SIZE, _FEWEST_HEAD_LINES = 1 << 16, 8


def read_file(path: str) -> Contents:
    try:
        text = Text(path)
    except UnicodeDecodeError:
        hint = 'save it as UTF-8 ("CSV UTF-8" in a spreadsheet), or give a workbook its ending, such as .xlsx'
        raise DataError(Diagnostic("not-utf8", f"{path} is not UTF-8 text", hint=hint)) from None
    layout = _choose_layout(list(_head(text)), path)
    separator, width = layout.header.separator, named_width(layout.header)
    check_size(path, text.end - 1 - layout.last.line, width)

    def records(line: int) -> Iterator[Record]:
        return read_records(text.lines(line), path, separator, line)

    body = Body(layout, width, "line")
    following = next(islice(records(layout.last.line), 1, None), None)
    first = following.line if following else text.end
    line = _add_rows(body, records(first), text.block_end(first)) or text.end
    regular = _regular_blocks(text, line, layout)
    while line < text.end:
        stop = text.block_end(line)
        if body.is_under_way and (pieces := regular.get(line)):
            body.add_pieces(pieces, np.arange(line, stop))
            line = stop
        else:
            line = _add_rows(body, records(line), stop) or text.end
    notes = _doubts(records(first)) if separator == ";" else ()
    return body.contents(lambda line: next(records(line)), notes)


def _add_rows(body: Body, records: Iterator[Record], stop: int) -> int | None:
    """Add those that start before the line `stop`, and give the line of the next."""
    rows, following = [], None
    for record in records:
        if record.line >= stop:
            following = record.line
            break
        rows.append(record)
    body.add_records(rows)
    return following


def _regular_blocks(text: Text, first: int, layout: Layout) -> dict[int, list[Piece] | None]:
    """By their first lines. The end of the file, where summaries stand, is not among them."""
    last = text.end - 2 * LAST_ROWS
    if not (
        spans := [(start, stop) for start, stop in pairwise(text.starts) if first <= start and stop < last]
    ):
        return {}
    from udsr_dsl.data.blocks import read_block

    with ThreadPoolExecutor(_THREADS) as pool:
        blocks = pool.map(lambda span: read_block(text.block(span[0]), span[1] - span[0], layout), spans)
        return {start: pieces for (start, _), pieces in zip(spans, blocks, strict=True)}


def _head(text: Text) -> Iterator[str]:
    size = 0
    for count, line in enumerate(text.lines(1)):
        if size > _HEAD_SIZE and count >= _FEWEST_HEAD_LINES:
            return
        size += len(line)
        yield line


def _choose_layout(head: Sequence[str], name: str) -> Layout:
    """The separator under which a header fits the rows, and the most cells are numbers."""
    whole = "".join(head)
    check_size(
        name, 1, max((len(line.split(mark)) for mark in (*_MARKS, None) for line in head[-1:]), default=0)
    )
    layouts = _layouts(head, name, _marks_in(head))
    if not any(layout.fits and not layout.skipped for layout in layouts):
        # Spaces would lose the empty cells, and split the labels, of a table that a mark divides.
        lowest = max((layout.header.line for layout in layouts if layout.fits), default=0)
        layouts += [layout for layout in _layouts(head, name, [SPACES, GAPS]) if layout.header.line > lowest]
    if fitting := [layout for layout in layouts if layout.fits]:
        return max(fitting, key=lambda layout: (layout.plain, layout.share))
    if not whole.strip("".join(_MARKS) + " \r\n") or not layouts:
        raise DataError(Diagnostic("no-data", f"{name} is empty", hint=NO_DATA_HINT))
    # What is left is a single column, a table without numbers, or a fault to be named in the likeliest terms.
    divided = [
        layout for layout in layouts if layout.header.separator in _MARKS and len(layout.header.cells) > 1
    ]
    candidates = divided or [*_layouts(head, name, [";"]), *layouts]
    return max(candidates, key=lambda layout: (layout.share, len(layout.header.cells) if divided else 0))


def _marks_in(head: Sequence[str]) -> list[str]:
    """A tab beside a comma or semicolon is padding, and bars on one line only are those of `|v|`."""
    unpadded = re.sub(r"\t?([,;])\t?", r"\1", "".join(head))
    has_bars = sum("|" in line for line in head) > 1
    return [mark for mark in _MARKS if mark in unpadded and (mark != "|" or has_bars)]


def _layouts(head: Sequence[str], name: str, separators: Sequence[str]) -> list[Layout]:
    layouts = []
    for separator in separators:
        records: list[Record] = []
        with suppress(DataError):  # an overlong cell, which is reported if this separator is chosen
            records.extend(read_records(head, name, separator, strict=False))
        if records and separator in (SPACES, "\t"):
            _name_row_names(*records)
        if records:
            layouts.append(find_layout(records))
    return layouts


def _name_row_names(header: Record, *rows: Record) -> None:
    """R's `write.table` quotes a name for each row, and leaves no room for it in the header."""
    is_from_r = all(record.text.startswith('"') for record in (header, *rows))
    if is_from_r and {named_width(row) for row in rows} == {len(header.cells) + 1}:
        header.text, header.cells = f'""{header.separator}{header.text}', ["", *header.cells]


def _doubts(records: Iterator[Record]) -> list[str]:
    """Where semicolons divide cells, points often divide thousands."""
    doubtful = []
    for record in islice(records, 1_000):
        for cell in (cell.strip() for cell in record.cells if POINT in cell or COMMA in cell):
            if len(marks := decimal_marks(cell)) == 1:
                return []
            if marks and POINT in cell:
                doubtful.append(f"{cell} on line {record.line}")
    return (
        [f"Points are read as decimal marks, as in {doubtful[0]}; remove any that divide thousands."]
        if doubtful
        else []
    )
