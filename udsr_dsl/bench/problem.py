"""A benchmark problem, and the rows that one run trains and is judged on."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from udsr_dsl.expression.tree import Expr

TARGET = "target"  # the header

Columns = dict[str, np.ndarray]


@dataclass(frozen=True)
class Split:
    train: Columns
    test: Columns

    def with_noise(self, level: float, rng: np.random.Generator) -> Split:
        """Gaussian, on the training targets only, with `level` as a share of their root mean square."""
        y = self.train[TARGET]
        noise = level * np.sqrt(np.mean(y**2)) * rng.standard_normal(len(y))
        return Split(self.train | {TARGET: y + noise}, self.test)


Splitter = Callable[[np.random.Generator], Split]


@dataclass(frozen=True)
class Problem:
    """`digest` changes with the data or the formula. `load` reads the data, which may be large."""

    name: str
    digest: str
    truth: Expr | None
    load: Callable[[], Splitter]
