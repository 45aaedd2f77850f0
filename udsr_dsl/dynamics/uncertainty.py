"""Standard errors from the slopes of a fit, and the numbers that have none."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtri

from udsr_dsl.dynamics.finishing import Member
from udsr_dsl.dynamics.fitting import Care, Fitter
from udsr_dsl.formulas.results.uncertainty import AT_LOWER, AT_UPPER, REQUIRED, UNIDENTIFIABLE

_FLAT = 3e-7  # a singular value of slopes of unit length, which central differences tell from 0
_INVOLVED = 1e-6  # the share of a number's axis that lies in flat directions
_MOVED = 2  # errors away from its free fit, beyond which a value is not what the data measured
_UNEVEN = 1e-3  # the chance at which Bartlett's test takes the columns' noise to differ


@dataclass(frozen=True)
class Uncertainty:
    """`covariance` is over the directions that the data see, so it also has entries for flagged numbers.

    `levels` are the variances of each measured column's weighted residuals. They differ if `is_uneven`.
    The variances of stated errors are `widened` by this factor where those do not explain the residuals.
    """

    covariance: np.ndarray
    flags: list[str | None]
    freedom: int
    levels: np.ndarray
    is_uneven: bool
    widened: float


def uncertainty(member: Member, care: Care) -> Uncertainty:
    """Those of the free fit, since a requirement measures nothing. Numbers at a bound are held there."""
    problem, noise = member.problem, member.problem.noise
    fitter, columns = Fitter(problem, member.trial.formula), problem.courses.cells[1]
    trial = fitter.sharpened(member.free or member.trial, care)
    x, is_stated = member.trial.numbers, noise.stated[noise.levels]
    weights = np.where(is_stated, noise.weights, noise.judged(trial.predicted)[1])
    residuals, slopes = fitter.equations(trial, weights)
    flags = np.select([x <= fitter.lower, x >= fitter.upper], [AT_LOWER, AT_UPPER], "").astype(object)
    free, lengths = np.flatnonzero(flags == ""), np.maximum(np.linalg.norm(slopes, axis=0), 1e-300)
    left, strengths, right = np.linalg.svd(slopes[:, free] / lengths[free], full_matrices=False)
    firm = strengths > _FLAT
    left, axes = left[:, firm], right[firm].T / strengths[firm] / lengths[free, None]
    flags[free[1 - np.sum(right[firm] ** 2, axis=0) > _INVOLVED]] = UNIDENTIFIABLE

    cells = len(columns)
    leverages = np.sum(left[:cells] ** 2, axis=1)
    counts = np.maximum(noise.shares * (noise.weights > 0) - leverages, 0)
    squares, kinds = residuals[:cells] ** 2, noise.levels
    is_uneven = problem.bound.is_plain and _is_uneven(
        np.bincount(columns, squares), np.bincount(columns, counts)
    )
    kinds = columns if is_uneven else kinds
    widened = noise.excess(trial.predicted, round(counts[is_stated].sum()))
    variances = np.where(
        is_stated, widened, (np.bincount(kinds, squares) / np.bincount(kinds, counts).clip(0.5))[kinds]
    )
    spread = left * np.sqrt(np.pad(variances, (0, len(left) - cells), constant_values=1))[:, None]
    covariance = np.zeros((len(x), len(x)))
    covariance[np.ix_(free, free)] = (root := spread @ axes.T).T @ root
    is_moved = np.abs(x - trial.numbers) > _MOVED * np.sqrt(np.diag(covariance))
    flags[is_moved & (flags == "")] = REQUIRED
    shares = np.bincount(columns, variances * (noise.weights / np.where(weights > 0, weights, 1)) ** 2)
    levels = shares / np.bincount(columns, weights > 0).clip(1)
    freedom = int(np.count_nonzero(weights) - round(leverages.sum()))
    return Uncertainty(covariance, [flag or None for flag in flags], freedom, levels, is_uneven, widened)


def _is_uneven(squares: np.ndarray, counts: np.ndarray) -> bool:
    if len(counts) < 2 or counts.min() < 2 or not squares.all():
        return False
    statistic = counts.sum() * math.log(squares.sum() / counts.sum()) - counts @ np.log(squares / counts)
    return bool(statistic > chdtri(len(counts) - 1, _UNEVEN))
