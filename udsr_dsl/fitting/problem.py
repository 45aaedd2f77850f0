"""A spec's data and likelihood, with the refitters and the shape check that every stage shares."""

from __future__ import annotations

import copy

import numpy as np

from udsr_dsl.data.dataset import Dataset
from udsr_dsl.fitting.refitter import Refitter
from udsr_dsl.fitting.sample import Yardstick
from udsr_dsl.fitting.shape import Shape
from udsr_dsl.fitting.unknowns import unknowns_of
from udsr_dsl.language.bound import BoundSpec

TRIAL_ROWS = 10_000


class Problem:
    """`final` fits on every row, and `trial` on as many as it takes to compare formulas.

    `whole` also has the rows that are held out, since required properties hold over their range too.
    A problem on part of the rows gets the `yardstick` of all.
    """

    def __init__(
        self,
        spec: BoundSpec,
        data: Dataset,
        rng: np.random.Generator,
        whole: Dataset | None = None,
        yardstick: Yardstick | None = None,
    ) -> None:
        self.spec, self.data, self.whole = spec, data, whole or data
        self.yardstick = yardstick or Yardstick(data, spec.noise == "poisson", spec.sigma is not None)
        self.params = unknowns_of(spec, data)
        self.final = self.trial = Refitter(data, self.yardstick, self.params)
        if data.rows > TRIAL_ROWS:
            self.trial = Refitter(data.subset(TRIAL_ROWS, rng), self.yardstick, self.params)
        self.shape = Shape(spec, self.whole, self.starts)

    def fork(self) -> Problem:
        """The problem on its trial rows alone, for another thread. Its losses equal those of `trial`."""
        fork = copy.copy(self)
        fork.data = self.trial.data
        fork.final = fork.trial = Refitter(fork.data, self.yardstick, self.params)
        return fork

    @property
    def starts(self) -> dict[str, float]:
        return {name: unknown.start for name, unknown in self.params.items()}
