"""The periods and changes that the data suggest, as starting values."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from udsr_dsl.kernels.sample import Sample

_OVERSAMPLING = 6  # frequencies to the width of a peak, so that a fit starts near its top
_MOST_GAPS = 50_000  # in the range, which bounds the size of a periodogram
_SURROUNDINGS = 40  # cycles over the range: the band whose power a peak is measured against
_PEAKS = 3  # more would find weaker cycles, and try the strong ones less often
_CLEAR = 5  # chance gives a clear peak about once in e to this power
_JUMP = 6.0  # times the median step between neighbours, which is four standard deviations of noise
_PLACES = 48  # are tried for a change, and each pair of them for a window


class Peak(NamedTuple):
    """`variance` is that of a sinusoid which would cause it. A `clear` one is too high to be chance."""

    column: int
    period: float
    variance: float
    clear: bool


def favouring_first(rng: np.random.Generator, peaks: Sequence[Peak]) -> Peak:
    return peaks[int(len(peaks) * rng.random() ** 2)]


class Patterns:
    """In the target, and in a model's errors when each row is left out, in their standard deviations."""

    def __init__(self, sample: Sample, errors: np.ndarray) -> None:
        self.sample, self._errors = sample, errors
        self.peaks, self.changes, self.jumps = cache(self._peaks), cache(self._changes), cache(self._jumps)

    def _peaks(self, column: int, *, in_target: bool) -> list[Peak]:
        """The peaks of a periodogram that stand out most from their surroundings, and the highest one."""
        x, extent, signal = self.sample.points[column], self.sample.extents[column], self._errors
        if in_target:
            cubic = np.vander(x, 4)
            signal = self.sample.target - cubic @ np.linalg.lstsq(cubic, self.sample.target)[0]
        cells = math.ceil(8 * min(extent.span / extent.gap, _MOST_GAPS))  # the shortest period spans 16
        spots = np.rint((x - extent.low) / extent.span * cells).astype(int)
        length = 2 ** math.ceil(math.log2(_OVERSAMPLING * cells))
        power = np.abs(np.fft.rfft(np.bincount(spots, signal), length)[: length // 16 + 2]) ** 2 + 1e-30
        cycles = np.arange(len(power)) * cells / length  # over the whole range
        is_top = (power[1:-1] > power[:-2]) & (power[1:-1] >= power[2:]) & (cycles[1:-1] >= 2)
        if not len(tops := np.flatnonzero(is_top) + 1):
            return [Peak(column, extent.span / 2, 0.1, False)]
        logs = ndimage.uniform_filter1d(np.log(power + 1e-6 * power.max()), _SURROUNDINGS * length // cells)
        height, around, periods = power[tops], np.exp(logs + np.euler_gamma)[tops], extent.span / cycles[tops]
        # Of peaks that stand out about as well, the higher is the likelier fundamental, and no alias.
        chosen = [np.argmax(height**1.5 / around), *np.argsort(-height / around)[:_PEAKS], np.argmax(height)]
        clear = height > (math.log(len(tops)) + _CLEAR) * around
        return [
            Peak(column, periods[i], 2 * height[i] / len(x) ** 2, clear[i]) for i in dict.fromkeys(chosen)
        ]

    def _jumps(self, column: int) -> list[float]:
        """Where a series steps too far for chance: at most two places, the larger step first."""
        order = np.argsort(self.sample.points[column], kind="stable")
        x, steps = self.sample.points[column][order], np.abs(np.diff(self.sample.target[order]))
        clear = [at for at in np.argsort(-steps)[:2] if steps[at] > _JUMP * np.median(steps)]
        return [float(x[at] + x[at + 1]) / 2 for at in clear if len(self.sample.points) == 1]

    def _changes(self, column: int) -> tuple[float, float, float]:
        """The place, and the two ends of the window, at which the variance of the errors changes most."""
        x, rows = self.sample.points[column], self.sample.rows
        order, edges = np.argsort(x, kind="stable"), np.unique(np.linspace(1, rows - 1, _PLACES).astype(int))
        sums = np.cumsum(self._errors[order] ** 2 + 1e-12)
        first, last = np.triu_indices(len(edges), 1)

        def best(inside: np.ndarray, count: np.ndarray) -> np.intp:
            sides = (inside, count), (sums[-1] - inside, rows - count)
            return np.argmin(sum(n * np.log(np.maximum(total, 1e-12) / n) for total, n in sides))

        places = ((x[order][edges - 1] + x[order][edges]) / 2).tolist()
        window = best(sums[edges[last] - 1] - sums[edges[first] - 1], edges[last] - edges[first])
        return places[best(sums[edges - 1], edges)], places[first[window]], places[last[window]]
