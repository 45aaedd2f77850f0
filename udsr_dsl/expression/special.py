"""What the records of the special functions need. SciPy is loaded at the first call."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from udsr_dsl.expression.records import Extremes

_TURNS = 170  # that are listed on a side; beyond as many, `gamma` underflows and a Bessel function is tiny
_SHIFT = 8  # from which on the asymptotic series of the digamma function is good to 2e-14
_Z = f"(abs(u) + {_SHIFT})"
_SERIES = "0"
for _coefficient in ("-691 / 32760", "1 / 132", "-1 / 240", "1 / 252", "-1 / 120", "1 / 12"):
    _SERIES = f"({_coefficient} + {_SERIES}) / square({_Z})"
_RECURRENCE = " - ".join(f"1 / (abs(u) + {k})" for k in range(1, _SHIFT))
# The derivative of log(gamma(u)): that at 1 + |u|, and then a recurrence if u > 0, or else a reflection.
DIGAMMA = (
    f"log({_Z}) - 0.5 / {_Z} - {_SERIES} - {_RECURRENCE} - step(u) / u"
    " - pi * cot(pi * (min(u, 0) + step(u) / 2))"
)


def named(name: str) -> Callable[[Any], Any]:
    """A function of `scipy.special`."""

    def apply(u: Any) -> Any:
        from scipy import special

        return getattr(special, name)(np.asarray(u, float))

    return apply


def _among(turns: np.ndarray, heights: np.ndarray, ends: np.ndarray) -> np.ndarray:
    inside = np.where((ends[0, :, None] <= turns) & (turns <= ends[1, :, None]), heights, np.nan)
    return np.array([np.fmin.reduce(inside, axis=1), np.fmax.reduce(inside, axis=1)])


@cache
def _gamma_turns() -> tuple[np.ndarray, np.ndarray]:
    """There is one between any two poles, and one between 1 and 2."""
    from scipy import optimize, special

    starts = [1, *range(-_TURNS, 0)]
    turns = np.array([optimize.brentq(special.psi, k + 1e-9, k + 1 - 1e-9) for k in starts])
    return turns, special.gamma(turns)


def gamma_extremes(ends: np.ndarray) -> np.ndarray:
    """An interval that only starts at the pole at 0 keeps its floor."""
    has_pole = (np.minimum(np.floor(ends[1]), 0) >= ends[0]) | (ends[0] < -_TURNS)
    low, high = _among(*_gamma_turns(), ends)
    return np.array([np.where(has_pole & (ends[0] < 0), -np.inf, low), np.where(has_pole, np.inf, high)])


def bessel_extremes(order: int) -> Extremes:
    @cache
    def listed() -> tuple[np.ndarray, np.ndarray]:
        from scipy import special

        positive = special.jnp_zeros(order, _TURNS)
        turns = np.concatenate([-positive, [0.0] * (order == 0), positive])
        return turns, special.jv(order, turns)

    def extremes(ends: np.ndarray) -> np.ndarray:
        """Beyond the listed turning points, none is as high as the last. An infinite end has no value."""
        turns, heights = listed()
        far = np.where(abs(ends).max(axis=0) > turns[-1], heights[-1], np.nan)
        values = [*_among(turns, heights, ends), far, -far, *named(f"j{order}")(ends)]
        return np.array([np.fmin.reduce(values), np.fmax.reduce(values)])

    return extremes
