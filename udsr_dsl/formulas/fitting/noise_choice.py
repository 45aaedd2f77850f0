"""Whether the noise is even or in proportion to the target."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from udsr_dsl.data.dataset import Dataset
from udsr_dsl.formulas.fitting.formula import Formula
from udsr_dsl.formulas.fitting.multistart import integer_exponents
from udsr_dsl.formulas.fitting.problem import Problem
from udsr_dsl.formulas.fitting.refitter import Refitter
from udsr_dsl.numerics.likelihoods import LIKELIHOODS, Gaussian, Relative

_STEPS = 20  # to refit a formula under other weights
_EXACT = 1e-9  # a smaller loss tells of the fit's tolerances, and not of noise
_LARGEST_SHARE = (
    0.3  # of the target. A larger misfit is no measurement error, and 1/y would be a wild weight.
)
_SIZES = 1e-100, 1e100  # of the target, within which the squares of its reciprocals stay in range


def rows_under(noise: str, data: Dataset) -> Dataset:
    """Rows that only their columns weight, weighted also as this kind of noise has it before any fit."""
    errors = LIKELIHOODS[noise].row_errors(data.target)
    return (
        data
        if errors is None
        else replace(data, weights=(1 if data.weights is None else data.weights) / errors)
    )


def lead_of_relative(problem: Problem, formulas: Sequence[Formula]) -> float:
    """The bits by which relative noise describes the residuals better, each kind with its best formula."""
    data, whole = replace(problem.trial.data, weights=None), problem.whole
    sizes = np.abs(whole.target[~np.isin(whole.places, problem.equation.weighting.named)])
    if not (formulas and _SIZES[0] < sizes.min() and sizes.max() < _SIZES[1]):
        return -math.inf
    bits = {}
    for kind in (Gaussian, Relative):
        rows = rows_under(kind.name, data)
        refitter, bits[kind] = Refitter(rows, kind(rows), problem.params), math.inf
        for formula in formulas:
            fit = refitter.refit(formula, _STEPS, integer_exponents(formula, refitter))
            if fit.loss < _EXACT:
                return -math.inf
            prediction = np.broadcast_to(fit.formula.predict(data), data.rows)
            scale = np.abs(prediction) if kind is Relative else np.full(data.rows, np.abs(data.target).max())
            with np.errstate(all="ignore"):
                share = np.sqrt(np.mean(((data.target - prediction) / scale) ** 2))
            if share < (_LARGEST_SHARE if kind is Relative else math.inf):
                bits[kind] = min(bits[kind], float(np.log2(share * scale).sum()))
    return bits[Gaussian] - bits[Relative] if bits[Relative] < math.inf else -math.inf
