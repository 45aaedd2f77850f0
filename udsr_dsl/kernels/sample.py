"""Rows as the numerics see them: standardised, with the extent of each input."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

LEVEL = 1.0  # the prior variance of the constant level that every model has, beside its kernel and noise
LEAST_NOISE = 1e-8  # a variance, like all here in units of the target's
_CLOSE = 0.1  # the quantile of the distances between neighbours that is the gap; the least would be chance


@dataclass(frozen=True)
class Extent:
    """Of one input. `gap` is the distance between close neighbours, and `levels` counts distinct values."""

    low: float
    high: float
    gap: float
    levels: int

    @property
    def span(self) -> float:
        return self.high - self.low


@dataclass(frozen=True)
class Sample:
    """`points` has a row for each input. `errors` holds the noise variances, where the data state them."""

    points: np.ndarray
    target: np.ndarray
    errors: np.ndarray | None = None

    @property
    def rows(self) -> int:
        return len(self.target)

    @cached_property
    def known_noise(self) -> np.ndarray:
        return np.zeros(self.rows) if self.errors is None else np.maximum(self.errors, LEAST_NOISE)

    @cached_property
    def extents(self) -> list[Extent]:
        return [_extent(np.unique(x), alone=len(self.points) == 1) for x in self.points]

    @property
    def normalisation(self) -> float:
        """The constant of the negative log likelihood."""
        return self.rows / 2 * math.log(2 * math.pi)

    def take(self, rows: np.ndarray | slice) -> Sample:
        errors = None if self.errors is None else self.errors[rows]
        return Sample(self.points[:, rows], self.target[rows], errors)


def _extent(levels: np.ndarray, alone: bool) -> Extent:
    """A series may come in bursts. Among several inputs, close values on one are seldom close rows."""
    low, high = float(levels[0]), float(levels[-1])
    if len(levels) == 1:
        return Extent(low - 0.5, high + 0.5, 1.0, 1)
    finest = (high - low) / (1e7 if alone else 20 * len(levels))
    gap = max(float(np.quantile(np.diff(levels), _CLOSE)), finest)
    return Extent(low, high, gap, len(levels))
