"""Where the data suggest periods and changes, as starting values."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from udsr_dsl.kernels.sample import Extent

_OVERSAMPLING = 6
_MOST_GAPS = 50_000  # in the range, which bounds the size of a periodogram
_PEAKS = 3
_PLACES = 48


class Peak(NamedTuple):
    """`variance` is that of a sinusoid which would cause it. A `clear` one is too high to be chance."""

    period: float
    variance: float
    clear: bool


def peaks(x: np.ndarray, signal: np.ndarray, extent: Extent) -> list[Peak]:
    """The peaks of a periodogram that stand out most from their surroundings, and the highest one."""
    cells = math.ceil(8 * min(extent.span / extent.gap, _MOST_GAPS))  # so that the shortest period spans 16
    spots = np.rint((x - extent.low) / extent.span * cells).astype(int)
    length = 2 ** math.ceil(math.log2(_OVERSAMPLING * cells))
    power = np.abs(np.fft.rfft(np.bincount(spots, signal), length)[: length // 16 + 2]) ** 2 + 1e-30
    cycles = np.arange(len(power)) * cells / length  # over the whole range
    tops = np.flatnonzero((power[1:-1] > power[:-2]) & (power[1:-1] >= power[2:]) & (cycles[1:-1] >= 2)) + 1
    if not len(tops):
        return [Peak(extent.span / 2, 0.1, False)]
    around = np.exp(
        ndimage.uniform_filter1d(np.log(power + 1e-6 * power.max()), 40 * length // cells) + np.euler_gamma
    )
    salient = tops[np.argsort(-power[tops] / around[tops])[:_PEAKS]]
    # Of peaks that stand out about as well, the higher is the likelier fundamental, and no alias.
    chosen = [tops[np.argmax(power[tops] ** 1.5 / around[tops])], *salient, tops[np.argmax(power[tops])]]
    chance = math.log(len(tops)) + 5
    return [
        Peak(extent.span / cycles[top], 2 * power[top] / len(x) ** 2, power[top] > chance * around[top])
        for top in dict.fromkeys(chosen)
    ]


def detrended(x: np.ndarray, target: np.ndarray) -> np.ndarray:
    powers = np.vander(x, 4)
    return target - powers @ np.linalg.lstsq(powers, target)[0]


def stretches(x: np.ndarray, errors: np.ndarray) -> tuple[float, tuple[float, float]]:
    """The place at which, and the window in which, the variance of the errors differs most."""
    order, rows = np.argsort(x, kind="stable"), len(x)
    edges = np.unique(np.linspace(1, rows - 1, _PLACES).astype(int))
    sums = np.cumsum(errors[order] ** 2 + 1e-12)
    first, last = np.triu_indices(len(edges), 1)

    def best(inside: np.ndarray, count: np.ndarray) -> int:
        outside = np.maximum(sums[-1] - inside, 1e-12)
        cost = count * np.log(np.maximum(inside, 1e-12) / count) + (rows - count) * np.log(
            outside / (rows - count)
        )
        return int(np.argmin(cost))

    places = (x[order][edges - 1] + x[order][edges]) / 2
    window = best(sums[edges[last] - 1] - sums[edges[first] - 1], edges[last] - edges[first])
    return float(places[best(sums[edges - 1], edges)]), (
        float(places[first[window]]),
        float(places[last[window]]),
    )


class Clues:
    """From the target, and from a model's errors when each row is left out, in their standard deviations."""

    def __init__(
        self, points: np.ndarray, target: np.ndarray, extents: list[Extent], errors: np.ndarray
    ) -> None:
        self._points, self._target, self._extents, self._errors = points, target, extents, errors
        self._peaks: dict[tuple[int, bool], list[Peak]] = {}
        self._stretches: dict[int, tuple[float, tuple[float, float]]] = {}

    def peaks(self, column: int, in_target: bool) -> list[Peak]:
        if (column, in_target) not in self._peaks:
            x = self._points[column]
            signal = detrended(x, self._target) if in_target else self._errors
            self._peaks[column, in_target] = peaks(x, signal, self._extents[column])
        return self._peaks[column, in_target]

    def changes(self, column: int) -> tuple[float, tuple[float, float]]:
        if column not in self._stretches:
            self._stretches[column] = stretches(self._points[column], self._errors)
        return self._stretches[column]
