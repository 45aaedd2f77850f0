"""The price of complexity: the bits it takes to send a formula, its numbers, and then its residuals.

`description_length` judges formulas: `structure.py` prices their parts, and `nice_numbers.py` their literals.
The other prices here are for stages that must decide before there is a formula.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from udsr_dsl.expression.operators import TRIG
from udsr_dsl.expression.tree import Apply, Expr, Number, evaluate, walk
from udsr_dsl.formulas.fitting.formula import Formula
from udsr_dsl.formulas.fitting.refitter import Fit, Refitter
from udsr_dsl.formulas.fitting.structure import is_mixed, locations, structure_bits, terms_of


class ExponentPrices(NamedTuple):
    """For one that is fitted, ±1 and ±2. Other round ones cost `other + growth * size`."""

    fitted: float
    one: float
    two: float
    other: float
    growth: float


# A formula, in bits.
NODE_BITS = 2.5  # about what a node adds, for stages that know only a size
LENIENT_SHARE = 0.4  # of the price of its structure, where no formula is the law and only prediction matters
MANY_NUMBERS = 200  # from which on their overlaps would take long to work out, and are left out
REAL_BITS = 3.0  # for the sign and magnitude of a fitted number, before its digits
_WILD, _WILD_BITS = 1e150, 20.0  # the curvature of such a number underflows, so its digits would be free
FEW_ROWS = 50  # below which a search among thousands of formulas finds plain numbers that fit by luck
_NOISY = 1e-12  # a loss; luck gives no closer fit
_UNREPEATED_BITS = 6.0  # for a wave that stays within one period on the data, where any bend would do as well

# A form of `powers`, in about half the nodes that it prints as. Its search draws the rate against log loss.
FORM_EXPONENTS = ExponentPrices(fitted=3.0, one=1.0, two=1.3, other=1.5, growth=0.15)
FORM_FUNCTIONS = {"exp": 0.5, "log": 1.0, "sin": 1.0, "cos": 1.0, "tanh": 2.0}  # the rarer, the dearer
FORM_BRACKET = -0.5  # makes up for the 1 that leads it
FORM_COEFFICIENT, FORM_PLAIN_COEFFICIENT = 2.0, 0.5  # the latter for an inner one of 1/2, 1 or 2
PLAIN_WITHIN, NOISY_PLAIN_WITHIN = 0.02, 0.12  # of a doubling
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


def is_arithmetic(node: Expr) -> bool:
    """Whether it is a leaf, or an operator that makes fractions from fractions."""
    match node:
        case Apply("^", (_, Number(exponent))):
            return exponent % 1 == 0
        case Apply(name, _):
            return name in ("+", "-", "*", "/", "neg", "inv", "square", "cube")
    return True


def fractions(expr: Expr) -> int:
    quotients = (node.args for node in walk(expr) if isinstance(node, Apply) and node.name == "/")
    return sum(all(isinstance(arg, Number) for arg in args) for args in quotients)


def number_bits(fit: Fit, refitter: Refitter) -> float:
    """The bits for the fitted numbers, down to the precision at which the data pin them together.

    A place along an input is named within that input's range, however far that is from 0.
    """
    inputs, places, sizes = refitter.data.inputs, locations(fit.formula.expr), abs(fit.numbers)
    for k, name in enumerate(fit.names):
        if (column := inputs.get(places.get(name, ""))) is not None:
            sizes[k] = min(sizes[k], np.ptp(column) + abs(sizes[k] - abs(column[0])))
    with np.errstate(all="ignore"):
        relative = fit.curvature * np.outer(sizes, sizes) * sharpness(fit, refitter)
    wild = np.count_nonzero((sizes > _WILD) | ((sizes > 0) & (sizes < 1 / _WILD)))
    return REAL_BITS * len(sizes) + digit_bits(relative) + _WILD_BITS * int(wild)


def digit_bits(relative: np.ndarray) -> float:
    """From the curvature of chi-square, with each number counted in its own size."""
    relative = np.clip(np.nan_to_num(relative), -(2.0**106), 2.0**106)
    lengths = np.sqrt(1 + np.diag(relative))
    if len(lengths) > MANY_NUMBERS:
        return float(np.log2(lengths).sum())
    overlaps = np.linalg.eigvalsh((relative + np.eye(len(lengths))) / lengths / lengths[:, None])
    digits = np.log2(lengths).sum() + np.log2(np.maximum(overlaps, 1e-16)).sum() / 2
    return max(0.0, float(digits))


def sharpness(fit: Fit, refitter: Refitter) -> float:
    """The chi-square that a unit of loss amounts to."""
    return refitter.data.rows / refitter.likelihood.noise_level(fit.loss)


def residual_bits(loss: float, refitter: Refitter) -> float:
    return refitter.likelihood.residual_bits(loss, refitter.data.rows)


def is_coincidence(formula: Formula, loss: float, rows: int) -> bool:
    """On a few noisy rows, a 1 in a lucky place takes any size from the plain formula that has it.

    Such a formula may be chosen or tie, but holds no place on the front.
    """
    return rows < FEW_ROWS and loss > _NOISY and is_mixed(formula.expr, {*formula.values, *formula.groups})


def _unrepeated_waves(fit: Fit, refitter: Refitter) -> int:
    """An input that is itself the angle needs no repeat to be believed."""
    nodes = {node for node in walk(fit.formula.expr) if isinstance(node, Apply)}
    angles = [node.args[0] for node in nodes if node.name in TRIG]
    angles = [
        angle
        for angle in angles
        if any(term.fitted or term.raised or len(term.powers) > 1 for term in terms_of(angle) if term.varies)
    ]
    columns = fit.formula.numbers_on(refitter.data) if angles else {}
    with np.errstate(all="ignore"):
        return sum(bool(np.ptp(evaluate(angle, columns)) < 2 * math.pi) for angle in angles)


def description_length(fit: Fit, refitter: Refitter, structure_share: float = 1.0) -> float:
    structure = structure_bits(fit.formula.expr, fit.names) + _UNREPEATED_BITS * _unrepeated_waves(
        fit, refitter
    )
    return structure_share * structure + number_bits(fit, refitter) + residual_bits(fit.loss, refitter)
