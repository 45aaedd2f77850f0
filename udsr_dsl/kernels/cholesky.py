"""Factorising and inverting a covariance in place, by SciPy's LAPACK but without holding Python's lock.

A matrix is the upper triangle of the first `rows` rows of a C-ordered array, which LAPACK sees as lower.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from llvmlite import binding
from numba import types
from numba.extending import get_cython_function_address

from udsr_dsl.numerics.jit import kernel

_BLOCK = 32


def _routine(library: str, name: str, arguments: int) -> Any:
    """Every argument is an address. Linked by name, so that the code that calls it can be cached."""
    binding.add_symbol(f"udsr_{name}", get_cython_function_address(f"scipy.linalg.cython_{library}", name))
    return types.ExternalFunction(f"udsr_{name}", types.void(*[types.intp] * arguments))


_potrf, _trtri, _lauum = (_routine("lapack", *one) for one in (("dpotrf", 5), ("dtrtri", 6), ("dlauum", 5)))
_trsv, _trmm, _symm = (_routine("blas", *one) for one in (("dtrsv", 8), ("dtrmm", 11), ("dsymm", 12)))

# Fortran takes options and sizes by address too. They stand in one array of int32, at these offsets.
_L, _N, _R, _T, _ONE, _ROWS, _STRIDE, _M, _K, _INFO, _PLUS, _MINUS, _ZERO = (*range(0, 40, 4), 40, 48, 56)


def arguments(rows: int, stride: int) -> np.ndarray:
    letters = np.frombuffer(b"L   N   R   T   ", np.int32)
    sizes = np.array([1, rows, stride, 0, 0, 0], np.int32)
    return np.concatenate([letters, sizes, np.array([1.0, -1.0, 0.0]).view(np.int32)])


@kernel
def factorise(
    matrix: np.ndarray, level: float, diagonal: np.ndarray, vector: np.ndarray, held: np.ndarray
) -> float:
    """Add `level` and `diagonal`, factorise, and replace `vector` by the inverse times it.

    Gives half of the log determinant and the quadratic form together, or infinity if there is no factor.
    """
    at, a, x, rows = held.ctypes.data, matrix.ctypes.data, vector.ctypes.data, len(diagonal)
    for i in range(rows):
        for j in range(np.uint64(i), np.uint64(rows)):
            matrix[i, j] += level
        matrix[i, i] += diagonal[i]
    _potrf(at + _L, at + _ROWS, a, at + _STRIDE, at + _INFO)
    if held[_INFO // 4]:
        return math.inf
    _trsv(at + _L, at + _N, at + _N, at + _ROWS, a, at + _STRIDE, x, at + _ONE)
    total = 0.0
    for i in range(rows):
        total += math.log(matrix[i, i]) + vector[0, i] ** 2 / 2
    _trsv(at + _L, at + _T, at + _N, at + _ROWS, a, at + _STRIDE, x, at + _ONE)
    return total


@kernel
def invert(matrix: np.ndarray, held: np.ndarray) -> None:
    """From the factor to the inverse. Joining inverted blocks by products takes half the time of `dpotri`."""
    at, a, rows, stride = held.ctypes.data, matrix.ctypes.data, held[_ROWS // 4], matrix.shape[1]
    for first in range(0, rows, _BLOCK):
        held[_M // 4] = min(_BLOCK, rows - first)
        _trtri(at + _L, at + _N, at + _M, a + 8 * first * (stride + 1), at + _STRIDE, at + _INFO)
    size, lower, plain, step = _BLOCK, at + _L, at + _N, at + _STRIDE
    while size < rows:
        for first in range(0, rows - size, 2 * size):
            held[_M // 4], held[_K // 4] = min(size, rows - first - size), size
            one = a + 8 * first * (stride + 1)
            between, other = one + 8 * size, one + 8 * size * (stride + 1)
            _trmm(at + _R, lower, plain, plain, at + _M, at + _K, at + _PLUS, one, step, between, step)
            _trmm(lower, lower, plain, plain, at + _M, at + _K, at + _MINUS, other, step, between, step)
        size *= 2
    _lauum(lower, at + _ROWS, a, step, at + _INFO)


@kernel
def multiply(matrix: np.ndarray, vectors: np.ndarray, out: np.ndarray, held: np.ndarray) -> None:
    """The symmetric matrix times each row of `vectors`."""
    at, step = held.ctypes.data, held.ctypes.data + _STRIDE
    held[_K // 4] = len(vectors)
    a, b, c = matrix.ctypes.data, vectors.ctypes.data, out.ctypes.data
    _symm(at + _L, at + _L, at + _ROWS, at + _K, at + _PLUS, a, step, b, step, at + _ZERO, c, step)
