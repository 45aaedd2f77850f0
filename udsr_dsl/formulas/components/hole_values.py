"""The values that a hole has to take, row by row, for a form to give the target."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from udsr_dsl.errors import Span, SpecError
from udsr_dsl.expression.derivatives import derivative
from udsr_dsl.expression.tree import Expr, Number, Symbol, call, evaluate, fold, is_numeric
from udsr_dsl.language.checking.inversion import solve_for
from udsr_dsl.numerics.bisection import bisected

UNKNOWN, _TARGET = Symbol("?value"), Symbol("?target")  # no spec can write these names

_SIZES = np.logspace(-36, 36, 289)  # four to a decade, which parts the first two roots of a sine
_BISECTIONS = 54  # from there down to rounding error
_NEWTON_STEPS, _SHORTER_STEPS = 12, (1.0, 0.3, 0.05)  # it starts near a root, but may overshoot
_ROOT = 1e-6  # of the jump across a bracket. What is left of a larger one after bisection is a pole.


class Form:
    """A formula in `UNKNOWN`. It is `unique` if the target settles that, by an inverse of each operator."""

    def __init__(self, expr: Expr) -> None:
        self._expr = fold(expr, lambda leaf: leaf, lambda node, args: _folded(call(node.name, *args)))
        self._slope = derivative(self._expr, UNKNOWN.name)
        self._inverse, self.unique = None, False
        with suppress(SpecError):
            self._inverse, chose_root = solve_for(UNKNOWN.name, self._expr, _TARGET, Span("", 0, 0, 0, ""))
            self.unique = not chose_root

    def solved(
        self, columns: Mapping[str, Any], target: np.ndarray, near: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The unknown on each row, or NaN, and the form's slope there.

        Of several solutions it takes the one `near` these values, or else the smallest positive one.
        """

        def residuals(values: np.ndarray) -> np.ndarray:
            return evaluate(self._expr, {**columns, UNKNOWN.name: values}) - target

        def slopes(values: np.ndarray) -> np.ndarray:
            return evaluate(self._slope, {**columns, UNKNOWN.name: values}) * np.ones(len(target))

        with np.errstate(all="ignore"):
            if self._inverse and (self.unique or near is None):
                values = evaluate(self._inverse, {**columns, _TARGET.name: target})
            else:
                values = _first_root(residuals) if near is None else _newton(residuals, slopes, near)
            # Where noise puts the target out of the form's reach, this is a Gauss-Newton step.
            step = np.nan_to_num(residuals(values) / slopes(values), posinf=0, neginf=0)
            return values - step * (not self.unique), slopes(values)


def _folded(expr: Expr) -> Expr:
    return Number(float(evaluate(expr, {}))) if is_numeric(expr) else expr


def _first_root(residuals: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    grid = np.concatenate([_SIZES, [np.nan], -_SIZES])
    signs = np.sign(residuals(grid[:, None]))
    crossing = signs[:-1] * signs[1:] <= 0
    first = crossing.argmax(axis=0)
    low, high = np.where(crossing.any(axis=0), grid[first], np.nan), grid[first + 1]
    below, jump = np.sign(residuals(low)), np.abs(residuals(high) - residuals(low))
    low, _ = bisected(lambda x: np.sign(residuals(x)) == below, low, high, _BISECTIONS)
    return np.where(np.abs(residuals(low)) <= _ROOT * jump, low, np.nan)


def _newton(
    residuals: Callable[[np.ndarray], np.ndarray],
    slopes: Callable[[np.ndarray], np.ndarray],
    values: np.ndarray,
) -> np.ndarray:
    """Each row takes the best of a full step, shorter ones and none."""
    for _ in range(_NEWTON_STEPS):
        step = residuals(values) / slopes(values)
        trials = np.array([values, *(values - share * step for share in _SHORTER_STEPS)])
        best = np.nan_to_num(np.abs(residuals(trials)), nan=np.inf).argmin(axis=0)
        values = trials[best, np.arange(len(values))]
    return values
