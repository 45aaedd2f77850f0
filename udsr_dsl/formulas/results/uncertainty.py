"""Standard errors from the curvature of the fit, and the numbers that have none."""

from __future__ import annotations

import itertools
from dataclasses import dataclass, replace

import numpy as np

from udsr_dsl.formulas.fitting.orthogonal import principal_axes
from udsr_dsl.formulas.fitting.refitter import Fit, Refitter
from udsr_dsl.formulas.results.uneven_noise import uneven_covariance

_INVOLVED = 1e-8  # the share of a number's axis that lies in flat directions
_STEP, _MOST_FEIGNED = 0.05, 0.9  # in an input's errors, to take differences; and a share of the curvature
_MOVED = 2  # errors away from its free fit, beyond which a value is not what the data measured

AT_LOWER, AT_UPPER, UNIDENTIFIABLE = "at its lower bound", "at its upper bound", "unidentifiable"
REQUIRED = "moved by a requirement"


@dataclass(frozen=True)
class Uncertainty:
    """In the order of `Fit.numbers`. A flagged number's row and column of `covariance` are NaN.

    It is `widened` by this factor where stated errors do not explain the residuals.
    """

    covariance: np.ndarray
    flags: list[str]
    freedom: int
    widened: float


def under_requirements(kept: Fit, free: Fit, refitter: Refitter, may_be_uneven: bool) -> Uncertainty:
    """The free fit's errors, since a requirement measures nothing. A number that it moved far has none."""
    found = uncertainty(free, refitter, may_be_uneven)
    near = abs(kept.numbers - free.numbers) <= _MOVED * np.sqrt(np.diag(found.covariance))
    for i, flag in enumerate(uncertainty(kept, refitter).flags):
        if flag or not near[i]:
            found.flags[i] = flag or REQUIRED
            found.covariance[i], found.covariance[:, i] = np.nan, np.nan
    return found


@np.errstate(over="ignore")  # a number that the data leave wide open may have no finite variance
def uncertainty(fit: Fit, refitter: Refitter, may_be_uneven: bool = False) -> Uncertainty:
    """Numbers at a bound are held there. Without stated errors, the residuals give the noise.

    If it `may_be_uneven`, they also give how it varies with the target.
    """
    numbers, likelihood = fit.numbers, refitter.likelihood
    known = [refitter.unknown(fit.formula, name) for name in fit.names]
    flags = [
        AT_LOWER if x <= u.lower else AT_UPPER if x >= u.upper else ""
        for x, u in zip(numbers, known, strict=True)
    ]
    free = np.flatnonzero([not flag for flag in flags])
    lengths, strengths, directions, firm = principal_axes(fit, free)
    freedom = refitter.data.rows - int(firm.sum())
    widened = likelihood.excess(refitter.data, fit.formula.predict(refitter.data), freedom)
    noise = widened * likelihood.loss_per_chi2 or (fit.loss / freedom if freedom > 0 else np.nan)
    axes = directions[:, firm] / lengths[:, None] / np.sqrt(strengths[firm])
    if refitter.data.input_errors:
        shares, turns = np.linalg.eigh(axes.T @ _feigned(fit, refitter)[np.ix_(free, free)] @ axes)
        axes = axes @ turns / (1 - np.clip(shares, 0, _MOST_FEIGNED))
    covariance = np.full((len(numbers),) * 2, np.nan)
    uneven = uneven_covariance(fit, refitter, free, axes) if may_be_uneven and len(free) else None
    covariance[np.ix_(free, free)] = noise * axes @ axes.T if uneven is None else uneven
    for i in free[(directions[:, ~firm] ** 2).sum(axis=1) > _INVOLVED]:
        flags[i], covariance[i], covariance[:, i] = UNIDENTIFIABLE, np.nan, np.nan
    return Uncertainty(covariance, flags, freedom, widened)


def _feigned(fit: Fit, refitter: Refitter) -> np.ndarray:
    """The part of the curvature that the inputs' errors add, by making them seem more spread out."""
    data, known = refitter.data, {name: refitter.unknown(fit.formula, name) for name in fit.names}
    added = np.zeros_like(fit.curvature)
    for (name, errors), step in itertools.product(data.input_errors.items(), (_STEP, -_STEP)):
        rows = replace(data, inputs={**data.inputs, name: data.inputs[name] + step * errors})
        moved = Refitter(rows, refitter.likelihood, known).refit(fit.formula, steps=0)
        if not moved.loss < np.inf:
            return 0 * added
        added += (moved.curvature - fit.curvature) / (2 * _STEP**2)
    return np.nan_to_num(added, posinf=0, neginf=0)
