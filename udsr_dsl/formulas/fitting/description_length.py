"""Description length: the bits it takes to send a formula, its numbers, and then its residuals."""

from __future__ import annotations

import math

import numpy as np

from udsr_dsl.expression.tree import Apply, Expr, Number, Symbol, size, walk
from udsr_dsl.formulas.fitting.formula import is_nameless
from udsr_dsl.formulas.fitting.refitter import Fit, Refitter

NODE_BITS = 4.0  # to name an operator or a leaf
LENIENT_NODE_BITS = 1.0  # where no formula is the law, and only prediction matters
MANY_NUMBERS = 200  # from which on their overlaps would take long to work out, and are left out
_REAL_BITS = 6.0  # for the sign and magnitude of a fitted number, before its digits
_EXPONENT_BITS = 5.0  # more for one that is an exponent, since most laws have round ones


def structure_bits(expr: Expr, node_bits: float) -> float:
    """A whole number costs more the larger it is, and a fraction's stroke is free."""
    numbers = [abs(node.value) for node in walk(expr) if isinstance(node, Number) and not node.dimension]
    whole = sum(math.log2(max(1, n)) for n in numbers if float(n).is_integer() and n < 1e6)
    powers = (node.args for node in walk(expr) if isinstance(node, Apply) and node.name == "^")
    fitted = sum(isinstance(exponent, Symbol) and is_nameless(exponent.name) for _, exponent in powers)
    return node_bits * (size(expr) - fractions(expr)) + whole + _EXPONENT_BITS * fitted


def fractions(expr: Expr) -> int:
    quotients = (node.args for node in walk(expr) if isinstance(node, Apply) and node.name == "/")
    return sum(all(isinstance(arg, Number) for arg in args) for args in quotients)


def number_bits(fit: Fit, refitter: Refitter) -> float:
    """The bits for the fitted numbers, down to the precision at which the data pin them together."""
    with np.errstate(all="ignore"):
        relative = fit.curvature * np.outer(fit.numbers, fit.numbers) * sharpness(fit, refitter)
    relative = np.clip(np.nan_to_num(relative), -(2.0**106), 2.0**106)
    lengths = np.sqrt(1 + np.diag(relative))
    if len(lengths) > MANY_NUMBERS:
        return float(np.sum(_REAL_BITS + np.log2(lengths)))
    overlaps = np.linalg.eigvalsh((relative + np.eye(len(lengths))) / lengths / lengths[:, None])
    digits = np.log2(lengths).sum() + np.log2(np.maximum(overlaps, 1e-16)).sum() / 2
    return _REAL_BITS * len(lengths) + max(0.0, float(digits))


def sharpness(fit: Fit, refitter: Refitter) -> float:
    """The chi-square that a unit of loss amounts to."""
    return refitter.data.rows / refitter.likelihood.noise_level(fit.loss)


def residual_bits(loss: float, refitter: Refitter) -> float:
    return refitter.likelihood.residual_bits(loss, refitter.data.rows)


def description_length(fit: Fit, refitter: Refitter, node_bits: float = NODE_BITS) -> float:
    return (
        structure_bits(fit.formula.expr, node_bits)
        + number_bits(fit, refitter)
        + residual_bits(fit.loss, refitter)
    )
