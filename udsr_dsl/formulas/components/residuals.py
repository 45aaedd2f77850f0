"""Whether a formula leaves only noise: then a row's residual says nothing of its neighbours'."""

from __future__ import annotations

import math
from functools import cached_property

import numpy as np

from udsr_dsl.formulas.fitting.formula import Formula
from udsr_dsl.formulas.fitting.problem import Problem

_ANCHORS, _CANDIDATES = 1_500, 4_000  # rows; more pairs sharpen the test, and cost the product of the two
_BLOCK = 250  # anchors at a time, to bound the table of distances
_FEWEST_ROWS = 200  # on which the test can tell either way
_NOISE_BELOW, _STRUCTURE_ABOVE = 2.0, 3.0  # standard errors


class Residuals:
    def __init__(self, problem: Problem) -> None:
        self._data, self._likelihood = problem.trial.data, problem.likelihood

    @cached_property
    def _pairs(self) -> np.ndarray:
        """Rows spread over the table, and the nearest other row to each, by the ranks of the inputs."""
        rows = np.unique(np.linspace(0, self._data.rows - 1, _CANDIDATES).astype(int))
        ranks = np.array(
            [np.searchsorted(np.sort(x[rows]), x[rows]) for x in self._data.inputs.values()], "f4"
        )
        anchors, pairs = np.unique(np.linspace(0, len(rows) - 1, _ANCHORS).astype(int)), []
        for block in np.array_split(anchors, math.ceil(len(anchors) / _BLOCK)):
            distances = np.zeros((len(block), len(rows)), "f4")
            for column in ranks:
                distances += (column[block, None] - column) ** 2
            distances[np.arange(len(block)), block] = math.inf
            pairs.append([rows[block], rows[distances.argmin(axis=1)]])
        return np.unique(np.sort(np.concatenate(pairs, axis=1), axis=0), axis=1)

    def agreement(self, formula: Formula) -> tuple[float, float]:
        """The correlation of neighbours' residuals, and its standard error if they are noise."""
        scores = self._likelihood.residual_scores(self._data.target, formula.predict(self._data))
        one, other = (scores - scores.mean())[self._pairs]
        if not (scale := float(np.std(scores)) ** 2):
            return 1.0, 0.0
        return float(np.mean(one * other)) / scale, float(np.std(one * other)) / scale / math.sqrt(len(one))

    def are_noise(self, formula: Formula) -> bool:
        return self._data.rows >= _FEWEST_ROWS and self.seem_noise(formula)

    def seem_noise(self, formula: Formula) -> bool:
        agreement, error = self.agreement(formula)
        return agreement < _NOISE_BELOW * error

    def are_structured(self, formula: Formula) -> bool:
        agreement, error = self.agreement(formula)
        return self._data.rows >= _FEWEST_ROWS and agreement > _STRUCTURE_ABOVE * error

    def seem_structured(self, formula: Formula) -> bool:
        """The same on any number of rows, where the error is taken to be no less than chance gives."""
        agreement, error = self.agreement(formula)
        return agreement > _STRUCTURE_ABOVE * max(error, self._pairs.shape[1] ** -0.5)
