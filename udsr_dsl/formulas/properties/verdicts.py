"""What each kind of property asks of one fitted formula."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from udsr_dsl.expression.derivatives import derivative, minus, signed
from udsr_dsl.expression.tree import (
    Expr,
    Symbol,
    call,
    evaluate,
    inputs_of,
    is_numeric,
    substitute,
    with_numbers,
)
from udsr_dsl.formulas.properties.counterexamples import (
    Where,
    across_jumps,
    find_bulge,
    find_change,
    find_fall,
    find_negative,
    find_undefined,
    find_zero,
)
from udsr_dsl.formulas.properties.intervals import enclose_at
from udsr_dsl.formulas.properties.limit_checks import check_limit
from udsr_dsl.formulas.properties.proofs import Prover
from udsr_dsl.formulas.properties.region import Region
from udsr_dsl.formulas.properties.rounding_error import Points, point_at, values_and_errors, values_at
from udsr_dsl.formulas.properties.trends import Outline, outline, sign_of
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

_EFFORT = 48_000  # boxes times operators, for all the proofs about one formula
_LEAST_EFFORT = 12_000  # for one proof, however much those before it have spent
# Rounds of closing in on a counterexample: for a result, and for a candidate that is checked in the search.
_ROUNDS, _QUICK_ROUNDS = 6, 3


@dataclass
class Violation(Exception):
    """The property does not hold. `where` is empty if no single point shows it."""

    where: Where


def _refuse(where: Where | None) -> None:
    if where is not None:
        raise Violation(where)


def margins_of(prop: Within, fill: Callable[[Expr], Expr]) -> list[Expr]:
    """How far the subject is on the right side of each finite bound."""
    bounds = [(fill(bound), sign) for bound, sign in ((prop.low, 1), (prop.high, -1)) if bound is not None]
    return [
        signed(minus(fill(prop.subject), bound), sign)
        for bound, sign in bounds
        if not (is_numeric(bound) and evaluate(bound, {}) == -sign * math.inf)
    ]


def images_of(prop: Symmetric | Parity, subject: Expr) -> list[Expr]:
    """What the subject must equal."""
    if isinstance(prop, Parity):
        return [signed(substitute(subject, {prop.input: call("neg", Symbol(prop.input))}), prop.sign)]
    first, *rest = prop.inputs
    return [substitute(subject, {first: Symbol(name), name: Symbol(first)}) for name in rest]


class Verifier:
    """Holds what the properties of one formula can share."""

    def __init__(self, region: Region, fill: Callable[[Expr], Expr], prove: bool) -> None:
        self.region, self.prove, self._fill = region, prove, fill
        self.rounds = _ROUNDS if prove else _QUICK_ROUNDS
        self._effort = _EFFORT
        self._filled: dict[Expr, Expr] = {}
        self._outlines: dict[Expr, Outline] = {}
        self._gaps: dict[tuple[Expr, Region], Where | None] = {}

    def fill(self, expr: Expr) -> Expr:
        if expr not in self._filled:
            self._filled[expr] = expr if is_numeric(expr) else self._fill(expr)
        return self._filled[expr]

    def proves(self, prop: Property) -> bool:
        """Whether the property is proved, and not only sampled. Raises Violation if it fails."""
        subject = self.fill(prop.subject)
        if isinstance(prop, Limit):
            return self._limit(prop, subject)
        if self._is_evident(prop, subject):
            return self.prove
        self._need_defined(subject, self.region)
        match prop:
            case Within():
                return self._within(prop, subject)
            case Monotone() | Curved():
                return self._along(prop, signed(subject, prop.sign))
            case Symmetric() | Parity():
                return all([self._same(subject, image) for image in images_of(prop, subject)])  # noqa: C419
            case ValueAt():
                return self._value_at(prop, subject)
            case Depends():
                return self._depends(prop, subject)
        raise TypeError(f"no check for {type(prop).__name__}")

    def _outline(self, expr: Expr) -> Outline:
        if expr not in self._outlines:
            self._outlines[expr] = outline(expr, self.region.whole(inputs_of(expr)), outward=self.prove)
        return self._outlines[expr]

    def _is_evident(self, prop: Property, subject: Expr) -> bool:
        if isinstance(prop, Monotone):
            bounds, trends = self._outline(subject)
            return bool(np.all(bounds.defined)) and trends.get(prop.input, prop.sign) == prop.sign
        if isinstance(prop, Within) and (margins := margins_of(prop, self.fill)):
            every = (self._outline(margin).bounds for margin in margins)
            return all(sign_of(bounds) > 0 and (not prop.strict or bounds.avoids_zero) for bounds in every)
        return False

    def _need_defined(self, expr: Expr, region: Region) -> None:
        if (expr, region) not in self._gaps:
            where = find_undefined(expr, region, 2 * self.rounds)
            if where is None and not np.isfinite(values_at(expr, region.cloud)).any():
                where = point_at(region.cloud, 0)
            self._gaps[expr, region] = where
        _refuse(self._gaps[expr, region])

    def _proof(self, argument: Callable[[Prover], bool]) -> bool:
        if not self.prove:
            return False
        effort = max(self._effort * 2 // 3, _LEAST_EFFORT)
        prover = Prover(self.region, effort)
        proved = argument(prover)
        self._effort -= effort - max(prover.effort, 0)
        _refuse(prover.counterexample)
        return proved

    def _within(self, prop: Within, subject: Expr) -> bool:
        for bound in (self.fill(bound) for bound in (prop.low, prop.high) if bound is not None):
            if not is_numeric(bound):
                self._need_defined(bound, self.region)
        margins = margins_of(prop, self.fill)
        for margin in margins:
            _refuse(find_negative(margin, self.region, self.rounds))
            if prop.strict:
                self._need_nonzero(margin)
        return self._proof(
            lambda prover: (
                all(prover.positive(m, prop.strict) for m in margins) if margins else prover.defined(subject)
            )
        )

    def _need_nonzero(self, margin: Expr) -> None:
        def singular(_: Expr, points: Points) -> np.ndarray:
            defined = np.asarray(enclose_at(margin, points).defined)
            return self.region.at_an_end(points, inputs_of(margin)) & ~defined

        _refuse(find_zero(margin, self.region, singular))

    def _along(self, prop: Monotone | Curved, subject: Expr) -> bool:
        """The subject has been given the sign that makes it increasing or convex."""
        name = prop.input
        if name not in self.region.varying(inputs_of(subject)):
            return self._proof(lambda prover: prover.defined(subject))
        curved = isinstance(prop, Curved)
        lines = self.region.lines(name)
        for part in (lines, *across_jumps(subject, name, lines)):
            _refuse((find_bulge if curved else find_fall)(subject, name, part))
        slope = derivative(subject, name)
        margin = derivative(slope, name) if curved else slope
        _refuse(find_negative(margin, self.region, self.rounds - curved))
        smooth = [subject, slope] if curved else [subject]
        return self._proof(
            lambda prover: (
                all(prover.defined(one, continuous=True) for one in smooth) and prover.positive(margin)
            )
        )

    def _same(self, subject: Expr, image: Expr) -> bool:
        self._need_defined(image, self.region)
        return self._vanishes(call("-", subject, image), self.region)

    def _vanishes(self, difference: Expr, region: Region) -> bool:
        values, errors = values_and_errors(difference, region.cloud)
        if (apart := abs(values) > errors).any():
            raise Violation(point_at(region.cloud, apart.argmax()))
        if self.prove and Prover(region, _LEAST_EFFORT).vanishes(difference):
            return True
        if self.prove:
            _refuse(find_negative(signed(call("abs", difference), -1), region, _QUICK_ROUNDS))
        return False

    def _value_at(self, prop: ValueAt, subject: Expr) -> bool:
        value, point, pinned = self.fill(prop.value), dict(prop.point), self.region.pinned(prop.point)
        difference = with_numbers(call("-", subject, value), point)
        where = find_undefined(difference, pinned, self.rounds)
        if where is None and np.isfinite(values_at(difference, pinned.cloud)).any():
            return self._vanishes(difference, pinned)
        # A singularity at an end of a range is approached, along each input that is at its end.
        axes = self.region.axes
        ends = [(name, to) for name, to in prop.point if not axes[name].low < to < axes[name].high]
        approached = [(name, to) for name, to in ends if name in inputs_of(subject)]
        for name, to in approached:
            along = with_numbers(subject, {other: x for other, x in point.items() if other != name})
            _refuse(check_limit(along, with_numbers(value, point), name, to, self.region, self.prove)[0])
        if not approached:
            raise Violation(where or point)
        return False

    def _limit(self, prop: Limit, subject: Expr) -> bool:
        axis = self.region.axes[prop.input]
        if axis.low < prop.to < axis.high:  # the point itself need have no value
            parts = [
                self.region.narrowed({prop.input: ends})
                for ends in ((axis.low, prop.to), (prop.to, axis.high))
            ]
        else:
            parts = [self.region]
        for part in parts:
            self._need_defined(subject, part)
        value = None if prop.value is None else self.fill(prop.value)
        where, proved = check_limit(subject, value, prop.input, prop.to, self.region, self.prove)
        _refuse(where)
        return proved

    def _depends(self, prop: Depends, subject: Expr) -> bool:
        pairs = []
        for name in prop.inputs:
            if (pair := find_change(subject, name, self.region)) is None:
                raise Violation({})
            pairs.append(pair)
        return self._proof(lambda prover: all(prover.differs(subject, pair) for pair in pairs))
