"""A few probe points for each property, and a graded measure of what a batch of candidates breaks there.

Only values are seen here, with no bound on their rounding, so the measures look for plain violations.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from udsr_dsl.expression.tree import Expr, evaluate, is_numeric
from udsr_dsl.formulas.properties.intervals import TINY
from udsr_dsl.formulas.properties.limit_checks import approach, sides
from udsr_dsl.formulas.properties.region import Region, join, sweep
from udsr_dsl.formulas.properties.rounding_error import Points
from udsr_dsl.language.properties import (
    Curved,
    Depends,
    Limit,
    Monotone,
    Parity,
    Property,
    Symmetric,
    ValueAt,
    Within,
)

# Gives an expression's values at a probe's points, as `[point, candidate]`; a number is returned as it is.
Read = Callable[[Expr], Any]

_TOLERANCE = 1e-7  # of the largest value in sight; a smaller violation may be rounding
# Decades of approach to a limit.
_FAR = np.array([2.0, 4, 8, 16, 32])
_NEAR = np.array([1.0, 2.5, 4.5, 7.5, 12])  # floats cannot come closer than this to a number other than 0
_SLIGHT_GAIN = 0.1  # of the first value; a formula that never gains more is not heading for infinity
_STALLED, _CONSTANT = 1e-9, 1e-15  # relative changes below which a gap has stopped closing, or nothing moves


class Probe(NamedTuple):
    """`measure` gives each candidate a number in [0, 1]."""

    points: Points
    measure: Callable[[Read], np.ndarray]


def expressions_of(prop: Property) -> list[Expr]:
    """The subject, and the bounds or values that are not plain numbers."""
    others = [getattr(prop, field, None) for field in ("low", "high", "value")]
    return [prop.subject, *(expr for expr in others if expr is not None and not is_numeric(expr))]


def probe_for(prop: Property, region: Region, count: int) -> Probe:
    return _PROBES[type(prop)](prop, region, count)


def _size(values: np.ndarray) -> np.ndarray:
    return np.fmax.reduce(abs(values) + 0 * values, axis=0, initial=TINY)


def _grade(excess: np.ndarray, size: Any, missing: np.ndarray | None = None) -> np.ndarray:
    """Half for the share of comparisons that fail, half for how badly; a missing value counts fully."""
    share = np.fmin(np.fmax(excess / size, 0), 1)
    grade = ((share > _TOLERANCE) * (1 + share)).sum(axis=0) / (2 * max(len(share), 1))
    return grade if missing is None else np.maximum(grade, missing.sum(axis=0) / max(len(missing), 1))


def _inside(region: Region, points: Points) -> np.ndarray:
    """Where a value must exist, as a column."""
    return ~region.at_an_end(points, list(region.axes))[:, None]


def _fractions(count: int) -> np.ndarray:
    """From 0 to 1, closer together at the ends, and irregular so that no period hides between them."""
    even = np.linspace(0, 1, count)
    fractions = (1 - np.cos(np.pi * (even + 0.3 / count * np.sin(17 * even)))) / 2
    fractions[0], fractions[-1] = 0, 1
    return fractions


def _within(prop: Within, region: Region, count: int) -> Probe:
    names = region.varying(list(region.axes))
    if len(names) == 1:
        points = join([sweep(region.typical(1), names[0], region.axes[names[0]].across(_fractions(count)))])
    else:
        corners = region.corners(max(count // 2, 2))
        points = join([corners, region.typical(max(count - len(next(iter(corners.values()))), 1))])
    inside = _inside(region, points)

    def measure(read: Read) -> np.ndarray:
        values = read(prop.subject)
        low = -np.inf if prop.low is None else read(prop.low)
        high = np.inf if prop.high is None else read(prop.high)
        excess = np.fmax(low - values, values - high)
        excess = np.where(inside | np.isfinite(values), excess, 0)
        return _grade(excess, _size(values), np.isnan(values) & inside)

    return Probe(points, measure)


def _along(prop: Monotone | Curved, region: Region, count: int) -> Probe:
    others = region.varying([name for name in region.axes if name != prop.input])
    lines = max(min(3, count // 6), 1) if others else 1
    steps = region.axes[prop.input].across(_fractions(max(count // lines, 3)))
    points = join([sweep(region.typical(lines), prop.input, steps)])
    inside = _inside(region, points)
    weights = np.nan_to_num((steps[1:-1] - steps[:-2]) / (steps[2:] - steps[:-2]))[:, None]

    def measure(read: Read) -> np.ndarray:
        values = read(prop.subject)
        rows = (prop.sign * values + 0 * values).reshape(lines, len(steps), -1)
        if isinstance(prop, Monotone):
            excess = rows[:, :-1] - rows[:, 1:]
        else:
            excess = rows[:, 1:-1] - rows[:, :-2] * (1 - weights) - rows[:, 2:] * weights
        return _grade(excess.reshape(-1, values.shape[1]), _size(values), np.isnan(values) & inside)

    return Probe(points, measure)


def _mirrored(prop: Symmetric | Parity, region: Region, count: int) -> Probe:
    half = max(count // 2, len(prop.inputs) if isinstance(prop, Symmetric) else 1)
    points = region.typical(half)
    images = {name: column.copy() for name, column in points.items()}
    if isinstance(prop, Parity):
        images[prop.input] *= -1
    else:
        for i, name in enumerate(prop.inputs[1:]):
            turn, first = slice(i, None, len(prop.inputs) - 1), prop.inputs[0]
            images[first][turn], images[name][turn] = points[name][turn], points[first][turn]
    sign = prop.sign if isinstance(prop, Parity) else 1

    def measure(read: Read) -> np.ndarray:
        values = read(prop.subject)
        return _grade(abs(values[:half] - sign * values[half:]), _size(values), np.isnan(values))

    return Probe(join([points, images]), measure)


def _value_at(prop: ValueAt, region: Region, count: int) -> Probe:
    pinned = region.pinned(prop.point)
    half = max(count // 2, 1) if pinned.varying(list(region.axes)) else 1

    def measure(read: Read) -> np.ndarray:
        values = read(prop.subject)
        return _grade(abs(values + 0 * values - read(prop.value))[:half], _size(values))

    # The free points give a scale, without which a value of 0 could not be told from a small one.
    return Probe(join([pinned.typical(half), region.typical(max(min(count - half, 6), 1))]), measure)


def _limit(prop: Limit, region: Region, count: int) -> Probe:
    axis = region.axes[prop.input]
    others = region.varying([name for name in region.axes if name != prop.input])
    starts = region.typical(max(count // 10, 1) if others else 1)
    decades = _FAR if prop.to == 0 or math.isinf(prop.to) else _NEAR
    paths = [approach(axis, prop.to, side, decades) for side in sides(axis, prop.to)]
    points = join([sweep(starts, prop.input, path) for path in paths])
    length = len(points[prop.input])
    goal = float(evaluate(prop.value, {})) if prop.value is not None and is_numeric(prop.value) else 0.0

    def steps(values: np.ndarray) -> np.ndarray:
        """As `[step, path, candidate]`."""
        return values[:length].reshape(-1, len(decades), values.shape[1]).swapaxes(0, 1)

    def measure(read: Read) -> np.ndarray:
        values = read(prop.subject)
        size, path = _size(values[length:]), steps(values)
        if prop.value is None:  # it moves further at every step
            moves = abs(np.diff(path, axis=0))
            return _grade(np.where((moves[1:] >= moves[:-1]).all(axis=0), moves[-1], 0), size)
        if math.isinf(goal):  # it never gains much, and at last not at all
            gains = math.copysign(1, goal) * np.diff(path, axis=0)
            stalled = (gains[-1] <= 0) & (gains <= _SLIGHT_GAIN * abs(path[0])).all(axis=0)
            return stalled.mean(axis=0)
        gaps = steps(abs(values - read(prop.value)))  # it has stopped closing in, and was never much nearer
        stalled = (gaps[-1] >= (1 - _STALLED) * gaps[-2]) & (gaps >= 0.5 * np.minimum(gaps[-1], size)).all(
            axis=0
        )
        return _grade(np.where(stalled, gaps[-1], 0), size)

    return Probe(join([points, region.typical(4)]), measure)


def _depends(prop: Depends, region: Region, count: int) -> Probe:
    each = max(count // max(len(prop.inputs), 1), 3)
    lines = 2 if each >= 6 else 1
    fractions = np.linspace(0.03, 0.93, each // lines) ** 1.3
    starts = region.typical(lines)
    points = join([sweep(starts, name, region.axes[name].across(fractions)) for name in prop.inputs])

    def measure(read: Read) -> np.ndarray:
        rows = read(prop.subject).reshape(len(prop.inputs), lines, len(fractions), -1)
        flat = abs(rows[:, :, 1:] - rows[:, :, :1]) <= _CONSTANT * abs(rows[:, :, :1])
        return flat.all(axis=(1, 2)).mean(axis=0)

    return Probe(points, measure)


_PROBES: dict[type[Property], Callable[[Any, Region, int], Probe]] = {
    Within: _within,
    Monotone: _along,
    Curved: _along,
    Symmetric: _mirrored,
    Parity: _mirrored,
    ValueAt: _value_at,
    Limit: _limit,
    Depends: _depends,
}
