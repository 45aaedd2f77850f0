"""Spikes: parts of a formula that serve only to reach a stray row or two.

A pole or a very narrow peak can be put on any one row, and then even fits exactly. It says nothing of the
law, and between the rows it is wildly wrong. So the search keeps no formula that has one.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from udsr_dsl.expression.tree import Apply, Expr, Symbol, evaluate, walk
from udsr_dsl.formulas.fitting.formula import Formula
from udsr_dsl.formulas.fitting.refitter import Refitter

_FEW_ROWS = 3  # a peak has three numbers, so on this many rows it is no evidence
_FEW_SHARE = 0.1  # of a small table
_CONCENTRATED = 0.9  # the share of a part's variance that those rows hold
_UNSEEN, _SEEN = 3**2, 5**2  # in chi-square
_ROUNDING = 1e-15


def has_spike(formula: Formula, refitter: Refitter) -> bool:
    """Whether a few rows need some part of a hole's body, while all others do as well with it constant."""
    data, weights = refitter.data, refitter.likelihood.weights(refitter.data) / refitter.likelihood.spread
    few = min(_FEW_ROWS, int(_FEW_SHARE * data.rows))
    if not few or not formula.bodies:
        return False
    columns, values = formula.numbers_on(data), dict[Expr, Any]()
    with np.errstate(all="ignore"):
        fitted = _evaluate(formula.expr, columns, values)
        for part in _concentrated(values, few, _stated_parts(formula)):
            without = _evaluate(formula.expr, columns, {part: np.median(values[part])})
            if _serves_few(data.target * weights, fitted * weights, without * weights, weights, few):
                return True
    return False


def _evaluate(expr: Expr, columns: Mapping[str, Any], known: dict[Expr, Any]) -> Any:
    """The value, with that of every part added to `known`."""
    if not isinstance(expr, Apply):
        return evaluate(expr, columns)
    if expr not in known:
        operands = {str(i): _evaluate(arg, columns, known) for i, arg in enumerate(expr.args)}
        known[expr] = evaluate(Apply(expr.name, tuple(map(Symbol, operands))), operands)
    return known[expr]


def _stated_parts(formula: Formula) -> set[Expr]:
    """What the user's model says outside the holes is not the search's doing."""
    return set(walk(formula.skeleton))


def _concentrated(values: Mapping[Expr, Any], few: int, excused: set[Expr]) -> Iterator[Expr]:
    for part, value in values.items():
        if np.ndim(value) and part not in excused:
            squares = (value - value.mean()) ** 2
            least = _CONCENTRATED * squares.sum()
            if few * squares.max() > least and np.partition(squares, -few)[-few:].sum() > least:
                yield part


def _serves_few(target: Any, fitted: Any, without: Any, weights: np.ndarray, few: int) -> bool:
    """All are weighted. On the other rows a factor and an offset may adjust, as they would in a refit."""
    effect = (fitted - without) ** 2
    if not np.isfinite(effect).all():
        return False
    others, stray = np.split(np.argpartition(effect, -few), [-few])

    def misfit(prediction: np.ndarray) -> float:
        design, residuals = np.c_[prediction, weights][others], (target - prediction)[others]
        design /= np.abs(design).max(axis=0).clip(1e-300)
        return float(np.sum((residuals - design @ np.linalg.lstsq(design, residuals)[0]) ** 2))

    kept = misfit(fitted)
    noise = kept / len(others) + np.mean((_ROUNDING * target[others]) ** 2)
    return bool(misfit(without) - kept < _UNSEEN * noise and effect[stray].sum() > _SEEN * noise)
