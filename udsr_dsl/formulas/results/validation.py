"""The error of a finished formula on the rows that were held out."""

from __future__ import annotations

import math
import statistics

import numpy as np

from udsr_dsl.data.dataset import Dataset
from udsr_dsl.formulas.fitting.formula import Formula
from udsr_dsl.formulas.fitting.problem import Problem
from udsr_dsl.formulas.fitting.refitter import Refitter
from udsr_dsl.formulas.results.result import HeldOut


def held_out_error(formula: Formula, problem: Problem, held: Dataset) -> HeldOut:
    """Rows are weighted as in the fit. R² is None where the target does not vary on them."""
    assert problem.spec.equation.target is not None
    weights = None if held.weights is None else (held.weights / held.weights.max()) ** 2
    with np.errstate(all="ignore"):
        error = float(
            np.average(
                (held.target - _for_groups(formula, problem, held).predict(held)) ** 2, weights=weights
            )
        )
    if not math.isfinite(error):
        return HeldOut(held.rows, None, None)
    variance = float(
        np.average((held.target - np.average(held.target, weights=weights)) ** 2, weights=weights)
    )
    r2 = 1 - error / variance if np.ptp(held.target) and variance else None
    return HeldOut(held.rows, math.sqrt(error) / problem.spec.equation.target.unit.scale, r2)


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
    fitted = Refitter(rows, problem.likelihood, problem.params).refit(start, 300).formula.groups
    for name, values in fitted.items():
        merged = np.array(groups[name])
        merged[new] = values
        groups[name] = tuple(merged)
    return Formula(frozen.skeleton, {}, groups=groups)
