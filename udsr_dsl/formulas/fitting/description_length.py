"""The price of complexity: the bits it takes to send a formula, its numbers, and then its residuals.

Every price of a node, a number or an exponent is here. `description_length` judges finished formulas. The
others are for stages that must decide before there is one, and differ from it for the reasons given.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from udsr_dsl.expression.tree import Apply, Expr, Number, Symbol, size, walk
from udsr_dsl.formulas.fitting.formula import is_nameless
from udsr_dsl.formulas.fitting.refitter import Fit, Refitter


class ExponentPrices(NamedTuple):
    """For one that is fitted, ±1 and ±2. Other round ones cost `other + growth * size`."""

    fitted: float
    one: float
    two: float
    other: float
    growth: float


# A formula, in bits.
NODE_BITS = 4.0  # to name an operator or a leaf
LENIENT_NODE_BITS = 1.0  # where no formula is the law, and only prediction matters
MANY_NUMBERS = 200  # from which on their overlaps would take long to work out, and are left out
_REAL_BITS = 6.0  # for the sign and magnitude of a fitted number, before its digits
_EXPONENT_BITS = 5.0  # more for one that is an exponent, since most laws have round ones
_MADE_UP_BITS = (
    20.0  # more for a function of literals, such as log(1 + 1), so that a fitted number is cheaper
)

# Snapping a number, in bits. It tries many candidates on each, so they cost more than the nodes that print.
# A family is a root of a fraction times a power of pi, named by that power and the root's degree.
SNAP_FAMILIES = {(0, 1): 0, (1, 1): 7, (-1, 1): 7, (2, 1): 9, (-2, 1): 9, (0, 2): 8, (1, 2): 11, (-1, 2): 11}
SIGN_BITS, _FRACTION_BITS = 1.0, 2.5  # the latter for each doubling of a numerator or a denominator
_PLAIN_BITS = 7.5  # the price up to which a number is too plain to be a coincidence
_PLAIN_CREDIT, _CREDIT = 9.0, 1.0  # in favour of such a number and of another, beyond the digits shared
MOST_SNAP_BITS = 9 / 2 / math.log(2)  # three sigma; no snap may worsen the fit by more, whatever it saves
IDLE_BITS = _REAL_BITS  # for a factor of 1, which is not printed

# A form of `powers`, in about half the nodes that it prints as. Its search draws the rate against log loss.
FORM_EXPONENTS = ExponentPrices(fitted=3.0, one=1.0, two=1.3, other=1.5, growth=0.15)
FORM_FUNCTIONS = {"exp": 0.5, "log": 1.0, "sin": 1.0, "cos": 1.0, "tanh": 2.0}  # the rarer, the dearer
FORM_BRACKET = -0.5  # makes up for the 1 that leads it
FORM_COEFFICIENT, FORM_PLAIN_COEFFICIENT = 2.0, 0.5  # the latter for an inner one of 1/2, 1 or 2
PLAIN_WITHIN = 0.02  # of a doubling
# After a brief fit no exponent is round yet, so nodes are counted. A bracket is a share of one.
ROUGH_NODE, ROUGH_BRACKET = 1.5, -0.3
# Rounding a form's exponents, in nats. These weigh against the likelihood itself, so the gaps are wider.
ROUNDED_EXPONENTS = ExponentPrices(fitted=8.0, one=2.0, two=2.7, other=3.0, growth=0.3)


def exponent_price(exponent: float, prices: ExponentPrices) -> float:
    """Kernels compile this too."""
    size = abs(exponent)
    if size % 0.5:
        return prices.fitted
    if size == 0 or size == 1 or size == 2:
        return 0.0 if size == 0 else prices.one if size == 1 else prices.two
    return prices.other + prices.growth * size + size % 1


def fraction_bits(numerator: int, denominator: int, family: tuple[int, int]) -> float:
    return SIGN_BITS + SNAP_FAMILIES[family] + _FRACTION_BITS * math.log2(numerator * denominator)


def snap_allowance(digits: float, price: float) -> float:
    """The bits of fit that may be given up to replace a number, known to so many bits, by one of a price."""
    return min(digits - price + (_PLAIN_CREDIT if price <= _PLAIN_BITS else _CREDIT), MOST_SNAP_BITS)


def structure_bits(expr: Expr, node_bits: float) -> float:
    """A whole number costs more the larger it is, and a fraction's stroke is free."""
    numbers = [abs(node.value) for node in walk(expr) if isinstance(node, Number) and not node.dimension]
    whole = sum(math.log2(max(1, n)) for n in numbers if float(n).is_integer() and n < 1e6)
    powers = (node.args for node in walk(expr) if isinstance(node, Apply) and node.name == "^")
    fitted = sum(isinstance(exponent, Symbol) and is_nameless(exponent.name) for _, exponent in powers)
    made_up = _MADE_UP_BITS * sum(map(_is_made_up, walk(expr)))
    return node_bits * (size(expr) - fractions(expr)) + whole + _EXPONENT_BITS * fitted + made_up


def is_arithmetic(node: Expr) -> bool:
    """Whether it is a leaf, or an operator that makes fractions from fractions."""
    match node:
        case Apply("^", (_, Number(exponent))):
            return exponent % 1 == 0
        case Apply(name, _):
            return name in ("+", "-", "*", "/", "neg", "inv", "square", "cube")
    return True


def _is_made_up(node: Expr) -> bool:
    """Roots are left to snapping."""
    if not isinstance(node, Apply) or node.name == "sqrt" or is_arithmetic(node):
        return False
    return all(isinstance(x, Apply) or (isinstance(x, Number) and x.dimension is None) for x in walk(node))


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
