"""Cells to float64: which are numbers, which only look like them, and what that makes the column."""

from __future__ import annotations

import math
import re
import unicodedata
from array import array
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum

import numpy as np

from udsr_dsl.errors import Span

_MISSING = re.compile(r"(?i)n/?a|n\.[ad]\.|nd|<na>|nat|null|none|missing|#\S+|[-–—?.]+")
_DIGITS = r"(?:(?:\d{1,3}(?:[.,'’\s]\d{2,3})*[.,'’\s]\d{3}|\d+)(?:[.,]\d*)?|[.,]\d+)"
_NUMBER = rf"[-+−–]?\s?{_DIGITS}(?:[ed][-+−]?\d+|\s?[x×*·]\s?10\S+)?"
_COMMA = re.compile(r"(?i)[-+]?[\d.]*,[\d.,]+(?:e[-+]?\d+)?")
_COMPLEX = re.compile(rf"(?i)\(?(?:{_NUMBER}\s?(?=[-+]))?{_NUMBER}[ij]\)?")
_CALENDAR = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\b|[ap]m$"
_UNIT = rf"(?!{_CALENDAR})(?:[^\W\d_]|°)\S*"
_DECORATED = re.compile(
    rf"(?i)[-+(<>≤≥~≈='$€£¥\s]*{_NUMBER}(?:\s?(?:±|\+/?-|/|\()\s?{_NUMBER})?(?:\s{_UNIT}|[-%‰°$€£¥*)\s]*)"
)
_SUFFIXED = re.compile(rf"(?i){_NUMBER}((?:[^\W\d_]|°)(?:[^\W\d]|[/^·]\d?)*)")
_BLANK_LABELS = frozenset({"", "nan", "NaN", "<NA>", "NaT", "#N/A"})


class Flaw(Enum):
    """Why a cell is not a finite number, and the way out."""

    EMPTY = "is empty", "fill in the value or remove the row"
    MISSING = "marks a missing value", "fill in the value or remove the row"
    INFINITE = "is not finite", "give a value within ±1.8e308 or remove the row"
    COMPLEX = "is complex", "put the real and imaginary parts in columns of their own"
    COMMA = "has a comma in it", "write numbers with a decimal point and no thousands separator: 1234.5"
    DECORATED = "is not a plain number", "write numbers like -1234.5 or 1.2e-3, with any unit in the header"
    TEXT = "is not a number", "correct the cell, or `ignore` the column in the spec if it holds labels"

    def __init__(self, cause: str, hint: str) -> None:
        self.cause, self.hint = cause, hint


_SPELLINGS = (
    (_MISSING, Flaw.MISSING),
    (_COMMA, Flaw.COMMA),
    (_COMPLEX, Flaw.COMPLEX),
    (_DECORATED, Flaw.DECORATED),
)


@dataclass(frozen=True)
class BadCell:
    """`row` counts data rows from 1. Data in memory have no span."""

    row: int
    text: str
    flaw: Flaw
    span: Span | None


def flaw_of(text: str) -> Flaw | None:
    """What is wrong with a stripped cell; None for a finite number."""
    if not text:
        return Flaw.EMPTY
    # float() takes the label 1_2 for twelve.
    if "_" in text:
        return Flaw.TEXT
    try:
        value = float(text)
    except ValueError:
        plain = unicodedata.normalize("NFKC", text)
        return next((flaw for pattern, flaw in _SPELLINGS if pattern.fullmatch(plain)), Flaw.TEXT)
    if math.isfinite(value):
        return None
    return Flaw.MISSING if math.isnan(value) else Flaw.INFINITE


def _label(number: float) -> str:
    return str(int(number)) if number == int(number) else repr(number)


class Column:
    """Gathers a column piece by piece, keeping its numbers, its first bad cell and a tally of the others."""

    def __init__(self, labelled: bool = False) -> None:
        """A `labelled` column also numbers its distinct cells, in `labels`, and keeps each row's number."""
        self.rows = 0
        self.labels: dict[str, int] = {}
        self.codes = array("q") if labelled else None
        self.first_blank: BadCell | None = None
        self.flaws: Counter[Flaw] = Counter()
        self.first_bad: BadCell | None = None
        self._values = array("d")
        self._suffixes: Counter[str] = Counter()

    @property
    def values(self) -> np.ndarray:
        """A copy of the numbers. They are complete only if there is no bad cell."""
        return np.array(self._values)

    @property
    def numeric(self) -> bool:
        """Whether numbers, however written, make up at least half of the cells that hold anything."""
        # One suffix throughout is a unit (300K, 310K); several make labels (1a, 1b).
        with_unit = self._suffixes.total() if len(self._suffixes) == 1 else 0
        labels = self.flaws[Flaw.TEXT] - with_unit
        numbers = self.rows - labels - self.flaws[Flaw.EMPTY] - self.flaws[Flaw.MISSING]
        return numbers >= max(1, labels)

    def _add_labels(self, labels: Sequence[str], locate: Callable[[int], Span] | None) -> None:
        assert self.codes is not None
        self.codes.extend(self.labels.setdefault(label, len(self.labels)) for label in labels)
        if self.first_blank is None and not _BLANK_LABELS.isdisjoint(labels):
            index = next(i for i, label in enumerate(labels) if label in _BLANK_LABELS)
            flaw = Flaw.MISSING if labels[index] else Flaw.EMPTY
            self.first_blank = BadCell(
                self.rows + index + 1, labels[index], flaw, locate(index) if locate else None
            )

    def add_finite(self, values: np.ndarray) -> None:
        if self.codes is not None and len(self.codes) == self.rows:
            self._add_labels([_label(value) for value in values.tolist()], None)
        self._values.frombytes(values.astype(np.float64, copy=False).tobytes())
        self.rows += len(values)

    def add_cells(self, cells: Sequence[str], locate: Callable[[int], Span] | None = None) -> None:
        """`locate` gives the place of the cell at an index. It is called for the first bad cell only."""
        if self.codes is not None:
            self._add_labels([cell.strip() for cell in cells], locate)
        try:
            values = np.fromiter(map(float, map(str.strip, cells)), np.float64, len(cells))
        except ValueError:
            values = None
        if values is not None and np.isfinite(values).all() and "_" not in "".join(cells):
            self.add_finite(values)
            return
        for cell, count in Counter(cells).items():
            text = cell.strip()
            if (flaw := flaw_of(text)) is None:
                continue
            self.flaws[flaw] += count
            if flaw is Flaw.TEXT and (suffixed := _SUFFIXED.fullmatch(text)):
                self._suffixes[suffixed[1]] += count
            if self.first_bad is None:
                index = cells.index(cell)
                self.first_bad = BadCell(self.rows + index + 1, text, flaw, locate(index) if locate else None)
        self.rows += len(cells)
