"""The description length of a system, in bits.

Terms and digits cost what they do in a formula. The prices here are for what sets a rate apart from a law.
"""

from __future__ import annotations

import math
from collections import Counter
from functools import lru_cache

import numpy as np

from udsr_dsl.dynamics.fitting import Fitter, Trial
from udsr_dsl.dynamics.noise import correlation
from udsr_dsl.dynamics.problem import Problem
from udsr_dsl.dynamics.terms import CONST, Filling
from udsr_dsl.expression.tree import Apply, Expr, Number, Symbol, call, inputs_of, is_call
from udsr_dsl.formulas.fitting.description_length import REAL_BITS, digit_bits
from udsr_dsl.formulas.fitting.formula import is_nameless, number_constants
from udsr_dsl.formulas.fitting.structure import structure_bits, terms_of

BITS_PER_DEVIANCE = 0.5 / math.log(2)
_LINEAR, _AGAIN = 6.0, 4.0  # for the plainest term, and for one that another rate has: rates are sums
_REPEATED = 0.15  # the share of its further price that the latter pays: what leaves one state enters another
_HIGH_DEGREE = 2.5  # for each factor of a term beyond the second, since three things seldom meet
_UNSMOOTH = 5.0  # for a root, a reciprocal or the size of a state, which may well come to 0
_OVERDRAFT = 5.0  # for a loss that would go on when nothing is left to lose
_SATURATION = -7.0  # for x/(x + K) and the logistic curve, which are common
_CORRELATION_BITS, _MOST_DRIFT = 1.0, 7.0  # to state a correlation, and the most that it may save
_PULLED = 6.0  # for a pull, under which the numbers seem to need fewer digits
TYPICAL_DIGITS = 4.0  # of a number, before it has been fitted
_PLAINEST = structure_bits(number_constants(call("*", CONST, Symbol("x")))[0])


@lru_cache(maxsize=4096)
def term_bits(shape: Expr) -> float:
    expr, numbers = number_constants(shape)
    bits = _LINEAR + max(0.0, structure_bits(expr) - _PLAINEST) + REAL_BITS * (len(numbers) - 1)
    powers = {base: power for term in terms_of(expr) for base, power in term.powers.items()}
    for base, power in powers.items():
        if isinstance(base, Symbol):
            bits += _UNSMOOTH * (power < 0 or power % 1 != 0)
        elif is_call(base, "+"):
            names = inputs_of(base)
            is_shared = any(powers.get(Symbol(name), 0) > 0 for name in names)
            is_logistic = any(is_call(x, "exp") for x in base.args)
            bits += _SATURATION * (power < 0 and (is_shared or is_logistic) and any(map(is_nameless, names)))
        elif is_call(base, "abs"):
            bits += _UNSMOOTH
    return bits + _HIGH_DEGREE * max(0, degree(shape) - 2)


def degree(shape: Expr) -> float:
    match shape:
        case Apply("*", (left, right)):
            return degree(left) + degree(right)
        case Apply("/" | "neg", (above, *_)):
            return degree(above)
        case Apply("^", (_, Number(power))):
            return abs(power)
    return 0 if shape == CONST or isinstance(shape, Number) else 1


def _drift_bits(problem: Problem, trial: Trial) -> float:
    """What is saved by sending each residual as a correction of the one before.

    No model of measured data is exact. Without this, a slow misfit would be evidence for a stranger term.
    """
    noise = problem.noise
    value, _ = correlation(problem.courses, noise.residuals(trial.predicted))
    saved = -len(noise.values) / 2 * math.log2(1 - min(max(value, 0), 0.99) ** 2)
    return min(max(0.0, saved - _CORRELATION_BITS), _MOST_DRIFT)


def shape_bits(problem: Problem, filling: Filling) -> float:
    counts = Counter(term.shape for terms in filling.values() for term in terms)
    prices = ((term_bits(shape), count - 1) for shape, count in counts.items())
    overdrafts = sum(
        term.has_coefficient and term.numbers[0] < 0 and state not in inputs_of(term.shape)
        for hole, state in problem.amounts.items()
        for term in filling.get(hole, ())
    )
    whole = sum(bits + again * min(bits, _AGAIN + _REPEATED * (bits - _AGAIN)) for bits, again in prices)
    return whole + _OVERDRAFT * overdrafts


def fit_bits(fitter: Fitter, trial: Trial) -> float:
    """Those of the residuals, and of the numbers down to the precision to which the data pin them."""
    hints = (
        0 if is_nameless(name) else fitter.problem.unknown(trial.formula, name).size_hint
        for name in fitter.names
    )
    slopes = fitter.equations(trial)[1] * np.maximum(np.abs(trial.numbers), [*hints])
    digits = digit_bits(slopes.T @ slopes)
    leeway = _PULLED if trial.pull else -_drift_bits(fitter.problem, trial)
    return BITS_PER_DEVIANCE * trial.deviance + digits + leeway
