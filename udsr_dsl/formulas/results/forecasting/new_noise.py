"""How far a measurement scatters about the law."""

from __future__ import annotations

import math

import numpy as np

from udsr_dsl.formulas.results.evidence import Evidence
from udsr_dsl.formulas.results.forecasting.linearised import Linearised
from udsr_dsl.formulas.results.forecasting.points import Points, fitted_rows
from udsr_dsl.numerics.likelihoods import LIKELIHOODS, Poisson

_NEIGHBOURS = 9  # fitted rows of the nearest predictions, whose errors stand in for one that is not stated
_SCATTERS = np.geomspace(0.03, 1, 100)  # that are tried, as shares of the residuals
_LEAST_SHARE = 1 / 3  # of a fitted row's own value, below which its prediction does not set its noise


class RowNoise:
    """The errors of rows under the chosen formula. Unless they are `absolute`, the fit finds a factor."""

    def __init__(self, evidence: Evidence, chosen: Linearised) -> None:
        self._kind, self._chosen = LIKELIHOODS[evidence.noise], chosen
        self._target, self._zero = evidence.legend.target, evidence.conditions.zero
        self.points, self.observed = fitted_rows(evidence)
        self.sampled = len(evidence.rows.observed) / evidence.rows.count
        self.counts, self._has_sigma = self._kind is Poisson, self._target in self.points.sigmas
        self.absolute = self._kind.absolute or (self._has_sigma and not evidence.scatter)
        self._predicted, own = chosen.values(self.points), self._of_values(self.observed)
        self.least = _LEAST_SHARE * np.min(own[own > 0])
        least = np.maximum(_LEAST_SHARE * own, self.least)
        self._scatter = evidence.scatter if self._has_sigma else 1.0
        if self.points.sigmas and not self._has_sigma:
            self._scatter = self._unexplained(*self._variances(self.points, least))
        self.of_fitted_rows = self.errors(self.points, least)

    def _of_values(self, values: np.ndarray) -> np.ndarray:
        if self.counts:
            return np.sqrt(np.maximum(values, 0))
        errors = self._kind.row_errors(values - self._zero)
        return np.ones(len(values)) if errors is None else errors

    def _unexplained(self, stated: np.ndarray, shape: np.ndarray) -> float:
        """The scatter at which chi-square is as large as it should be, where only inputs have errors."""
        squares = (self.observed - self._predicted) ** 2
        freedom = max(1, len(squares) - len(self._chosen.contender.covariance))
        trials = _SCATTERS * (math.sqrt(np.sum(squares / shape) / freedom) or 1.0)
        return float(min(trials, key=lambda x: abs(np.sum(squares / (stated + shape * x**2)) - freedom)))

    def errors(self, points: Points, least: np.ndarray | float = 0.0) -> np.ndarray:
        stated, shape = self._variances(points, least)
        return np.sqrt(stated + shape * self._scatter**2)

    def _variances(self, points: Points, least: np.ndarray | float) -> tuple[np.ndarray, np.ndarray]:
        """What the columns of errors state, and what the rest is in proportion to."""
        values, stated = self._chosen.values(points), np.zeros(len(points))
        shape = np.maximum(self._of_values(values), least) ** 2
        if (weights := self.points.weights) is not None:
            shape *= self._filled(None if points.weights is None else 1 / points.weights, 1 / weights, values)
        for symbol, known in self.points.sigmas.items():
            squares = self._filled(
                points.sigmas[symbol] ** 2 if symbol in points.sigmas else None, known**2, values
            )
            stated += squares * (
                shape if symbol == self._target else self._chosen.slope_along(symbol, points) ** 2
            )
        return stated, np.ones(len(points)) if self._has_sigma else shape

    def _filled(self, stated: np.ndarray | None, known: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Variances as they are stated, or else the mean of those `known` for rows of a like prediction."""
        order, count = np.argsort(self._predicted), 1 + min(_NEIGHBOURS, len(known) // 4) // 2 * 2
        padded = np.pad(known[order], count // 2, "edge")
        usual = np.interp(
            values, self._predicted[order], np.convolve(padded, np.ones(count) / count, "valid")
        )
        return usual if stated is None else np.where(np.isnan(stated), usual, stated)
