"""A search on several cores."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np
import torch

from udsr_dsl.expression.tree import Expr
from udsr_dsl.fitting.formula import Formula
from udsr_dsl.fitting.problem import Problem
from udsr_dsl.fitting.scorer import Scorer
from udsr_dsl.search.loop import Budget, Reason
from udsr_dsl.search.race import Race
from udsr_dsl.space.space import Space


class Islands:
    """The archive of `home`, which fits with `scorer`, ends up with the best of all."""

    def __init__(self, space: Space, problem: Problem, rng: np.random.Generator, jobs: int) -> None:
        self.scorer = Scorer(space, problem, rng, jobs)
        self.home = Race(self.scorer, rng)
        self.home.whole.load_kernels()

    @property
    def evaluations(self) -> int:
        return self.home.evaluations

    def start_from(self, guess: Expr, fitted: Formula) -> None:
        self.home.whole.start_from(guess, fitted)

    def run(self, budget: Budget, watch: Callable[[], None] | None = None) -> Reason:
        with _one_torch_thread():
            while not (reason := self.home.advance(budget, watch)):
                pass
        return reason

    def close(self) -> None:
        self.home.close()
        self.scorer.close()


@contextmanager
def _one_torch_thread() -> Iterator[None]:
    """The network is too small to gain from threads, and their number would change its sums."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)
