"""Rows of the data laid out for the kernels, with a loss that does not depend on the target's scale."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from udsr_dsl.data.dataset import Dataset
from udsr_dsl.expression.tree import Expr, evaluate
from udsr_dsl.formulas.fitting.workspace import FIRST_LEAF, GROUP, TARGET, WEIGHT, aligned_zeros
from udsr_dsl.numerics.lanes import LANES


class Likelihood:
    """A loss is the mean misfit over that of the best constant. At or below `floor`, a fit is exact.

    A row's misfit is its weighted squared residual, or for counts its deviance. With `absolute` weights the
    misfits add up to chi-square.
    """

    def __init__(self, data: Dataset, poisson: bool = False, absolute: bool = False) -> None:
        self.poisson, self.absolute, self.rows = poisson, absolute or poisson, data.rows
        squares = None if data.weights is None else (data.weights / data.weights.max()) ** 2
        self.spread = math.sqrt(np.mean(self._misfits(data, np.average(data.target, weights=squares), 1.0)))
        rounding = 4e-15 * math.sqrt(np.mean((data.target * self.weights(data)) ** 2)) / self.spread
        self.floor = max(1e-22, rounding**2)

    @property
    def loss_per_chi2(self) -> float:
        """0 where the size of the noise is unknown."""
        return 1 / (self.spread**2 * self.rows) if self.absolute else 0.0

    def weights(self, data: Dataset) -> np.ndarray:
        """For counts, these take the noise from the count itself, which suffices for a first fit."""
        weights = np.ones(data.rows) if data.weights is None else data.weights
        return weights / np.sqrt(np.maximum(data.target, 1)) if self.poisson else weights

    def _misfits(self, data: Dataset, prediction: np.ndarray, spread: float) -> np.ndarray:
        weights, y = (1.0 if data.weights is None else data.weights) / spread, data.target
        with np.errstate(all="ignore"):
            if not self.poisson:
                return ((y - prediction) * weights) ** 2
            d = (y - prediction) / prediction
            series = prediction * d * d * (1 - d / 3 + d * d / 6 - d**3 / 10)
            direct = 2 * (np.where(y > 0, y * np.log(y / prediction), 0) - (y - prediction))
            return np.where(prediction < 0, np.nan, np.where(np.abs(d) < 1e-3, series, direct)) * weights**2

    def loss(self, data: Dataset, prediction: np.ndarray) -> float:
        with np.errstate(all="ignore"):
            value = float(np.mean(self._misfits(data, prediction, self.spread)))
        return value if value < math.inf else math.inf


def lay_out(data: Dataset, columns: Sequence[Expr], likelihood: Likelihood) -> np.ndarray:
    """The sample matrix. Each group is padded to whole vectors with copies of its last row, of weight 0."""
    groups = np.zeros(data.rows, int) if data.groups is None else data.groups
    members = np.split(np.argsort(groups, kind="stable"), np.cumsum(np.bincount(groups))[:-1])
    rows = np.concatenate([np.pad(group, (0, -len(group) % LANES), "edge") for group in members])
    sample = aligned_zeros((FIRST_LEAF + len(columns), len(rows)))
    sample[TARGET], sample[GROUP] = data.target[rows], groups[rows]
    weights = likelihood.weights(data) / (likelihood.spread * math.sqrt(data.rows))
    sample[WEIGHT] = weights[rows] * (np.diff(rows, prepend=-1) != 0)
    for i, column in enumerate(columns):
        sample[FIRST_LEAF + i] = np.broadcast_to(evaluate(column, data.inputs), data.rows)[rows]
    return sample
