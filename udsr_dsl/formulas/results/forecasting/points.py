"""Rows at which a formula is asked for its value."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from udsr_dsl.formulas.results.evidence import Evidence


@dataclass(frozen=True)
class Points:
    """By symbol, and in declared units. NaN stands for what is not known.

    `groups` holds each row's position among the labels of the fitted rows, or -1. `sigmas` are the stated
    errors of the target or of inputs.
    """

    inputs: Mapping[str, np.ndarray]
    groups: np.ndarray
    sigmas: Mapping[str, np.ndarray] = field(default_factory=dict)
    weights: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.groups)

    def take(self, rows: np.ndarray | slice) -> Points:
        return Points(
            {symbol: column[rows] for symbol, column in self.inputs.items()},
            self.groups[rows],
            {symbol: column[rows] for symbol, column in self.sigmas.items()},
            None if self.weights is None else self.weights[rows],
        )


def fitted_rows(evidence: Evidence) -> tuple[Points, np.ndarray]:
    """The kept rows on which the fit rests, and the target in them."""
    rows = evidence.rows
    groups = np.zeros(len(rows.observed), int) if rows.groups is None else rows.groups
    sigmas = {**rows.input_sigmas, **({} if rows.sigma is None else {evidence.legend.target: rows.sigma})}
    used = ~rows.held if rows.outlying is None else ~(rows.held | rows.outlying)
    return Points(rows.inputs, groups, sigmas, rows.weights).take(used), rows.observed[used]
