"""The choices of `noise`: what each demands of the data, how it scores a fit, and how a report tells of it.

To add one, subclass `Likelihood`, override what differs from least squares, and list it in `LIKELIHOODS`.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from typing import Any, ClassVar, Protocol

import numpy as np

from udsr_dsl.units.system import Conversion

_LEAST_FLOOR, _ROUNDING = 1e-22, 4e-15  # as a loss, and as a share of the target
# Naming the noise level weighs like one more row, and overruling stated errors like a few more.
_NAMING_ROWS, _OVERRULING_ROWS = 1, 6
_UNLIKELY = 3.09  # standard deviations, which a chi-square of the right errors passes once in 1,000 tables

# From lanes of the target, the prediction, `Likelihood.weights` and a running total, to the weights of a
# Gauss-Newton step from that prediction, and the total with these rows' misfits added.
Reweighting = Callable[[Any, Any, Any, Any], tuple[Any, Any]]


def _surprise(chi2: float, freedom: int) -> float:
    """In standard deviations, by Wilson and Hilferty's cube root."""
    return (
        ((chi2 / freedom) ** (1 / 3) - 1 + 2 / 9 / freedom) / math.sqrt(2 / 9 / freedom) if freedom > 0 else 0
    )


def is_too_large(chi2: float, freedom: int) -> bool:
    return _surprise(chi2, freedom) > _UNLIKELY


def is_too_small(chi2: float, freedom: int) -> bool:
    return _surprise(chi2, freedom) < -_UNLIKELY


class Rows(Protocol):
    @property
    def target(self) -> np.ndarray: ...

    @property
    def weights(self) -> np.ndarray | None: ...


class Likelihood:
    """An instance is scaled to some rows: its loss is the mean misfit over that of their best constant.

    At or below `floor`, a fit is exact. With `absolute` weights the misfits add up to chi-square.
    """

    name: ClassVar[str]
    takes_sigma = False  # otherwise it sets each row's error itself
    absolute = False
    error_power = 0.0  # of the true value, with which a row's error grows
    lowest_target = -math.inf
    inverted_zero = 0.0  # what a target of 0 stands for, where a model is inverted on it

    # For the report. `residual_axis` is None for residuals in the target's unit.
    assumption: ClassVar[str]
    residual_meaning = "Data minus prediction"
    residual_axis: str | None = None
    held_out_remark: str | None = None
    follows_rmse = True  # otherwise formulas are compared by chi-square

    @staticmethod
    def unit_faults(unit: Conversion) -> Iterator[tuple[str, str]]:
        """A message and a hint for whatever is wrong with the target's unit."""
        yield from ()

    @staticmethod
    def unit_notes(unit: Conversion) -> list[str]:
        return []

    @staticmethod
    def row_faults(target: np.ndarray) -> Iterator[tuple[np.ndarray, str, str]]:
        """A mask of the rows that it cannot take, what the target is there, and a hint."""
        yield from ()

    @staticmethod
    def row_errors(target: np.ndarray) -> np.ndarray | None:
        """Errors that are known up to a factor before any fit. They become the data's weights."""
        return None

    @staticmethod
    def plotted_residuals(target: np.ndarray, prediction: np.ndarray) -> np.ndarray:
        return target - prediction

    @staticmethod
    def residual_scores(target: np.ndarray, prediction: np.ndarray) -> np.ndarray:
        """What is uncorrelated between neighbouring rows if the residuals are noise."""
        return np.sign(target - prediction)

    @staticmethod
    def misfits(target: np.ndarray, prediction: np.ndarray, weights: np.ndarray | float) -> np.ndarray:
        return ((target - prediction) * weights) ** 2

    @staticmethod
    def compiled() -> Reweighting | None:
        """The twin of `misfits` for the kernels. None for least squares, whose weights never change."""
        return None

    def __init__(self, data: Rows, has_sigma: bool = False) -> None:
        self.absolute, self.rows = self.absolute or has_sigma, len(data.target)
        squares = None if data.weights is None else (data.weights / data.weights.max()) ** 2
        self.spread = math.sqrt(self._mean_misfit(data, np.average(data.target, weights=squares), 1.0))
        rounding = _ROUNDING * math.sqrt(np.mean((data.target * self.weights(data)) ** 2)) / self.spread
        self.floor = max(_LEAST_FLOOR, rounding**2)

    @property
    def loss_per_chi2(self) -> float:
        """0 where the size of the noise is unknown."""
        return 1 / (self.spread**2 * self.rows) if self.absolute else 0.0

    def weights(self, data: Rows) -> np.ndarray:
        """Those with which least squares gives a good first fit."""
        return np.ones(len(data.target)) if data.weights is None else data.weights

    def _mean_misfit(self, data: Rows, prediction: np.ndarray, spread: float) -> float:
        weights = (1.0 if data.weights is None else data.weights) / spread
        with np.errstate(all="ignore"):
            return float(np.mean(self.misfits(data.target, prediction, weights)))

    def loss(self, data: Rows, prediction: np.ndarray) -> float:
        value = self._mean_misfit(data, prediction, self.spread)
        return value if value < math.inf else math.inf

    def excess(self, data: Rows, prediction: np.ndarray, freedom: int) -> float:
        """How many times the residuals' variance is that of absolute errors. 1 if luck explains it."""
        chi2 = self._chi2(data, prediction) if self.absolute else 0.0
        return chi2 / freedom if chi2 < math.inf and is_too_large(chi2, freedom) else 1.0

    def _chi2(self, data: Rows, prediction: np.ndarray) -> float:
        return self._mean_misfit(data, prediction, 1.0) * len(data.target)

    def noise_level(self, loss: float) -> float:
        """The loss that noise alone would give: what the residuals say, but no less than stated errors do."""
        return max(loss, self.floor, self.loss_per_chi2 * self.rows)

    def residual_bits(self, loss: float, rows: int) -> float:
        """The description length of the residuals on so many rows, up to a constant that formulas share."""
        if loss == math.inf:
            return loss
        noise, weight = self.noise_level(loss), rows + (_OVERRULING_ROWS if self.absolute else _NAMING_ROWS)
        return (weight * math.log(noise) + rows * max(loss, self.floor) / noise) / 2 / math.log(2)


class Gaussian(Likelihood):
    name, takes_sigma = "gaussian", True
    assumption = "The fit assumes Gaussian noise."


class Relative(Likelihood):
    name, error_power = "relative", 1.0
    assumption = "The fit assumes noise in proportion to the target."
    residual_meaning, residual_axis = "Data minus prediction, as a percentage of the data", "residual (%)"

    @staticmethod
    def unit_notes(unit: Conversion) -> list[str]:
        note = f"The noise is relative to the absolute temperature, not to the value in {unit.text}."
        return [note] if unit.offset else []

    @staticmethod
    def row_faults(target: np.ndarray) -> Iterator[tuple[np.ndarray, str, str]]:
        yield target == 0, "is 0", "`noise relative` divides by the target; give a `sigma` column instead"

    @staticmethod
    def row_errors(target: np.ndarray) -> np.ndarray:
        return np.abs(target)

    @staticmethod
    def plotted_residuals(target: np.ndarray, prediction: np.ndarray) -> np.ndarray:
        return (target - prediction) / (np.abs(target) / 100)


class Poisson(Likelihood):
    """A row's misfit is its deviance. Near a perfect fit that cancels, so a series takes over."""

    name, absolute, error_power, lowest_target = "poisson", True, 0.5, 0.0
    inverted_zero = 0.5  # a count of 0 has no logarithm, and stands for a small mean
    assumption = "The fit treats the target as Poisson counts, so R² and χ² rest on the deviance."
    residual_meaning = "Data minus prediction, in Poisson standard deviations"
    residual_axis = "residual / √prediction"
    held_out_remark = "On the rows held out, R² rests on squared residuals and not on the deviance."
    follows_rmse = False

    @staticmethod
    def unit_faults(unit: Conversion) -> Iterator[tuple[str, str]]:
        if unit.offset or unit.scale != 1:
            message = f"`noise poisson` needs counts, but the target is in {unit.text}"
            yield message, "give the counts themselves, with the unit `1`"

    @staticmethod
    def row_faults(target: np.ndarray) -> Iterator[tuple[np.ndarray, str, str]]:
        yield target < 0, "is negative", "`noise poisson` is for counts"

    @staticmethod
    def plotted_residuals(target: np.ndarray, prediction: np.ndarray) -> np.ndarray:
        return (target - prediction) / np.sqrt(np.abs(prediction))

    @staticmethod
    def residual_scores(target: np.ndarray, prediction: np.ndarray) -> np.ndarray:
        """Low counts mostly fall below their mean, so signs would not do."""
        return (target - prediction) / np.sqrt(np.abs(prediction) + 1e-9)

    @staticmethod
    def misfits(target: np.ndarray, prediction: np.ndarray, weights: np.ndarray | float) -> np.ndarray:
        d = (target - prediction) / prediction
        series = prediction * d * d * (1 - d / 3 + d * d / 6 - d**3 / 10)
        direct = 2 * (np.where(target > 0, target * np.log(target / prediction), 0) - (target - prediction))
        return np.where(prediction < 0, np.nan, np.where(np.abs(d) < 1e-3, series, direct)) * weights**2

    @staticmethod
    def compiled() -> Reweighting:
        """Weighting by the standard deviation that the model implies makes each step Fisher scoring."""
        from udsr_dsl.numerics.elementary import log
        from udsr_dsl.numerics.lanes import fabs, fma, sqrt, where

        def reweighted(count: Any, mean: Any, first_weight: Any, total: Any) -> tuple[Any, Any]:
            weight = first_weight * sqrt(where(count > 1.0, count, 1.0))  # undoes `weights`
            d = (count - mean) / mean
            series = mean * d * d * fma(fma(fma(d, -1 / 10, 1 / 6), d, -1 / 3), d, 1.0)
            direct = (where(count > 0.0, count * log(count / mean), 0.0) - (count - mean)) * 2.0
            deviance = where(mean < 0.0, math.nan, where(fabs(d) < 1e-3, series, direct))
            return weight / sqrt(where(mean > 1e-300, mean, 1e-300)), fma(deviance, weight * weight, total)

        return reweighted

    def _chi2(self, data: Rows, prediction: np.ndarray) -> float:
        """At low counts the deviance runs high and Pearson's sum runs wild, so both have to agree."""
        scores = self.residual_scores(data.target, prediction) * super().weights(data)
        return min(super()._chi2(data, prediction), float(scores @ scores))

    def weights(self, data: Rows) -> np.ndarray:
        """They take the noise from the count itself."""
        return super().weights(data) / np.sqrt(np.maximum(data.target, 1))


AUTO = "auto"  # in a `noise` line, it leaves the choice between `Gaussian` and `Relative` to the run
LIKELIHOODS: dict[str, type[Likelihood]] = {kind.name: kind for kind in (Gaussian, Relative, Poisson)}


NOISES = (*LIKELIHOODS, AUTO)
