"""Smooth curves through the measurements, before there is any model."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg, sparse

from udsr_dsl.dynamics.courses import Courses

_ORDER = 3  # of the derivative that is taken to be white noise
_ROUGHNESS = 10.0 ** np.arange(-13, 4, 0.7)  # its variance against that of the noise's differences


_PLAUSIBLE = 4.0  # a deviance. The weak form bears a rough curve far better than one that is too smooth.


class Smooth(NamedTuple):
    """For each cell, its smoothed value and the standard deviation of its noise."""

    values: np.ndarray
    errors: np.ndarray


def differences(times: np.ndarray, groups: np.ndarray, order: int) -> tuple[Any, np.ndarray]:
    """The matrix of the divided differences within groups, and the time that each of them spans."""
    matrix, spans = sparse.identity(len(times), format="csr"), np.zeros(len(times))
    is_whole = np.ones(len(times), bool)
    for k in range(1, order + 1):
        is_whole = groups[k:] == groups[:-k]
        spans = np.where(is_whole, times[k:] - times[:-k], 1.0)
        matrix = sparse.diags(k / spans) @ (matrix[1:] - matrix[:-1])
    return matrix[is_whole], spans[is_whole]


def bands(matrix: Any, variances: np.ndarray, order: int) -> np.ndarray:
    """The covariance of those differences, in LAPACK's lower form."""
    whole = matrix @ sparse.diags(variances) @ matrix.T
    return np.array([np.pad(x := whole.diagonal(k), (0, whole.shape[0] - len(x))) for k in range(order + 1)])


def smoothed(courses: Courses, weights: np.ndarray) -> Smooth:
    """Whittaker's smoother, at the greatest roughness that the restricted likelihood finds plausible."""
    rows, columns = courses.cells
    values = courses.measured[rows, columns]
    errors = 1 / np.where(weights > 0, weights, weights[weights > 0].min() * 1e-3)
    for own in (columns == column for column in np.unique(columns)):
        times = courses.times[rows[own]]
        if own.sum() <= _ORDER * len(courses.labels) + 1:
            errors[own] *= np.std(values[own] / errors[own]) / 10 or 1
            continue
        scale, variances = errors[own].mean(), (errors[own] / errors[own].mean()) ** 2
        matrix, spans = differences((times - times[0]) / np.ptp(times), courses.groups[rows[own]], _ORDER)
        noise, rises = bands(matrix, variances, _ORDER), matrix @ values[own]
        signal = np.median(noise[0] * spans) / spans
        fits = [_fit(noise, roughness * signal, rises) for roughness in _ROUGHNESS]
        deviance = min(fit[0] for fit in fits)
        _, level, solution = [fit for fit in fits if fit[0] <= deviance + _PLAUSIBLE][-1]
        values[own] -= variances * (matrix.T @ solution)
        errors[own] *= math.sqrt(level) / scale
    return Smooth(values, errors)


def _fit(noise: np.ndarray, signal: np.ndarray, rises: np.ndarray) -> tuple[float, float, np.ndarray]:
    try:
        factor = linalg.cholesky_banded(np.vstack([noise[0] + signal, noise[1:]]), lower=True)
    except linalg.LinAlgError:
        return math.inf, 1.0, 0 * rises
    solution = linalg.cho_solve_banded((factor, True), rises)
    level = max(float(rises @ solution) / len(rises), 1e-300)
    return len(rises) * math.log(level) + 2 * float(np.log(factor[0]).sum()), level, solution
