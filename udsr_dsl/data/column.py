"""A column of cells, read on demand as numbers, dates or labels."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import compress, islice
from typing import NamedTuple
from unicodedata import normalize

import numpy as np

from udsr_dsl.data.cells import (
    ABSENT,
    COMMA,
    OTHER_MARK,
    POINT,
    USUAL_MISSING,
    Flaw,
    decimal_marks,
    flaw_of,
    number_in,
    suffix_of,
)
from udsr_dsl.data.dates import looks_like_date, read_days

_AS_NAN = dict.fromkeys(USUAL_MISSING, "nan")
_BLANK_LABELS = frozenset({"", "nan", "NaN", "<NA>", "NaT", "#N/A"})
_ADDRESS = re.compile(r"\d{1,3}(?:\.[12]\d\d){3}")  # 192.168.100.101 shows nothing about thousands
PIECE_ROWS = 10_000  # of a sheet or an array: as many cells as are Python strings at once
# Cells that are not plain numbers are judged one by one, which is slow, so only this many are:
_SAMPLED_PIECES, _SAMPLED_CELLS = 10, 500  # to decide the kind of a column
_WITNESSES = 100  # to decide its decimal mark
MOST_FLAWS = 1_000  # to count its bad cells

# Values with NaN where a cell is missing or flawed, and the flaws of the latter by row.
Reading = tuple[np.ndarray, dict[int, Flaw]]


class Piece(NamedTuple):
    """Consecutive cells. There are `values` if each is missing (NaN), or a plain number with this `mark`.

    Numbers that were never text have no mark.
    """

    rows: int
    cells: Callable[[], Sequence[str]]
    values: np.ndarray | None
    mark: str | None = POINT


def piece_of(cells: Sequence[str], recall: Callable[[], Sequence[str]] | None = None) -> Piece:
    """`recall` gives the cells again. Without it they are kept, in less room than Python's strings take."""
    recall = recall or np.array(cells, np.dtypes.StringDType()).tolist
    try:
        values = np.fromiter((float(_AS_NAN.get(cell, cell)) for cell in cells), np.float64, len(cells))
    except ValueError:
        return Piece(len(cells), recall, None)
    return Piece(len(cells), recall, None if np.isinf(values).any() or "_" in "".join(cells) else values)


class Marks(NamedTuple):
    """The marks that some cells show, beyond doubt, to be `decimal` or to divide `thousands`."""

    decimal: frozenset[str] = frozenset()
    thousands: frozenset[str] = frozenset()


def shared_marks(columns: Iterable[Column]) -> Marks:
    """What the columns of one file say about a cell such as `1.234` in any of them."""
    numeric = [column for column in columns if column.numeric]
    if all(column.is_plain for column in numeric):
        return Marks()
    decimal, thousands = zip(*(column.marks for column in numeric), strict=True)
    return Marks(frozenset().union(*decimal), frozenset().union(*thousands))


class Column:
    def __init__(self, pieces: Sequence[Piece]) -> None:
        self._pieces = pieces
        self.rows = sum(piece.rows for piece in pieces)

    def cell(self, row: int) -> str:
        for piece in self._pieces:
            if row < piece.rows:
                break
            row -= piece.rows
        return piece.cells()[row].strip()

    def only(self, kept: np.ndarray) -> Column:
        """The rows of a mask."""
        masks = np.split(kept, np.cumsum([piece.rows for piece in self._pieces[:-1]], dtype=int))
        parts = [(piece, mask) for piece, mask in zip(self._pieces, masks, strict=True) if mask.any()]
        return Column([p if mask.all() else piece_of([*compress(p.cells(), mask)]) for p, mask in parts])

    @property
    def has_words(self) -> bool:
        """Whether some cell may be other than a plain number."""
        return any(piece.values is None for piece in self._pieces)

    @property
    def is_plain(self) -> bool:
        return all(piece.values is not None and piece.mark != COMMA for piece in self._pieces)

    @cached_property
    def _others(self) -> Counter[str]:
        """An even sample of the cells in pieces without values, each with the count that it stands for."""
        pieces = [piece for piece in self._pieces if piece.values is None]
        sample: Counter[str] = Counter()
        stride = 1 + len(pieces) // _SAMPLED_PIECES
        for piece in pieces[::stride]:
            filled = list(filter(None, piece.cells()))
            step = 1 + len(filled) // _SAMPLED_CELLS
            for cell in filled[::step]:
                sample[cell.strip()] += step * stride
        return sample

    @cached_property
    def counts(self) -> tuple[int, int]:
        """How many cells are numbers, however written, and how many are text: estimates, if many."""
        numbers = sum(int(np.isfinite(p.values).sum()) for p in self._pieces if p.values is not None)
        suffixes: Counter[str | None] = Counter()
        for text, count in self._others.items():
            if (flaw := flaw_of(text)) is Flaw.TEXT:
                suffixes[suffix_of(text)] += count
            elif flaw not in ABSENT:
                numbers += count
        texts = suffixes.pop(None, 0)
        # One suffix throughout is a unit (300K, 310K); several make labels (1a, 1b).
        if len(suffixes) == 1:
            return numbers + suffixes.total(), texts
        return numbers, texts + suffixes.total()

    @property
    def numeric(self) -> bool:
        """Whether numbers make up at least half of the cells that hold anything."""
        numbers, texts = self.counts
        return numbers >= max(1, texts)

    @cached_property
    def is_date(self) -> bool:
        dates = sum(count for text, count in self._others.items() if looks_like_date(text))
        return not self.numeric and 2 * dates >= max(1, sum(self.counts))

    @cached_property
    def marks(self) -> Marks:
        """The decimal mark is that of most of the first cells that admit only one."""
        witnesses = list(islice(self._witnesses(), _WITNESSES))
        votes = Counter(mark for _, mark in witnesses)
        thousands = frozenset(OTHER_MARK[mark] for text, mark in witnesses if OTHER_MARK[mark] in text)
        return Marks(frozenset(mark for mark, _ in votes.most_common(1)), thousands)

    def _witnesses(self) -> Iterator[tuple[str, str]]:
        for piece in (piece for piece in self._pieces if piece.mark):
            for cell in (cell.strip() for cell in piece.cells() if POINT in cell or COMMA in cell):
                if len(marks := decimal_marks(cell)) == 1 and not _ADDRESS.fullmatch(cell):
                    yield cell, marks[0]

    def numbers(self, shared: Marks) -> Reading:
        """A mark is taken to divide thousands only if some cell, such as `1,234.5`, shows that it does."""
        if self.is_plain and COMMA not in shared.decimal:
            mark = POINT
        elif self.marks.decimal:
            (mark,) = self.marks.decimal
        else:
            mark = COMMA if shared.decimal == {COMMA} or POINT in shared.thousands else POINT
        parts: list[np.ndarray] = []
        flaws: dict[int, Flaw] = {}
        doubts: dict[int, Flaw] = {}
        start, grouped = 0, OTHER_MARK[mark] in shared.thousands
        for piece in self._pieces:
            values = piece.values if piece.mark in (mark, None) else None
            if values is None:
                values = np.full(piece.rows, np.nan)
                for row, text in enumerate(map(str.strip, piece.cells() if len(flaws) < MOST_FLAWS else ())):
                    if (value := number_in(text, mark)) is not None and math.isfinite(value):
                        values[row] = value
                        if not grouped and OTHER_MARK[mark] in text:
                            doubts[start + row] = Flaw.THOUSANDS
                            grouped = len(decimal_marks(text)) == 1
                    elif (flaw := flaw_of(text)) not in ABSENT:
                        flaws[start + row] = flaw or Flaw.MARK
            parts.append(values)
            start += piece.rows
        return np.concatenate(parts), flaws if grouped else flaws | doubts

    def days(self) -> Reading:
        texts, codes = self.labels()
        days, flaws = read_days(texts)
        rows = np.flatnonzero(np.isin(codes, list(flaws)))
        return np.append(days, np.nan)[codes], {int(row): flaws[codes[row]] for row in rows}

    def labels(self) -> tuple[tuple[str, ...], np.ndarray]:
        """The distinct cells in order of appearance, and each row's position among them: -1 for a blank.

        Cells that look alike, but for the kind of a space or the form of an accent, are the first of them.
        """
        positions = dict.fromkeys(_BLANK_LABELS, -1)
        texts = (cell.strip() for piece in self._pieces for cell in piece.cells())
        codes = (positions.setdefault(text, len(positions) - len(_BLANK_LABELS)) for text in texts)
        found = np.fromiter(codes, np.int64, self.rows)
        distinct: dict[str, tuple[int, str]] = {}
        merged = [
            distinct.setdefault(normalize("NFC", text).replace("\xa0", " "), (len(distinct), text))[0]
            for text in islice(positions, len(_BLANK_LABELS), None)
        ]
        return tuple(text for _, text in distinct.values()), np.array([*merged, -1])[found]
