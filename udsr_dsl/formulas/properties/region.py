"""The declared ranges, and the points and boxes that cover them."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property

import numpy as np

from udsr_dsl.formulas.properties.intervals import Boxes, box_count
from udsr_dsl.formulas.properties.rounding_error import ROUNDING, Points

Range = tuple[float, float]

# A grid's distances from the data's scale, in decades: close together where formulas have their features,
# and sparse out to the limits of floats.
_DECADES = np.concatenate((np.arange(0, 4, 0.1), np.arange(4, 16, 0.5), np.geomspace(16, 300, 16)))
_NEAR_AN_END = 1e-7  # of the end's own size; a singularity this close counts as at the end
_NEAR_THE_DATA = 10  # as a factor
_REACH = 3  # how many times past the data an infinite range is covered evenly
# The dense check. More points find narrower violations, and each check of a formula takes that much longer.
_EVEN_STEPS = 128
_CORNERS, _DATA_ROWS, _INSIDE, _SCATTERED = 256, 128, 512, 640
_OFFSETS = np.geomspace(1e-6, 0.3, 48)  # of the points around a counterexample, as shares of the range
CHILDREN = 32  # of a box that is divided; NumPy encloses a few dozen boxes nearly as fast as one
_WIDE = 100  # the ratio of a range's ends from which even steps would miss its lower decades
_INSET = 0.05  # of a range, which typical points keep from its ends, where laws are often singular


def _low_discrepancy(count: int, dimensions: int) -> np.ndarray:
    """Low-discrepancy points of the unit cube, as `[dimension, point]`: multiples of roots of primes."""
    primes = (n for n in itertools.count(2) if all(n % k for k in range(2, math.isqrt(n) + 1)))
    steps = np.sqrt(list(itertools.islice(primes, dimensions)))
    return np.outer(steps, np.arange(1, count + 1)) % 1


class Axis:
    """One input's range. `core` is the range, with an infinite end replaced by one a little past the data."""

    def __init__(self, low: float, high: float, data: np.ndarray) -> None:
        self.low, self.high, self.data = float(low), float(high), data
        ends = [abs(end) for end in (self.low, self.high) if math.isfinite(end)]
        self.scale = float(np.max(abs(data[np.isfinite(data)]), initial=0)) or max(ends, default=0) or 1.0
        reach = _REACH * max([self.scale, *ends])
        self.core = (
            self.low if self.low > -math.inf else -reach,
            self.high if self.high < math.inf else reach,
        )

    def across(self, fractions: np.ndarray) -> np.ndarray:
        """Points of the core: evenly spaced, in the logarithm if it spans decades on one side of 0."""
        low, high = self.core
        if (low > 0 and high > _WIDE * low) or (high < 0 and low < _WIDE * high):
            values = np.sign(low) * abs(low) ** (1 - fractions) * abs(high) ** fractions
        else:
            values = low * (1 - fractions) + high * fractions
        top = high or -0.0  # so that 1/x has the sign that it has just inside the range
        return np.where(fractions == 0, low, np.where(fractions == 1, top, np.clip(values, low, high)))

    @cached_property
    def grid(self) -> np.ndarray:
        """Sorted points: even, logarithmic about zero, and ever closer to each end."""
        low, high = self.core
        width, fractions = high - low, np.linspace(0, 1, _EVEN_STEPS + 1)
        sizes = self.scale * 10.0 ** np.concatenate((_DECADES, -_DECADES))
        steps = width * 10.0 ** -np.arange(2.25, 15, 0.75)
        uneven = np.clip(fractions + 0.004 * np.sin(1e3 * fractions), 0, 1)  # so that no period hides in it
        parts = (low + width * fractions[::8], low + width * uneven, self.across(fractions), sizes, -sizes)
        values = np.concatenate((*parts, low + steps, high - steps, [0.0, low, high]))
        return np.unique(values[np.isfinite(values) & (values >= self.low) & (values <= self.high)])

    def anywhere(self, fractions: np.ndarray) -> np.ndarray:
        return self.grid[(fractions * len(self.grid)).astype(int)]

    def cut(self, ends: np.ndarray, pieces: int) -> np.ndarray:
        """The `pieces + 1` edges that divide each interval, as `[edge, interval]`."""
        fractions = np.linspace(0, 1, pieces + 1)[:, None]
        mirrored = ends[1] <= 0
        near, far = np.where(mirrored, -ends[::-1], ends)
        endless = np.isinf(far)
        stop = np.where(endless, np.minimum(np.maximum(near, self.scale) * 1e3, 1e305), far)
        start = np.where(endless & (near == 0), self.scale * 1e-2, near)
        even = start + (stop - start) * np.where(start == 0, fractions**2, fractions)
        edges = np.where((start > 0) & (stop > 16 * start), start ** (1 - fractions) * stop**fractions, even)
        edges = np.where(near < 0, 0.0, np.minimum(np.maximum(edges, near), far))
        edges[0], edges[-1] = near, far
        return np.where(mirrored, -edges[::-1], edges)


class Region:
    def __init__(self, axes: Mapping[str, Axis]) -> None:
        self.axes = dict(axes)
        self.open_at_zero = frozenset(
            name for name, axis in axes.items() if axis.low < axis.high and 0 in (axis.low, axis.high)
        )
        self._lines: dict[str, Points] = {}
        self._parts: dict[tuple[tuple[str, Range], ...], Region] = {}
        self._tilings: dict[tuple[str, ...], Boxes] = {}

    @classmethod
    def of(cls, ranges: Mapping[str, Range], data: Mapping[str, np.ndarray]) -> Region:
        return cls(
            {name: Axis(*ends, np.asarray(data.get(name, ()), float)) for name, ends in ranges.items()}
        )

    def narrowed(self, ranges: Mapping[str, Range]) -> Region:
        """The same region with other ranges for some inputs."""
        key = tuple(ranges.items())
        if key not in self._parts:
            changed = {name: Axis(*ends, self.axes[name].data) for name, ends in key}
            self._parts[key] = Region(self.axes | changed)
        return self._parts[key]

    def pinned(self, point: Sequence[tuple[str, float]]) -> Region:
        return self.narrowed({name: (value, value) for name, value in point})

    def varying(self, names: Sequence[str]) -> list[str]:
        return [name for name in names if self.axes[name].low < self.axes[name].high]

    def typical(self, count: int) -> dict[str, np.ndarray]:
        """Points well inside the cores."""
        return self._placed(Axis.across, _INSET + (1 - 2 * _INSET) * _low_discrepancy(count, len(self.axes)))

    def _placed(
        self, place: Callable[[Axis, np.ndarray], np.ndarray], fractions: np.ndarray
    ) -> dict[str, np.ndarray]:
        return {
            name: place(axis, row) for (name, axis), row in zip(self.axes.items(), fractions, strict=True)
        }

    def corners(self, most: int) -> dict[str, np.ndarray]:
        """Corners of the cores: all of them, or else the lowest, the highest and a spread of others."""
        names = self.varying(list(self.axes))
        if 2 ** len(names) <= most:
            bits = np.arange(2 ** len(names)) >> np.arange(len(names))[:, None] & 1
        else:
            bits = (_low_discrepancy(most, len(names)) > 0.5).astype(int)
            bits[:, 0], bits[:, 1] = 0, 1
        rows, fixed = dict(zip(names, bits, strict=True)), np.zeros(bits.shape[1], int)
        return {name: np.array(axis.core)[rows.get(name, fixed)] for name, axis in self.axes.items()}

    def scattered(self, count: int) -> dict[str, np.ndarray]:
        """Points whose coordinates come from all over the grids, extremes included."""
        return self._placed(Axis.anywhere, _low_discrepancy(count, len(self.axes)))

    @cached_property
    def cloud(self) -> Points:
        """The points of the dense check."""
        names = self.varying(list(self.axes))
        parts = [self.corners(_CORNERS), self._observed(_DATA_ROWS)]
        if len(names) == 1:
            parts.append({name: column[0] for name, column in self.lines(names[0]).items()})
        elif names:
            parts += [
                self._placed(Axis.across, _low_discrepancy(_INSIDE, len(self.axes))),
                self.scattered(_SCATTERED),
            ]
            parts += [{name: np.array([np.clip(0.0, *axis.core)]) for name, axis in self.axes.items()}]
        return join(parts)

    def lines(self, along: str) -> Points:
        """Lines that run the whole grid of one input, as `[line, point]`."""
        if along not in self._lines:
            rest = self.pinned([(along, self.axes[along].core[0])])
            alone = not rest.varying(list(self.axes))
            starts = rest.typical(1) if alone else join([rest.typical(3), rest.corners(4), rest.scattered(1)])
            self._lines[along] = sweep(starts, along, self.axes[along].grid)
        return self._lines[along]

    def around(self, where: Mapping[str, float]) -> Points:
        """A point, and others at all distances from it along each input. One that it lacks is typical."""
        start = {name: np.array([where.get(name, column[0])]) for name, column in self._centre.items()}
        parts = [start]
        for name in self.varying(list(self.axes)):
            axis, at = self.axes[name], start[name][0]
            steps = np.outer(_OFFSETS, [axis.core[1] - axis.core[0], at]).ravel()
            parts.append(sweep(start, name, np.clip([*(at + steps), *(at - steps)], axis.low, axis.high)))
        return join(parts)

    def _observed(self, most: int) -> Points:
        rows = min((len(axis.data) for axis in self.axes.values()), default=0)
        taken = np.linspace(0, rows - 1, min(rows, most)).astype(int)
        inside = np.ones(len(taken), bool)
        for axis in self.axes.values():
            values = axis.data[taken]
            inside &= np.isfinite(values) & (values >= axis.low) & (values <= axis.high)
        return {name: axis.data[taken[inside]] for name, axis in self.axes.items()}

    def near_the_data(self, points: Points) -> np.ndarray:
        """Which points have no input that is decades larger or smaller than the data's, other than 0."""
        result = np.ones(next(iter(points.values())).shape, bool)
        for name, axis in self.axes.items():
            least, sizes = np.min(abs(axis.data[axis.data != 0]), initial=axis.scale), abs(points[name])
            result &= (sizes == 0) | (
                (sizes >= least / _NEAR_THE_DATA) & (sizes <= axis.scale * _NEAR_THE_DATA)
            )
        return result

    def at_an_end(self, points: Points, names: Sequence[str]) -> np.ndarray:
        """Which points have one of these inputs at an end of its range, or too near to tell."""
        result = np.zeros(next(iter(points.values())).shape, bool)
        for name in self.varying(names):
            axis = self.axes[name]
            for end in filter(math.isfinite, (axis.low, axis.high)):
                near = max(_NEAR_AN_END * min(abs(end), axis.high - axis.low), 4 * ROUNDING * abs(end))
                result |= abs(points[name] - end) <= near
        return result

    def tiling(self, names: Sequence[str]) -> Boxes:
        """A first division of the ranges of these inputs."""
        key = tuple(names)
        if key not in self._tilings:
            boxes: Boxes = self.whole(names)
            for name in [name for name in names if self.axes[name].low < 0 < self.axes[name].high][:3]:
                boxes = self._cut(boxes, name, 2)
            self._tilings[key] = self.divide(boxes, CHILDREN, 0)
        return self._tilings[key]

    def whole(self, names: Sequence[str]) -> Boxes:
        return {name: np.array([[self.axes[name].low], [self.axes[name].high]]) for name in names}

    def divide(self, boxes: Boxes, children: int, turn: int) -> Boxes:
        """Cut each box into about `children`. When that cannot divide every input, they take turns."""
        names = self.varying(list(boxes))
        count = min(len(names), max(1, int(math.log2(children))))
        for i in range(turn * count, (turn + 1) * count):
            boxes = self._cut(boxes, names[i % len(names)], max(2, round(children ** (1 / count))))
        return boxes

    def _cut(self, boxes: Boxes, name: str, pieces: int) -> Boxes:
        edges = self.axes[name].cut(boxes[name], pieces)
        result = {other: np.tile(ends, pieces) for other, ends in boxes.items() if other != name}
        result[name] = np.array((edges[:-1].ravel(), edges[1:].ravel()))
        return {other: result[other] for other in boxes}

    def middles(self, boxes: Boxes) -> Points:
        """A point in each box. An input that the boxes lack takes a typical value."""
        count = box_count(boxes)
        points = {
            name: np.full(count, column[0]) for name, column in self._centre.items() if name not in boxes
        }
        for name, (low, high) in boxes.items():
            middle = low / 2 + high / 2
            points[name] = np.where(np.isfinite(middle), middle, np.minimum(np.maximum(0, low), high))
        return points

    @cached_property
    def _centre(self) -> Points:
        return self.typical(1)


def join(parts: Sequence[Points]) -> dict[str, np.ndarray]:
    return {name: np.concatenate([part[name].ravel() for part in parts]) for name in parts[0]}


def sweep(starts: Points, along: str, values: np.ndarray) -> dict[str, np.ndarray]:
    """A line through each start, as `[line, point]`."""
    lines = {name: np.repeat(column[:, None], len(values), axis=1) for name, column in starts.items()}
    lines[along][:] = values
    return lines
