"""Description length: the bits it takes to send a formula, its numbers, and then its residuals."""

from __future__ import annotations

import math

import numpy as np

from udsr_dsl.expression.tree import Expr, Number, walk
from udsr_dsl.fitting.refitter import Fit, Refitter

_NODE_BITS = 4.0  # to name an operator or a leaf
REAL_BITS = 8.0  # for the sign and magnitude of a fitted number, before its digits


def structure_bits(expr: Expr) -> float:
    """A whole number costs more the larger it is. Other known numbers came with the spec, and are leaves."""
    numbers = [abs(node.value) for node in walk(expr) if isinstance(node, Number) and not node.dimension]
    whole = sum(math.log2(max(1, n)) for n in numbers if float(n).is_integer() and n < 1e6)
    return _NODE_BITS * sum(1 for _ in walk(expr)) + whole


def _noise_level(loss: float, refitter: Refitter) -> float:
    """The loss that noise alone would give: what the residuals say, but no less than stated errors do."""
    yardstick = refitter.yardstick
    return max(loss, yardstick.floor, yardstick.loss_per_chi2 * yardstick.rows)


def number_bits(fit: Fit, refitter: Refitter) -> np.ndarray:
    """For each fitted number, the bits down to the precision at which the data pin it."""
    with np.errstate(all="ignore"):
        sharpness = np.diag(fit.curvature) * refitter.data.rows / _noise_level(fit.loss, refitter)
        precision = np.abs(fit.numbers) * np.sqrt(sharpness)
    return REAL_BITS + np.log2(np.clip(np.nan_to_num(precision), 1, 2.0**53))


def residual_bits(loss: float, refitter: Refitter) -> float:
    """Up to a constant that all formulas share."""
    if loss == math.inf:
        return loss
    noise = _noise_level(loss, refitter)
    return (
        refitter.data.rows / 2 * (math.log(noise) + max(loss, refitter.yardstick.floor) / noise) / math.log(2)
    )


def description_length(fit: Fit, refitter: Refitter) -> float:
    numbers = float(number_bits(fit, refitter).sum())
    return structure_bits(fit.formula.expr) + numbers + residual_bits(fit.loss, refitter)
