"""Many expressions as one flat array of token indices, in pre-order."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np


class Population(NamedTuple):
    """Row i holds `lengths[i]` tokens; what follows them has no meaning."""

    tokens: np.ndarray
    lengths: np.ndarray

    @classmethod
    def empty(cls, count: int, width: int) -> Population:
        return cls(np.zeros((count, width), np.int32), np.zeros(count, np.int64))

    @classmethod
    def of(cls, expressions: Sequence[Sequence[int]], width: int) -> Population:
        population = cls.empty(len(expressions), width)
        for i, expression in enumerate(expressions):
            population.tokens[i, : len(expression)] = expression
            population.lengths[i] = len(expression)
        return population

    @classmethod
    def join(cls, *parts: Population) -> Population:
        return cls(np.concatenate([p.tokens for p in parts]), np.concatenate([p.lengths for p in parts]))

    @property
    def size(self) -> int:
        return len(self.lengths)

    def take(self, rows: np.ndarray | slice) -> Population:
        return Population(self.tokens[rows], self.lengths[rows])

    def expression(self, row: int) -> tuple[int, ...]:
        return tuple(self.tokens[row, : self.lengths[row]].tolist())
