"""What a reader of any format hands to `Table`, and how large that may be."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from udsr_dsl.data.column import Column
from udsr_dsl.errors import DataError, Diagnostic, Span
from udsr_dsl.language.limits import MAX_CELLS, MAX_COLUMNS, MAX_ROWS

_NUMBERS_SHOWN = 20  # keeps a note to a line or two


@dataclass(frozen=True)
class Contents:
    """`lines` holds each row's number in its file, where that is called a `word`; else rows count from 1.

    `locate` gives the place of a cell by row and header. `units` are those of a row below the header.
    `aliases` are other names for headers.
    """

    columns: Mapping[str, Column]
    word: str = "row"
    lines: np.ndarray | None = None
    locate: Callable[[int, str], Span] | None = None
    units: Mapping[str, str] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    aliases: Mapping[str, str] = field(default_factory=dict)


def numbered(word: str, numbers: Sequence[int] | np.ndarray) -> str:
    """Such as `line 4`, or `lines 1-3, 7 and 12 more`. The numbers ascend."""
    runs = np.split(numbers, np.flatnonzero(np.diff(numbers) != 1)[:_NUMBERS_SHOWN] + 1)
    shown = ", ".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else f"{run[0]}" for run in runs[:_NUMBERS_SHOWN])
    more = f" and {len(runs[-1]):,} more" if len(runs) > _NUMBERS_SHOWN else ""
    return f"{word}{'s' * (len(numbers) > 1)} {shown}{more}"


def check_size(name: str, rows: int, columns: int) -> None:
    sizes = (rows, MAX_ROWS, "rows"), (columns, MAX_COLUMNS, "columns"), (rows * columns, MAX_CELLS, "cells")
    for count, limit, what in sizes:
        if count > limit:
            raise too_large(f"{name} has {count:,} {what}; the limit is {limit:,}")


def too_large(message: str) -> DataError:
    hint = "save a random sample of the rows, and only the columns that matter"
    return DataError(Diagnostic("too-large", message, hint=hint))
