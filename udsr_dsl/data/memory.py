"""A DataFrame's or a mapping's items to named columns."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from numbers import Complex
from typing import Any

import numpy as np

from udsr_dsl.data.cells import POINT
from udsr_dsl.data.column import Column, Piece, piece_of
from udsr_dsl.data.contents import Contents, check_size
from udsr_dsl.errors import DataError, Diagnostic

_ROWS_AT_ONCE = 10_000


def read_items(items: Iterable[tuple[Any, Any]], name: str) -> Contents:
    arrays: dict[str, np.ndarray] = {}
    for key, values in items:
        header = str(key)
        if header in arrays:
            message = f"two columns are named {header!r}"
            raise DataError(Diagnostic("duplicate-header", message, hint="rename or remove one of them"))
        arrays[header] = _array(header, values)
        check_size(name, len(arrays[header]), len(arrays))
    lengths = {len(cells): header for header, cells in arrays.items()}
    if len(lengths) > 1:
        listed = ", ".join(f"{header!r} has {rows}" for rows, header in lengths.items())
        raise DataError(Diagnostic("unequal-lengths", f"the columns differ in length: {listed}"))
    if not any(lengths):
        raise DataError(Diagnostic("no-data", f"the data have no {'rows' if arrays else 'columns'}"))
    return Contents({header: _column(cells) for header, cells in arrays.items()})


def _array(header: str, values: Any) -> np.ndarray:
    # Left to choose a type for a mixed list, NumPy would turn its numbers into text.
    cells = np.asanyarray(values, dtype=None if hasattr(values, "dtype") else object)
    if cells.ndim != 1 or (cells.dtype == object and any(isinstance(c, list | np.ndarray) for c in cells)):
        message = f"column {header!r} is not a one-dimensional sequence"
        raise DataError(Diagnostic("not-a-column", message, hint="give one value for each row"))
    return cells


def _column(cells: np.ndarray) -> Column:
    return Column(
        [_piece(cells[start : start + _ROWS_AT_ONCE]) for start in range(0, len(cells), _ROWS_AT_ONCE)]
    )


def _piece(cells: np.ndarray) -> Piece:
    if cells.dtype.kind in "biuf" and not np.ma.is_masked(cells):
        values = np.asarray(cells, np.float64)
        return Piece(len(cells), partial(_labels, cells), None if np.isinf(values).any() else values, None)
    piece = piece_of(_texts(cells), partial(_texts, cells))
    is_written = piece.values is None or any(isinstance(cell, str) for cell in cells)
    return replace(piece, mark=POINT if is_written else None)


def _labels(cells: np.ndarray) -> list[str]:
    """Not by way of float64, in which long identifiers would merge."""
    return [str(int(cell)) if cell % 1 == 0 else repr(cell) for cell in cells.tolist()]


def _texts(cells: np.ndarray) -> list[str]:
    return list(map(_text, cells))


def _text(cell: object) -> str:
    """The cell as a file would hold it, so that both kinds of data are judged alike."""
    if isinstance(cell, str):
        return cell
    if cell is None or cell is np.ma.masked:
        return ""
    if isinstance(cell, bool | np.bool_):
        return str(int(cell))
    if isinstance(cell, Complex) and not isinstance(cell, int | np.timedelta64) and cell.imag == 0:
        return repr(complex(cell).real)
    return str(cell)
