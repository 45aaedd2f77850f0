"""The rows below a header, gathered into columns."""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from itertools import islice

import numpy as np

from udsr_dsl.data.cells import ABSENT, Flaw, flaw_of, is_number
from udsr_dsl.data.column import Column, Marks, Piece, piece_of
from udsr_dsl.data.contents import Contents, numbered
from udsr_dsl.data.dates import looks_like_date
from udsr_dsl.data.layout import Layout, counts_up
from udsr_dsl.data.records import SPACES, Record
from udsr_dsl.data.subtotals import find_subtotals
from udsr_dsl.data.summaries import MOST_SUMMARIES, count_summaries, label_of
from udsr_dsl.errors import DataError, Diagnostic

LAST_ROWS = 2 * MOST_SUMMARIES  # in which summaries are looked for, with rows above them to compare
NO_DATA_HINT = "write a line of column names, then one line for each observation"
_NUMBER_CELL = re.compile(r"[,;|\t][-+.]?\d")  # under any separator
_WORD = re.compile(r"[^\W\d_]{4,}")
_TITLE_HINT = "one line must name every column; put # before any title or remark"


class Body:
    """Takes the first `width` cells of each row. `word` is what the file calls a row."""

    def __init__(self, layout: Layout, width: int, word: str, first_column: int = 1) -> None:
        self._layout, self._word, self._first_column = layout, word, first_column
        self._names = [cell.strip() for cell in layout.header.cells[:width]]
        self._pieces: list[list[Piece]] = [[] for _ in self._names]
        self._lines: list[np.ndarray] = []
        self._skipped = list(layout.skipped)
        self._hashed: list[int] = []
        self._numbers_name = False
        self._footer: list[Record] = []
        self._last: deque[Record] = deque(maxlen=LAST_ROWS)

    def add_records(self, records: Iterable[Record]) -> None:
        if rows := list(filter(self._is_row, records)):
            if not self._lines:
                self._check_names(rows[0])
            columns = islice(zip(*(row.cells for row in rows), strict=False), len(self._names))
            last = [*self._last, *rows[-LAST_ROWS:]]
            self.add_pieces(list(map(piece_of, columns)), np.array([row.line for row in rows]))
            self._last += last

    def add_pieces(self, pieces: Sequence[Piece], lines: np.ndarray) -> None:
        for gathered, piece in zip(self._pieces, pieces, strict=True):
            gathered.append(piece)
        self._lines.append(lines)
        self._last.clear()

    @property
    def is_under_way(self) -> bool:
        """Whether the last thing seen was a row of data."""
        return bool(self._lines) and not self._footer

    def _is_row(self, record: Record) -> bool:
        cells, width = record.cells, len(self._names)
        is_repeat = cells == self._layout.header.cells and self._layout.fits
        is_ragged = len(cells) < width or any(map(str.strip, cells[width:]))
        if is_repeat or (record.is_comment and (is_ragged or not self._only_looks_like_comment(record))):
            self._skipped.append(record.line)
            return False
        if (is_ragged or not any(cells[1:])) and self._is_remark(record, is_ragged):
            self._footer.append(record)
            return False
        if self._footer:
            message = "this line of text stands among the rows"
            hint = "put # before it if it is a remark, or move a second table to a file of its own"
            raise DataError(Diagnostic("ragged-row", message, self._footer[0].span(), hint))
        if is_ragged:
            raise self._ragged(record)
        return True

    def _only_looks_like_comment(self, record: Record) -> bool:
        """A row may begin with a label such as `#1`, or with a missing value such as `###`."""
        cells, numeric = record.cells, self._layout.numeric
        lacks_numbers = numeric and not any(map(is_number, cells))
        if lacks_numbers or not record.text.lstrip().startswith(cells[0].strip()):
            return False
        if 0 in numeric:
            return flaw_of(cells[0].strip()) in ABSENT
        self._hashed.append(record.line)
        return True

    def _is_remark(self, record: Record, is_ragged: bool) -> bool:
        """Words that cannot be a row, such as a source below the table."""
        layout, first = self._layout, record.cells[0].strip()
        if not layout.numeric or flaw_of(first) is not Flaw.TEXT or _NUMBER_CELL.search(record.text):
            return False
        if layout.keyed and len(self._names) > 1:
            return not looks_like_date(first)
        return is_ragged and not any(map(is_number, record.cells))

    def _ragged(self, record: Record) -> DataError:
        count, width = len(record.cells), len(self._names)
        if record.separator.startswith(SPACES):
            hint = "put quotes around a name or label that holds a space, and write NA for a missing value"
        elif count < width:
            hint = "give each row one cell for each column, even if it is empty"
        elif not any(map(is_number, record.cells)):
            hint = _TITLE_HINT
        else:
            hint = "give each column a header"
            if record.separator == ",":
                hint += ", write decimals with a point, and put quotes around text that holds a comma"
        message = f"this row has {count} cell{'s' * (count != 1)}, but the header has {width}"
        related = (("this line is read as the header", self._layout.header.span()),)
        return DataError(Diagnostic("ragged-row", message, record.span(), hint, related))

    def _check_names(self, first: Record) -> None:
        header, names = self._layout.header, self._names
        over_numbers = [name for name, x in zip(names, first.cells, strict=False) if name and is_number(x)]
        self._numbers_name = all(map(is_number, over_numbers or names))
        if self._numbers_name and not counts_up(names, first.cells):
            message = "this line holds numbers, not column names"
            hint = "add a header line above it, such as x,y; if these are the names, put a letter before one"
            raise DataError(Diagnostic("no-header", message, header.span(), hint))
        seen: dict[str, int] = {}
        for index, name in enumerate(names):
            if name and seen.setdefault(name, index) != index:
                message, hint = f"two columns are named {name!r}", "rename or remove one of them"
                earlier = (("the first is here", header.span(seen[name])),)
                raise DataError(Diagnostic("duplicate-header", message, header.span(index), hint, earlier))

    def contents(self, record_at: Callable[[int], Record], notes: Sequence[str] = ()) -> Contents:
        """`record_at` gives the record that starts on a line."""
        header, units = self._layout.header, self._layout.units
        if not self._lines:
            message = "there are no rows below the header"
            raise DataError(Diagnostic("no-data", message, header.span(), NO_DATA_HINT))
        columns, lines = list(map(Column, self._pieces)), np.concatenate(self._lines)
        last, summaries = list(self._last), []
        if len(rows := find_subtotals(columns, lambda row: record_at(int(lines[row])))):
            summaries = [record_at(int(line)) for line in lines[rows]]
            columns, lines = _without(rows, columns, lines)
            last = [record for record in last if record.line in lines[-LAST_ROWS:]]
        if count := count_summaries(last, columns):
            summaries += last[-count:]
            columns, lines = _without(slice(-count, None), columns, lines)
        if summaries:
            notes = (f"Skipped as summaries of the rows above: {self._named_rows(summaries)}.", *notes)
        positions = {name: index for index, name in enumerate(self._names) if name}
        nameless = [i for i, name in enumerate(self._names) if not name and not _is_index(i, columns[i])]
        for index in (index for index in nameless if columns[index].numeric):
            message = f"column {index + self._first_column} holds values but has no header"
            raise DataError(Diagnostic("no-header", message, header.span(index), _TITLE_HINT))
        worded = [index + self._first_column for index in nameless if any(columns[index].counts)]
        return Contents(
            {name: columns[index] for name, index in positions.items()},
            self._word,
            lines,
            lambda row, name: record_at(int(lines[row])).span(positions[name]),
            dict(zip(self._names, map(str.strip, units.cells), strict=False)) if units else {},
            (*self._notes(len(lines), worded), *notes),
            {f"x{len(self._names)}": "y"} if self._layout.headless else {},
        )

    def _named_rows(self, rows: Sequence[Record]) -> str:
        labels = [*dict.fromkeys(repr(label) for row in rows if (label := label_of(row)))][:MOST_SUMMARIES]
        lines = numbered(self._word, sorted(row.line for row in rows))
        return lines + f" ({', '.join(labels)})" * bool(labels)

    def _notes(self, rows: int, nameless: Sequence[int]) -> Iterable[str]:
        if skipped := sorted([*self._skipped, *(record.line for record in self._footer)]):
            yield f"Skipped as titles or comments: {numbered(self._word, skipped)}."
        header, names = self._layout.header, self._names
        if self._layout.headless:
            listed = ", ".join(names if len(names) < 5 else [names[0], "...", *names[-2:]])
            yield f"There is no header: {self._word} {header.line} is data, and the columns are {listed}."
        elif header.is_comment and header.separator == SPACES and all(map(_WORD.fullmatch, names)):
            yield f"Read as the header, though it may be a title: the comment on line {header.line}."
        if self._numbers_name:
            yield f"Read as the header, as its numbers count up: {self._word} {header.line}."
        if units := self._layout.units:
            yield f"Skipped as units, which count only if the spec states them: {self._word} {units.line}."
        if 0 < len(self._hashed) < rows:
            yield f"Read as data, since the first column holds labels: {numbered(self._word, self._hashed)}."
        if nameless:
            yield f"Skipped as text under no header: {numbered('column', nameless)}."


def _without(
    rows: np.ndarray | slice, columns: list[Column], lines: np.ndarray
) -> tuple[list[Column], np.ndarray]:
    kept = np.ones(len(lines), bool)
    kept[rows] = False
    return [column.only(kept) for column in columns], lines[kept]


def _is_index(position: int, column: Column) -> bool:
    """Row numbers and labels in the first column may go without a header; measurements may not."""
    return position == 0 and not (column.numeric and (column.numbers(Marks())[0] % 1).any())
