"""Description length: the bits it takes to send a formula, its numbers, and then its residuals."""

from __future__ import annotations

import math

import numpy as np

from udsr_dsl.expression.tree import Expr, Number, walk
from udsr_dsl.fitting.formula import Fit

_NODE_BITS = 4.0  # to name an operator or a leaf
_REAL_BITS = 8.0  # for the sign and magnitude of a fitted number, before its digits


def structure_bits(expr: Expr) -> float:
    """A whole number costs more the larger it is. Other known numbers came with the spec, and are leaves."""
    numbers = [abs(node.value) for node in walk(expr) if isinstance(node, Number)]
    whole = sum(
        math.log2(max(1, number)) for number in numbers if float(number).is_integer() and number < 1e6
    )
    return _NODE_BITS * sum(1 for _ in walk(expr)) + whole


def number_bits(fit: Fit, rows: int, floor: float) -> np.ndarray:
    """For each fitted number, the bits down to the precision at which the data pin it."""
    values = np.abs(list(fit.formula.values.values()))
    with np.errstate(all="ignore"):
        precision = values * np.sqrt(np.diag(fit.curvature) * rows / max(fit.loss, floor))
    return _REAL_BITS + np.log2(np.clip(np.nan_to_num(precision), 1, 2.0**53))


def residual_bits(loss: float, rows: int, floor: float) -> float:
    """Up to a constant that all formulas share."""
    return rows / 2 * math.log2(max(loss, floor))


def description_length(fit: Fit, rows: int, floor: float) -> float:
    numbers = float(number_bits(fit, rows, floor).sum())
    return structure_bits(fit.formula.expr) + numbers + residual_bits(fit.loss, rows, floor)
