"""How far measurements may lie from a trajectory. Arrays have an entry for each of `Courses.cells`."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from udsr_dsl.dynamics.courses import Courses
from udsr_dsl.formulas.fitting.outliers import outlier_limit
from udsr_dsl.formulas.results.noise import Scatter
from udsr_dsl.language.binding.dynamics import BoundDynamics
from udsr_dsl.numerics.likelihoods import LIKELIHOODS, Gaussian, Relative, is_too_large

_FLOOR = 1e-7  # as a share of the values: simulated data are no better, so a closer fit proves nothing
_EXACT = 3e-6  # likewise, with room for a chaotic system to amplify it
_CROSSING = 0.25  # of its step: the least size of a value beside a change of sign, for relative noise
_MEASURED = 0.1  # of the measured value: the least size where the model has all but 0
_SWINGING = 3.0  # a column that changes sign has this times the root of the least share, as its timing errs
_LEAST_MEAN = 0.01  # of a count
_CAUCHY, _MEDIAN_DEVIATION = 2.4, 0.6745  # in standard deviations; the first keeps 95% of the efficiency
_SURELY_FAR = 6.0
_FALSE_ALARMS = 0.01  # the chance that clean data have a value that is called an outlier


@dataclass(frozen=True)
class Noise:
    """`weights` are 1 over errors that are known up to a level. `levels` gives the level of each cell.

    A `stated` level is 1, but where the misfit is larger it is taken as that, so that models still compare.
    `shares` is how much of its level each cell is expected to show. `outliers` is a mask of the cells that
    were weighted down. `scatter` is a fitted spread that the weights include, with its error.
    """

    kind: str
    values: np.ndarray
    weights: np.ndarray
    levels: np.ndarray
    stated: np.ndarray
    shares: np.ndarray
    outliers: np.ndarray
    scatter: Scatter | None = None

    @cached_property
    def counts(self) -> np.ndarray:
        return np.bincount(self.levels, self.shares * (self.weights > 0), len(self.stated))

    def means(self, squares: np.ndarray) -> np.ndarray:
        """For each level."""
        return np.bincount(self.levels, squares, len(self.stated)) / np.maximum(self.counts, 1)

    @cached_property
    def _sizes(self) -> np.ndarray:
        sizes = self.means((self.values * self.weights) ** 2)
        return np.where(sizes > 0, sizes, sizes.max() or 1.0)

    @cached_property
    def _floors(self) -> np.ndarray:
        return np.where(self.stated, 1.0, _FLOOR**2 * self._sizes)

    def judged(self, predicted: np.ndarray) -> tuple[float, np.ndarray]:
        """The deviance at the best levels, and the weights that make residuals standard under those."""
        means = self.means(((self.values - predicted) * self.weights) ** 2)
        levels = np.maximum(means, self._floors)
        deviance = float(self.counts @ (np.log(levels) + means / levels))
        return deviance if deviance < math.inf else math.inf, self.weights / np.sqrt(levels)[self.levels]

    def residuals(self, predicted: np.ndarray) -> np.ndarray:
        """Standard ones."""
        return (self.values - predicted) * self.judged(predicted)[1]

    def chi2(self, predicted: np.ndarray) -> float:
        """Where errors are stated. Pearson's sum runs wild at low counts, so the deviance caps it."""
        likelihood, weights = LIKELIHOODS[self.kind], self.weights * self.stated[self.levels]
        means = np.maximum(predicted, _LEAST_MEAN) if likelihood.error_power else predicted
        misfits = likelihood.misfits(self.values, means, weights * np.abs(means) ** likelihood.error_power)
        return float(min(misfits.sum(), np.sum(((self.values - predicted) * weights) ** 2)))

    def excess(self, predicted: np.ndarray, freedom: int) -> float:
        """How many times the residuals' variance is that of the stated errors. 1 if luck explains it."""
        return chi2 / freedom if is_too_large(chi2 := self.chi2(predicted), freedom) else 1.0

    def misfit(self, predicted: np.ndarray) -> np.ndarray:
        """For each level, as a share of the values."""
        return np.sqrt(self.means(((self.values - predicted) * self.weights) ** 2) / self._sizes)

    def is_exact(self, predicted: np.ndarray) -> bool:
        return bool(self.misfit(predicted).max() < _EXACT)

    def surprise(self, predicted: np.ndarray) -> float:
        """A deviance that can be compared between kinds of noise."""
        return self.judged(predicted)[0] - 2 * float(np.log(self.weights[self.weights > 0]).sum())

    def is_at_floor(self, predicted: np.ndarray) -> bool:
        return bool(self.misfit(predicted).max() < _FLOOR)

    def softened(self, predicted: np.ndarray) -> Noise:
        """Weighted as Cauchy's distribution would have it, which far values hardly move."""
        return replace(self, weights=self.weights / np.hypot(1, self._scores(predicted) / _CAUCHY))

    def without_outliers(self, predicted: np.ndarray) -> Noise:
        scores = self._scores(predicted)
        is_near = np.abs(scores) < _SURELY_FAR  # these give a steadier scale than the median does
        counts = np.bincount(self.levels, is_near).clip(2)
        scales = np.sqrt(np.bincount(self.levels, scores**2 * is_near) / counts).clip(1)
        limits = scales * [outlier_limit(_FALSE_ALARMS, len(scores), round(count)) for count in counts]
        far = np.abs(scores) > limits[self.levels]
        return replace(self, weights=np.where(far, 0, self.weights), outliers=far)

    def _scores(self, predicted: np.ndarray) -> np.ndarray:
        residuals = (self.values - predicted) * self.weights
        medians = [np.median(np.abs(residuals[self.levels == level])) for level in range(len(self.stated))]
        least = np.where(self.stated, 1.0, _EXACT * np.sqrt(self._sizes))
        return residuals / np.maximum(np.divide(medians, _MEDIAN_DEVIATION), least)[self.levels]


def noise_of(
    bound: BoundDynamics, courses: Courses, kind: str, expected: np.ndarray | None = None, least: float = 1e-2
) -> Noise:
    """Errors that grow with the value go by the `expected` one, since going by the measured one is biased.

    Under relative noise no value counts as smaller than the share `least` of its column's typical size.
    """
    rows, columns = courses.cells
    values, errors = courses.measured[rows, columns], courses.errors[rows, columns]
    likelihood = LIKELIHOODS[kind]
    expected, shares = values if expected is None else expected, np.ones(len(values))
    if kind == Relative.name:
        swings = (np.bincount(columns, expected < 0) > 0) & (np.bincount(columns, expected > 0) > 0)
        least_shares = np.where(swings, _SWINGING * math.sqrt(least), least)[columns]
        floors = np.maximum(least_shares * _typical(columns, expected), _MEASURED * np.abs(values))
        sizes = np.maximum(np.hypot(expected, _beside_crossings(courses, expected)), floors)
        errors, shares = errors * sizes, np.maximum((expected / sizes) ** 2, _MEASURED**2)
    else:
        errors = (
            errors * np.maximum(expected, 1 if expected is values else _LEAST_MEAN) ** likelihood.error_power
        )
    stated = np.array([likelihood.absolute or column.name in bound.sigmas for column in bound.measured])
    is_pooled = stated | (bound.is_plain and kind == Gaussian.name)
    firsts, levels = np.unique(np.where(is_pooled, -1, np.arange(len(stated)))[columns], return_inverse=True)
    return Noise(
        kind, values, 1 / errors, levels, (firsts < 0) & stated.any(), shares, np.zeros(len(values), bool)
    )


def neighbours(courses: Courses) -> np.ndarray:
    """For each cell but the last, whether the next one follows it on the same curve."""
    rows, columns = courses.cells
    return (np.diff(columns) == 0) & (np.diff(courses.groups[rows]) == 0)


def _typical(columns: np.ndarray, values: np.ndarray) -> np.ndarray:
    sizes = np.sqrt(np.bincount(columns, values**2) / np.maximum(np.bincount(columns), 1))
    return np.where(sizes > 0, sizes, 1)[columns]


def _beside_crossings(courses: Courses, values: np.ndarray) -> np.ndarray:
    crossings = neighbours(courses) & (values[1:] * values[:-1] <= 0)
    steps = np.pad(_CROSSING * np.abs(np.diff(values)) * crossings, 1)
    return np.maximum(steps[1:], steps[:-1])


def correlation(courses: Courses, residuals: np.ndarray) -> tuple[float, bool]:
    """That of neighbouring standard residuals, and whether it is more than noise would show."""
    pairs = neighbours(courses)
    value = float((residuals[1:] * residuals[:-1])[pairs].sum() / (residuals @ residuals + 1e-300))
    return value, value * math.sqrt(pairs.sum()) > 3
