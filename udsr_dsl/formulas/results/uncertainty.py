"""Standard errors from the curvature of the fit, and the numbers that have none."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from udsr_dsl.formulas.fitting.refitter import Fit, Refitter

_FLAT = 1e-13  # curvature along a direction, with each number scaled to unit curvature
_INVOLVED = 1e-8  # the share of a number's axis that lies in flat directions
_MOVED = 2  # errors away from its free fit, beyond which a value is not what the data measured

AT_LOWER, AT_UPPER, UNIDENTIFIABLE = "at its lower bound", "at its upper bound", "unidentifiable"
REQUIRED = "moved by a requirement"


@dataclass(frozen=True)
class Uncertainty:
    """In the order of `Fit.numbers`. A flagged number's row and column of `covariance` are NaN."""

    covariance: np.ndarray
    flags: list[str]
    freedom: int


def under_requirements(kept: Fit, free: Fit, refitter: Refitter) -> Uncertainty:
    """The free fit's errors, since a requirement measures nothing. A number that it moved far has none."""
    found = uncertainty(free, refitter)
    near = abs(kept.numbers - free.numbers) <= _MOVED * np.sqrt(np.diag(found.covariance))
    for i, flag in enumerate(uncertainty(kept, refitter).flags):
        if flag or not near[i]:
            found.flags[i] = flag or REQUIRED
            found.covariance[i], found.covariance[:, i] = np.nan, np.nan
    return found


def uncertainty(fit: Fit, refitter: Refitter) -> Uncertainty:
    """Numbers at a bound are held there. Without stated errors, the residuals give the noise."""
    numbers, likelihood = fit.numbers, refitter.likelihood
    known = [refitter.unknown(fit.formula, name) for name in fit.names]
    flags = [
        AT_LOWER if x <= u.lower else AT_UPPER if x >= u.upper else ""
        for x, u in zip(numbers, known, strict=True)
    ]
    free = np.flatnonzero([not flag for flag in flags])
    curvature = np.nan_to_num(fit.curvature[np.ix_(free, free)], posinf=0, neginf=0)
    lengths = np.sqrt(np.diag(curvature))
    lengths[lengths == 0] = 1.0
    strengths, directions = np.linalg.eigh(curvature / lengths / lengths[:, None])
    firm = strengths > _FLAT
    freedom = refitter.data.rows - int(firm.sum())
    noise = likelihood.loss_per_chi2 or (fit.loss / freedom if freedom > 0 else np.nan)
    axes = directions[:, firm] / lengths[:, None]
    covariance = np.full((len(numbers),) * 2, np.nan)
    covariance[np.ix_(free, free)] = (axes / strengths[firm] * noise) @ axes.T
    for i in free[(directions[:, ~firm] ** 2).sum(axis=1) > _INVOLVED]:
        flags[i], covariance[i], covariance[:, i] = UNIDENTIFIABLE, np.nan, np.nan
    return Uncertainty(covariance, flags, freedom)
