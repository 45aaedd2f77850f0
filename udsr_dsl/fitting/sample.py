"""Rows of the data laid out for the kernels, with a loss that does not depend on the target's scale."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from udsr_dsl.compiled.lanes import LANES
from udsr_dsl.data.dataset import Dataset
from udsr_dsl.expression.tree import Expr, evaluate
from udsr_dsl.fitting.workspace import FIRST_LEAF, TARGET, WEIGHT, aligned_zeros


class Yardstick:
    """A loss is the mean squared error over the target's variance. At or below `floor`, a fit is exact."""

    def __init__(self, target: np.ndarray) -> None:
        self.spread = float(np.std(target))
        rounding = 4e-15 * math.sqrt(np.mean(target**2)) / self.spread
        self.floor = max(1e-22, rounding**2)

    def loss(self, target: np.ndarray, prediction: np.ndarray) -> float:
        with np.errstate(all="ignore"):
            value = float(np.mean(((target - prediction) / self.spread) ** 2))
        return value if value < math.inf else math.inf


def lay_out(data: Dataset, columns: Sequence[Expr], yardstick: Yardstick) -> np.ndarray:
    """The sample matrix. It is padded to whole vectors with copies of the last row, of weight 0."""
    sample = aligned_zeros((FIRST_LEAF + len(columns), -(-data.rows // LANES) * LANES))
    sample[TARGET, : data.rows] = data.target
    for i, column in enumerate(columns):
        sample[FIRST_LEAF + i, : data.rows] = evaluate(column, data.inputs)
    sample[:, data.rows :] = sample[:, data.rows - 1 : data.rows]
    sample[WEIGHT, : data.rows] = 1 / (yardstick.spread * math.sqrt(data.rows))
    return sample
