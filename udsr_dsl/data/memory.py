"""Typed arrays to named columns: those of a DataFrame, a mapping or a Parquet file."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import partial
from numbers import Complex, Integral
from typing import TYPE_CHECKING, Any

import numpy as np

from udsr_dsl.data.cells import POINT
from udsr_dsl.data.column import PIECE_ROWS, Column, Piece, piece_of
from udsr_dsl.data.contents import Contents, check_size
from udsr_dsl.errors import DataError, Diagnostic
from udsr_dsl.language.faults import listing

if TYPE_CHECKING:
    from pandas import DataFrame

_NAMELESS_INDEX = "__index_level_"  # of pandas


def read_parquet(path: str) -> Contents:
    import pyarrow as pa
    from pyarrow.parquet import ParquetFile

    with open(path, "rb") as file:
        try:
            parquet = ParquetFile(file)
            schema = parquet.schema_arrow
            stored = {field.name: getattr(field.type, "storage_type", field.type) for field in schema}
            nested = [name for name, kind in stored.items() if pa.types.is_nested(kind)]
            flat = [name for name in stored if name not in nested and not name.startswith(_NAMELESS_INDEX)]
            check_size(path, parquet.metadata.num_rows, len(flat))
            table = parquet.read(flat).replace_schema_metadata()
            items = [
                (name, column.to_pandas(integer_object_nulls=True))
                for name, column in zip(table.column_names, table.columns, strict=True)
            ]
        except (pa.ArrowException, OSError) as error:
            hint = "check that it is a whole Parquet file"
            raise DataError(Diagnostic("unreadable", f"cannot read {path}: {error}", hint=hint)) from None
    # pandas saves an index that is a range as its three numbers. They are stale if the file was cut since.
    for index in (schema.pandas_metadata or {}).get("index_columns", ()):
        if isinstance(index, dict) and index["name"] is not None and index["name"] not in stored:
            values = range(index["start"], index["stop"], index["step"])
            if len(values) == table.num_rows:
                items.insert(0, (index["name"], np.array(values)))
    return read_items(items, path, _nested_notes(nested))


def read_frame(frame: DataFrame) -> Contents:
    """Each level of the index that has a name of its own is a column."""
    levels = [frame.index.get_level_values(i) for i in range(frame.index.nlevels)]
    items: list[tuple[Any, Any]] = [
        (level.name, level) for level in levels if level.name not in (None, *frame.columns)
    ]
    nested = [name for name, cells in frame.items() if cells.dtype == object and _has_sequences(cells)]
    items += [(name, cells) for name, cells in frame.items() if name not in nested]
    notes = _nested_notes(nested)
    if any(level.name is None and level.dtype.kind in "fmM" for level in levels):
        notes += ("The index has no name, and is not read. To use it, name it: `frame.rename_axis('t')`.",)
    return read_items(items, "the table", notes)


def _nested_notes(names: Sequence[object]) -> tuple[str, ...]:
    return (f"Skipped, as their cells are lists or records: {listing(map(repr, names))}.",) * bool(names)


def _has_sequences(cells: Iterable[object]) -> bool:
    return any(isinstance(cell, list | np.ndarray) for cell in cells)


def read_items(items: Iterable[tuple[Any, Any]], name: str, notes: tuple[str, ...] = ()) -> Contents:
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
    cuts = range(PIECE_ROWS, max(lengths), PIECE_ROWS)
    columns = {header: Column([*map(_piece, np.split(cells, cuts))]) for header, cells in arrays.items()}
    return Contents(columns, notes=notes)


def _array(header: str, values: Any) -> np.ndarray:
    # Left to choose a type for a mixed list, NumPy would turn its numbers into text.
    cells = np.asanyarray(values, dtype=None if hasattr(values, "dtype") else object)
    if cells.dtype.kind == "f" and getattr(values.dtype, "kind", "f") != "f":
        # pandas makes floats of integers among which one is missing, and long labels would merge.
        cells = np.asarray(values.astype(object))
    if cells.ndim != 1 or (cells.dtype == object and _has_sequences(cells)):
        message = f"column {header!r} is not a one-dimensional sequence"
        raise DataError(Diagnostic("not-a-column", message, hint="give one value for each row"))
    return cells


def _piece(cells: np.ndarray) -> Piece:
    if cells.dtype.kind in "biuf" and not np.ma.is_masked(cells):
        values = np.asarray(cells, np.float64)
        return Piece(len(cells), partial(_labels, cells), None if np.isinf(values).any() else values, None)
    piece = piece_of(_texts(cells), partial(_texts, cells))
    is_written = piece.values is None or any(isinstance(cell, str) for cell in cells)
    return piece._replace(mark=POINT if is_written else None)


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
    if isinstance(cell, Complex) and not isinstance(cell, Integral) and cell.imag == 0:
        return repr(complex(cell).real)
    return str(cell)
