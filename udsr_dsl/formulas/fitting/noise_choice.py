"""Whether the noise is even or in proportion to the target."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from operator import itemgetter

import numpy as np

from udsr_dsl.data.dataset import Dataset
from udsr_dsl.formulas.fitting.description_length import description_length, residual_bits
from udsr_dsl.formulas.fitting.formula import Formula
from udsr_dsl.formulas.fitting.problem import Problem
from udsr_dsl.formulas.fitting.refitter import Refitter, integer_exponents
from udsr_dsl.numerics.likelihoods import LIKELIHOODS, Gaussian, Relative

_STEPS = 20  # to refit a formula under other weights
_EXACT = 1e-9  # a smaller loss tells of the fit's tolerances, and not of noise
_LARGEST_SHARE = 0.3  # of the target. A larger misfit is no measurement error, and 1/y a wild weight.
_TINY = 1e-15  # keeps the logarithm of an exact misfit finite
_MOST_ROWS = 1_000  # enough to tell the kinds apart by hundreds of bits
# Ratios of the target's large values to its small ones. Even noise near 0 has both signs.
_SPAN, _VAST, _SPAN_QUANTILES = 300.0, 1e6, (0.2, 0.5, 0.9, 1.0)
_SIZES = 1e-100, 1e100  # of the target, within which the squares of its reciprocals stay in range


def rows_under(noise: str, data: Dataset) -> Dataset:
    """Rows that only their columns weight, weighted also as this kind of noise has it before any fit."""
    errors = LIKELIHOODS[noise].row_errors(data.target)
    return (
        data
        if errors is None
        else replace(data, weights=(1 if data.weights is None else data.weights) / errors)
    )


def _has_reciprocals(target: np.ndarray) -> bool:
    return bool(_SIZES[0] < np.abs(target).min() and np.abs(target).max() < _SIZES[1])


def spans_decades(target: np.ndarray) -> bool:
    """Then even weights would hide most rows from a search, exact or not."""
    small, usual, large, largest = np.quantile(np.abs(target), _SPAN_QUANTILES)
    has_one_sign = not target.min() < 0 < target.max()
    is_wide = largest > _VAST * usual or large > (_SPAN if has_one_sign else _VAST) * small
    return _has_reciprocals(target) and bool(is_wide)


def lead_of_relative(problem: Problem, formulas: Sequence[Formula]) -> tuple[float, Formula | None]:
    """The bits by which relative noise gives the shorter description, each kind with its best formula.

    That of the leading kind comes with it, unless a fit is too close to tell of any noise.
    """
    data, whole = replace(problem.trial.data, weights=None), problem.whole
    if not _has_reciprocals(whole.target[~np.isin(whole.places, problem.equation.weighting.named)]):
        return -math.inf, None
    few = data.subset(_MOST_ROWS, np.random.default_rng(0))
    data, best = few if few.labels == data.labels else data, {}
    for kind in (Gaussian, Relative):
        rows = rows_under(kind.name, data)
        refitter, best[kind] = Refitter(rows, kind(rows), problem.params), (math.inf, formulas[0])
        for formula in formulas:
            fit = refitter.refit(formula, _STEPS, integer_exponents(formula, refitter))
            if fit.loss < _EXACT and kind.name == problem.spec.equation.noise:
                return 0.0, None
            prediction = np.broadcast_to(fit.formula.predict(data), data.rows)
            scale = np.abs(prediction) if kind is Relative else np.full(data.rows, np.abs(data.target).max())
            with np.errstate(all="ignore"):
                share = np.sqrt(np.mean(((data.target - prediction) / scale) ** 2)) + _TINY
            if fit.loss < math.inf and share < (_LARGEST_SHARE if kind is Relative else math.inf):
                bits = description_length(fit, refitter) - residual_bits(fit.loss, refitter)
                bits += float(np.log2(share * scale).sum())
                best[kind] = min(best[kind], (bits, fit.formula), key=itemgetter(0))
    lead = best[Gaussian][0] - best[Relative][0] if best[Relative][0] < math.inf else -math.inf
    return lead, best[Relative if lead > 0 else Gaussian][1]
