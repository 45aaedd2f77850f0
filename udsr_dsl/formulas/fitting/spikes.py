"""Spikes: parts of a formula that serve only to reach a stray row or two.

A pole or a very narrow peak can be put on any one row, and then even fits exactly. It says nothing of the
law, and between the rows it is wildly wrong. So the search keeps no formula that has one.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from udsr_dsl.expression.operators import OPERATORS
from udsr_dsl.expression.tree import Apply, Expr, Number, evaluate, fold, leaf_value, replaced, walk
from udsr_dsl.formulas.fitting.formula import Formula
from udsr_dsl.formulas.fitting.refitter import Refitter

_FEW_ROWS = 3  # a peak has three numbers, so on this many rows it is no evidence
_FEW_SHARE = 0.1  # of a small table
_CONCENTRATED = 0.9  # the share of a part's variance that those rows hold
_UNSEEN, _SEEN = 3**2, 5**2  # in chi-square
_ROUNDING = 1e-15  # of the target, which is the noise of an exact fit


def has_spike(formula: Formula, refitter: Refitter) -> bool:
    """Whether a few rows need some part of a hole's body, while all others do as well with it constant."""
    data, weights = refitter.data, refitter.likelihood.weights(refitter.data) / refitter.likelihood.spread
    few = min(_FEW_ROWS, int(_FEW_SHARE * data.rows))
    if not few or not formula.bodies:
        return False
    columns = formula.numbers_on(data)
    varying: dict[Expr, np.ndarray] = {}

    def noting(node: Apply, operands: list[Any]) -> Any:
        if np.ndim(value := OPERATORS[node.name].apply(*operands)) and _is_concentrated(value, few):
            varying[node] = value
        return value

    with np.errstate(all="ignore"):
        fitted = fold(formula.expr, lambda leaf: leaf_value(leaf, columns), noting)
        stated = set(walk(formula.skeleton)) if varying else ()  # that is not the search's doing
        for part in (part for part in varying if part not in stated):
            without = evaluate(replaced(formula.expr, {part: Number(np.median(varying[part]))}), columns)
            if _serves_few(data.target * weights, fitted * weights, without * weights, weights, few):
                return True
    return False


def _is_concentrated(value: np.ndarray, few: int) -> bool:
    deviations = value - value.mean()
    least, largest = _CONCENTRATED * (deviations @ deviations), max(deviations.max(), -deviations.min())
    return bool(few * largest**2 > least and np.partition(deviations**2, -few)[-few:].sum() > least)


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
