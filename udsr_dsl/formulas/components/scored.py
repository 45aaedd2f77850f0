"""A population together with its scores."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from udsr_dsl.expression.population import Population


@dataclass(frozen=True)
class Scored:
    """Every exact fit has the same loss, so that rounding errors do not rank them."""

    population: Population
    losses: np.ndarray
    sizes: np.ndarray
    keys: np.ndarray

    @property
    def size(self) -> int:
        return len(self.losses)

    @classmethod
    def join(cls, *parts: Scored) -> Scored:
        return cls(
            Population.join(*(part.population for part in parts)),
            np.concatenate([part.losses for part in parts]),
            np.concatenate([part.sizes for part in parts]),
            np.concatenate([part.keys for part in parts]),
        )

    def take(self, rows: np.ndarray) -> Scored:
        """By position or by mask. `ndarray.take` copies whole rows several times faster than indexing."""
        rows = rows.nonzero()[0] if rows.dtype == bool else rows
        population = Population(self.population.tokens.take(rows, 0), self.population.lengths[rows])
        return Scored(population, self.losses[rows], self.sizes[rows], self.keys[rows])

    def rewards(self) -> np.ndarray:
        return 1 / (1 + np.sqrt(self.losses))

    def costs(self, parsimony: float = 0.0) -> np.ndarray:
        """Lower is better. Even without parsimony, the smaller of two equal fits wins."""
        return np.log(self.losses) + (parsimony + 1e-9) * self.sizes

    def best(self, count: int, parsimony: float = 0.0) -> Scored:
        """The best distinct expressions, best first."""
        distinct = np.unique(self.keys, return_index=True)[1]
        return self.take(distinct[np.argsort(self.costs(parsimony)[distinct], kind="stable")[:count]])
