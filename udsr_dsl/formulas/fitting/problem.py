"""What is fitted: a list of equations over shared params, and the properties that a formula must have."""

from __future__ import annotations

import copy
from dataclasses import dataclass, replace

import numpy as np

from udsr_dsl.data.dataset import Dataset
from udsr_dsl.formulas.fitting.refitter import Refitter
from udsr_dsl.formulas.fitting.required import Shape
from udsr_dsl.formulas.fitting.unknowns import unknowns_of
from udsr_dsl.formulas.fitting.weighting import Weighting
from udsr_dsl.language.bound import BoundSpec, Equation
from udsr_dsl.numerics.likelihoods import LIKELIHOODS, Likelihood

TRIAL_ROWS = 10_000  # more would hardly change how formulas rank, and slow every fit of one


@dataclass(frozen=True)
class ObservedEquation:
    """An equation with its rows, which hold its target and weights, and its likelihood.

    `final` fits on every row, and `trial` on as many as it takes to compare formulas. `weighting` tells how
    the rows follow from those that were measured.
    """

    stated: Equation
    data: Dataset
    likelihood: Likelihood
    final: Refitter
    trial: Refitter
    weighting: Weighting


class Problem:
    """`whole` also has the rows that are held out, since required properties hold over their range too.

    A problem on part of the rows gets the `likelihood` of all.
    """

    def __init__(
        self,
        spec: BoundSpec,
        data: Dataset,
        rng: np.random.Generator,
        whole: Dataset | None = None,
        likelihood: Likelihood | None = None,
        weighting: Weighting | None = None,
    ) -> None:
        self.spec, self.whole, self.params = spec, whole or data, unknowns_of(spec, [data])
        self.starts = {name: unknown.start for name, unknown in self.params.items()}
        self.equations = [self._observed(spec.equation, data, likelihood, weighting, rng)]
        self.shape = Shape(spec, self.whole, self.starts)

    def _observed(
        self,
        stated: Equation,
        data: Dataset,
        likelihood: Likelihood | None,
        weighting: Weighting | None,
        rng: np.random.Generator,
    ) -> ObservedEquation:
        likelihood = likelihood or LIKELIHOODS[stated.noise](data, stated.sigma is not None)
        final, few = Refitter(data, likelihood, self.params), data.subset(TRIAL_ROWS, rng)
        trial = final if few is data else Refitter(few, likelihood, self.params)
        return ObservedEquation(
            stated, data, likelihood, final, trial, weighting or Weighting.of(data, stated.noise)
        )

    def fork(self) -> Problem:
        """The problem on its trial rows alone, for another thread. Its losses equal those of `trial`."""
        fork = copy.copy(self)
        fork.equations = []
        for equation in self.equations:
            own = Refitter(equation.trial.data, equation.likelihood, self.params)
            fork.equations.append(replace(equation, data=own.data, final=own, trial=own))
        return fork

    @property
    def equation(self) -> ObservedEquation:
        """For code that handles one equation only, as do the four below. With several it fails."""
        (only,) = self.equations
        return only

    @property
    def data(self) -> Dataset:
        return self.equation.data

    @property
    def likelihood(self) -> Likelihood:
        return self.equation.likelihood

    @property
    def final(self) -> Refitter:
        return self.equation.final

    @property
    def trial(self) -> Refitter:
        return self.equation.trial
