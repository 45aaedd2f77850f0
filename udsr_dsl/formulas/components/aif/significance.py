"""Whether a quantity that some structure would make zero is zero, as far as the surrogate can tell."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from udsr_dsl.formulas.components.aif import tuning


@dataclass(frozen=True)
class Significance:
    """`misfit` is the quantity's mean square in standard errors.

    `doubt` is the standard error over the size that the quantity could have had. A surrogate that
    knows little refutes nothing, and that must not count as support.
    """

    misfit: float
    doubt: float

    @property
    def refutes(self) -> bool:
        return not self.misfit < tuning.MISFIT

    def supports(self, doubt: float = tuning.DOUBT) -> bool:
        return not self.refutes and self.doubt < doubt


def misfit(mean: np.ndarray, variance: np.ndarray, scale: np.ndarray | float) -> np.ndarray:
    """The last axis is the points. The worst twentieth of them are left out."""
    squares = np.sort(mean**2 / (variance + (tuning.TOLERANCE * scale) ** 2 + 1e-300))
    return squares[..., : squares.shape[-1] * 19 // 20].mean(axis=-1)


def weigh(quantity: np.ndarray, scale: np.ndarray | float) -> Significance:
    """`quantity` is [draw, point], and `scale` has one size for each point or one for all."""
    variance = np.mean((quantity[1:] - quantity[0]) ** 2, axis=0)
    return Significance(
        float(misfit(quantity[0], variance, scale)),
        float(np.quantile(np.sqrt(variance) / scale, tuning.SHARPEST)),
    )


def compare(one: np.ndarray, other: np.ndarray) -> Significance:
    """The evidence that two quantities are equal."""
    return weigh(one - other, np.abs(one[0]) + np.abs(other[0]))


def has_trend(one: np.ndarray, other: np.ndarray, lever: np.ndarray) -> bool:
    """Whether their ratio grows or falls with the lever: a misfit too small to see at any one point."""
    excess = (one - other) / (np.abs(one[0]) + np.abs(other[0])) * np.sign(one[0] + other[0])
    weights = lever / (np.mean((excess[1:] - excess[0]) ** 2, axis=0) + tuning.TOLERANCE**2)
    slopes = excess @ weights / (lever @ weights) * np.sqrt(np.mean(lever**2))
    return bool(
        slopes[0] ** 2 > tuning.TREND**2 * (np.mean((slopes[1:] - slopes[0]) ** 2) + tuning.TOLERANCE**2)
    )
