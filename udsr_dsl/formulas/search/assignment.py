"""A problem as it is sent to an island in another process, on this machine or on a cluster."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from udsr_dsl.data.dataset import Dataset
from udsr_dsl.formulas.fitting.problem import TRIAL_ROWS, Problem
from udsr_dsl.formulas.fitting.scorer import Scorer
from udsr_dsl.formulas.space.space import compile_space
from udsr_dsl.language.bound import BoundSpec
from udsr_dsl.numerics.likelihoods import Likelihood


@dataclass(frozen=True)
class Assignment:
    """The problem on its trial rows. `whole` spans the rows on which required properties must hold.

    All islands screen on the same rows, so that their losses compare: the `subsets`, or those of the `seed`.
    """

    spec: BoundSpec
    trial: Dataset
    whole: Dataset
    likelihood: Likelihood
    seed: int
    subsets: tuple[Dataset, Dataset] | None

    @classmethod
    def of(
        cls, problem: Problem, seed: int = 0, subsets: tuple[Dataset, Dataset] | None = None
    ) -> Assignment:
        whole = problem.whole.subset(TRIAL_ROWS, np.random.default_rng(0))
        return cls(problem.spec, problem.trial.data, whole, problem.likelihood, seed, subsets)

    def scorer(self, jobs: int = 1) -> Scorer:
        rng = np.random.default_rng(self.seed)
        problem = Problem(self.spec, self.trial, rng, self.whole, self.likelihood)
        return Scorer(compile_space(self.spec), problem, rng, jobs, subsets=self.subsets)
