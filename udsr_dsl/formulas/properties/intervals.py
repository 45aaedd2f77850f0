"""Interval arithmetic over many boxes at once. Callers silence NumPy's floating-point warnings.

Values are real numbers: an infinite end is never reached, and zero times it is zero. Rounding outward never
changes a sign and leaves exact results alone, so `1 - exp(-x)` is still at least 0 from x = 0 on.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from udsr_dsl.expression.operators import FUNCTIONS, SLACK
from udsr_dsl.expression.records import REALS, Function
from udsr_dsl.expression.tree import PI, Apply, Expr, Number, Symbol, fold

# For each input, an array of two rows: the low and the high end in each box.
Boxes = Mapping[str, np.ndarray]

TINY = 1e-300  # below this, a value may have lost its digits to underflow
_HUGE = np.finfo(float).max
_OUTWARD = np.array([[-1.0], [1.0]])
_UNBOUNDED = _OUTWARD * np.inf


@dataclass(frozen=True)
class Rounded(Number):
    """The float nearest to a number that no float equals."""


class Interval(NamedTuple):
    """`ends` holds every value that the formula takes in a box.

    `nonzero` says that 0 is not among them although it may be an end, as for `exp(-x)` far out. `defined`
    says that the formula has a value all over the box.
    """

    ends: np.ndarray
    nonzero: Any
    defined: Any

    @property
    def low(self) -> np.ndarray:
        return self.ends[0]

    @property
    def high(self) -> np.ndarray:
        return self.ends[1]

    @property
    def avoids_zero(self) -> np.ndarray:
        return (self.ends[0] > 0) | (self.ends[1] < 0) | self.nonzero


def enclose(
    expr: Expr,
    boxes: Boxes,
    open_at_zero: frozenset[str] = frozenset(),
    outward: bool = True,
    continuous: bool = False,
) -> Interval:
    """The inputs in `open_at_zero` are never exactly 0. For a `continuous` one, a jump is not `defined`.

    Without `outward` it is about three times as fast, and right only to rounding: enough to guide a search.
    """

    def leaf(node: Number | Symbol) -> Interval:
        if isinstance(node, Symbol) and node.name != PI.name:
            return Interval(boxes[node.name], node.name in open_at_zero, True)
        value = node.value if isinstance(node, Number) else np.pi
        ends = np.array([[value], [value]], float)
        return Interval(
            ends if type(node) is Number else _hull(ends, False), False, bool(abs(value) < np.inf)
        )

    result = fold(expr, leaf, Arithmetic(outward, continuous).apply)
    if result.ends.shape[1] != (count := box_count(boxes)):
        result = result._replace(ends=np.repeat(result.ends, count, axis=1))
    return result


def enclose_at(expr: Expr, points: Mapping[str, np.ndarray]) -> Interval:
    """Over boxes that are single points."""
    return enclose(expr, {name: np.array([column, column]) for name, column in points.items()})


def box_count(boxes: Boxes) -> int:
    return next(iter(boxes.values())).shape[1] if boxes else 1


def _hull(results: np.ndarray, exact: Any) -> np.ndarray:
    """The ends of an interval that holds the true value of each row of computed results."""
    size = abs(results)
    inner = np.copysign(np.minimum(size, _HUGE) * (1 - SLACK) * (size > TINY), results)
    outer = np.copysign(size * (1 + SLACK) + TINY, results)
    return _span(np.concatenate((np.where(exact, results, inner), np.where(exact, results, outer))))


def _span(results: np.ndarray) -> np.ndarray:
    ends = np.empty((2, results.shape[1]))
    np.minimum.reduce(results, out=ends[0])
    np.maximum.reduce(results, out=ends[1])
    return ends


def _short(values: np.ndarray) -> np.ndarray:
    """Numbers of so few digits that the product of two is exact."""
    return values.astype(np.float32) == values


class Arithmetic:
    def __init__(self, outward: bool, continuous: bool = False) -> None:
        self.outward, self.continuous = outward, continuous

    def apply(self, node: Apply, args: list[Interval]) -> Interval:
        a, b = args[0], args[-1]
        match node.name:
            case "+":
                return self.add(a, b)
            case "-":
                return self.add(a, _negated(b))
            case "*":
                same = node.args[0] is node.args[1] or (isinstance(node.args[0], Symbol) and a.ends is b.ends)
                return self.square(a) if same else self.multiply(a, b)
            case "/":
                return self.divide(a, b)
            case "^":
                return self.power(a, b)
            case "neg":
                return _negated(a)
            case "inv":
                return self.divide(_ONE, a)
            case "square":
                return self.square(a)
            case "cube":
                return self.whole_power(a, 3)
        record = FUNCTIONS[node.name]
        if record.arity == 2:
            return Interval(
                record.apply(a.ends, b.ends), a.avoids_zero & b.avoids_zero, a.defined & b.defined
            )
        return self.function(record, a)

    def span(self, corners: np.ndarray, exact: Callable[[], np.ndarray]) -> np.ndarray:
        """From the results at the four pairs of ends. `exact` is asked only when rounding outward."""
        return _hull(corners, exact().reshape(4, -1)) if self.outward else _span(corners)

    def add(self, a: Interval, b: Interval) -> Interval:
        ends = a.ends + b.ends
        if self.outward:
            exact = (ends - a.ends == b.ends) & (ends - b.ends == a.ends)
            ends = np.where(exact, ends, np.nextafter(ends, _UNBOUNDED))
        ends = np.where(ends == ends, ends, _UNBOUNDED)  # the difference of two infinities could be anything
        nonzero = a.nonzero is not False or b.nonzero is not False
        if nonzero:
            alike = ((a.low >= 0) & (b.low >= 0)) | ((a.high <= 0) & (b.high <= 0))
            nonzero = alike & (a.nonzero | b.nonzero)
        return Interval(ends, nonzero, a.defined & b.defined)

    def multiply(self, a: Interval, b: Interval) -> Interval:
        left = a.ends[:, None]
        products = (left * b.ends).reshape(4, -1)
        products[products != products] = 0
        ends = self.span(
            products, lambda: (_short(left) & _short(b.ends)) | _trivial(left) | _trivial(b.ends)
        )
        return Interval(ends, a.avoids_zero & b.avoids_zero, a.defined & b.defined)

    def divide(self, a: Interval, b: Interval) -> Interval:
        negative = b.high <= 0
        below = np.where(negative, -abs(b.ends), abs(b.ends))  # a zero end takes the sign of its side
        above = a.ends[:, None]
        quotients = (above / below).reshape(4, -1)
        # The other corners span all that 0/0 or inf/inf could be, but for 0 itself.
        quotients[quotients != quotients] = 0
        ends = self.span(
            quotients, lambda: (above == 0) | (abs(below) == 1) | np.isinf(below) | (abs(above) == abs(below))
        )
        ends = np.where(negative == (b.low >= 0), _UNBOUNDED, ends)
        return Interval(ends, a.avoids_zero, a.defined & b.defined & b.avoids_zero)

    def square(self, a: Interval) -> Interval:
        size = _magnitude(a).ends
        ends = _hull(size * size, _short(size)) if self.outward else size * size
        return Interval(ends, a.avoids_zero, a.defined)

    def whole_power(self, a: Interval, n: float) -> Interval:
        if n < 0:
            return self.divide(_ONE, self.whole_power(a, -n))
        if n == 2:
            return self.square(a)
        base = a.ends if n % 2 else _magnitude(a).ends
        ends = _hull(base**n, _trivial(base)) if self.outward else base**n
        return Interval(ends, a.avoids_zero, a.defined)

    def power(self, a: Interval, b: Interval) -> Interval:
        if b.ends.shape[1] == 1 and b.low[0] == b.high[0] and b.low[0].is_integer():
            result = self.whole_power(a, b.low[0])
            return result._replace(defined=result.defined & b.defined)
        base = abs(np.maximum(a.ends, 0))[:, None]
        ends = self.span((base**b.ends).reshape(4, -1), lambda: _trivial(base) | (b.ends == 0))
        # A negative base has a power wherever the exponent happens to be whole.
        ends = np.where((a.low < 0) & (np.floor(b.high) >= b.low), _UNBOUNDED, ends)
        defined = (a.low >= 0) & (a.avoids_zero | (b.low > 0))
        return Interval(ends, a.avoids_zero, a.defined & b.defined & defined)

    def function(self, record: Function, a: Interval) -> Interval:
        """Its values at the ends, and at any turning points between them."""
        given, defined = a.ends, a.defined
        if record.domain != REALS:
            low, high = record.domain
            given = np.minimum(np.maximum(given, low), high) + 0.0  # a domain that starts at 0 lacks -0
            defined = defined & (a.low >= low) & (a.high <= high)
        if record.pole == "u":
            defined = defined & a.avoids_zero
        ends = record.apply(given)
        ends = _rounded(record, given, ends) if self.outward and record.rounds else _span(ends)
        if record.jumps and self.continuous:
            defined = defined & (ends[0] == ends[1])
        if callable(record.trend):
            extremes = record.trend(given)
            ends = np.array((np.fmin(ends[0], extremes[0]), np.fmax(ends[1], extremes[1])))
            defined = defined & ~np.isinf(extremes).any(axis=0)
        nonzero = not record.zeros or (record.zeros == ("u",) and a.nonzero)
        if record.lone_zero and a.nonzero is not False:
            nonzero = a.nonzero & (a.low > -record.lone_zero) & (a.high < record.lone_zero)
        return Interval(ends, nonzero, defined)


_ONE = Interval(np.ones((2, 1)), False, True)


def _rounded(record: Function, given: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Rounded outward, but never past a value that is known exactly."""
    ends = _hull(values, np.logical_or.reduce([given == at for at in record.exact]))
    if record.trend == 1:
        for at, value in record.exact.items():
            if value:  # `_hull` keeps signs by itself
                bounded = _OUTWARD * np.minimum(ends * _OUTWARD, value * _OUTWARD)
                ends = np.where((given - at) * _OUTWARD <= 0, bounded, ends)
    low, high = record.image  # an end that is not whole, such as pi/2, has been rounded itself
    return np.minimum(np.maximum(ends, np.floor(low)), np.ceil(high))


def _trivial(values: np.ndarray) -> np.ndarray:
    return (values == 0) | (abs(values) == 1)


def _negated(a: Interval) -> Interval:
    return Interval(-a.ends[::-1], a.nonzero, a.defined)


def _magnitude(a: Interval) -> Interval:
    ends = np.maximum(a.ends, -a.ends[::-1])
    ends[0] = np.maximum(ends[0], 0)
    return Interval(abs(ends), a.nonzero, a.defined)
