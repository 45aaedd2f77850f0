"""The table that a search reads: named columns, each checked when it is asked for."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from udsr_dsl.data.column import Column
from udsr_dsl.data.delimited import read_file
from udsr_dsl.data.memory import read_items
from udsr_dsl.errors import DataError, Diagnostic, closest

if TYPE_CHECKING:
    from pandas import DataFrame

_IN_MEMORY = "<data>"
_HEADERS_SHOWN = 30
_CELL_SHOWN = 40


class Table:
    """`columns` maps each header, in order, to whether its column is numeric."""

    def __init__(self, name: str, columns: Mapping[str, Column]) -> None:
        self.name = name
        self.rows = next(iter(columns.values())).rows
        self._columns = columns

    @property
    def columns(self) -> Mapping[str, bool]:
        return {header: column.numeric for header, column in self._columns.items()}

    def numbers(self, header: str) -> np.ndarray:
        """A column as a new array of finite float64."""
        return self.select([header])[0]

    def select(self, headers: Sequence[str]) -> list[np.ndarray]:
        """Several columns, as `numbers` gives them. The error names every missing or faulty one."""
        faults = [fault for header in dict.fromkeys(headers) if (fault := self._fault(header))]
        if faults:
            raise DataError(*faults)
        return [self._columns[header].values for header in headers]

    def labels(self, header: str) -> tuple[tuple[str, ...], np.ndarray]:
        """The distinct labels of the labelled column, in order of appearance, and each row's among them."""
        if header not in self._columns:
            raise DataError(self._missing(header))
        column = self._columns[header]
        if cell := column.first_blank:
            message = f"column {header!r}, row {cell.row} (counting from 1): the group's label is missing"
            raise DataError(Diagnostic("bad-cell", message, cell.span, cell.flaw.hint))
        return tuple(column.labels), np.array(column.codes)

    def _fault(self, header: str) -> Diagnostic | None:
        if header not in self._columns:
            return self._missing(header)
        column = self._columns[header]
        if (cell := column.first_bad) is None:
            return None
        row = "" if cell.span else f", row {cell.row} (counting from 1)"
        shown = cell.text if len(cell.text) <= _CELL_SHOWN else cell.text[:_CELL_SHOWN] + "…"
        message = f"column {header!r}{row}: {repr(shown) if shown else 'the cell'} {cell.flaw.cause}"
        if more := column.flaws.total() - 1:
            message += f"; the column has {more:,} more bad cell{'s' * (more > 1)}"
        hint = cell.flaw.hint
        if cell.span and cell.row == 1 and not more and self.rows > 1:
            hint += "; names and units belong on one header line, with no title above it"
        return Diagnostic("bad-cell", message, cell.span, hint)

    def _missing(self, header: str) -> Diagnostic:
        hint = "the columns are " + ", ".join(map(repr, list(self._columns)[:_HEADERS_SHOWN]))
        if len(self._columns) > _HEADERS_SHOWN:
            hint += f" and {len(self._columns) - _HEADERS_SHOWN:,} more"
        if guess := closest(header, self._columns):
            hint = f"did you mean {guess!r}? {hint}"
        return Diagnostic("missing-column", f"{self.name} has no column {header!r}", hint=hint)


def read_table(
    source: str | os.PathLike[str] | DataFrame | Mapping[Any, Any], labelled: str | None = None
) -> Table:
    """Read a local delimited file, a DataFrame, or a mapping of headers to one-dimensional arrays.

    The column with the header `labelled` can then be read as labels.
    """
    if isinstance(source, str | os.PathLike):
        path = os.fsdecode(source)
        return Table(path, read_file(path, labelled))
    if isinstance(source, Mapping) or _is_frame(source):
        return Table(_IN_MEMORY, read_items(source.items(), labelled))
    message = f"cannot read a table from an object of type {type(source).__name__}"
    hint = "give a path, a pandas DataFrame, or a dict of columns such as {'x': x, 'y': y}"
    raise DataError(Diagnostic("not-a-table", message, hint=hint))


def _is_frame(source: object) -> bool:
    # Importing pandas would take much of the second that `udsr check` has.
    import pandas

    return isinstance(source, pandas.DataFrame)
