"""The quick way through a long file: Arrow reads each block that is nothing but regular rows."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from functools import partial

import numpy as np
import pyarrow as pa
from pyarrow import csv

from udsr_dsl.data.cells import COMMA, POINT, USUAL_MISSING
from udsr_dsl.data.column import Piece, piece_of
from udsr_dsl.data.layout import Layout, named_width
from udsr_dsl.data.records import SPACES

_SPACE = ord(" ")  # line ends have lower codes
_COMMENT = re.compile(r"[\r\n]\s*[#%/`]")


def read_block(text: str, rows: int, layout: Layout) -> list[Piece] | None:
    """A piece for each column of the header, or None if the block needs reading row by row."""
    separator, width = layout.header.separator[0], named_width(layout.header)
    if not layout.numeric or layout.width < width or not _is_regular(text, separator):
        return None
    types = {i: pa.float64() if i in layout.numeric else pa.string() for i in range(width)}
    types |= dict.fromkeys(range(width, layout.width), pa.string())
    parse = partial(_parse, text, separator, layout.width)
    for mark in (COMMA, POINT) if separator != COMMA and COMMA in text else (POINT,):
        try:
            arrays = parse(types, mark)
        except pa.ArrowInvalid:
            continue
        numbers = {i: _floats(array) for i, array in enumerate(arrays) if array.type == pa.float64()}
        finite = np.isfinite(list(numbers.values()))
        if len(arrays[0]) != rows or not finite.size or not finite.any(axis=0).all():
            return None
        if any(np.isinf(x).any() for x in numbers.values()) or any(
            any(a.to_pylist()) for a in arrays[width:]
        ):
            return None
        return [
            Piece(rows, partial(_cells, parse, i), numbers[i], mark)
            if i in numbers
            else piece_of(array.to_pylist(), array.to_pylist)
            for i, array in enumerate(arrays[:width])
        ]
    return None


def _is_regular(text: str, separator: str) -> bool:
    """Whether there is no comment, and every quote is at the edge of a cell, where Arrow is lenient."""
    if any(sign in text for sign in ("#", "%", "/", "`")) and _COMMENT.search("\n" + text):
        return False
    if separator == SPACES:
        return not any(sign in text for sign in '"([#/')
    if '"' not in text:
        return True
    data = np.frombuffer(f"\n{text}\n".encode(), np.uint8)
    quotes = np.flatnonzero(data == ord('"'))
    outside = np.concatenate([data[quotes[::2] - 1], data[quotes[1::2] + 1]])
    return len(quotes) % 2 == 0 and bool(np.isin(outside, list(f"{separator}\r\n".encode())).all())


def _parse(
    text: str, separator: str, width: int, types: Mapping[int, pa.DataType], mark: str = POINT
) -> list[pa.Array]:
    data = _single_spaced(text) if separator == SPACES else text.encode()
    named = {str(i): kind for i, kind in types.items()}
    table = csv.read_csv(
        pa.BufferReader(data),
        csv.ReadOptions(
            use_threads=False, block_size=len(data) + 1, column_names=list(map(str, range(width)))
        ),
        csv.ParseOptions(delimiter=separator),
        csv.ConvertOptions(
            column_types=named, include_columns=list(named), null_values=USUAL_MISSING, decimal_point=mark
        ),
    )
    return [
        column.chunk(0) if column.num_chunks == 1 else column.combine_chunks() for column in table.columns
    ]


def _single_spaced(text: str) -> bytes:
    data = np.frombuffer(f"\n{text}\n".replace("\t", " ").encode(), np.uint8)
    # First go the spaces before a space or a line's end, then those that begin a line.
    data = data[:-1][(data[:-1] != _SPACE) | (data[1:] > _SPACE)]
    return data[1:][(data[1:] != _SPACE) | (data[:-1] > _SPACE)].tobytes()


def _cells(parse: Callable[..., list[pa.Array]], index: int) -> list[str]:
    return parse({index: pa.string()})[0].to_pylist()


def _floats(array: pa.Array) -> np.ndarray:
    """`to_numpy` would import pandas."""
    valid, data = array.buffers()
    values = np.frombuffer(data, np.float64, len(array))
    if not array.null_count:
        return values
    return np.where(
        np.unpackbits(np.frombuffer(valid, np.uint8), count=len(array), bitorder="little"), values, np.nan
    )
