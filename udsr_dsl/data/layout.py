"""Where the table is among the first rows of a file or sheet: titles, the header, a row of units, data."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import islice

import numpy as np

from udsr_dsl.data.cells import ABSENT, Flaw, flaw_of, is_number
from udsr_dsl.data.dates import looks_like_date
from udsr_dsl.data.records import Record
from udsr_dsl.language.binding.header_units import stated_unit

_SAMPLE = 20  # rows that show which columns hold numbers: enough to outvote a few odd ones
_RULE = re.compile(r"[-–—=_:+\s]*")
_BRACKETED = re.compile(r"\(.*\)|\[.*\]")
_CENSORED = re.compile(r"\s*[<>≤≥]\s?[-.,]?\d")
_TITLE_WORDS = re.compile(
    r"(?i)\b(?:measurements|data(?:set)?|results|readings|observations|recordings?|experiment|curves?|series"
    r"|(?:run|trial|test|table) \d+|spectrum|export(?:ed)?|generated|of|the|from|by|for)\b"
)
_NUMBER, _TEXT, _NOTHING = "number", "text", "nothing"


class Layout:
    """The data begin on the line `start`, or below it. `numeric` holds the positions of numeric columns.

    `fits` says that the header was seen to name several columns of the rows below, and `plain` that no other
    reading need be weighed. `share` is that of the numbers among the cells of typical rows, which have
    `width` of them. Rows are `keyed` if they start with a number or a date, as no remark does.
    A table that is `headless` has numbers where its header should be, and `header` is made up.
    """

    def __init__(self, records: Sequence[Record]) -> None:
        """`records` are the first of a file, and at least one."""
        self.plain = _is_plain(*records)
        self._measure(records[1:] if self.plain else records)
        found = 0 if self.plain else self._find_header(records)
        last = self._likeliest_header(records) if found is None else found
        header = records[last]
        data = [record for record in records[last:] if record is header or not record.is_comment]
        if data[1:] and header.is_comment and _is_title(header) and self._is_data(*data[1:3]):
            header, last, data = data[1], records.index(data[1]), data[1:]
        self.headless = not header.is_comment and self._is_data(*data[:2])
        if self.headless:
            width = max(row.width for row in data if len(row.cells) == len(header.cells))
            header = replace(header, cells=[*(f"x{i}" for i in range(1, width)), "y"])
        self.header = header
        self.units: Record | None = None
        for record in () if self.headless else records[:-1][last + 1 : last + 3]:
            if not _is_rule(record):
                if found is None or self.units or not self._is_units(row := _less(record, header)):
                    break
                self.units = row
            last += 1
        self.start = header.line if self.headless else records[last].next_line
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

    def _is_data(self, first: Record, second: Record | None = None) -> bool:
        """Whether a row that stands where the header should is like the one below it."""
        names, below = [cell.strip() for cell in first.cells], (second or first).cells
        flaws = {flaw_of(name) for i, name in enumerate(names) if i in self.numeric and name.lower() != "nan"}
        if not self.numeric or not flaws <= {None, Flaw.INFINITE, *ABSENT} or (flaws and None not in flaws):
            return False
        # A label of another shape may be a name, as in `land,1990,1995`, and pandas leaves the first one out.
        labels = [pair for i, pair in enumerate(zip(names, below, strict=False)) if i not in self.numeric]
        is_alike = all(label_shape(name) == label_shape(cell) for name, cell in labels)
        return is_alike and bool(names[0]) and not counts_up(names, below)

    def _is_units(self, record: Record) -> bool:
        cells = [c.strip() for i, c in enumerate(record.cells) if i in self.numeric and _kind(c) != _NOTHING]
        if len(record.cells) < self.width or any(_kind(cell) == _NUMBER and cell != "1" for cell in cells):
            return False
        units = sum(cell != "1" and bool(_BRACKETED.fullmatch(cell) or stated_unit(cell)) for cell in cells)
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


def _is_title(comment: Record) -> bool:
    """Whether its words, though as many as the columns, read like `pendulum measurements`."""
    text = comment.text.strip(" #%/\r\n")
    has_name = any(len(word) == 1 and word.islower() for word in comment.cells) or "time" in comment.cells
    return bool(_TITLE_WORDS.search(text)) and not has_name and not re.search(r'[,;|\t"_(\[]|  ', text)


def label_shape(cell: str) -> str:
    """The same for `run 9` and `run 10`, for all dates, and for `a` and `b`."""
    text = cell.strip()
    return "0" if looks_like_date(text) or re.fullmatch("[a-zA-Z]", text) else re.sub(r"\d+", "0", text)


def counts_up(names: Sequence[str], below: Sequence[str]) -> bool:
    """Whether the names are 0, 1, 2, as pandas writes, or years or the like over a table with row labels."""

    def step(cells: Sequence[str]) -> int:
        whole = [int(cell) for cell in cells if len(cell) < 10 and cell.strip().isdecimal()]
        steps = set(np.diff(whole).tolist())
        return steps.pop() if len(whole) == len(cells) > 2 and len(steps) == 1 else 0

    start = 0 if names[0] == "0" else 1
    return not (start and is_number(names[0])) and step(names[start:]) > 0 and not step(below[start:])


def _less(row: Record, header: Record) -> Record:
    """In a sheet, a header that has no unit is often merged down over the row of units."""
    above = dict(enumerate(header.cells))
    return replace(row, cells=["" if cell == above.get(i) else cell for i, cell in enumerate(row.cells)])


def _is_rule(record: Record) -> bool:
    """A lone dash is a missing value."""
    return all(map(_RULE.fullmatch, record.cells)) and len("".join(record.cells).strip()) > 1
