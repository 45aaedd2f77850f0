"""Several numbers inside one jump, as in `step(x + a*z - b)`, which the rows settle only together.

They are drawn from their likelihood by differential evolution (ter Braak 2006), with the other numbers held.
Its generator is its own, so that no seed changes the outcome.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from udsr_dsl.expression.tree import Expr, evaluate
from udsr_dsl.formulas.fitting.formula import Formula
from udsr_dsl.formulas.fitting.refitter import Fit, Refitter

_NEAR_ROWS, _SPREAD_ROWS = 500, 500  # of a long table: those next to a switch, and some from all over
_WALKERS = 32  # at least; their differences are the steps, and must point in every direction
_SETTLING, _KEPT = 120, 80  # rounds before the draws count, and rounds that do
_FIRST_SPREAD, _WIDEST = 1e-3, 10.0  # of a number's size. The rows set no limit to a common factor.
_HOTTEST = 0.25  # of the loss, which counts as one unit of chi-square when a search for the best begins


def chi2_unit(loss: float, fit: Fit, refitter: Refitter) -> float:
    """The loss that a unit of chi-square amounts to."""
    return refitter.likelihood.noise_level(loss) / max(1, refitter.data.rows - len(fit.numbers))


def on_rows(columns: Mapping[str, Any], rows: np.ndarray) -> dict[str, Any]:
    return {name: x[rows] if np.ndim(x) else x for name, x in columns.items()}


def nearest_rows(columns: Mapping[str, Any], operand: Expr, rows: np.ndarray) -> np.ndarray:
    """Of these rows, those that tell where a formula switches."""
    if len(rows) <= _NEAR_ROWS + _SPREAD_ROWS:
        return rows
    values = evaluate(operand, on_rows(columns, rows)) + np.zeros(len(rows))
    spread = np.argsort(values)[np.linspace(0, len(rows) - 1, _SPREAD_ROWS).astype(int)]
    return rows[np.union1d(np.argpartition(abs(values), _NEAR_ROWS)[:_NEAR_ROWS], spread)]


@np.errstate(all="ignore")
def draws(
    fit: Fit, shared: Sequence[int], refitter: Refitter, operands: Collection[Expr], hottest: float = 0.0
) -> tuple[np.ndarray, np.ndarray]:
    """Values of the numbers at the positions `shared`, a set to a row, and each set's part of the loss."""
    data, likelihood, formula, rng = refitter.data, refitter.likelihood, fit.formula, np.random.default_rng(0)
    columns, names, start = formula.numbers_on(data), fit.names, fit.numbers[shared]
    rows = np.unique(np.concatenate([nearest_rows(columns, one, np.arange(data.rows)) for one in operands]))
    columns, weights = on_rows(columns, rows), likelihood.weights(data)[rows] / likelihood.spread
    groups = None if data.groups is None else data.groups[rows]
    known = [refitter.unknown(formula, names[k]) for k in shared]
    sizes = np.maximum(abs(start), [one.size_hint for one in known])
    low = np.maximum(start - _WIDEST * sizes, [one.lower for one in known])
    high = np.minimum(start + _WIDEST * sizes, [one.upper for one in known])

    def losses_of(walkers: np.ndarray) -> np.ndarray:
        moved = dict(columns)
        for k, values in zip(shared, walkers.T, strict=True):
            own = groups == k // len(formula.groups) if names[k] in formula.groups else True
            moved[names[k]] = np.where(own, values[:, None], moved[names[k]])
        misfits = likelihood.misfits(data.target[rows], evaluate(formula.expr, moved), weights)
        losses = misfits.sum(axis=1) / data.rows
        return np.where(
            ((low <= walkers) & (walkers <= high)).all(axis=1) & (losses == losses), losses, np.inf
        )

    count = max(_WALKERS, 4 * len(shared))
    walkers = np.clip(start + _FIRST_SPREAD * sizes * rng.normal(size=(count, len(shared))), low, high)
    losses, unit, kept = losses_of(walkers), chi2_unit(fit.loss, fit, refitter), []
    for heat in [*np.geomspace(max(unit, hottest), unit / 100, _SETTLING).clip(unit), *[unit] * _KEPT]:
        one, other = walkers[rng.integers(count, size=(2, count))]
        tried = walkers + rng.uniform(size=(count, 1)) * 2 * (one - other)
        tried_losses = losses_of(tried)
        taken = tried_losses < losses + 2 * heat * rng.exponential(size=count)
        walkers, losses = np.where(taken[:, None], tried, walkers), np.where(taken, tried_losses, losses)
        kept.append((walkers, losses))
    return np.concatenate([x for x, _ in kept[-_KEPT:]]), np.concatenate([x for _, x in kept[-_KEPT:]])


def jointly_placed(
    fit: Fit, shared: Sequence[int], refitter: Refitter, operands: Collection[Expr]
) -> Formula:
    """With those numbers amid the best of the draws, if that fits no worse."""
    values, losses = draws(fit, shared, refitter, operands, _HOTTEST * fit.loss)
    best, formulas = values[losses <= losses.min()], []
    for chosen in (best.mean(axis=0), best[0], fit.numbers[shared]):
        numbers = fit.numbers
        numbers[shared] = chosen
        formulas.append(fit.with_numbers(numbers))
    return min(formulas, key=refitter.loss)
