"""From a table to a matrix with labels, and what makes a table unfit for the search."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from udsr_dsl.data.table import Table, read_table
from udsr_dsl.errors import DataError, Diagnostic
from udsr_dsl.language.binding.headers import find_header
from udsr_dsl.language.faults import listing, suggest
from udsr_dsl.language.syntax.nodes import ColumnLine, Program

LEAST_SIDE, LEAST_CELLS = 4, 50  # so that a fold leaves a block to fit
MOST_ROWS, MOST_COLUMNS, MOST_CELLS = 20_000, 2_000, 2_000_000  # the last fit sweeps every cell
FEW_VALUES = 10  # as in votes or ratings
_NAMED = 10  # rows or columns in one message
_WILD = 0.8  # the share of a column's sum of squares about its median
_REMEDIES = {"column": "remove it, or name it in `data { ignore ... }`", "row": "remove it from the table"}


@dataclass(frozen=True)
class Cells:
    """`values` is NaN where a cell is empty. `label_header` is None if no column labels the rows."""

    values: np.ndarray
    headers: tuple[str, ...]
    label_header: str | None
    labels: tuple[str, ...]
    notes: tuple[str, ...] = ()

    @property
    def extent(self) -> str:
        (rows, columns), empty = self.values.shape, np.isnan(self.values).sum()
        return f"{rows:,} rows by {columns:,} columns" + f", with {empty:,} of the cells empty" * bool(empty)

    def names(self, along: str, count: int) -> Sequence[str]:
        """Of the rows, of the columns, or of this many latent components."""
        return {"row": self.labels, "column": self.headers}.get(along) or [str(i + 1) for i in range(count)]


def table_of(source: Any) -> Table:
    if isinstance(source, np.ndarray) and source.ndim == 2:
        source = {f"x{position}": column for position, column in enumerate(source.T, start=1)}
    return read_table(source)


def cells_of(table: Table, headers: Sequence[str], label_header: str | None) -> Cells:
    labels = tuple(str(row + 1) for row in range(table.rows))
    if label_header is not None:
        texts, codes = table.labels(label_header, missing=True)
        labels = tuple(texts[code] if code >= 0 else "" for code in codes)
    return Cells(np.column_stack(table.select(headers, missing=True)), tuple(headers), label_header, labels)


def read_cells(program: Program, source: Any) -> Cells:
    """Every numeric column that the spec does not ignore, or else its inputs. The first of text labels."""
    table = table_of(source)
    claimed = {_header_of(line, table): line.role for line in program.columns}
    free = {header: numeric for header, numeric in table.columns.items() if header not in claimed}
    texts = [header for header in free if not free[header] and table.labels(header, missing=True)[0]]
    headers = [header for header, role in claimed.items() if role == "input"]
    notes = list(table.notes)
    if not headers and texts and table.is_doubtful(texts[0]):
        notes.append(f"Column {texts[0]!r} holds more text than numbers, and was taken as the rows' labels.")
    if not headers and texts[1:]:
        notes.append(f"These columns hold text, and were left out: {listing(map(repr, texts[1:]))}.")
    headers = headers or [header for header in free if header not in texts]
    _check_size(table, len(headers), texts)
    cells = cells_of(table, headers, texts[0] if texts else None)
    notes += _check_content(cells, table) + _wild_cells(cells, table)
    for header, steps in zip(headers, np.diff(cells.values, axis=0).T, strict=True):
        if (steps == steps[0]).all():
            notes.append(f"Column {header!r} only counts the rows; `ignore` it unless it is a measurement.")
    return replace(cells, notes=tuple(notes))


def _header_of(line: ColumnLine, table: Table) -> str:
    if (header := find_header(line.header, table.columns)) is None:
        hint = suggest(line.header, table.columns, f"the columns are: {listing(map(repr, table.columns))}")
        message = f'the data have no column "{line.header}"'
        raise DataError(Diagnostic("missing-column", message, line.span, hint))
    return header


def _check_size(table: Table, columns: int, texts: Sequence[str]) -> None:
    rows = table.rows
    if min(rows, columns) < LEAST_SIDE or rows * columns < LEAST_CELLS:
        code, size = "tiny-matrix", "small"
        hint = f"it needs {LEAST_SIDE} rows, {LEAST_SIDE} numeric columns and {LEAST_CELLS} cells"
        if texts[1:]:
            hint += f". These are not numeric: {listing(map(repr, texts))}. Name one with `input` to see why"
    elif rows > MOST_ROWS or columns > MOST_COLUMNS or rows * columns > MOST_CELLS:
        code, size = "large-matrix", "large"
        hint = f"keep to {MOST_ROWS:,} rows, {MOST_COLUMNS:,} columns and {MOST_CELLS:,} cells"
    else:
        return
    message = f"the matrix in {table.name} is too {size}: {rows:,} by {columns:,}"
    raise DataError(Diagnostic(code, message, hint=hint))


def _wild_cells(cells: Cells, table: Table) -> list[str]:
    found = []
    for header, column in zip(cells.headers, cells.values.T, strict=True):
        if len(np.unique(column[~np.isnan(column)])) > 2 * FEW_VALUES:
            distances = np.abs(column - np.nanmedian(column))
            row = int(np.nanargmax(distances))
            if 1 / np.nansum((distances / distances[row]) ** 2) > _WILD:
                found.append(f"{column[row]:g} in {header!r} on {table.place(row)}")
    advice = "A cell that dwarfs its column can decide the structure; empty it if it is a mistake"
    return [f"{advice}: {listing(found, '; ')}."] * bool(found)


def _check_content(cells: Cells, table: Table) -> list[str]:
    """Gives notes. Among votes or ratings, a row of equal cells is an ordinary row and no fault."""
    values, seen = cells.values, ~np.isnan(cells.values)

    def row_name(row: int) -> str:
        return table.place(row) + f" ({cells.labels[row]!r:.40})" * (cells.label_header is not None)

    faults, notes = [], []
    for axis, noun in enumerate(_REMEDIES):
        counts = seen.sum(axis=axis)
        constant = (counts > 1) & (np.fmin.reduce(values, axis=axis) == np.fmax.reduce(values, axis=axis))
        for flaw, found in (("empty", np.flatnonzero(counts == 0)), ("constant", np.flatnonzero(constant))):
            if not len(found):
                continue
            names = [row_name(i) if axis else repr(cells.headers[i]) for i in found[:_NAMED]]
            names += [f"and {len(found) - _NAMED:,} more"] * (len(found) > _NAMED)
            subject = f"{len(found):,} {noun}s are" if len(found) > 1 else f"1 {noun} is"
            message = f"{subject} {flaw}: {', '.join(names)}"
            if (noun, flaw) == ("row", "constant") and len(np.unique(values[seen])) <= FEW_VALUES:
                notes.append(f"{message}.")
            else:
                hint = f"such a {noun} says nothing about structure: {_REMEDIES[noun]}"
                faults.append(Diagnostic(f"{flaw}-{noun}", f"in {table.name}, {message}", hint=hint))
    if not faults and seen.sum() < LEAST_CELLS:
        message = f"the matrix in {table.name} is too small: only {seen.sum()} cells are not empty"
        faults.append(Diagnostic("tiny-matrix", message, hint=f"it needs {LEAST_CELLS}"))
    if faults:
        raise DataError(*faults)
    return notes
