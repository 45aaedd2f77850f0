"""The quick way through a long file: Arrow reads each block that is nothing but regular rows."""

from __future__ import annotations

import re
from contextlib import suppress
from functools import partial

import numpy as np
import pyarrow as pa
from pyarrow import csv

from udsr_dsl.data.cells import COMMA, POINT, USUAL_MISSING
from udsr_dsl.data.column import Piece, piece_of
from udsr_dsl.data.layout import Layout
from udsr_dsl.data.records import SPACES

_SPACE = ord(" ")  # line ends have lower codes
_COMMENT = re.compile(r"[\r\n]\s*[#%/`]")


def read_block(text: str, rows: int, layout: Layout) -> list[Piece] | None:
    """A piece for each column of the header, or None if the block needs reading row by row."""
    separator, width = layout.header.separator[0], layout.header.width
    numeric = [i for i in range(width) if i in layout.numeric]
    if not numeric or layout.width < width or not _is_regular(text, separator):
        return None
    names = list(map(str, range(layout.width)))

    def parse(types: dict[str, pa.DataType], mark: str = POINT) -> pa.Table:
        data = _single_spaced(text) if separator == SPACES else text.encode()
        return csv.read_csv(
            pa.BufferReader(data),
            csv.ReadOptions(use_threads=False, block_size=len(data) + 1, column_names=names),
            csv.ParseOptions(delimiter=separator),
            csv.ConvertOptions(
                column_types=types, include_columns=list(types), null_values=USUAL_MISSING, decimal_point=mark
            ),
        )

    def cells(index: int) -> list[str]:
        return parse({names[index]: pa.string()})[0].to_pylist()

    types = dict.fromkeys(names, pa.string()) | {names[i]: pa.float64() for i in numeric}
    for mark in (COMMA, POINT) if separator != COMMA and COMMA in text else (POINT,):
        with suppress(pa.ArrowInvalid):
            table = parse(types, mark)
            break
    else:
        return None
    if table.num_rows != rows or any(any(surplus.to_pylist()) for surplus in table.columns[width:]):
        return None
    # By way of a tensor, since a column's own `to_numpy` imports pandas.
    (batch,) = table.select(numeric).combine_chunks().to_batches()
    pool = pa.system_memory_pool()  # in Arrow's own, lasting values would pin the parser's freed buffers
    numbers = batch.to_tensor(null_to_nan=True, row_major=False, memory_pool=pool).to_numpy().T
    if np.isinf(numbers).any() or np.isnan(numbers).all(axis=0).any():
        return None
    pieces = {i: Piece(rows, partial(cells, i), x, mark) for i, x in zip(numeric, numbers, strict=True)}
    return [pieces.get(i) or piece_of(table[i].to_pylist(), table[i].to_pylist) for i in range(width)]


def _is_regular(text: str, separator: str) -> bool:
    """Whether there is no comment, and every quote is at the edge of a cell, where Arrow is lenient."""
    if any(sign in text for sign in "#%/`") and _COMMENT.search("\n" + text):
        return False
    if separator == SPACES:
        return not any(sign in text for sign in '"([#/')
    if '"' not in text:
        return True
    data = np.frombuffer(f"\n{text}\n".encode(), np.uint8)
    quotes = np.flatnonzero(data == ord('"'))
    outside = np.concatenate([data[quotes[::2] - 1], data[quotes[1::2] + 1]])
    return len(quotes) % 2 == 0 and bool(np.isin(outside, list(f"{separator}\r\n".encode())).all())


def _single_spaced(text: str) -> bytes:
    data = np.frombuffer(f"\n{text}\n".replace("\t", " ").encode(), np.uint8)
    # First go the spaces before a space or a line's end, then those that begin a line.
    data = data[:-1][(data[:-1] != _SPACE) | (data[1:] > _SPACE)]
    return data[1:][(data[1:] != _SPACE) | (data[:-1] > _SPACE)].tobytes()
