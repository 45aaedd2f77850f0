"""Whether a found formula is the known one, up to a constant factor or offset."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import sympy as sp

from udsr_dsl.bench.problem import TARGET, Columns
from udsr_dsl.expression.symbolic import NotAFormula, from_sympy, to_sympy
from udsr_dsl.expression.tree import Expr, Number, Symbol, evaluate
from udsr_dsl.formulas.results.result import Result

_POINTS = 1_000  # in each range: enough to measure the share that agrees
_WIDENING = 3  # of the range; a series that fits within it parts from the law out there
_TOLERANCE, _AGREEING = 1e-6, 0.95  # the others may be ill-conditioned
_LEAST_R2, _DECIMALS = 0.5, 3  # as in SRBench
_FAITHFUL_R2 = 0.999  # below this, rounding has made it another formula


def r_squared(target: np.ndarray, prediction: np.ndarray) -> float:
    """Minus infinity if a prediction is undefined, or the target does not vary."""
    with np.errstate(all="ignore"):
        scale = np.abs(target).max()
        value = 1 - np.mean(((target - prediction) / scale) ** 2) / np.var(target / scale)
    return float(value) if np.isfinite(value) else -np.inf


def is_recovered(result: Result, truth: Expr, test: Columns, rng: np.random.Generator) -> bool:
    """Judged by values, on test rows and on a wider range, where an approximation gives itself away."""
    if r_squared(test[TARGET], result.predict(test)) <= _LEAST_R2:
        return False
    near = min(_POINTS, len(test[TARGET]))
    points = {header: np.append(values[:near], _wider(values, rng)) for header, values in test.items()}
    by_symbol = {symbol: points[header] for symbol, header in result.variables.items()}
    found, known = result.predict(points), evaluate(truth, points)
    if _agree(found, known, near):
        return True
    founds = [found, *_rounded(result.expression, by_symbol, found, near)]
    knowns = [known, *_rounded(to_sympy(truth), points, known, near)]
    return any(_agree(one, other, near) for one in founds for other in knowns)


def _wider(values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A column that keeps its sign does so in the wider range too."""
    low, high = values.min(), values.max()
    if low > 0 or high < 0:
        sizes = np.abs(values)
        return np.sign(low) * rng.uniform(sizes.min() / _WIDENING, sizes.max() * _WIDENING, _POINTS)
    return rng.uniform(_WIDENING * low, _WIDENING * high, _POINTS)


def _rounded(expression: sp.Expr, points: Columns, exact: np.ndarray, near: int) -> Iterator[np.ndarray]:
    """The values with the numbers rounded as in SRBench, unless that makes it another formula."""
    numeric = expression.xreplace({sp.pi: sp.Float(np.pi)}).evalf()
    numbers = (x for x in numeric.atoms(sp.Float, sp.Rational) if not x.is_Integer)
    numeric = numeric.xreplace({x: sp.Float(round(float(x), _DECIMALS)) for x in numbers})
    try:
        expr = from_sympy(numeric, lambda leaf: Symbol(leaf.name) if leaf.is_Symbol else Number(float(leaf)))
    except NotAFormula:
        return
    values = np.broadcast_to(evaluate(expr, points), exact.shape)
    if r_squared(exact[:near], values[:near]) > _FAITHFUL_R2:
        yield values


def _agree(found: np.ndarray, known: np.ndarray, near: int) -> bool:
    with np.errstate(all="ignore"):
        defined, ratios = np.isfinite(found) & np.isfinite(known), (found / known)[:near]
        ratios, differences = ratios[np.isfinite(ratios)], (found - known)[:near][defined[:near]]
        if not len(ratios) or not len(differences):
            return False
        for factor, offset in ((np.median(ratios), 0.0), (1.0, np.median(differences))):
            error = np.abs(found - factor * known - offset)
            close = error <= _TOLERANCE * (np.abs(factor * known) + abs(offset))
            beyond = close[near:][defined[near:]]
            if close[:near].mean() >= _AGREEING and beyond.sum() >= _AGREEING * len(beyond):
                return True
    return False
