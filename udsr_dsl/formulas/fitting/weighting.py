"""What a run has made of one equation's noise so far."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from udsr_dsl.data.dataset import Dataset
from udsr_dsl.formulas.fitting.formula import Formula
from udsr_dsl.numerics.likelihoods import LIKELIHOODS


@dataclass(frozen=True)
class Weighting:
    """The rows that are fitted follow from this and the kind of noise.

    `measured` are the rows as they were read, weighted by their `sigma` and `weight` columns alone.
    `outliers` are positions in them. Errors that depend on the law are taken from the `witness`.
    """

    measured: Dataset
    outliers: tuple[int, ...] = ()
    witness: Formula | None = None

    @classmethod
    def of(cls, data: Dataset, kind: str) -> Weighting:
        """From rows that are weighted as they were read."""
        errors = LIKELIHOODS[kind].row_errors(data.target)
        if errors is None or data.weights is None:
            return cls(data)
        weights = data.weights * errors
        return cls(replace(data, weights=None if np.allclose(weights, 1) else weights))

    @cached_property
    def kept(self) -> Dataset:
        rows = self.measured
        return rows.take(np.delete(np.arange(rows.rows), self.outliers)) if self.outliers else rows

    @property
    def named(self) -> tuple[int, ...]:
        """The outliers' positions among the data rows of the table."""
        return tuple(self.measured.places[list(self.outliers)].tolist())
