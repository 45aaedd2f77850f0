"""One cell of text: the number that it spells, or why it spells none."""

from __future__ import annotations

import math
import re
import unicodedata
from enum import Enum

POINT, COMMA = ".", ","
OTHER_MARK = {POINT: COMMA, COMMA: POINT}
MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\b"
# Those of `_MISSING` that are looked up rather than matched, for speed.
USUAL_MISSING = ("", "NA", "na", "N/A", "n/a", "#N/A", "NULL", "null", "None", "-", "--", "?", ".")

_ASCII = str.maketrans({"−": "-", "–": "-"} | {chr(c): chr(c - 0xFEE0) for c in range(0xFF01, 0xFF5F)})
_WRITTEN = {
    mark: re.compile(
        rf"(?i)(?P<sign>[-+]?)(?:(?P<grouped>[1-9]\d?\d?(?P<by>[{other}'’\s])\d{{3}}(?:(?P=by)\d{{3}})*)"
        rf"|(?P<whole>\d+)|(?=[{mark}]))(?:[{mark}](?P<part>\d+))?"
        r"(?(grouped)|(?:(?:e|d(?=[-+])|\s?[x×*·]\s?10\^)(?P<power>[-+]?\d+))?)"
    )
    for mark, other in OTHER_MARK.items()
}

_MISSING = re.compile(r"(?i)n/?a|n\.[ad]\.|nd|<na>|nat|null|none|missing|#[^-+.\d\s#]\S*|##+|//+|[-–—?.]+")
_DIGITS = r"(?:(?:\d{1,3}(?:[.,'’\s]\d{2,3})*[.,'’\s]\d{3}|\d+)(?:[.,]\d*)?|[.,]\d+)"
_NUMBER = rf"[-+−–]?\s?{_DIGITS}(?:[ed][-+−]?\d+|\s?[x×*·]\s?10\S+)?"
_COMMA = re.compile(r"(?i)[-+]?[\d.]*,[\d.,]+(?:e[-+]?\d+)?")
_COMPLEX = re.compile(rf"(?i)\(?(?:{_NUMBER}\s?(?=[-+]))?{_NUMBER}[ij]\)?")
_SIGNED = re.compile(rf"\({_DIGITS}\)|{_DIGITS}-")
_UNIT = rf"(?!{MONTH}|[ap]m$)(?:[^\W\d_]|°)\S*"
_DECORATED = re.compile(
    rf"(?i)[-+(<>≤≥~≈='$€£¥\s]*{_NUMBER}(?:\s?(?:±|\+/?-|/|\()\s?{_NUMBER})?(?:\s{_UNIT}|[-%‰°$€£¥*)\s]*)"
)
_SUFFIXED = re.compile(rf"(?i){_NUMBER}((?:[^\W\d_]|°)(?:[^\W\d]|[/^·]\d?)*)")
UNCOMPUTED = "the formula in "  # and the name of a cell: what a sheet's reader gives for it
_LONGEST_NUMBER = 100  # for the patterns above, which backtrack


class Flaw(Enum):
    """Why a cell is not a finite number or a date, and the way out."""

    EMPTY = "is empty", "fill in the value or remove the row"
    MISSING = "marks a missing value", "fill in the value or remove the row"
    INFINITE = "is not finite", "give a value within ±1.8e308, or empty the cell if the value is unknown"
    COMPLEX = "is complex", "put the real and imaginary parts in columns of their own"
    MARK = "has a point or comma that does not fit the column", "write all its numbers in one way: 1234.5"
    THOUSANDS = (
        "may have a decimal mark or a thousands separator",
        "remove the separators from thousands, as in 1234, or write decimals with four places, as in 1,2340",
    )
    SIGN = "may be negative or only marked", "write a negative number as -1.5, and a positive one as 1.5"
    DECORATED = "is not a plain number", "write numbers like -1234.5 or 1.2e-3, with any unit in the header"
    TEXT = (
        "is not a number",
        "correct the cell, empty it if the value is unknown, or `ignore` the column if it holds labels",
    )
    FORMULA = "has never been computed", "open the workbook in a spreadsheet, and save it again"
    DATE = "is a date", "only kernels take dates: add a column of the time elapsed, such as days"
    NO_DATE = "is not a date like the others", "write dates as 2024-01-31 or 2024-01-31 14:30:00"
    DAY_OR_MONTH = "may have the day or the month first", "write the column's dates as 2024-01-31"
    CENTURY = "has no year of four digits", "write the column's dates as 2024-01-31"
    ZONE = "has no time zone, though other cells have one", "give all an offset such as +01:00, or none"

    def __init__(self, cause: str, hint: str) -> None:
        self.cause, self.hint = cause, hint


ABSENT = (Flaw.EMPTY, Flaw.MISSING)
_SPELLINGS = (
    (_MISSING, Flaw.MISSING),
    (re.compile(rf"{UNCOMPUTED}[A-Z]+\d+"), Flaw.FORMULA),
    (_COMMA, Flaw.MARK),
    (_COMPLEX, Flaw.COMPLEX),
    (_SIGNED, Flaw.SIGN),
    (_DECORATED, Flaw.DECORATED),
)


def number_in(text: str, mark: str) -> float | None:
    """The value of a stripped cell whose decimal mark is `mark`. The other mark may divide thousands."""
    # float() takes the label 1_2 for twelve.
    if "_" not in text and (mark == POINT or POINT not in text):
        try:
            return float(text)
        except ValueError:
            pass
    if not (match := _WRITTEN[mark].fullmatch(text.translate(_ASCII))):
        return None
    whole = match["grouped"].replace(match["by"], "") if match["grouped"] else match["whole"] or "0"
    return float(f"{match['sign']}{whole}.{match['part'] or 0}e{match['power'] or 0}")


def decimal_marks(text: str) -> list[str]:
    """The decimal marks with which a cell is a number: both for `12` and `1.234`, one for `1.5`."""
    return [mark for mark in OTHER_MARK if number_in(text, mark) is not None]


def flaw_of(text: str) -> Flaw | None:
    """What is wrong with a stripped cell; None for a finite number, with either decimal mark."""
    if not text:
        return Flaw.EMPTY
    if (value := number_in(text, POINT)) is not None or (value := number_in(text, COMMA)) is not None:
        return None if math.isfinite(value) else Flaw.MISSING if math.isnan(value) else Flaw.INFINITE
    if "_" in text or len(text) > _LONGEST_NUMBER:
        return Flaw.TEXT
    plain = unicodedata.normalize("NFKC", text)
    return next((flaw for pattern, flaw in _SPELLINGS if pattern.fullmatch(plain)), Flaw.TEXT)


def is_number(cell: str) -> bool:
    return flaw_of(cell.strip()) is None


def suffix_of(text: str) -> str | None:
    """The letters after a number, as in `300K`."""
    return match[1] if len(text) <= _LONGEST_NUMBER and (match := _SUFFIXED.fullmatch(text)) else None
