"""What a property asks of a formula's fitted numbers, as formulas that must vanish or not be negative.

The numbers are symbols here, and their values are further columns of the points.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from udsr_dsl.expression.derivatives import derivative, minus, partial, signed
from udsr_dsl.expression.operators import OPERATORS
from udsr_dsl.expression.records import OPERANDS
from udsr_dsl.expression.tree import (
    Apply,
    Expr,
    Number,
    Symbol,
    call,
    evaluate,
    fold,
    inputs_of,
    leaf_value,
    substitute,
    with_numbers,
)
from udsr_dsl.formulas.properties.asymptotics import tendency
from udsr_dsl.formulas.properties.counterexamples import across_jumps, domain_of, factors_of
from udsr_dsl.formulas.properties.limit_checks import approach, sides
from udsr_dsl.formulas.properties.region import Axis, Region, join, sweep
from udsr_dsl.formulas.properties.rounding_error import Points, point_at, select, values_at
from udsr_dsl.formulas.properties.verdicts import images_of, margins_of
from udsr_dsl.language.properties import Curved, Limit, Monotone, Parity, Property, Symmetric, ValueAt, Within

_EQUAL_POINTS, _LIMIT_POINTS = 24, 6  # an equality can fix no more numbers than it has points
_FAR = np.array([30.0])  # decades on the way to a limit that leading terms do not decide
_KINK_STEPS, _INSET = 256, 1e-4  # the points of a line keep off the ends, and off round numbers
_NUDGE = 1e-6  # of a number, to find a limit's slope
_NEXT = "#next"  # the input's value at the next point of a line


@dataclass(frozen=True)
class Inequality:
    """`expr` is not negative at the points, nor 0 if `strict`. One `of_domain` keeps the formula defined."""

    expr: Expr
    points: Points
    strict: bool = False
    of_domain: bool = False


@dataclass(frozen=True)
class Equality:
    """`expr` is 0 at the points or, given a `way` (input, end, side), tends to 0 from them.

    `size` is that of its terms, by which rounding is told from a difference.
    """

    expr: Expr
    points: Points
    size: float
    way: tuple[str, float, int] | None = None

    def linearised(self, points: Points, names: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
        if self.way is None:
            return values_and_slopes(self.expr, points, names)
        values, slopes = self._limits(points), []
        for name in names:
            nudge = _NUDGE * np.where(points[name] == 0, 1, abs(points[name]))
            slopes.append((self._limits({**points, name: points[name] + nudge}) - values) / nudge)
        return values, np.transpose(slopes)

    def _limits(self, points: Points) -> np.ndarray:
        assert self.way
        near = values_at(self.expr, points)
        found = [tendency(self.expr, *self.way, point_at(points, i), exact=False) for i in range(len(near))]
        return np.array([limit.value if limit else value for limit, value in zip(found, near, strict=True)])


def values_and_slopes(expr: Expr, points: Points, names: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """The values, and their derivatives by these columns, as `[point, name]`."""
    seeds: dict[Expr, np.ndarray] = dict(zip(map(Symbol, names), np.eye(len(names))[:, :, None], strict=True))

    def step(node: Apply, args: list[tuple[Any, Any]]) -> tuple[Any, Any]:
        operands = [value for value, _ in args]
        letters = dict(zip(OPERANDS, operands, strict=False), y=OPERATORS[node.name].apply(*operands))
        terms = [
            np.where(slope == 0, 0, evaluate(partial(node.name, side), letters) * slope)
            for side, (_, slope) in enumerate(args)
            if slope is not None
        ]
        return letters["y"], sum(terms) if terms else None

    values, slopes = fold(expr, lambda leaf: (leaf_value(leaf, points), seeds.get(leaf)), step)
    zeros = np.zeros((len(names), len(points[names[0]])))
    return values + zeros[0], (zeros if slopes is None else slopes + zeros).T


def conditions_of(
    prop: Property, fill: Callable[[Expr], Expr], region: Region, numbers: Mapping[str, float]
) -> list[Inequality | Equality]:
    """Those that the numbers have a say in. Their present values only give sizes, and show singularities."""
    subject = fill(prop.subject)
    found = [*_domain(subject, region, numbers), *_stated(prop, subject, fill, region, numbers)]
    return [condition for condition in found if numbers.keys() & inputs_of(condition.expr)]


def _domain(subject: Expr, region: Region, numbers: Mapping[str, float]) -> Iterator[Inequality]:
    """Poles and gaps stay out of the range: a denominator keeps the sign that it has amid the data."""
    axes = {name: Axis(value, value, np.empty(0)) for name, value in numbers.items()}
    middle = {name: float(np.median(axis.data)) for name, axis in region.axes.items()}
    for operand, nonzero in domain_of(subject, Region(region.axes | axes)):
        if not nonzero:
            yield Inequality(operand, region.cloud, of_domain=True)
        for factor in factors_of(operand) if nonzero else ():
            if region.axes.keys() & inputs_of(factor):
                yield Inequality(
                    call("/", factor, with_numbers(factor, middle)), region.cloud, of_domain=True
                )


def _stated(
    prop: Property, subject: Expr, fill: Callable[[Expr], Expr], region: Region, numbers: Mapping[str, float]
) -> Iterator[Inequality | Equality]:
    def now(expr: Expr, points: Points) -> np.ndarray:
        return values_at(with_numbers(expr, numbers), points)

    def spread(part: Region, count: int) -> Points:
        return part.typical(count if part.varying(list(part.axes)) else 1)

    def limits(difference: Expr, part: Region, name: str, to: float) -> Iterator[Equality]:
        starts = spread(part.pinned([(name, region.axes[name].core[0])]), _LIMIT_POINTS)
        for side in sides(region.axes[name], to):
            far = join([sweep(starts, name, approach(region.axes[name], to, side, _FAR))])
            yield Equality(difference, far, size, (name, to, side))

    sizes = abs(now(subject, region.typical(_EQUAL_POINTS)))
    size = float(np.max(sizes[np.isfinite(sizes)], initial=0)) or 1.0
    match prop:
        case Within():
            yield from (Inequality(margin, region.cloud, prop.strict) for margin in margins_of(prop, fill))
        case Monotone():
            slope = derivative(signed(subject, prop.sign), prop.input)
            lines = region.lines(prop.input)
            yield Inequality(slope, join([region.cloud, lines]))
            rise = signed(minus(substitute(subject, {prop.input: Symbol(_NEXT)}), subject), prop.sign)
            for short in across_jumps(with_numbers(subject, numbers), prop.input, lines):
                yield Inequality(rise, select(short, np.s_[:, 1]) | {_NEXT: short[prop.input][:, 2]})
        case Curved():
            slope, lines = derivative(signed(subject, prop.sign), prop.input), region.lines(prop.input)
            yield Inequality(derivative(slope, prop.input), join([region.cloud, lines]))
            # Only the slopes on either side show a kink. Those of close neighbours differ by rounding.
            steps = region.axes[prop.input].across(np.linspace(_INSET, 1 - _INSET, _KINK_STEPS))
            along = sweep(select(lines, np.s_[:, 0]), prop.input, steps)
            pairs = select(along, np.s_[:, :-1]) | {_NEXT: along[prop.input][:, 1:]}
            yield Inequality(minus(substitute(slope, {prop.input: Symbol(_NEXT)}), slope), join([pairs]))
        case Symmetric() | Parity():
            for image in images_of(prop, subject):
                yield Equality(minus(subject, image), region.typical(_EQUAL_POINTS), size)
        case ValueAt():
            difference, pinned = minus(subject, fill(prop.value)), region.pinned(prop.point)
            if np.isfinite(now(difference, points := spread(pinned, _EQUAL_POINTS))).any():
                yield Equality(difference, points, size)
            else:
                yield from limits(difference, pinned, *prop.point[0])
        case Limit() if prop.value is not None:
            value = fill(prop.value)
            if inputs_of(value) or math.isfinite(goal := evaluate(value, {})):
                yield from limits(minus(subject, value), region, prop.input, prop.to)
                return
            slope = derivative(subject, prop.input)
            for limit in limits(Number(0), region, prop.input, prop.to):  # far out it heads the right way
                assert limit.way
                yield Inequality(signed(slope, -limit.way[2] * int(np.sign(goal))), limit.points, True)
