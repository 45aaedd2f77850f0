"""Whether a quantity that some structure would make zero is zero, as far as the surrogate can tell."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

_MISFIT = 2.5
_DOUBT = 0.1
_TOLERANCE = 3e-4  # of the scale: without noise, the posterior can be surer than it should be


@dataclass(frozen=True)
class Evidence:
    """`misfit` is the quantity's mean square in standard errors.

    `doubt` is the typical standard error over the size that the quantity could have had. A surrogate that
    knows little refutes nothing, and that must not count as support.
    """

    misfit: float
    doubt: float

    @property
    def refutes(self) -> bool:
        return not self.misfit < _MISFIT

    @property
    def supports(self) -> bool:
        return not self.refutes and self.doubt < _DOUBT


def misfit(mean: np.ndarray, variance: np.ndarray, scale: np.ndarray | float) -> np.ndarray:
    """The last axis is the points. The worst twentieth of them are left out."""
    squares = np.sort(mean**2 / (variance + (_TOLERANCE * scale) ** 2 + 1e-300))
    return squares[..., : squares.shape[-1] * 19 // 20].mean(axis=-1)


def weigh(quantity: np.ndarray, scale: np.ndarray | float) -> Evidence:
    """`quantity` is [draw, point], and `scale` has one size for each point or one for all."""
    variance = np.mean((quantity[1:] - quantity[0]) ** 2, axis=0)
    return Evidence(float(misfit(quantity[0], variance, scale)), float(np.median(np.sqrt(variance) / scale)))


def compare(one: np.ndarray, other: np.ndarray) -> Evidence:
    """The evidence that two quantities are equal."""
    return weigh(one - other, np.abs(one[0]) + np.abs(other[0]))
