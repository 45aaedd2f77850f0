"""The search of the whole problem, and of any sub-problems, on one budget."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from udsr_dsl.fitting.scorer import Scorer
from udsr_dsl.search.loop import Budget, Reason, Search


class Race:
    """`whole` searches the original problem, and its archive gets whatever is found."""

    def __init__(self, scorer: Scorer, rng: np.random.Generator) -> None:
        self.whole = Search(scorer, rng)

    @property
    def evaluations(self) -> int:
        return self.whole.evaluations

    def advance(self, budget: Budget, watch: Callable[[], None] | None = None) -> Reason | None:
        """Give one search a round, and say why if that was the last."""
        return self.whole.advance(budget, watch)

    def close(self) -> None:
        """Release the threads of the searches that it started."""
