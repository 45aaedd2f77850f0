"""Buffers for kernels."""

from __future__ import annotations

import math
import mmap
from typing import Any

import numpy as np

_CACHE_LINE = 64  # bytes
# From here on a buffer gets pages of its own, which cost nothing until they are touched. Most of a workspace
# never is, while `np.zeros` would clear all of one that reuses freed memory.
_MAPPED = 1 << 20


def aligned_zeros(shape: tuple[int, ...], dtype: Any = np.float64) -> np.ndarray:
    """Zeros that start on a cache line; a vector load that straddles two lines costs double."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    if size >= _MAPPED:
        return np.frombuffer(mmap.mmap(-1, size, access=mmap.ACCESS_COPY), dtype).reshape(shape)
    raw = np.zeros(size + _CACHE_LINE, np.uint8)
    start = -raw.ctypes.data % _CACHE_LINE
    return raw[start : start + size].view(dtype).reshape(shape)
