"""Rows at the end of a table that sum up the others, known by their values."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import cache

import numpy as np

from udsr_dsl.data.cells import COMMA, POINT, Flaw, flaw_of
from udsr_dsl.data.column import Column, shared_marks
from udsr_dsl.data.layout import label_shape
from udsr_dsl.data.records import Record
from udsr_dsl.errors import DataError, Diagnostic

MOST_SUMMARIES = 15  # rows: room for all that a spreadsheet's "descriptive statistics" gives
MEAN_AND_SUM = slice(5, 7)  # of `statistics_of`
_FEWEST_ROWS = 2  # that have a summary
_FEWEST_UNMARKED = 4  # that have one without a clear label: 3 is the sum of 1 and 2 by chance
_ROUNDING_SHARE = 0.05  # of a value: digits coarser than this would match by chance
_SUMMARY = re.compile(r"(?i)(?:grand )?(?:totals?|sum|mean|average):?")
STATISTIC = re.compile(
    r"(?i)(?:avg|sd|sem?|st(?:d|andard)?\.? ?(?:dev|err)\w*|std|min|max|median|n|count)[.:]?"
)
_PLACES = re.compile(rf"(?i)(?:[{POINT}{COMMA}](\d*))?(?:e([-+]?\d{{1,3}}))?$")


def count_summaries(last: Sequence[Record], columns: Sequence[Column]) -> int:
    """How many of the `last` rows hold a statistic of the rows above, and are set apart from them.

    A replicate may equal the maximum, and a centre point the mean, so values alone are not enough.
    """
    numeric = [index for index, column in enumerate(columns) if column.numeric]
    labels = list(map(label_of, last))
    marks = cache(lambda: shared_marks(columns))
    shapes = [label if STATISTIC.fullmatch(label) else label_shape(label) for label in labels]
    numbers = cache(lambda index: columns[index].numbers(marks())[0])

    @cache
    def statistics(index: int, count: int) -> np.ndarray:
        return statistics_of(numbers(index)[:-count])

    def sums_up(back: int, count: int, fewest: int) -> bool:
        """Whether row `-back` has one statistic of all but the last `count` rows, in `fewest` columns."""
        fits, witnesses = np.True_, 0
        for index in (index for index in numeric if np.isfinite(numbers(index)[-back])):
            value, expected = numbers(index)[-back], statistics(index, count)
            fits = fits & (abs(expected - value) <= rounding(last[-back].cells[index], value))
            witnesses += bool(expected[0] < expected[1])
            if not fits.any():
                return False
        return witnesses >= fewest

    for count in range(min(MOST_SUMMARIES, len(last) - _FEWEST_ROWS), 0, -1):
        above, tail = last[:-count], last[-count:]
        has_gap = tail[0].line - above[-1].line > above[-1].line - above[-2].line
        is_labelled = {*shapes[-count:]}.isdisjoint(shapes[:-count]) and len({*labels[-count:]}) == count
        is_named = any(_SUMMARY.fullmatch(label) or STATISTIC.fullmatch(label) for label in labels[-count:])
        is_plain_to_see = is_labelled and (has_gap or is_named)
        if not (
            is_plain_to_see or ((has_gap or is_labelled) and len(above) >= max(_FEWEST_UNMARKED, count + 1))
        ):
            continue
        fewest = 1 if is_plain_to_see else 2
        found = [sums_up(count - i, count, fewest) for i in range(count)]
        if all(found):
            return count
        if is_labelled and any(found) and (has_gap or (found[0] and is_named)):
            raise refusal(tail[found.index(True)])
    for record, label in reversed(list(zip(last, labels, strict=True))):
        if _SUMMARY.fullmatch(label):
            raise refusal(record)
        if not STATISTIC.fullmatch(label):
            break
    return 0


def statistics_of(column: np.ndarray) -> np.ndarray:
    """The minimum and the maximum come first."""
    x = column[np.isfinite(column)]
    n, x = len(x), x if len(x) > 1 else np.full(2, np.nan)
    with np.errstate(all="ignore"):
        mean, spreads = x.mean(), np.array([x.std(ddof=1), x.std()])
        places = [x.min(), x.max(), *np.quantile(x, [0.25, 0.5, 0.75]), mean, x.sum(), np.ptp(x), n]
        relative = np.outer([n**-0.5 if n else 0, 1 / mean, 100 / mean], spreads).ravel()
        return np.array([*places, *spreads, *spreads**2, *relative])


def rounding(cell: str, value: float) -> float:
    """Half of the last place that is written, and a little for the order of a sum."""
    match = _PLACES.search(cell.strip())
    assert match
    half = float(f"0.5e{int(match[2] or 0) - len(match[1] or '')}")
    return min(half, _ROUNDING_SHARE * abs(value)) + 1e-9 * abs(value)


def label_of(record: Record) -> str:
    return next((cell for cell in map(str.strip, record.cells) if flaw_of(cell) is Flaw.TEXT), "")


def refusal(record: Record, where: str = "at the end") -> DataError:
    message = f"the row {label_of(record)!r} {where} seems to sum up the others"
    hint = "remove the summary; if this row is an observation, give it another label"
    index = next(index for index, cell in enumerate(record.cells) if cell.strip())
    return DataError(Diagnostic("summary-row", message, record.span(index), hint))
