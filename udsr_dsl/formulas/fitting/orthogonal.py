"""Least squares by the Jacobian's singular values, for a fit whose normal equations have lost their digits.

Those square the condition number. With an input far from 0, as in a*t + b on Unix times, that is too much.
"""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from udsr_dsl.formulas.fitting.refitter import Fit, Refitter

_SHAKY = 1e-10  # the least curvature, with each number scaled to 1, that normal equations get right
_FLAT = 1e-13  # a singular value or an eigenvalue that is only rounding, with each number scaled to 1
MOST_CELLS = 1 << 22  # of a Jacobian, whose decomposition would otherwise outlast the search
_STEPS, _HALVINGS = 12, 8  # Gauss-Newton starts next to the optimum, so few of either are ever taken
_GAIN = 1e-9  # of the loss; a step that gains less has only moved the rounding
_FAR = 3.0  # ranges from 0. From there on a constant term and a slope are hard to tell apart.


def is_far(column: np.ndarray) -> bool:
    """Whether values are so far from 0 that their origin may be a convention, as that of a clock is."""
    return bool(0 < _FAR * np.ptp(column) < np.abs(column).min())


def steadied(fit: Fit, refitter: Refitter, fixed: Collection[str] = ()) -> Fit:
    """The fit as it is, unless it is shaky. Then at its optimum, and with a `root` of its curvature."""
    known = [refitter.unknown(fit.formula, name) for name in fit.names]
    is_plain = refitter.likelihood.compiled() is None and not any(one.pull for one in known)
    if not (is_plain and 0 < len(known) * refitter.data.rows < MOST_CELLS and _is_shaky(fit)):
        return fit
    lower, upper = np.array([(one.lower, one.upper) for one in known]).T
    best, loss = fit, refitter.loss(fit.formula)
    for _ in range(_STEPS):
        slopes, residuals = linearised(best, refitter)
        moving = ~np.isin(fit.names, list(fixed)) & (lower < best.numbers) & (best.numbers < upper)
        lengths = np.linalg.norm(slopes, axis=0).clip(1e-300)
        step = np.linalg.lstsq(slopes * moving / lengths, residuals, _FLAT)[0] / lengths
        trials = (
            best.with_numbers((best.numbers + step / 2**k).clip(lower, upper)) for k in range(_HALVINGS)
        )
        if not (formula := next((one for one in trials if refitter.loss(one) < loss * (1 - _GAIN)), None)):
            break
        best, loss = replace(best, formula=formula), refitter.loss(formula)
    root = np.asarray(np.linalg.qr(linearised(best, refitter)[0], "r"))
    return replace(refitter.refit(best.formula, steps=0), root=root)


def _is_shaky(fit: Fit) -> bool:
    lengths = np.sqrt(np.diag(fit.curvature))
    if not (np.isfinite(fit.curvature).all() and fit.loss < np.inf and lengths.all()):
        return False
    return bool(np.linalg.eigvalsh(fit.curvature / lengths / lengths[:, None])[0] < _SHAKY)


def linearised(fit: Fit, refitter: Refitter) -> tuple[np.ndarray, np.ndarray]:
    """The Jacobian and the residuals, weighted so that the squares of the latter add up to the loss."""
    data, formula, likelihood = refitter.data, fit.formula, refitter.likelihood
    weights = likelihood.weights(data) / likelihood.spread / data.rows**0.5
    slopes = np.nan_to_num((formula.slopes(data) * weights).T, posinf=0, neginf=0)
    return slopes, (data.target - formula.predict(data)) * weights


def unit_scaled(curvature: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """With each number scaled to a curvature of 1, unless it has none, and the lengths that it took."""
    curvature = np.nan_to_num(curvature, posinf=0, neginf=0)
    lengths = np.sqrt(np.diag(curvature))
    lengths[lengths == 0] = 1.0
    return curvature / lengths / lengths[:, None], lengths


def principal_axes(fit: Fit, free: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Of the curvature of the `free` numbers: their lengths, then strengths and directions once scaled by
    those, and which directions are firm."""
    overlaps, lengths = unit_scaled(fit.curvature[np.ix_(free, free)])
    if fit.root is None or len(fit.root) < len(free) or not len(free):
        strengths, directions = np.linalg.eigh(overlaps)
        return lengths, strengths, directions, strengths > _FLAT
    _, singular, rows = np.linalg.svd(fit.root[:, free] / lengths, full_matrices=False)
    return lengths, singular**2, rows.T, singular > _FLAT
