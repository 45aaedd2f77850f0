"""SplitMix64 for kernels. A stream is a one-element uint64 array, so there is no hidden generator."""

from __future__ import annotations

from typing import Any

import numpy as np

from udsr_dsl.numerics.jit import helper


def new_stream(rng: np.random.Generator) -> np.ndarray:
    return rng.integers(0, 2**64, size=1, dtype=np.uint64)


@helper
def scramble(bits: Any) -> Any:
    bits = np.uint64(bits)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@helper
def uniform(stream: np.ndarray) -> float:
    stream[0] += np.uint64(0x9E3779B97F4A7C15)
    return (scramble(stream[0]) >> np.uint64(11)) * 2.0**-53


@helper
def below(stream: np.ndarray, count: int) -> int:
    return int(uniform(stream) * count)
