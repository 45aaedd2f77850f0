"""Where the table is among the first rows of a file or sheet: titles, the header, a row of units, data."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from udsr_dsl.data.cells import ABSENT, flaw_of
from udsr_dsl.data.dates import looks_like_date
from udsr_dsl.data.records import Record
from udsr_dsl.language.binding.headers import spec_unit

_SAMPLE = 20  # rows that show which columns hold numbers
_RULE = re.compile(r"[-–—=_:+\s]*")
_BRACKETED = re.compile(r"\(.*\)|\[.*\]")
_CENSORED = re.compile(r"\s*[<>≤≥]\s?[-.,]?\d")
_NUMBER, _TEXT, _NOTHING = "number", "text", "nothing"


@dataclass(frozen=True)
class Layout:
    """`last` is the last line before the data. `numeric` holds the positions of the columns of numbers.

    `fits` says that the header was seen to name several columns of the rows below, and `plain` that no other
    reading need be weighed. `share` is that of the numbers among the cells of typical rows, which have
    `width` of them. Rows are `keyed` if they start with a number or a date, as no remark does.
    """

    skipped: tuple[int, ...]
    header: Record
    units: Record | None
    last: Record
    numeric: frozenset[int]
    width: int
    fits: bool
    plain: bool
    share: float
    keyed: bool


@lru_cache(maxsize=4_096)
def _kind(cell: str) -> str:
    flaw = flaw_of(cell.strip())
    return _NUMBER if flaw is None else _NOTHING if flaw in ABSENT else _TEXT


def named_width(record: Record) -> int:
    """The number of cells up to the last that holds anything."""
    return next(len(record.cells) - i for i, cell in enumerate(reversed(record.cells)) if cell.strip())


class _Shape:
    """What the rows of data look like, judged by the last that hold numbers."""

    def __init__(self, records: Sequence[Record]) -> None:
        rows: list[list[str]] = []
        for record in (record for record in reversed(records) if not record.is_comment):
            if _NUMBER in (kinds := list(map(_kind, record.cells))):
                rows.append(kinds)
            if len(rows) == _SAMPLE:
                break
        widths: Counter[int] = Counter()
        for kinds in rows:
            widths[len(kinds)] += kinds.count(_NUMBER)
        self.width = max(widths, key=widths.__getitem__, default=0)
        self.widest = max(widths, default=0)
        columns = list(zip(*(kinds for kinds in rows if len(kinds) == self.width), strict=True))
        self.numeric = frozenset(
            i for i, kinds in enumerate(columns) if kinds.count(_NUMBER) >= max(1, kinds.count(_TEXT))
        )
        # Row numbers and labels in the first column may go without a header.
        self._named = [i for i, kinds in enumerate(columns) if i and 2 * kinds.count(_NOTHING) <= len(kinds)]
        self.share = sum(kinds.count(_NUMBER) for kinds in rows) / max(1, sum(map(len, rows)))

    def kinds(self, record: Record) -> set[str]:
        return {_kind(cell) for i, cell in enumerate(record.cells) if i in self.numeric} - {_NOTHING}

    def is_data(self, record: Record) -> bool:
        """A value below the limit of detection, such as `<0.1`, counts as a number."""
        cells = ["0" if _CENSORED.match(cell) else cell for cell in record.cells]
        return not record.is_comment and self.kinds(replace(record, cells=cells)) == {_NUMBER}

    def could_be_header(self, record: Record) -> bool:
        cells = record.cells
        fits = named_width(record) <= self.widest and all(
            i < len(cells) and cells[i].strip() for i in self._named
        )
        return fits and _TEXT in self.kinds(record)

    def is_units(self, record: Record) -> bool:
        cells = [c.strip() for i, c in enumerate(record.cells) if i in self.numeric and _kind(c) != _NOTHING]
        if len(record.cells) < self.width or any(_kind(cell) == _NUMBER and cell != "1" for cell in cells):
            return False
        units = sum(cell != "1" and bool(_BRACKETED.fullmatch(cell) or spec_unit(cell)) for cell in cells)
        return 2 * units >= max(1, len(cells) + ("1" in cells))


def find_layout(records: Sequence[Record]) -> Layout:
    """`records` are the first of a file, and at least one."""
    plain = _is_plain(*records)
    shape = _Shape(records[1:] if plain else records)
    found = 0 if plain else _header(records, shape)
    header = _blamed(records, shape) if found is None else found
    names, last, units = records[header], header, None
    for index in range(header + 1, min(header + 3, len(records) - 1)):
        if _is_rule(records[index]):
            last = index
        elif found is not None and not units and shape.is_units(row := _less(records[index], names)):
            last, units = index, row
        else:
            break
    kept = [record.line for record in (names, units) if record]
    skipped = tuple(record.line for record in records[: last + 1] if record.line not in kept)
    below = next((record for record in records[last + 1 :] if not record.is_comment), names)
    fits = plain or (found is not None and len(below.cells) >= named_width(names) and shape.width > 1)
    keyed = 0 in shape.numeric or looks_like_date(below.cells[0].strip())
    return Layout(
        skipped, names, units, records[last], shape.numeric, shape.width, fits, plain, shape.share, keyed
    )


def _is_plain(header: Record, *rows: Record) -> bool:
    """Whether all rows fit the first, and it names a column of nothing but numbers."""
    width = named_width(header)
    if width < 2 or not rows or not all(named_width(row) <= width <= len(row.cells) for row in rows):
        return False
    named = (i for i, name in enumerate(header.cells) if name.strip())
    return any(all(_kind(row.cells[i]) == _NUMBER for row in rows) for i in named)


def _less(row: Record, header: Record) -> Record:
    """In a sheet, a header that has no unit is often merged down over the row of units."""
    above = dict(enumerate(header.cells))
    return replace(row, cells=["" if cell == above.get(i) else cell for i, cell in enumerate(row.cells)])


def _is_rule(record: Record) -> bool:
    """A lone dash is a missing value."""
    return all(map(_RULE.fullmatch, record.cells)) and len("".join(record.cells).strip()) > 1


def _header(records: Sequence[Record], shape: _Shape) -> int | None:
    """The row that names every column and is nearest above the data."""
    candidates: list[int] = []
    for index, record in enumerate(records):
        if candidates and shape.is_data(record):
            break
        if shape.could_be_header(record) and not _is_rule(record):
            candidates.append(index)
    else:
        return None
    worded = [index for index in candidates if shape.kinds(records[index]) == {_TEXT}]
    if not worded:
        return next((index for index in candidates if not records[index].is_comment), candidates[-1])
    worded = [index for index in worded if not records[index].is_comment] or worded
    header = worded[-1]
    # Of such rows in a run the first is taken, as the others may be units or spoilt data.
    while header - 1 in worded and _continues(records[header - 1], records[header], shape):
        header -= 1
    return header


def _continues(upper: Record, lower: Record, shape: _Shape) -> bool:
    names = [name for cell in upper.cells if (name := cell.strip())]
    touching = lower.line == upper.line + len(upper.text.splitlines())
    return touching and len(set(names)) == len(names) and (not upper.is_comment or shape.is_units(lower))


def _blamed(records: Sequence[Record], shape: _Shape) -> int:
    """The fullest row above the first that holds a number, or else that row."""
    rows = [index for index, record in enumerate(records) if not record.is_comment]
    first = next((index for index in rows if _NUMBER in shape.kinds(records[index])), 0)
    if above := [index for index in rows if index < first]:
        return max(above, key=lambda index: sum(bool(cell.strip()) for cell in records[index].cells))
    # The header may be a comment.
    return first - 1 if first and len(records[first - 1].cells) == len(records[first].cells) else first
