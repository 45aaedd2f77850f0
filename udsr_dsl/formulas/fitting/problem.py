"""A spec's data and likelihood, with the refitters and the shape check that every stage shares."""

from __future__ import annotations

import copy

import numpy as np

from udsr_dsl.data.dataset import Dataset
from udsr_dsl.formulas.fitting.refitter import Refitter
from udsr_dsl.formulas.fitting.required import Shape
from udsr_dsl.formulas.fitting.sample_matrix import Likelihood
from udsr_dsl.formulas.fitting.unknowns import unknowns_of
from udsr_dsl.language.bound import BoundSpec

TRIAL_ROWS = 10_000


class Problem:
    """`final` fits on every row, and `trial` on as many as it takes to compare formulas.

    `whole` also has the rows that are held out, since required properties hold over their range too.
    A problem on part of the rows gets the `likelihood` of all.
    """

    def __init__(
        self,
        spec: BoundSpec,
        data: Dataset,
        rng: np.random.Generator,
        whole: Dataset | None = None,
        likelihood: Likelihood | None = None,
    ) -> None:
        self.spec, self.data, self.whole = spec, data, whole or data
        self.likelihood = likelihood or Likelihood(
            data, spec.equation.noise == "poisson", spec.equation.sigma is not None
        )
        self.params = unknowns_of(spec, data)
        self.final = self.trial = Refitter(data, self.likelihood, self.params)
        if data.rows > TRIAL_ROWS:
            self.trial = Refitter(data.subset(TRIAL_ROWS, rng), self.likelihood, self.params)
        self.shape = Shape(spec, self.whole, self.starts)

    def fork(self) -> Problem:
        """The problem on its trial rows alone, for another thread. Its losses equal those of `trial`."""
        fork = copy.copy(self)
        fork.data = self.trial.data
        fork.final = fork.trial = Refitter(fork.data, self.likelihood, self.params)
        return fork

    @property
    def starts(self) -> dict[str, float]:
        return {name: unknown.start for name, unknown in self.params.items()}
