"""Each row's error where it depends on the law: under relative noise, scatter, or uncertain inputs.

A row with uncertain inputs is moved along the law to its likeliest true inputs. Least squares on such rows,
repeated until the law stays, solves Stefanski and Carroll's conditional score equations. They are free of
dilution however the true inputs are spread, provided that the scatter is fitted to the residuals' size.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from udsr_dsl.data.dataset import Dataset
from udsr_dsl.formulas.fitting.formula import Formula
from udsr_dsl.language.bound import Equation
from udsr_dsl.numerics.likelihoods import Relative

_FARTHEST = 3.0  # a row is never weighted as if its value were more than so many times smaller
_PROJECTIONS = 4  # onto the law, each along its slope at the last
_STEP, _LONGEST_MOVE = 0.05, 5.0  # in an input's errors: to take differences, and towards the law
_LARGEST_BEND = 0.5  # of a row's error; a larger correction for curvature is beyond its second order
_LEAST_SHARE = 1e-3  # of the usual variance, for a row without a stated error on which the law is flat
_HALVINGS = 50  # of the range in which the scatter lies


@dataclass(frozen=True)
class RowErrors:
    """`rows` are weighted by their whole errors, and hold what is left of those of the inputs.

    `scatter` is the part that was fitted, if any, and its error. `bits` are those of the residuals.
    """

    rows: Dataset
    scatter: tuple[float, float] | None
    bits: float


def follow_the_law(equation: Equation, measured: Dataset) -> bool:
    """Whether even a search needs errors from a formula. Relative ones can wait until it ends."""
    return bool(measured.input_errors) or (equation.with_scatter and equation.sigma is not None)


def stated_errors(equation: Equation, measured: Dataset, formula: Formula) -> np.ndarray:
    """The errors that the columns give a row's residual, or else numbers in proportion to them."""
    own = np.ones(measured.rows) if measured.weights is None else 1 / measured.weights
    if not measured.input_errors:
        return own
    effects = _effects(formula, measured)
    variances = sum(effect**2 for effect in effects.values()) + (own**2 if equation.sigma else 0)
    return np.sqrt(variances + _LEAST_SHARE * (np.mean(variances) or 1.0) * (equation.sigma is None))


def row_errors(equation: Equation, measured: Dataset, formula: Formula) -> RowErrors:
    """`measured` are weighted by their `sigma` and `weight` columns alone."""
    own = np.ones(measured.rows) if measured.weights is None else 1 / measured.weights
    if equation.noise == Relative.name:
        own = own * np.maximum(
            np.abs(_finite(_values(formula, measured))), np.abs(measured.target) / _FARTHEST
        )
    stated, shape = (own**2, np.ones(measured.rows)) if equation.sigma else (0 * own, own**2)
    freedom = measured.rows - formula.count
    is_fitted = (equation.with_scatter or not equation.sigma) and freedom > 0
    rows, moves = measured, dict.fromkeys(measured.input_errors, np.zeros(measured.rows))
    for turns_left in reversed(range(1 + _PROJECTIONS * bool(moves))):
        effects = _effects(formula, rows)
        known = stated + sum(effect**2 for effect in effects.values())
        residuals = measured.target - _values(formula, rows) + sum(effects[x] * moves[x] for x in moves)
        residuals = _finite(residuals)
        scatter = fitted_scatter(residuals**2 / shape, known / shape, freedom) if is_fitted else None
        extra = scatter[0] ** 2 if scatter else 0.0
        if not equation.sigma:
            extra = max(extra, _LEAST_SHARE * float(np.mean(known / shape))) or 1.0
        variances = known + extra * shape
        if turns_left:
            rows, moves = _moved(
                formula, measured, {x: e * residuals / variances for x, e in effects.items()}
            )
    errors = np.sqrt(variances)
    if moves:
        shares = {name: effect / errors for name, effect in effects.items()}
        bend = sum(_bend(formula, rows, {name: np.ones(rows.rows)}) for name in shares)
        bend = np.clip((bend - _bend(formula, rows, shares)) / 2, *np.outer([-1, 1], _LARGEST_BEND * errors))
        left = {x: rows.input_errors[x] * np.sqrt(np.maximum(1 - share**2, 0)) for x, share in shares.items()}
        target = _values(formula, rows) + residuals + bend
        rows = replace(rows, target=np.where(np.isfinite(target), target, rows.target), input_errors=left)
    bits = float(np.sum(np.log2(errors) + residuals**2 / variances / 2 / math.log(2)))
    return RowErrors(replace(rows, weights=1 / errors), scatter, bits)


def _values(formula: Formula, rows: Dataset, moves: Mapping[str, np.ndarray] | None = None) -> np.ndarray:
    """`moves` are in the errors of each input."""
    moved = {name: rows.inputs[name] + move * rows.input_errors[name] for name, move in (moves or {}).items()}
    return np.broadcast_to(formula.predict(replace(rows, inputs={**rows.inputs, **moved})), rows.rows)


def _finite(values: np.ndarray) -> np.ndarray:
    return np.where(np.isfinite(values), values, 0.0)


def _effects(formula: Formula, rows: Dataset) -> dict[str, np.ndarray]:
    """The law's slope by each uncertain input, times that input's error."""
    step = np.full(rows.rows, _STEP)
    with np.errstate(all="ignore"):
        return {
            x: _finite((_values(formula, rows, {x: step}) - _values(formula, rows, {x: -step})) / (2 * _STEP))
            for x in rows.input_errors
        }


def _bend(formula: Formula, rows: Dataset, direction: Mapping[str, np.ndarray]) -> np.ndarray:
    """The second derivative along a direction."""
    ends = (_values(formula, rows, {x: sign * d for x, d in direction.items()}) for sign in (_STEP, -_STEP))
    with np.errstate(all="ignore"):
        return _finite((sum(ends) - 2 * _values(formula, rows)) / _STEP**2)


def _moved(
    formula: Formula, measured: Dataset, wishes: Mapping[str, np.ndarray]
) -> tuple[Dataset, dict[str, np.ndarray]]:
    """A row stays where it is rather than leave the law's domain."""
    moves = {name: np.clip(wish, -_LONGEST_MOVE, _LONGEST_MOVE) for name, wish in wishes.items()}
    defined = np.isfinite(_values(formula, measured, moves))
    moves = {name: move * defined for name, move in moves.items()}
    inputs = {
        name: measured.inputs[name] + move * measured.input_errors[name] for name, move in moves.items()
    }
    return replace(measured, inputs={**measured.inputs, **inputs}), moves


def fitted_scatter(squares: np.ndarray, known: np.ndarray, freedom: int) -> tuple[float, float]:
    """By restricted maximum likelihood, from squared residuals and the variances that are known.

    Its error is half the interval that the variance's gives, or near 0 the upper side of that.
    """
    squares = squares * len(squares) / freedom
    low, high = 0.0, math.sqrt(squares.max() if known.any() else squares.mean())
    if not high:
        return 0.0, 0.0
    unit, high = high, 1.0
    squares, known = squares / unit**2, known / unit**2
    for _ in range(_HALVINGS if known.any() else 0):
        variances = known + (middle := (low + high) / 2) ** 2
        low, high = (middle, high) if np.sum((squares - variances) / variances**2) > 0 else (low, middle)
    value = low if known.any() else high
    width = math.sqrt(2 * len(squares) / freedom / np.sum((known + high**2) ** -2.0))
    above, below = math.sqrt(value**2 + width), math.sqrt(max(0.0, value**2 - width))
    return unit * value, unit * max(above - value, (above - below) / 2)
