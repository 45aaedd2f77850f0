"""Searches for a point at which a formula is negative, zero or undefined, or falls or bends the wrong way.

The first three look at the region's cloud, then close in on the boxes that interval arithmetic cannot clear.
The others compare values along lines through the region.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator

import numpy as np

from udsr_dsl.expression.derivatives import minus
from udsr_dsl.expression.operators import FUNCTIONS, JUMPS, OPERATORS
from udsr_dsl.expression.tree import Apply, Expr, Number, call, inputs_of, nodes, parsed, parts_of, substitute
from udsr_dsl.formulas.properties.intervals import TINY, Interval, enclose, enclose_at
from udsr_dsl.formulas.properties.region import CHILDREN, Region, sweep
from udsr_dsl.formulas.properties.rounding_error import Points, point_at, select, values_and_errors, values_at

Where = dict[str, float]

_KEPT = 4  # boxes followed for each way of ranking them; more would find rarer dips, more slowly
_ROOT_ROUNDS = 10  # for each input; each cuts a box in 32, so these come close to a float's last place
_CLEAR = 1e4  # times its rounding error, which a value must exceed beside a zero for that zero to be real
_CROSSING_STEPS, _CROSSING_ROUNDS = 256, 6  # together they place a change of sign to 48 bits
_BULGE_STEPS, _BULGE_ROUNDS = 64, 3  # closer looks at a line; more would find slighter kinks, more slowly
_JUMP_HALVINGS = 24  # of a line's step; the points on either side must stay clear of rounding
_ASTRIDE = np.array([-2.0, -1, 2, 3])  # in the width of what is left, from its start
_DIP = 0.999  # a bend that is at least this share of its neighbours' earns no closer look
_ASIDE = (0.999, 1.001)  # times an input: a short step, and yet far beyond rounding


def find_negative(expr: Expr, region: Region, rounds: int) -> Where | None:
    """A point at which the formula is below 0 by more than rounding."""
    for points, values in _closing_in(expr, region, lambda box: box.low >= 0, np.positive, rounds):
        if (suspect := values < 0).any():
            points = select(points, suspect)
            values, errors = values_and_errors(expr, points)
            if (certain := values < -errors).any():
                return point_at(points, certain.argmax())
    return None


def find_zero(expr: Expr, region: Region, excused: Callable[[Expr, Points], np.ndarray]) -> Where | None:
    """A point at which a continuous formula is 0, and not merely too small for floats.

    `excused` is given a factor and points at which it vanishes, and says which of those do not count.
    """
    for factor in dict.fromkeys(factors_of(expr)):
        if (where := _find_root(factor, region, excused)) is not None:
            return where
    return None


def find_undefined(expr: Expr, region: Region, rounds: int) -> Where | None:
    """A point without a value, other than a singularity at an end of a range."""
    if np.all(enclose(expr, region.whole(inputs_of(expr)), region.open_at_zero, outward=False).defined):
        return None

    def at_an_end(factor: Expr, points: Points) -> np.ndarray:
        return region.at_an_end(points, inputs_of(factor))

    for operand, nonzero in domain_of(expr, region):
        where = find_zero(operand, region, at_an_end) if nonzero else find_negative(operand, region, rounds)
        if where is not None:
            return where
    return None


def domain_of(expr: Expr, region: Region) -> list[tuple[Expr, bool]]:
    """What must not be zero (True) or not be negative (False) for the formula to have a value."""
    steps = (node for node in nodes(expr) if isinstance(node, Apply))
    return list(dict.fromkeys(pair for node in steps for pair in _domain(node, region)))


def _domain(node: Apply, region: Region) -> Iterator[tuple[Expr, bool]]:
    first, last = node.args[0], node.args[-1]
    if node.name in FUNCTIONS:
        low, high = FUNCTIONS[node.name].domain
        if high < math.inf:
            yield minus(Number(high), first), False
        if low > -math.inf:
            yield call("+", Number(-low), first) if low else first, False
    if pole := OPERATORS[node.name].pole:
        yield substitute(parsed(pole), parts_of(node)), True
    if node.name == "^":
        exponent = enclose(last, region.whole(inputs_of(last)), outward=False)
        if exponent.low[0] != exponent.high[0] or not exponent.low[0].is_integer():
            yield first, False
        if exponent.low[0] < 0:
            yield first, True


def factors_of(expr: Expr) -> Iterator[Expr]:
    """Simpler formulas with the same zeros between them. The base of a square shows a change of sign."""
    if isinstance(expr, Apply) and (zeros := OPERATORS[expr.name].zeros) != ("y",):
        for formula in zeros:
            yield from factors_of(substitute(parsed(formula), parts_of(expr)))
    elif not (isinstance(expr, Number) and expr.value):
        yield expr


def _closing_in(
    expr: Expr,
    region: Region,
    clear: Callable[[Interval], np.ndarray],
    rank: Callable[[np.ndarray], np.ndarray],
    rounds: int,
    open_at_zero: frozenset[str] = frozenset(),
) -> Iterator[tuple[Points, np.ndarray]]:
    """Points and the values there: the cloud, then the middles of ever smaller boxes that are not `clear`."""
    yield region.cloud, values_at(expr, region.cloud)
    names = inputs_of(expr)
    if not region.varying(names):
        return
    boxes = region.tiling(names)
    for turn in range(1, rounds + 1):
        enclosure = enclose(expr, boxes, open_at_zero, outward=False)
        left = np.flatnonzero(~clear(enclosure))
        if not len(left):
            return
        boxes = select(boxes, np.s_[:, left])
        points = region.middles(boxes)
        values = values_at(expr, points)
        yield points, values
        # The worst values, the worst bounds, and the boxes whose bounds are loosest for their value.
        low, high = enclosure.ends[:, left]
        width = np.where(high - low < np.inf, high - low, np.nan)
        rankings = np.argsort([rank(values), low + 0 * width, abs(values) / width], axis=1)
        if turn < rounds:
            boxes = region.divide(select(boxes, np.s_[:, np.unique(rankings[:, :_KEPT])]), CHILDREN, turn)


def _find_root(factor: Expr, region: Region, excused: Callable[[Expr, Points], np.ndarray]) -> Where | None:
    names = inputs_of(factor)
    rounds = _ROOT_ROUNDS * min(len(region.varying(names)), 3)
    search = _closing_in(factor, region, lambda box: box.avoids_zero, np.abs, rounds, region.open_at_zero)
    sides: dict[int, Where] = {}
    for turn, (points, _) in enumerate(search):
        values, errors = values_and_errors(factor, points)
        for sign in {1, -1} - sides.keys():
            if (certain := sign * values > errors).any():
                sides[sign] = point_at(points, np.where(certain, abs(np.log(abs(values))), np.inf).argmin())
        if len(sides) == 2:
            return _crossing(factor, sides[-1], sides[1])
        if not (tied := (abs(values) <= errors) & (errors < np.inf)).any():
            continue
        points = select(points, tied)
        counts = ~excused(factor, points)
        if not counts.any():
            if turn and tied.all():
                break
            continue
        points = select(points, counts)
        enclosure = enclose_at(factor, {name: points[name] for name in names})
        zero = (enclosure.ends == 0).all(axis=0) if sides else ~enclosure.avoids_zero
        if (zero := zero | _isolated(factor, points, region)).any():
            return point_at(points, zero.argmax())
        if turn > 1:
            break  # the search has sunk into values that rounding has wiped out
    return None


def _isolated(factor: Expr, points: Points, region: Region) -> np.ndarray:
    """Whether a formula that is lost in rounding at each point stands well clear of it a short step away."""
    result = np.zeros(len(next(iter(points.values()))), bool)
    for name in region.varying(inputs_of(factor)):
        axis = region.axes[name]
        for stretch in _ASIDE:
            moved = np.minimum(np.maximum(points[name] * stretch, axis.low), axis.high)
            values, errors = values_and_errors(factor, {**points, name: moved})
            result |= abs(values) > _CLEAR * errors
    return result


def _crossing(factor: Expr, below: Where, above: Where) -> Where:
    """Where the sign changes on the way from one point to the other."""
    fractions = np.linspace(0, 1, _CROSSING_STEPS + 1)
    for _ in range(_CROSSING_ROUNDS):
        path = {name: below[name] + (above[name] - below[name]) * fractions for name in below}
        first = max(int((values_at(factor, path) >= 0).argmax()), 1)
        below, above = point_at(path, first - 1), point_at(path, first)
    return above


def across_jumps(expr: Expr, name: str, lines: Points) -> Iterator[Points]:
    """For each `step` or `sign`, very short lines across the places where it jumps on these."""
    for node in nodes(expr):
        if not (isinstance(node, Apply) and node.name in JUMPS and name in inputs_of(node)):
            continue
        line, at = np.nonzero(abs(np.diff(values_at(node, lines))) > 0)
        if not len(line):
            continue
        points, high = select(lines, (line, at)), lines[name][line, at + 1]
        low, before = points[name], values_at(node, points)
        for _ in range(_JUMP_HALVINGS):
            middle = (low + high) / 2
            is_before = values_at(node, {**points, name: middle}) == before
            low, high = np.where(is_before, middle, low), np.where(is_before, high, middle)
        steps = low[:, None] + (high - low)[:, None] * _ASTRIDE
        steps = np.clip(steps, lines[name][line, :1], lines[name][line, -1:])
        yield {other: x[:, None] + 0 * steps for other, x in points.items()} | {name: steps}


def find_fall(expr: Expr, name: str, lines: Points) -> Where | None:
    """A point whose value is below an earlier one on its line."""
    values = values_at(expr, lines)
    if not (suspect := (values < np.fmax.accumulate(values, axis=1)).any(axis=1)).any():
        return None
    lines = select(lines, suspect)
    values, errors = values_and_errors(expr, lines)
    fallen = values + errors < np.fmax.accumulate(values - errors, axis=1)
    return point_at(lines, _first(fallen)) if fallen.any() else None


def find_bulge(expr: Expr, name: str, lines: Points) -> Where | None:
    """A point at which the slope is below an earlier one on its line. Unlike a derivative, it sees kinks."""
    for _ in range(_BULGE_ROUNDS):
        values, errors = values_and_errors(expr, lines)
        steps = np.diff(lines[name])
        slopes, doubts = np.diff(values) / steps, (errors[:, 1:] + errors[:, :-1]) / steps + TINY
        fallen = slopes + doubts < np.fmax.accumulate(slopes - doubts, axis=1)
        if fallen.any():
            return point_at(lines, _first(fallen))
        # Look closer where the bend drops most against its neighbours'.
        bends = (np.diff(slopes) + doubts[:, 1:] + doubts[:, :-1]) / (steps[:, 1:] + steps[:, :-1])
        dips = np.nan_to_num(bends[:, 1:-1] / np.minimum(bends[:, 2:], bends[:, :-2]), nan=np.inf)
        if not dips.size or dips.min() > _DIP:
            break
        line, at = _first(dips == dips.min())
        closer = np.linspace(lines[name][line, at], lines[name][line, at + 4], _BULGE_STEPS + 1)
        lines = sweep(select(lines, (slice(line, line + 1), 0)), name, closer)
    return None


def find_change(expr: Expr, name: str, region: Region) -> Points | None:
    """Two points that differ in one input alone, and in value by more than rounding."""
    if name not in inputs_of(expr):
        return None
    every = region.lines(name)
    for rows in (slice(0, 1), slice(1, None)):
        lines = select(every, rows)
        values, errors = values_and_errors(expr, lines)
        known = np.isfinite(values) & np.isfinite(errors)
        floors, ceilings = np.where(known, values - errors, -np.inf), np.where(known, values + errors, np.inf)
        if (changed := floors.max(axis=1) > ceilings.min(axis=1)).any():
            line = changed.argmax()
            return select(lines, (line, [ceilings[line].argmin(), floors[line].argmax()]))
    return None


def _first(mask: np.ndarray) -> tuple[int, int]:
    return divmod(int(mask.argmax()), mask.shape[1])
