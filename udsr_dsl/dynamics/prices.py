"""The description length of a system, in bits.

It has the parts of a formula's. Nodes are cheaper, since a rate is nearly always a plain sum of products.
"""

from __future__ import annotations

import math
from collections.abc import Iterable
from functools import lru_cache

import numpy as np

from udsr_dsl.dynamics.fitting import Fitter, Trial
from udsr_dsl.dynamics.noise import correlation
from udsr_dsl.dynamics.problem import Problem
from udsr_dsl.dynamics.terms import CONST
from udsr_dsl.expression.tree import Apply, Expr, Number, walk
from udsr_dsl.formulas.fitting.formula import is_nameless

BITS_PER_DEVIANCE = 0.5 / math.log(2)
_TERM, _LEAF, _NUMBER = 1.0, 2.0, 3.0  # the last for a fitted number's sign and magnitude
_POWER, _HIGH_DEGREE = 1.5, 2.5  # for each power above the first, and each factor of a term beyond the second
_OPERATORS = dict.fromkeys(("+", "-", "*", "neg"), 0.0) | {"/": 5.0, "square": _POWER, "cube": 2 * _POWER}
_OPERATORS |= {"sin": 6.0, "cos": 7.0, "exp": 8.0, "log": 7.0, "sqrt": 8.0}
_OTHER_FUNCTION, _FITTED_POWER, _INNER_NUMBER = 9.0, 6.0, 3.5
_SATURATION = -3.5  # for a number that is added to a denominator, as in x/(x + K), which is common
_REPEATED = 0.4  # the share that a term costs if another rate has it: what leaves one state enters another
_CORRELATION_BITS, _MOST_DRIFT = 1.0, 7.0  # to state a correlation, and the most that it may save
_PULLED = 6.0  # for a pull, under which the numbers seem to need fewer digits
TYPICAL_DIGITS = 4.0  # of a number, before it has been fitted


@lru_cache(maxsize=4096)
def term_bits(shape: Expr) -> float:
    bits, numbers = _TERM + _LEAF * (shape == CONST) + _HIGH_DEGREE * max(0, degree(shape) - 2), 0
    for node in walk(shape):
        if node == CONST:
            bits, numbers = bits + _NUMBER + _INNER_NUMBER * bool(numbers), numbers + 1
        elif not isinstance(node, Apply):
            bits += _LEAF * (not isinstance(node, Number))
        elif node.name == "^":
            power = node.args[1]
            is_whole = isinstance(power, Number) and power.value % 1 == 0
            bits += _POWER * abs(power.value - 1) if isinstance(power, Number) and is_whole else _FITTED_POWER
        else:
            bits += _OPERATORS.get(node.name, _OTHER_FUNCTION)
            bits += _SATURATION * (node.name == "/" and CONST in getattr(node.args[1], "args", ()))
    return bits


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
    value, _ = correlation(
        problem.courses, (noise.values - trial.predicted) * noise.judged(trial.predicted)[1]
    )
    saved = -len(noise.values) / 2 * math.log2(1 - min(max(value, 0), 0.99) ** 2)
    return min(max(0.0, saved - _CORRELATION_BITS), _MOST_DRIFT)


def structure_bits(shapes: Iterable[Expr]) -> float:
    seen: set[Expr] = set()
    bits = 0.0
    for shape in shapes:
        least = _TERM + _NUMBER
        bits += term_bits(shape) - (shape in seen) * (1 - _REPEATED) * max(0, term_bits(shape) - least)
        seen.add(shape)
    return bits


def fit_bits(fitter: Fitter, trial: Trial) -> float:
    """Those of the residuals, and of the numbers down to the precision to which the data pin them."""
    hints = (
        0 if is_nameless(name) else fitter.problem.unknown(trial.formula, name).size_hint
        for name in fitter.names
    )
    slopes = fitter.equations(trial)[1] * np.maximum(np.abs(trial.numbers), [*hints])
    strengths = np.linalg.svd(np.clip(np.nan_to_num(slopes), -1e100, 1e100), compute_uv=False)
    digits = float(np.log2(np.hypot(1, strengths)).sum())
    leeway = _PULLED if trial.pull else -_drift_bits(fitter.problem, trial)
    return BITS_PER_DEVIANCE * trial.deviance + digits + leeway
