"""A DataFrame's or a mapping's items to named columns."""

from __future__ import annotations

from collections.abc import Iterable
from numbers import Complex
from typing import Any

import numpy as np

from udsr_dsl.data.column import Column
from udsr_dsl.errors import DataError, Diagnostic

_ROWS_AT_ONCE = 10_000


def read_items(items: Iterable[tuple[Any, Any]], labelled: str | None = None) -> dict[str, Column]:
    columns: dict[str, Column] = {}
    for key, values in items:
        header = str(key)
        if header in columns:
            message = f"two columns are named {header!r}"
            raise DataError(Diagnostic("duplicate-header", message, hint="rename or remove one of them"))
        columns[header] = _column(header, values, header == labelled)
    lengths = {column.rows: header for header, column in columns.items()}
    if len(lengths) > 1:
        listed = ", ".join(f"{header!r} has {rows}" for rows, header in lengths.items())
        raise DataError(Diagnostic("unequal-lengths", f"the columns differ in length: {listed}"))
    if not any(lengths):
        raise DataError(Diagnostic("no-data", f"the data have no {'rows' if columns else 'columns'}"))
    return columns


def _column(header: str, values: Any, labelled: bool) -> Column:
    # Left to choose a type for a mixed list, NumPy would turn its numbers into text.
    cells = np.asanyarray(values, dtype=None if hasattr(values, "dtype") else object)
    if cells.ndim != 1 or (cells.dtype == object and any(isinstance(c, list | np.ndarray) for c in cells)):
        message = f"column {header!r} is not a one-dimensional sequence"
        raise DataError(Diagnostic("not-a-column", message, hint="give one value for each row"))
    column = Column(labelled)
    if cells.dtype.kind in "biuf" and not np.ma.is_masked(cells) and np.isfinite(cells).all():
        column.add_finite(cells)
    else:
        for start in range(0, len(cells), _ROWS_AT_ONCE):
            column.add_cells([_text(cell) for cell in cells[start : start + _ROWS_AT_ONCE]])
    return column


def _text(cell: object) -> str:
    """The cell as a file would hold it, so that both kinds of data are judged alike."""
    if cell is None or cell is np.ma.masked:
        return ""
    if isinstance(cell, bool | np.bool_):
        return str(int(cell))
    if isinstance(cell, Complex) and not isinstance(cell, int | np.timedelta64) and cell.imag == 0:
        return repr(complex(cell).real)
    return str(cell)
