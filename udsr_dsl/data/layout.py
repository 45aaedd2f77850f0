"""Where the table is among the first rows of a file or sheet: titles, the header, a row of units, data."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import islice

from udsr_dsl.data.cells import ABSENT, flaw_of
from udsr_dsl.data.dates import looks_like_date
from udsr_dsl.data.records import Record
from udsr_dsl.language.binding.headers import spec_unit

_SAMPLE = 20  # rows that show which columns hold numbers: enough to outvote a few odd ones
_RULE = re.compile(r"[-–—=_:+\s]*")
_BRACKETED = re.compile(r"\(.*\)|\[.*\]")
_CENSORED = re.compile(r"\s*[<>≤≥]\s?[-.,]?\d")
_NUMBER, _TEXT, _NOTHING = "number", "text", "nothing"


class Layout:
    """`last` is the last line before the data. `numeric` holds the positions of the columns of numbers.

    `fits` says that the header was seen to name several columns of the rows below, and `plain` that no other
    reading need be weighed. `share` is that of the numbers among the cells of typical rows, which have
    `width` of them. Rows are `keyed` if they start with a number or a date, as no remark does.
    """

    def __init__(self, records: Sequence[Record]) -> None:
        """`records` are the first of a file, and at least one."""
        self.plain = _is_plain(*records)
        self._measure(records[1:] if self.plain else records)
        found = 0 if self.plain else self._find_header(records)
        last = self._likeliest_header(records) if found is None else found
        self.header = header = records[last]
        self.units: Record | None = None
        for record in records[:-1][last + 1 : last + 3]:
            if not _is_rule(record):
                if found is None or self.units or not self._is_units(row := _less(record, header)):
                    break
                self.units = row
            last += 1
        self.last = records[last]
        kept = [record.line for record in (header, self.units) if record]
        self.skipped = [record.line for record in records[: last + 1] if record.line not in kept]
        below = next((record for record in records[last + 1 :] if not record.is_comment), header)
        self.fits = self.plain or (found is not None and len(below.cells) >= header.width and self.width > 1)
        self.keyed = 0 in self.numeric or looks_like_date(below.cells[0].strip())

    def _measure(self, records: Sequence[Record]) -> None:
        """What the rows of data look like, judged by the last that hold numbers."""
        upwards = (list(map(_kind, record.cells)) for record in reversed(records) if not record.is_comment)
        rows = list(islice((kinds for kinds in upwards if _NUMBER in kinds), _SAMPLE))
        widths = Counter(len(kinds) for kinds in rows for kind in kinds if kind == _NUMBER)
        self.width: int = max(widths, key=widths.__getitem__, default=0)
        self._widest = max(widths, default=0)
        self.share = widths.total() / max(1, sum(map(len, rows)))
        columns = list(map(Counter, zip(*(row for row in rows if len(row) == self.width), strict=True)))
        self.numeric: set[int] = {i for i, n in enumerate(columns) if n[_NUMBER] >= max(1, n[_TEXT])}
        # Row numbers and labels in the first column may go without a header.
        self._named = [i for i, n in enumerate(columns) if i and 2 * n[_NOTHING] <= n.total()]

    def _kinds(self, cells: Iterable[str]) -> set[str]:
        """What a row holds in the columns of numbers."""
        return {_kind(cell) for i, cell in enumerate(cells) if i in self.numeric} - {_NOTHING}

    def _is_units(self, record: Record) -> bool:
        cells = [c.strip() for i, c in enumerate(record.cells) if i in self.numeric and _kind(c) != _NOTHING]
        if len(record.cells) < self.width or any(_kind(cell) == _NUMBER and cell != "1" for cell in cells):
            return False
        units = sum(cell != "1" and bool(_BRACKETED.fullmatch(cell) or spec_unit(cell)) for cell in cells)
        return 2 * units >= max(1, len(cells) + ("1" in cells))

    def _find_header(self, records: Sequence[Record]) -> int | None:
        """The row that names every column and is nearest above the data."""
        candidates: list[int] = []
        for index, record in enumerate(records):
            cells = record.cells
            # A value below the limit of detection, such as `<0.1`, counts as a number.
            uncensored = ("0" if _CENSORED.match(cell) else cell for cell in cells)
            if candidates and not record.is_comment and self._kinds(uncensored) == {_NUMBER}:
                break
            names_all = all(i < len(cells) and cells[i].strip() for i in self._named)
            could_be_header = names_all and record.width <= self._widest and _TEXT in self._kinds(cells)
            if could_be_header and not _is_rule(record):
                candidates.append(index)
        else:
            return None
        worded = [index for index in candidates if self._kinds(records[index].cells) == {_TEXT}]
        if not worded:
            return next((index for index in candidates if not records[index].is_comment), candidates[-1])
        worded = [index for index in worded if not records[index].is_comment] or worded
        header = worded[-1]
        # Of such rows in a run the first is taken, as the others may be units or spoilt data.
        while header - 1 in worded and self._continues(records[header - 1], records[header]):
            header -= 1
        return header

    def _continues(self, upper: Record, lower: Record) -> bool:
        names = [name for cell in upper.cells if (name := cell.strip())]
        touching = lower.line == upper.line + len(upper.text.splitlines())
        return touching and len(set(names)) == len(names) and (not upper.is_comment or self._is_units(lower))

    def _likeliest_header(self, records: Sequence[Record]) -> int:
        """Where none fits: the fullest row above the first that holds a number, or else that row."""
        rows = [index for index, record in enumerate(records) if not record.is_comment]
        first = next((index for index in rows if _NUMBER in self._kinds(records[index].cells)), 0)
        if above := [index for index in rows if index < first]:
            return max(above, key=lambda index: sum(bool(cell.strip()) for cell in records[index].cells))
        # The header may be a comment.
        return first - 1 if first and len(records[first - 1].cells) == len(records[first].cells) else first


@lru_cache(maxsize=4_096)
def _kind(cell: str) -> str:
    flaw = flaw_of(cell.strip())
    return _NUMBER if flaw is None else _NOTHING if flaw in ABSENT else _TEXT


def _is_plain(header: Record, *rows: Record) -> bool:
    """Whether all rows fit the first, and it names a column of nothing but numbers."""
    width = header.width
    if width < 2 or not rows or not all(row.width <= width <= len(row.cells) for row in rows):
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
