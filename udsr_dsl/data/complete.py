"""Leaving out the rows that lack a value, and saying which they are."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from udsr_dsl.data.table import Table
from udsr_dsl.errors import DataError, Diagnostic
from udsr_dsl.language.limits import MAX_FAULTS

FEWEST_ROWS = 3  # any two rows lie on a line


class Complete(NamedTuple):
    """`columns` hold the values on `rows`. `notes` are the table's, and a sentence on the rows left out."""

    rows: np.ndarray
    columns: list[np.ndarray]
    notes: tuple[str, ...]


def complete_rows(
    table: Table, headers: Sequence[str], labelled: Sequence[str] = (), dates: bool = False
) -> Complete:
    """The rows with a number under each of `headers`, and a label under each of `labelled`."""
    columns = table.select(headers, missing=True, dates=dates)
    gaps = {header: np.flatnonzero(np.isnan(x)) for header, x in zip(headers, columns, strict=True)}
    gaps |= {header: np.flatnonzero(table.labels(header, missing=True)[1] < 0) for header in labelled}
    gaps = {header: rows for header, rows in gaps.items() if rows.size}
    if not gaps:
        return Complete(np.arange(table.rows), columns, table.notes)
    if sparse := [header for header, rows in gaps.items() if 2 * len(rows) > table.rows]:
        raise DataError(*(_mostly_empty(table, header, gaps[header]) for header in sparse[:MAX_FAULTS]))
    rows = np.delete(np.arange(table.rows), np.concatenate(list(gaps.values())))
    named = "; ".join(f"{h!r} is missing on {table.place(*gaps[h])}" for h in list(gaps)[:MAX_FAULTS])
    if len(gaps) > MAX_FAULTS:
        named += f"; and {len(gaps) - MAX_FAULTS:,} more columns have gaps"
    if len(rows) < FEWEST_ROWS:
        message = f"only {len(rows)} of the {table.rows:,} rows of {table.name} are complete: {named}"
        hint = "fill in the values, or use fewer columns"
        raise DataError(Diagnostic("too-few-rows", message, hint=hint))
    count = table.rows - len(rows)
    note = f"{count:,} of {table.rows:,} rows {'is' if count == 1 else 'are'} left out: {named}."
    for index, column in enumerate(columns):  # one by one, so that no second copy of them all is held
        columns[index] = column[rows]
    return Complete(rows, columns, (*table.notes, note))


def _mostly_empty(table: Table, header: str, rows: np.ndarray) -> Diagnostic:
    message = f"column {header!r} of {table.name} has no value in {len(rows):,} of {table.rows:,} rows: "
    message += table.place(*rows)
    hint = "fill it in, remove those rows, or leave the column out with `ignore`"
    return Diagnostic("mostly-empty", message, hint=hint)
