"""What each kernel means, in plain array code that NumPy and torch both run."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
from scipy import special

from udsr_dsl.kernels.kernel import Kernel

LEVEL = 1.0  # the prior variance of the constant level that every model has, beside its kernel and noise
LEAST_NOISE = 1e-8  # a variance, like all here in units of the target's


@dataclass(frozen=True)
class Arrays:
    """A library of arrays: its module, and the two functions that it keeps elsewhere."""

    module: Any
    i0e: Callable[[Any], Any]
    sigmoid: Callable[[Any], Any]


NUMPY = Arrays(np, special.i0e, special.expit)


def covariance(kernel: Kernel, a: Any, b: Any, same: Any = 0.0, arrays: Arrays = NUMPY) -> Any:
    """Between points `a` and `b`, whose first axis runs over the inputs and whose others broadcast.

    `same` is 1 where the two are one observation, which is all that white noise asks. The result
    broadcasts to the full shape, and may be smaller.
    """
    parts = (covariance(child, a, b, same, arrays) for child in kernel.children)
    if kernel.kind in "+*":
        return reduce(operator.add if kernel.kind == "+" else operator.mul, parts)
    if kernel.children:
        first, second = parts
        left, right = gate(kernel, a, arrays), gate(kernel, b, arrays)
        return first * ((1 - left) * (1 - right)) + second * (left * right)
    variance = arrays.module.exp(kernel.values[0])
    if kernel.kind in ("C", "WN"):
        return variance if kernel.kind == "C" else variance * same
    return variance * _correlation(kernel, a[kernel.column], b[kernel.column], arrays)


def _correlation(kernel: Kernel, a: Any, b: Any, arrays: Arrays) -> Any:
    xp, values = arrays.module, kernel.values
    if kernel.kind == "LIN":
        level, slope = xp.cos(values[1]), xp.sin(values[1])
        return (level + slope * a) * (level + slope * b)
    if kernel.kind == "PER":
        sharpness, frequency = xp.exp(-2 * values[1]), 2 * math.pi * xp.exp(-values[2])
        a, b, mean = frequency * a, frequency * b, arrays.i0e(sharpness)
        cosine = xp.cos(a) * xp.cos(b) + xp.sin(a) * xp.sin(b)
        return (xp.exp(sharpness * (cosine - 1)) - mean) / (1 - mean)
    half_square = (a - b) ** 2 * (xp.exp(-2 * values[1]) / 2)
    if kernel.kind == "SE":
        return xp.exp(-half_square)
    alpha = xp.exp(values[2])
    return xp.exp(-alpha * xp.log1p(half_square / alpha))


def gate(change: Kernel, points: Any, arrays: Arrays = NUMPY) -> Any:
    """The share of a CP's or CW's second kernel at each point."""
    x, steepness = points[change.column], arrays.module.exp(change.values[0])
    opened = arrays.sigmoid(steepness * (x - change.values[1]))
    return opened if change.kind == "CP" else opened * arrays.sigmoid(steepness * (change.values[2] - x))
