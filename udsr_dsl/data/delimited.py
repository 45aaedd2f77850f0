"""A text file to named columns: finding what divides its cells, then reading it block by block."""

from __future__ import annotations

import bz2
import gzip
import io
import lzma
import os
import re
import zlib
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import accumulate, chain, islice, pairwise
from typing import Any

import numpy as np

from udsr_dsl.data.body import LAST_ROWS, NO_DATA_HINT, Body
from udsr_dsl.data.cells import COMMA, POINT, decimal_marks
from udsr_dsl.data.column import Piece
from udsr_dsl.data.contents import Contents, check_size, too_large
from udsr_dsl.data.layout import Layout
from udsr_dsl.data.records import GAPS, SPACES, Record, read_records
from udsr_dsl.errors import DataError, Diagnostic
from udsr_dsl.language.limits import MAX_FILE_BYTES, MAX_LINE

BLOCK = 1 << 18  # characters: enough to repay a call of Arrow, few enough to read row by row if one is odd
_THREADS = 3  # Arrow parses without the GIL; each thread holds copies of its block
_HEAD_SIZE, _FEWEST_HEAD_LINES = 1 << 16, 8  # the head is split once for each separator, so it is short
_DOUBTED_ROWS = 1_000  # looked at one by one for a cell that shows the decimal mark
_OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_ENCODINGS = "name its encoding, as in `--encoding cp1252` for Windows' Western text or `--encoding utf-16`"
_FIRST_CHARACTERS = 100  # among which text never has a NUL
_SEPARATORS = ("\t", ";", ",", "|")


def read_file(path: str, encoding: str | None = None) -> Contents:
    try:
        blocks = list(_read_blocks(path, encoding or "utf-8"))
    except UnicodeError:
        raise _undecodable(path, encoding) from None
    except LookupError:
        raise DataError(Diagnostic("bad-option", f"unknown encoding {encoding!r}", hint=_ENCODINGS)) from None
    except (EOFError, zlib.error, lzma.LZMAError) as error:
        raise DataError(Diagnostic("unreadable", f"cannot read {path}: {error}")) from None
    if blocks and "\0" in blocks[0][:_FIRST_CHARACTERS]:
        raise _undecodable(path, encoding)
    starts = list(accumulate(map(_count_lines, blocks), initial=1))  # and the line after the last
    end = starts[-1]
    check_size(path, end - 2, 1)

    def lines(first: int) -> Iterator[str]:
        index = bisect_right(starts, first) - 1
        rest = chain.from_iterable(io.StringIO(block, newline="") for block in blocks[index:])
        return islice(rest, first - starts[index], None)

    def records(first: int) -> Iterator[Record]:
        return read_records(lines(first), path, layout.header.separator, first)

    layout = _choose_layout(list(_head(lines(1))), path)
    check_size(path, end - layout.start, layout.header.width)
    body = Body(layout, layout.header.width, "line")
    line = first = next((record.line for record in records(layout.start)), end)
    # The first rows are held against the header, and summaries stand among the last.
    inner = {
        range(start, stop): block
        for (start, stop), block in zip(pairwise(starts), blocks, strict=True)
        if first < start and stop < end - 2 * LAST_ROWS
    }
    regular = _read_regular(inner, layout) if inner else {}
    while line < end:
        stop = starts[bisect_right(starts, line)]
        if body.is_under_way and (pieces := regular.get(range(line, stop))):
            body.add_pieces(pieces, np.arange(line, stop))
            line = stop
        else:
            rows, following = _split_at(stop, records(line))
            body.add_records(rows)
            line = following or end
    notes = _doubts(records(first)) if layout.header.separator == ";" else ()
    return body.contents(lambda line: next(records(line)), notes)


def _undecodable(path: str, encoding: str | None) -> DataError:
    hint = f'{_ENCODINGS}. Or save it as UTF-8 ("CSV UTF-8"), or give a workbook its ending, such as .xlsx'
    return DataError(Diagnostic("not-utf8", f"{path} is not {encoding or 'UTF-8'} text", hint=hint))


def _split_at(stop: int, records: Iterable[Record]) -> tuple[list[Record], int | None]:
    """The records that start before the line `stop`, and the line of the next."""
    rows: list[Record] = []
    for record in records:
        if record.line >= stop:
            return rows, record.line
        rows.append(record)
    return rows, None


def _read_blocks(path: str, encoding: str) -> Iterator[str]:
    """The text in stretches of whole lines. Its size is counted as well, since a pipe states none."""
    size, opener = 0, _OPENERS.get(os.path.splitext(path)[1].lower(), open)
    with opener(path, "rt", encoding=encoding, newline="") as file:
        while max(size, os.fstat(file.fileno()).st_size) <= MAX_FILE_BYTES:
            if not (text := file.read(BLOCK)):
                return
            if len(rest := file.readline(MAX_LINE)) == MAX_LINE:
                raise too_large(f"{path} has a line of more than {MAX_LINE:,} characters")
            if block := (text if size else text.removeprefix("\ufeff")) + rest:
                yield block
            size += len(text) + len(rest)
    raise too_large(f"{path} has more than {MAX_FILE_BYTES:,} bytes")


def _count_lines(text: str) -> int:
    returns = text.count("\r") - text.count("\r\n") if "\r" in text else 0
    return text.count("\n") + returns + (text[-1] not in "\r\n")


def _read_regular(blocks: dict[range, str], layout: Layout) -> dict[range, list[Piece] | None]:
    from udsr_dsl.data.blocks import read_block

    with ThreadPoolExecutor(_THREADS) as pool:
        pieces = pool.map(lambda lines: read_block(blocks[lines], len(lines), layout), blocks)
        return dict(zip(blocks, pieces, strict=True))


def _head(lines: Iterable[str]) -> Iterator[str]:
    size = 0
    for count, line in enumerate(lines):
        if size > _HEAD_SIZE and count >= _FEWEST_HEAD_LINES:
            return
        size += len(line)
        yield line


def _choose_layout(head: Sequence[str], name: str) -> Layout:
    """The separator under which a header fits the rows, and the most cells are numbers."""
    for line in head[-1:]:
        check_size(name, 1, max(len(line.split(separator)) for separator in (*_SEPARATORS, None)))
    # A tab beside a comma or semicolon is padding, and bars on one line only are those of `|v|`.
    text, has_bars = re.sub(r"\t?([,;])\t?", r"\1", "".join(head)), sum("|" in line for line in head) > 1
    layouts = [*_layouts(head, name, [s for s in _SEPARATORS if s in text and (s != "|" or has_bars)])]
    if not any(layout.fits and not (layout.skipped or layout.headless) for layout in layouts):
        # Spaces would lose the empty cells, and split the labels, of a table that a mark divides.
        lowest = max(
            (layout.header.line for layout in layouts if layout.fits and not layout.headless), default=0
        )
        layouts += [layout for layout in _layouts(head, name, [SPACES, GAPS]) if layout.header.line > lowest]
    if fitting := [layout for layout in layouts if layout.fits]:
        return max(fitting, key=lambda layout: (layout.plain, layout.share))
    if not text.strip("".join(_SEPARATORS) + " \r\n") or not layouts:
        raise DataError(Diagnostic("no-data", f"{name} is empty", hint=NO_DATA_HINT))
    # What is left is a single column, a table without numbers, or a fault to be named in the likeliest terms.
    if divided := [one for one in layouts if one.header.separator in _SEPARATORS and one.header.cells[1:]]:
        return max(divided, key=lambda layout: (layout.share, len(layout.header.cells)))
    return max([*_layouts(head, name, [";"]), *layouts], key=lambda layout: layout.share)


def _layouts(head: Sequence[str], name: str, separators: Sequence[str]) -> Iterator[Layout]:
    for separator in separators:
        records: list[Record] = []
        with suppress(DataError):  # an overlong cell, which is reported if this separator is chosen
            records.extend(read_records(head, name, separator, strict=False))
        if not records:
            continue
        # R's `write.table` quotes a name for each row, and leaves no room for it in the header.
        header, *rows = records
        is_from_r = separator in (SPACES, "\t") and all(record.text.startswith('"') for record in records)
        if is_from_r and {row.width for row in rows} == {len(header.cells) + 1}:
            header.text, header.cells = f'""{separator}{header.text}', ["", *header.cells]
        yield Layout(records)


def _doubts(records: Iterator[Record]) -> list[str]:
    """Where semicolons divide cells, points often divide thousands."""
    notes = []
    for record in islice(records, _DOUBTED_ROWS):
        for cell in (cell.strip() for cell in record.cells if POINT in cell or COMMA in cell):
            if len(marks := decimal_marks(cell)) == 1:
                return []
            if marks and POINT in cell:
                where = f"as in {cell} on line {record.line}"
                notes.append(f"Points are read as decimal marks, {where}; remove any that divide thousands.")
    return notes[:1]
