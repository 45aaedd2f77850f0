"""Bisection of many brackets at once."""

from collections.abc import Callable

import numpy as np


def bisected(
    is_before: Callable[[np.ndarray], np.ndarray], low: np.ndarray, high: np.ndarray, halvings: int
) -> tuple[np.ndarray, np.ndarray]:
    """What is left of the brackets. `is_before` says which points lie on the side of `low`."""
    for _ in range(halvings):
        before = is_before(middle := (low + high) / 2)
        low, high = np.where(before, middle, low), np.where(before, high, middle)
    return low, high
