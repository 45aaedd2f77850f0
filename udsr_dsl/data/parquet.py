"""A Parquet file to named columns."""

from __future__ import annotations

from dataclasses import replace

import pyarrow as pa
from pyarrow.parquet import ParquetFile

from udsr_dsl.data.contents import Contents, check_size
from udsr_dsl.data.memory import read_items
from udsr_dsl.errors import DataError, Diagnostic
from udsr_dsl.language.faults import listing

_NAMELESS_INDEX = "__index_level_"  # of pandas


def read_parquet(path: str) -> Contents:
    with open(path, "rb") as file:
        try:
            parquet = ParquetFile(file)
            check_size(path, parquet.metadata.num_rows, parquet.metadata.num_columns)
            table = parquet.read()
            nested = [field.name for field in table.schema if pa.types.is_nested(field.type)]
            items = [
                (name, column.to_pandas())
                for name, column in zip(table.column_names, table.columns, strict=True)
                if name not in nested and not name.startswith(_NAMELESS_INDEX)
            ]
        except (pa.ArrowException, OSError) as error:
            hint = "check that it is a whole Parquet file"
            raise DataError(Diagnostic("unreadable", f"cannot read {path}: {error}", hint=hint)) from None
    notes = (
        (f"Skipped, as their cells are lists or records: {listing(map(repr, nested))}.",) if nested else ()
    )
    return replace(read_items(items, path), notes=notes)
