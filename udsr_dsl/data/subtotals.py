"""Rows amid a table that sum up the block above them, known by their values and a word in their labels."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property

import numpy as np

from udsr_dsl.data.column import Column, shared_marks
from udsr_dsl.data.records import Record
from udsr_dsl.data.summaries import MEAN_AND_SUM, MOST_SUMMARIES, STATISTIC, refusal, rounding, statistics_of

MOST_ROWS = 100_000  # a longer table was not laid out by hand, and its labels take long to read
_TRIED = 5  # the first rows with a word, which decide whether it marks subtotals
_WITNESSES = 3  # sums or means that a word of any language needs, since one may match by chance
_KNOWN = re.compile(r"(?i)\b(?:(?:sub)?totals?|sum|mean|average|avg)\b")
_WORD = re.compile(r"[^\W\d_]{2,}")


def find_subtotals(columns: Sequence[Column], record_of: Callable[[int], Record]) -> np.ndarray:
    """Their positions. A word must mark every one: if its values bear out only some, that is an error."""
    blocks = _Blocks(columns, record_of)
    for column in (column for column in columns if column.has_words and column.rows <= MOST_ROWS):
        texts, codes = column.labels()
        labels = np.array([*texts, ""], object)[codes]
        for is_known, has_word in _words(texts, labels):
            rows = np.flatnonzero(np.append(has_word, False)[codes])
            if not len(rows) or (not is_known and len(rows) < 2):
                continue
            marked = _with_companions(rows, labels)
            if marked[rows[0] :].all():  # the end of the table has rules of its own
                continue
            if blocks.bear_out(rows[:_TRIED], marked, is_known):
                for row in np.flatnonzero(marked).tolist():
                    if blocks.witnesses(row, marked) is None:
                        raise refusal(record_of(row), "amid the table")
                return np.flatnonzero(marked)
    return np.zeros(0, int)


def _words(texts: Sequence[str], labels: np.ndarray) -> Iterator[tuple[bool, list[bool]]]:
    """Which texts hold an English word for a summary, and then each word of the last block's last labels."""
    yield True, [bool(_KNOWN.search(text)) for text in texts]
    lowered = [text.lower() for text in texts]
    for word in dict.fromkeys(_WORD.findall(" ".join(labels[-MOST_SUMMARIES:]).lower())):
        if word not in labels[0].lower():
            yield False, [word in text for text in lowered]


def _with_companions(rows: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """A mask of the rows, of statistics beside them, and of a new label that follows each."""
    marked = np.zeros(len(labels), bool)
    marked[rows] = True
    for step in (-1, 1):
        beside = rows
        for _ in range(MOST_SUMMARIES):
            beside = beside[(beside + step >= 0) & (beside + step < len(labels))] + step
            if not (step > 0 and len(beside) > 1 and _are_one_new_label(beside, labels)):
                beside = beside[[bool(STATISTIC.fullmatch(label)) for label in labels[beside]]]
            marked[beside] = True
    return marked


def _are_one_new_label(rows: np.ndarray, labels: np.ndarray) -> bool:
    return len(set(labels[rows])) == 1 and np.count_nonzero(labels == labels[rows[0]]) == len(rows)


class _Blocks:
    def __init__(self, columns: Sequence[Column], record_of: Callable[[int], Record]) -> None:
        self._columns, self._record_of = columns, record_of

    @cached_property
    def _numbers(self) -> dict[int, np.ndarray]:
        """By position. A column that only counts the rows goes on counting in a subtotal."""
        marks = shared_marks(self._columns)
        numbers = {i: column.numbers(marks)[0] for i, column in enumerate(self._columns) if column.numeric}
        return {index: x for index, x in numbers.items() if not (np.diff(x) == 1).all()}

    def bear_out(self, rows: np.ndarray, marked: np.ndarray, is_known: bool) -> bool:
        counts = []
        for row in rows:
            counts.append(self.witnesses(row, marked, MEAN_AND_SUM))
            if counts[-1] is None and not is_known:
                return False
        held = [count for count in counts if count is not None]
        return 2 * len(held) >= len(counts) and sum(held) >= (1 if is_known else _WITNESSES)

    def witnesses(self, row: int, marked: np.ndarray, kinds: slice = slice(None)) -> int | None:
        """The columns that vary, if the row has one statistic of its block, or of all blocks so far."""
        above, cells = np.flatnonzero(~marked[:row]), self._record_of(row).cells
        last_block = np.split(above, np.flatnonzero(np.diff(above) > 1)[-1:] + 1)[-1]
        for block in (last_block, above) if len(above) else ():
            fits, count = np.True_, 0
            for index, x in self._numbers.items():
                if fits.any() and np.isfinite(x[row]) and (x[block] != x[row]).any():
                    expected = statistics_of(x[block])
                    fits = fits & (abs(expected[kinds] - x[row]) <= rounding(cells[index], x[row]))
                    count += bool(expected[0] < expected[1])
            if fits.any():
                return count
        return None
