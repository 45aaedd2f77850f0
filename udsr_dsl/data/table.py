"""The table that a search reads: named columns, each checked when it is asked for."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from udsr_dsl.data.cells import Flaw, flaw_of
from udsr_dsl.data.column import MOST_FLAWS, Column, Marks, shared_marks
from udsr_dsl.data.contents import Contents, numbered
from udsr_dsl.data.delimited import read_file
from udsr_dsl.data.encoded import encoding_of
from udsr_dsl.data.memory import read_frame, read_items, read_parquet
from udsr_dsl.errors import DataError, Diagnostic, closest
from udsr_dsl.language.binding.headers import case_remark, find_header
from udsr_dsl.language.limits import MAX_FAULTS

if TYPE_CHECKING:
    from pandas import DataFrame

_IN_MEMORY = "<data>"
_HEADERS_SHOWN, _CELL_SHOWN = 30, 40  # keep a message to a few lines
_WORKBOOK = re.compile(r"(?is)(.*?\.(?:xls[xmb]?|ods))(?:#(.*))?")


class Table:
    """`notes` are sentences about how the file was read. `units` are those of a row below the header."""

    def __init__(self, name: str, contents: Contents) -> None:
        self.name, self.notes, self.units = name, contents.notes, contents.units
        self.rows = next(iter(contents.columns.values())).rows
        self._contents, self._columns = contents, contents.columns

    @property
    def columns(self) -> Mapping[str, bool]:
        """Each header, in order, and whether its column is numeric. Dates are not."""
        return {header: column.numeric for header, column in self._columns.items()}

    def is_numeric(self, header: str) -> bool:
        return self._column(header).numeric

    def is_date(self, header: str) -> bool:
        return self._column(header).is_date

    def is_doubtful(self, header: str) -> bool:
        """Whether a column that is not numeric may be meant to be: it is empty, or holds some numbers."""
        numbers, texts = self._column(header).counts
        return texts > numbers > 0 or texts == numbers == 0

    def place(self, *rows: int) -> str:
        """Such as `line 7`, for rows that count from 0 and ascend."""
        lines, indices = self._contents.lines, np.array(rows)
        return numbered(self._contents.word, indices + 1 if lines is None else lines[indices])

    @property
    def is_unbroken(self) -> bool:
        """Whether the rows stand on consecutive lines."""
        lines = self._contents.lines
        return lines is None or bool(lines[-1] - lines[0] + 1 == self.rows)

    def numbers(self, header: str) -> np.ndarray:
        """A column as a new array of finite float64."""
        return self.select([header])[0]

    def select(
        self, headers: Sequence[str], *, missing: bool = False, dates: bool = False
    ) -> list[np.ndarray]:
        """Several columns, as `numbers` gives them. The error names every absent or faulty one.

        With `missing`, a missing value is NaN. With `dates`, a column of dates gives days since 1970-01-01.
        """
        columns: list[np.ndarray] = []
        faults: dict[str, Diagnostic] = {}
        meant: dict[str, str] = {}
        for header in headers:
            try:
                if (other := meant.setdefault(self._header(header), header)) != header:
                    message = f"{other!r} and {header!r} are one column of {self.name}"
                    raise DataError(Diagnostic("missing-column", message, hint="give each its own column"))
                columns.append(self._values(header, missing, dates))
            except DataError as error:
                faults[header] = error.diagnostics[0]
            if len(faults) == MAX_FAULTS:
                break
        if faults:
            raise DataError(*faults.values())
        return columns

    def labels(self, header: str, *, missing: bool = False) -> tuple[tuple[str, ...], np.ndarray]:
        """The distinct cells of a column, in order of appearance, and each row's position among them.

        With `missing`, a blank has the position -1.
        """
        column = self._column(header)
        labels, codes = column.labels()
        if not missing and (blanks := np.flatnonzero(codes < 0)).size:
            row = int(blanks[0])
            raise self._bad_cell(header, row, Flaw.MISSING if column.cell(row) else Flaw.EMPTY, len(blanks))
        return labels, codes

    @cached_property
    def _marks(self) -> Marks:
        return shared_marks(self._columns.values())

    def _values(self, header: str, missing: bool, dates: bool) -> np.ndarray:
        column = self._column(header)
        values, flaws = column.days() if dates and column.is_date else column.numbers(self._marks)
        bad = np.zeros(self.rows, bool) if missing else np.isnan(values)
        bad[list(flaws)] = True
        if not bad.any():
            return values
        row = int(bad.argmax())
        flaw = flaws.get(row) or flaw_of(column.cell(row)) or Flaw.MISSING
        if flaw is Flaw.TEXT and column.is_date:
            raise self._bad_cell(header, row, Flaw.DATE, 1)
        raise self._bad_cell(header, row, flaw, int(bad.sum()))

    def _bad_cell(self, header: str, row: int, flaw: Flaw, count: int) -> DataError:
        text, locate = self._column(header).cell(row), self._contents.locate
        span = locate(row, self._header(header)) if locate else None
        where = "" if span else f", row {row + 1} (counting from 1)"
        shown = text if len(text) <= _CELL_SHOWN else text[:_CELL_SHOWN] + "…"
        message = f"column {header!r}{where}: {repr(shown) if shown else 'the cell'} {flaw.cause}"
        if more := count - 1:
            many = "many" if count >= MOST_FLAWS else more
            message += f"; the column has {many} more bad cell{'s' * (more > 1)}"
        hint = flaw.hint
        if span and flaw is Flaw.TEXT and row == 0 and not more and self.rows > 1:
            hint += "; if this line or the one above is a title or a second header, put # before it"
        return DataError(Diagnostic("bad-cell", message, span, hint))

    def _column(self, header: str) -> Column:
        return self._columns[self._header(header)]

    def _header(self, wanted: str) -> str:
        if (header := find_header(self._contents.aliases.get(wanted, wanted), self._columns)) is not None:
            return header
        hint = "the columns are " + ", ".join(map(repr, list(self._columns)[:_HEADERS_SHOWN]))
        if len(self._columns) > _HEADERS_SHOWN:
            hint += f" and {len(self._columns) - _HEADERS_SHOWN:,} more"
        if guess := closest(wanted, self._columns):
            hint = f"did you mean {guess!r}{case_remark(wanted, guess)}? {hint}"
        raise DataError(Diagnostic("missing-column", f"{self.name} has no column {wanted!r}", hint=hint))


def read_table(source: str | os.PathLike[str] | DataFrame | Mapping[Any, Any] | Table) -> Table:
    """Read a local file, a DataFrame, or a mapping of headers to one-dimensional arrays."""
    if isinstance(source, Table):
        return source
    if isinstance(source, str | os.PathLike):
        path = os.fsdecode(source)
        try:
            return Table(path, _read_path(path, encoding_of(source)))
        except OSError as error:
            message = f"cannot read {path}: {error.strerror or error}"
            hint = "give the path of a local CSV, text, xlsx or Parquet file"
            raise DataError(Diagnostic("unreadable", message, hint=hint)) from None
    if isinstance(source, Mapping):
        return Table(_IN_MEMORY, read_items(source.items(), "the table"))
    if _is_frame(source):
        return Table(_IN_MEMORY, read_frame(source))
    message = f"cannot read a table from an object of type {type(source).__name__}"
    hint = "give a path, a pandas DataFrame, or a dict of columns such as {'x': x, 'y': y}"
    raise DataError(Diagnostic("not-a-table", message, hint=hint))


def _read_path(path: str, encoding: str | None) -> Contents:
    """By the ending of its name."""
    if (book := _WORKBOOK.fullmatch(path)) and not (os.path.exists(path) and _is_text(path)):
        from udsr_dsl.data.workbook import read_sheet

        return read_sheet(book[1], book[2])
    if path.lower().endswith((".parquet", ".pq")):
        return read_parquet(path)
    return read_file(path, encoding)


def _is_text(path: str) -> bool:
    """Instruments give the ending .xls to plain text, so that a spreadsheet opens it."""
    with open(path, "rb") as file:
        return file.read(2) not in (b"PK", b"\xd0\xcf")


def _is_frame(source: object) -> bool:
    # Importing pandas would take much of the second that `udsr check` has.
    import pandas

    return isinstance(source, pandas.DataFrame)
