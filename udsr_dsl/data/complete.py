"""Leaving out the rows that lack a value, and saying which they are."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from udsr_dsl.data.table import Table
from udsr_dsl.errors import DataError, Diagnostic
from udsr_dsl.language.limits import MAX_FAULTS

_FEWEST_ROWS = 3


@dataclass(frozen=True)
class Complete:
    """`columns` hold the values on `rows`. `notes` are the table's, and a sentence on the rows left out."""

    rows: np.ndarray
    columns: list[np.ndarray]
    notes: tuple[str, ...]


def complete_rows(
    table: Table, headers: Sequence[str], labelled: Sequence[str] = (), dates: bool = False
) -> Complete:
    """The rows with a number under each of `headers`, and a label under each of `labelled`."""
    columns = table.select(headers, missing=True, dates=dates)
    lacking = dict(zip(headers, map(np.isnan, columns), strict=True))
    lacking |= {header: table.labels(header, missing=True)[1] < 0 for header in labelled}
    gaps = {header: np.flatnonzero(mask) for header, mask in lacking.items() if mask.any()}
    if not gaps:
        return Complete(np.arange(table.rows), columns, table.notes)
    if sparse := [header for header, rows in gaps.items() if 2 * len(rows) > table.rows]:
        raise DataError(*(_mostly_empty(table, header, gaps[header]) for header in sparse[:MAX_FAULTS]))
    rows = np.flatnonzero(~np.any([lacking[header] for header in gaps], axis=0))
    if len(rows) < _FEWEST_ROWS:
        message = f"only {len(rows)} of the {table.rows:,} rows of {table.name} are complete"
        hint = "fill in the values, or use fewer columns"
        raise DataError(Diagnostic("too-few-rows", f"{message}: {_named(table, gaps)}", hint=hint))
    count = table.rows - len(rows)
    note = (
        f"{count:,} of {table.rows:,} rows {'is' if count == 1 else 'are'} left out: {_named(table, gaps)}."
    )
    return Complete(rows, [column[rows] for column in columns], (*table.notes, note))


def _named(table: Table, gaps: Mapping[str, np.ndarray]) -> str:
    named = [
        f"{header!r} is missing on {table.place(*rows)}" for header, rows in list(gaps.items())[:MAX_FAULTS]
    ]
    if len(gaps) > MAX_FAULTS:
        named.append(f"and {len(gaps) - MAX_FAULTS:,} more columns have gaps")
    return "; ".join(named)


def _mostly_empty(table: Table, header: str, rows: np.ndarray) -> Diagnostic:
    message = f"column {header!r} of {table.name} has no value in {len(rows):,} of {table.rows:,} rows: "
    message += table.place(*rows)
    hint = "fill it in, remove those rows, or leave the column out with `ignore`"
    return Diagnostic("mostly-empty", message, hint=hint)
