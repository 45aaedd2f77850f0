"""What the data say of the law, given one formula: its value, give or take, and the size of the noise."""

from __future__ import annotations

import math

import numpy as np

from udsr_dsl.formulas.results.forecasting.linearised import Linearised
from udsr_dsl.formulas.results.forecasting.new_noise import RowNoise
from udsr_dsl.formulas.results.forecasting.points import Points
from udsr_dsl.numerics.likelihoods import is_too_large

_UNKNOWN = 1e6  # times its own size, the error of a fitted number that the data say nothing of
_ROUNDING = 1e-15  # of the target, the least noise


class Posterior:
    """The numbers lie about `_shift` from the printed ones, with the covariance `_root @ _root.T`.

    `level` multiplies the errors of the noise. It rests on `freedom` rows, or is known if that is infinite.
    """

    def __init__(self, formula: Linearised, noise: RowNoise) -> None:
        self.formula, errors = formula, noise.of_fitted_rows
        slopes = formula.slopes(noise.points) / errors[:, None]
        residuals = np.nan_to_num((noise.observed - formula.values(noise.points)) / errors)
        least = _ROUNDING * np.abs(noise.observed / errors).max()
        rough = max(least, math.sqrt(np.mean(residuals**2)))
        self._shift, used = _refit(formula, slopes / rough, residuals / rough)
        self._shift *= noise.sampled == 1  # a sample of the rows would only add its own noise
        freedom, squares = len(errors) - used, np.sum((residuals - slopes @ self._shift) ** 2)
        is_known = noise.absolute and not is_too_large(squares, round(freedom))
        self.freedom = math.inf if is_known else freedom / noise.sampled if freedom > 0.5 else math.nan
        self.level = 1.0 if is_known else max(least, math.sqrt(squares / max(freedom, 0.5)))
        listed = formula.contender.covariance
        if len(listed) == len(formula.numbers) and np.isfinite(listed).all():
            is_old = noise.absolute and formula.contender.symbolic is None  # and so was never widened
            self._root = _root_of(listed) * (self.level if is_old else 1.0)
        else:
            self._root = _posterior_root(formula, slopes / self.level / math.sqrt(noise.sampled))

    def at(self, points: Points) -> tuple[np.ndarray, np.ndarray]:
        """The law's likeliest value, and a row of independent errors that add up to its own."""
        slopes = self.formula.slopes(points)
        return self.formula.values(points) + slopes @ self._shift, slopes @ self._root


def _root_of(covariance: np.ndarray) -> np.ndarray:
    errors = np.sqrt(np.diag(covariance))
    lengths = np.where(errors > 0, errors, 1.0)
    strengths, directions = np.linalg.eigh(covariance / lengths / lengths[:, None])
    return errors[:, None] * directions * np.sqrt(np.maximum(strengths, 0))


def _posterior_root(formula: Linearised, slopes: np.ndarray) -> np.ndarray:
    """From slopes in units of the noise. Without the data, a number that was not fitted is known to ±1."""
    lengths = np.linalg.norm(slopes, axis=0)
    sizes = np.maximum(np.abs(formula.numbers), 1 / np.where(lengths > 0, lengths, 1.0))
    widths = np.where(formula.fitted, _UNKNOWN * sizes, 1.0)
    triangle = np.linalg.qr(np.vstack([slopes * widths, np.eye(len(widths))]), "r")
    return widths[:, None] * np.linalg.inv(triangle)


def _refit(formula: Linearised, slopes: np.ndarray, residuals: np.ndarray) -> tuple[np.ndarray, float]:
    """The step of the numbers once those that were not fitted are free, and how many the data determine.

    What the fitted ones would gain alone is left out, since a range, a prior or a requirement holds them.
    """
    alone = slopes * formula.fitted
    held = alone @ _posterior_root(formula, alone)
    root = _posterior_root(formula, slopes)
    free = slopes @ root
    step = root @ (free.T @ (residuals - held @ (held.T @ residuals)))
    return step * (not formula.fitted.all()), float(np.sum(free**2))
