"""Whether a found formula is the known one, up to a constant factor or offset."""

from __future__ import annotations

import numpy as np
import sympy as sp
from scipy.optimize import least_squares

from udsr_dsl.bench.problem import TARGET, Columns, Problem, rows_at
from udsr_dsl.bench.rounding import rounded
from udsr_dsl.expression.symbolic import NotAFormula, from_sympy, to_sympy
from udsr_dsl.expression.tree import Expr, Number, Symbol, evaluate
from udsr_dsl.formulas.results.result import Result

_POINTS = 1_000  # in each range: enough to measure the share that agrees
_FEWEST_DEFINED = 50  # of those in the wider range
_TOLERANCE, _AGREEING = 1e-5, 0.95  # the others may be ill-conditioned
_LEAST_R2 = 0.5  # as in SRBench
_FAITHFUL_R2 = 0.999  # below this, rounding has made it another formula
_DECADES = 4  # times the median size, above which the largest shows that a column is spread over decades
_LONGER, _SPARE_NODES = (
    1.5,
    3,
)  # than the law; a longer formula may be a series, which matches to any tolerance
_REFITTED_ROWS, _REFITTING_STEPS = 400, 200
_FAINT, _WILD = 1e-3, 1e6  # of the median target, the least that a misfit is relative to; the largest misfit
_FARTHEST_REFIT = 100  # times its value; a number that clean rows move further belongs to a spurious term


def r_squared(target: np.ndarray, prediction: np.ndarray) -> float:
    """Minus infinity if a prediction is undefined, or the target does not vary."""
    with np.errstate(all="ignore"):
        scale = np.abs(target).max()
        value = 1 - np.mean(((target - prediction) / scale) ** 2) / np.var(target / scale)
    return float(value) if np.isfinite(value) else -np.inf


def in_headers(result: Result) -> sp.Expr:
    """The chosen formula, with symbols that are named as the problem's columns are."""
    symbols = result.expression.free_symbols
    return result.expression.xreplace({one: sp.Symbol(result.variables[one.name]) for one in symbols})


def is_recovered(
    result: Result, problem: Problem, test: Columns, rng: np.random.Generator, noisy: bool
) -> bool:
    """Judged by values, on test rows and on a wider range, where an approximation gives itself away."""
    assert problem.truth
    if r_squared(test[TARGET], result.predict(test)) <= _LEAST_R2:
        return False
    near = min(_POINTS, len(test[TARGET]))
    points = {name: np.append(x[:near], _wider(x, problem.reach, rng)) for name, x in test.items()}
    formula, law = in_headers(result), to_sympy(problem.truth)
    found, known = [result.predict(points)], [_values(problem.truth, points)]
    if problem.rounding:
        for expression, versions in (formula, found), (law, known):
            values = _values(_tree(rounded(_in_decimals(expression))), points)
            versions += [values] * (r_squared(versions[0][:near], values[:near]) > _FAITHFUL_R2)
    elif formula.free_symbols != law.free_symbols or _nodes(formula) > _LONGER * _nodes(law) + _SPARE_NODES:
        return False
    elif noisy:
        found.append(_refitted(formula, rows_at(test, np.arange(min(near, _REFITTED_ROWS))), points))
    return any(_agree(one, other, near) for one in found for other in known)


def _wider(values: np.ndarray, reach: float, rng: np.random.Generator) -> np.ndarray:
    """A column that is evenly spread around 0 gets three times its width. Any other keeps its signs."""
    low, high, sizes = values.min(), values.max(), np.abs(values)
    if not sizes.all() or (low < 0 < high and sizes.max() < _DECADES * np.median(sizes)):
        return rng.uniform(2 * low - high, 2 * high - low, _POINTS)
    logs = rng.uniform(np.log(sizes.min() / reach), np.log(sizes.max() * reach), _POINTS)
    return np.exp(logs) * rng.choice(np.sign(values), _POINTS)


def _in_decimals(expression: sp.Expr) -> sp.Expr:
    numbers = (x for x in expression.atoms(sp.Rational, sp.NumberSymbol) if not x.is_Integer)
    return expression.xreplace({x: x.evalf() for x in numbers})


def _nodes(expression: sp.Expr) -> int:
    return len([*sp.preorder_traversal(expression)])


def _tree(expression: sp.Expr) -> Expr:
    try:
        return from_sympy(
            sp.sympify(expression), lambda x: Symbol(x.name) if x.is_Symbol else Number(float(x))
        )
    except NotAFormula:
        return Number(np.nan)


def _values(expr: Expr, columns: Columns) -> np.ndarray:
    return np.broadcast_to(evaluate(expr, columns), len(columns[TARGET]))


def _refitted(formula: sp.Expr, clean: Columns, points: Columns) -> np.ndarray:
    """Its values once the numbers that noise has left inexact are fitted to clean rows."""
    numbers: dict[str, float] = {}
    expr, target = _tree(_with_unknowns(formula, numbers)), clean[TARGET]
    scale = np.abs(target) + _FAINT * np.median(np.abs(target))

    def values(columns: Columns, factors: np.ndarray) -> np.ndarray:
        return _values(expr, columns | dict(zip(numbers, factors * [*numbers.values()], strict=True)))

    def misfits(factors: np.ndarray) -> np.ndarray:
        with np.errstate(all="ignore"):
            return np.nan_to_num((values(clean, factors) - target) / scale, nan=_WILD).clip(-_WILD, _WILD)

    factors = np.ones(len(numbers))
    if numbers:
        best = least_squares(
            misfits, factors, xtol=1e-15, ftol=1e-15, gtol=1e-15, max_nfev=_REFITTING_STEPS
        ).x
        factors = best if all(1 / _FARTHEST_REFIT < abs(x) < _FARTHEST_REFIT for x in best) else factors
    return values(points, factors)


def _with_unknowns(node: sp.Expr, numbers: dict[str, float]) -> sp.Expr:
    """Numbers become symbols, with their values in `numbers`. Whole ones and rational exponents stay."""
    if node.is_Number and not node.is_Integer:
        numbers[name := f"number {len(numbers)}"] = float(node)
        return sp.Symbol(name)
    if node.is_Pow and node.exp.is_Rational:
        return _with_unknowns(node.base, numbers) ** node.exp
    return node.func(*(_with_unknowns(arg, numbers) for arg in node.args)) if node.args else node


def _agree(found: np.ndarray, known: np.ndarray, near: int) -> bool:
    with np.errstate(all="ignore"):
        defined, ratios = np.isfinite(found) & np.isfinite(known), (found / known)[:near]
        ratios, differences = ratios[np.isfinite(ratios)], (found - known)[:near][defined[:near]]
        if not len(ratios) or not len(differences) or defined[near:].sum() < _FEWEST_DEFINED:
            return False
        for factor, offset in ((np.median(ratios), 0.0), (1.0, np.median(differences))):
            error = np.abs(found - factor * known - offset)
            close = error <= _TOLERANCE * (np.abs(factor * known) + abs(offset))
            beyond = close[near:][defined[near:]]
            if close[:near].mean() >= _AGREEING and beyond.sum() >= _AGREEING * len(beyond):
                return True
    return False
