"""Where the data suggest periods and changes, as starting values."""

from __future__ import annotations

import math

import numpy as np
from scipy import ndimage

from udsr_dsl.gaussian_process.sample import Extent

_OVERSAMPLING = 8
_PEAKS = 3
_PLACES = 48


def periods(x: np.ndarray, signal: np.ndarray, extent: Extent) -> list[float]:
    """The peaks of a periodogram that stand out most from their surroundings, and the highest one."""
    cells = math.ceil(8 * extent.span / extent.gap)  # so that the shortest period spans 16
    spots = np.rint((x - extent.low) / extent.span * cells).astype(int)
    length = 2 ** math.ceil(math.log2(_OVERSAMPLING * cells))
    power = np.abs(np.fft.rfft(np.bincount(spots, signal), length)[: length // 16 + 2]) ** 2
    cycles = np.arange(len(power)) * cells / length  # over the whole range
    peaks = np.flatnonzero((power[1:-1] > power[:-2]) & (power[1:-1] >= power[2:]) & (cycles[1:-1] >= 2)) + 1
    if not len(peaks):
        return [extent.span / 2]
    around = ndimage.uniform_filter1d(np.log(power + 1e-9 * power.max()), 30 * length // cells)
    salient = peaks[np.argsort(around[peaks] - np.log(power[peaks]))[:_PEAKS]]
    chosen = dict.fromkeys([salient[0], peaks[np.argmax(power[peaks])], *salient[1:]])
    return [extent.span / cycles[peak] for peak in chosen]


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
        cost = count * np.log(np.maximum(inside, 1e-12) / count) + (rows - count) * np.log(outside / (rows - count))
        return int(np.argmin(cost))

    places = (x[order][edges - 1] + x[order][edges]) / 2
    window = best(sums[edges[last] - 1] - sums[edges[first] - 1], edges[last] - edges[first])
    return float(places[best(sums[edges - 1], edges)]), (float(places[first[window]]), float(places[last[window]]))


class Clues:
    """From the target, and from a model's errors when each row is left out, in their standard deviations."""

    def __init__(self, points: np.ndarray, target: np.ndarray, extents: list[Extent], errors: np.ndarray) -> None:
        self._points, self._target, self._extents, self._errors = points, target, extents, errors
        self._periods: dict[int, list[list[float]]] = {}
        self._stretches: dict[int, tuple[float, tuple[float, float]]] = {}

    def period(self, column: int, rng: np.random.Generator) -> float:
        if column not in self._periods:
            x, extent = self._points[column], self._extents[column]
            self._periods[column] = [periods(x, s, extent) for s in (self._errors, detrended(x, self._target))]
        peaks = self._periods[column][rng.random() < 0.4]
        return peaks[int(len(peaks) * rng.random() ** 2)]

    def changes(self, column: int) -> tuple[float, tuple[float, float]]:
        if column not in self._stretches:
            self._stretches[column] = stretches(self._points[column], self._errors)
        return self._stretches[column]
