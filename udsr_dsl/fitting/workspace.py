"""The memory that one thread fits in: a program, its parameters and scratch rows.

A program is a list of instructions, each with a code and two operands. An operand of 0 or more is an
earlier instruction; a negative one is row `~operand` of the sample. Kernels get the whole workspace as
one record, which numba passes as a single address.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from udsr_dsl.compiled.jit import helper, inlined, keep_apart
from udsr_dsl.compiled.lanes import Row, row_of

Work = Any

TILE = 128  # rows evaluated at a time, so that a program's values stay in the first-level cache
MAX_INSTRUCTIONS = 4096
MAX_PARAMETERS = 192
MAX_TERMS = 64
MAX_LINEARS = 16

# Instructions without operands, beside the operators' codes. `left` says which number, parameter or LINEAR.
NUMBER, PARAMETER, LINEAR = -1, -2, -3

# A sample is a matrix with one column per data row: the target, the weights, then the leaves and terms.
TARGET, WEIGHT, FIRST_LEAF = 0, 1, 2

_WORK = np.dtype(
    [
        ("values", "f8", (MAX_INSTRUCTIONS, TILE)),
        ("adjoints", "f8", (MAX_INSTRUCTIONS, TILE)),
        ("jacobian", "f8", (MAX_PARAMETERS, TILE)),
        ("spare", "f8", (6, TILE)),
        # The program.
        ("size", "i8"),
        ("root", "i8"),
        ("code", "i8", MAX_INSTRUCTIONS),
        ("left", "i8", MAX_INSTRUCTIONS),
        ("right", "i8", MAX_INSTRUCTIONS),
        ("number", "f8", MAX_INSTRUCTIONS),
        ("varies", "u1", MAX_INSTRUCTIONS),
        ("reached", "u1", MAX_INSTRUCTIONS),
        ("stack", "i8", MAX_INSTRUCTIONS),
        # Its parameters: first every CONST, then the coefficients of each LINEAR in turn.
        ("constants", "i8"),
        ("count", "i8"),
        ("parameters", "f8", MAX_PARAMETERS),
        ("term", "i8", MAX_PARAMETERS),
        ("linears", "i8"),
        ("linear_at", "i8", MAX_LINEARS),
        ("linear_choice", "i8", MAX_LINEARS),
        ("linear_start", "i8", MAX_LINEARS + 1),
        # The best fit so far, while other starts are tried.
        ("kept_parameters", "f8", MAX_PARAMETERS),
        ("kept_term", "i8", MAX_PARAMETERS),
        ("kept_start", "i8", MAX_LINEARS + 1),
        # Levenberg-Marquardt.
        ("normal", "f8", (MAX_PARAMETERS, MAX_PARAMETERS)),
        ("factor", "f8", (MAX_PARAMETERS, MAX_PARAMETERS)),
        ("gradient", "f8", MAX_PARAMETERS),
        ("scale", "f8", MAX_PARAMETERS),
        ("step", "f8", MAX_PARAMETERS),
        ("previous", "f8", MAX_PARAMETERS),
        ("fixed", "u1", MAX_PARAMETERS),
        ("stuck", "u1", MAX_PARAMETERS),
        # Term selection.
        ("chosen", "i8", MAX_TERMS),
        ("inverse", "f8", (MAX_TERMS, MAX_TERMS)),
        ("projection", "f8", MAX_TERMS),
        ("overlap", "f8", MAX_TERMS),
        ("picked_term", "i8", MAX_TERMS),
        ("picked_value", "f8", MAX_TERMS),
        ("stream", "u8", 1),
    ],
    align=True,
)


def aligned_zeros(shape: tuple[int, ...], dtype: Any = np.float64) -> np.ndarray:
    """Zeros that start on a cache line; a vector load that straddles two lines costs double."""
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    raw = np.zeros(size + 64, np.uint8)
    start = -raw.ctypes.data % 64
    return raw[start : start + size].view(dtype).reshape(shape)


def new_workspace() -> np.ndarray:
    return aligned_zeros((1,), _WORK)


@inlined
def operand(work: Work, sample: np.ndarray, index: int, start: int) -> Row:
    """An operand's values on the tile that begins at row `start`."""
    return row_of(work.values, index, 0) if index >= 0 else row_of(sample, ~index, start)


@helper
def varies(work: Work, index: int) -> bool:
    return index >= 0 and work.varies[index] != 0


@helper
def mark_dependents(work: Work, source: int) -> None:
    """Flag what depends on instruction `source`, or on any parameter if `source` is negative."""
    keep_apart()
    for i in range(work.size):
        if work.code[i] < 0:
            work.varies[i] = i == source if source >= 0 else work.code[i] != NUMBER
        else:
            work.varies[i] = varies(work, work.left[i]) or varies(work, work.right[i])
