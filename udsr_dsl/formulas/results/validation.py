"""The error of a finished formula, on the rows that were fitted and on those that were held out."""

from __future__ import annotations

import math
import statistics

import numpy as np

from udsr_dsl.data.dataset import Dataset
from udsr_dsl.formulas.fitting.formula import Formula
from udsr_dsl.formulas.fitting.noise_choice import rows_under
from udsr_dsl.formulas.fitting.problem import Problem
from udsr_dsl.formulas.fitting.refitter import Refitter
from udsr_dsl.formulas.results.result import HeldOut
from udsr_dsl.language.bound import BoundSpec

_STEPS = 300  # the params of a new group start from those of the others, which may be far off


def quoted_rows(problem: Problem) -> Dataset:
    """Those of R² and RMSE. With weights that come from a fit, nobody could work these out from the table."""
    weighting = problem.equation.weighting
    return rows_under(problem.spec.equation.noise, weighting.kept) if weighting.witness else problem.data


def rmse_of(formula: Formula, rows: Dataset, spec: BoundSpec) -> float:
    """In the target's declared unit, with the rows weighted as in the fit."""
    return math.sqrt(_mean(((rows.target - formula.predict(rows)) / spec.target.unit.scale) ** 2, rows))


def _mean(values: np.ndarray, rows: Dataset) -> float:
    weights = None if rows.weights is None else (rows.weights / rows.weights.max()) ** 2
    return float(np.average(values, weights=weights))


def held_out_error(formula: Formula, problem: Problem, held: Dataset) -> HeldOut:
    """R² is None where the target does not vary on these rows."""
    with np.errstate(all="ignore"):
        error = _mean((held.target - _for_groups(formula, problem, held).predict(held)) ** 2, held)
    if not math.isfinite(error):
        return HeldOut(held.rows, None, None)
    variance = _mean((held.target - _mean(held.target, held)) ** 2, held)
    r2 = 1 - error / variance if np.ptp(held.target) and variance else None
    return HeldOut(held.rows, math.sqrt(error) / problem.spec.target.unit.scale, r2)


def _for_groups(formula: Formula, problem: Problem, held: Dataset) -> Formula:
    """A group that the search never saw has its own params fitted, while every shared number stays."""
    known, groups = {label: i for i, label in enumerate(problem.data.labels)}, {}
    for name, values in formula.groups.items():
        usual = statistics.median(values)
        groups[name] = tuple(values[known[label]] if label in known else usual for label in held.labels)
    frozen = Formula(formula.filled(), {}, groups=groups)
    new = np.array([label not in known for label in held.labels])
    if not groups or held.groups is None or not new.any():
        return frozen
    rows = held.take(np.flatnonzero(new[held.groups]))
    start = Formula(frozen.skeleton, {}, groups={name: tuple(np.array(v)[new]) for name, v in groups.items()})
    fitted = Refitter(rows, problem.likelihood, problem.params).refit(start, _STEPS).formula.groups
    for name, values in fitted.items():
        merged = np.array(groups[name])
        merged[new] = values
        groups[name] = tuple(merged)
    return Formula(frozen.skeleton, {}, groups=groups)
