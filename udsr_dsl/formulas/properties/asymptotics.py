"""The leading terms of a formula as one quantity, t, grows without bound.

A term is a coefficient times exp(a t^2 + b t + c sqrt(t)) t^p log(t)^q. Its order is (a, b, c, p, q), so
that the larger tuple is the larger term. Nothing overflows, and cancellation happens between coefficients.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from fractions import Fraction
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from udsr_dsl.expression.derivatives import derivative
from udsr_dsl.expression.operators import FUNCTIONS
from udsr_dsl.expression.records import ARITHMETIC, REALS, Function
from udsr_dsl.expression.tree import PI, Apply, Expr, Number, Symbol, call, fold, parsed

Order = tuple[Any, ...]
Term = tuple[Order, Any]

_UNIT: Order = (0, 0, 0, 0, 0)
_LOG: Order = (0, 0, 0, 0, 1)
_T: Order = (0, 0, 0, 1, 0)
# The orders that exp turns into a, b, c and p.
_EXPONENTS: tuple[Order, ...] = ((0, 0, 0, 2, 0), _T, (0, 0, 0, 0.5, 0), _LOG)

_TERMS = 4  # kept in a series; more would see through deeper cancellation, at the square of the cost
_DOUBTFUL = 1e-6  # a sum this much smaller than its terms has lost too many digits to prove anything
_CANCELLED = 1e-14  # and one this much smaller is rounding alone
_HIGHEST_POWER = 8  # that a coefficient is raised to as a fraction, whose digits grow with it


class Series(NamedTuple):
    """Terms from the largest down. What is left out is at most of order `rest`; None if nothing is."""

    terms: tuple[Term, ...]
    rest: Order | None = None

    @property
    def order(self) -> Order | None:
        return self.terms[0][0] if self.terms else self.rest


class Tendency(NamedTuple):
    """`value` may be infinite. It is `certain` unless rounded coefficients had to cancel on the way."""

    value: float
    certain: bool


class _Undecided(Exception):
    pass


def tendency(
    expr: Expr, name: str, to: float, side: int, others: Mapping[str, float], exact: bool
) -> Tendency | None:
    """The limit as an input nears `to` from above (side 1) or below, or None if leading terms do not tell.

    With `exact`, coefficients stay fractions for as long as they can. That is slower, and more often certain.
    """
    expansion = _Expansion(exact)

    def leaf(node: Number | Symbol) -> Series:
        if isinstance(node, Number):
            return _constant(expansion.number(node.value))
        if node.name != name:
            return _constant(math.pi if node == PI else expansion.number(others[node.name]))
        if math.isinf(to):
            return Series(((_T, 1 if to > 0 else -1),))
        return Series((*_constant(expansion.number(to)).terms, ((0, 0, 0, -1, 0), side)))

    try:
        with np.errstate(all="ignore"):
            series = fold(expr, leaf, expansion.apply)
        if series.order is None or series.order < _UNIT:
            return Tendency(0.0, expansion.certain)
        order, coefficient = _leading(series)
        value = float(coefficient) if order == _UNIT else math.inf if coefficient > 0 else -math.inf
    except (_Undecided, ArithmeticError, ValueError):
        return None
    return Tendency(value, expansion.certain)


def _constant(value: Any) -> Series:
    return Series(((_UNIT, value),) if value else ())


def _leading(series: Series) -> Term:
    if not series.terms:
        raise _Undecided
    return series.terms[0]


def _largest(*orders: Order | None) -> Order | None:
    return max((order for order in orders if order is not None), default=None)


def _kept(value: Any) -> Any:
    """A coefficient that cannot be zero, unless floats have lost it."""
    if not value or not math.isfinite(value):
        raise _Undecided
    return value


class _Expansion:
    def __init__(self, exact: bool) -> None:
        self.exact = exact
        self.certain = True

    def number(self, value: Any) -> Any:
        return Fraction(value) if self.exact else float(value)

    def plus(self, a: Any, b: Any) -> Any:
        if not a or not b:
            return a or b
        total = a + b
        if abs(total) > _DOUBTFUL * abs(a):
            return total
        self.certain &= not isinstance(total, float)
        if total and abs(total) <= _CANCELLED * abs(a):
            self.certain = False
            return 0
        return total

    def shifted(self, a: Order | None, b: Order | None) -> Any:
        if a is None or b is None:
            return None
        return a if b is _UNIT else b if a is _UNIT else tuple(map(self.plus, a, b))

    def collect(self, terms: Iterable[Term], rest: Order | None) -> Series:
        sums: dict[Order, Any] = {}
        for order, coefficient in terms:
            if rest is None or order > rest:
                if order in sums and float in map(type, order):
                    self.certain = False  # the two orders may be the same only to rounding
                sums[order] = self.plus(sums.get(order, 0), coefficient)
        kept = sorted((term for term in sums.items() if term[1]), reverse=True)
        return Series(tuple(kept[:_TERMS]), kept[_TERMS][0] if len(kept) > _TERMS else rest)

    def add(self, a: Series, b: Series) -> Series:
        return self.collect(a.terms + b.terms, _largest(a.rest, b.rest))

    def multiply(self, a: Series, b: Series) -> Series:
        terms = [(self.shifted(m, n), _kept(c * d)) for m, c in a.terms for n, d in b.terms]
        return self.collect(terms, _largest(self.shifted(a.rest, b.order), self.shifted(b.rest, a.order)))

    def scale(self, a: Series, factor: Any) -> Series:
        return self.multiply(a, _constant(factor))

    def apply(self, node: Apply, args: list[Series]) -> Series:
        a, b = args[0], args[-1]
        match node.name:
            case "+":
                return self.add(a, b)
            case "-":
                return self.add(a, self.scale(b, -1))
            case "neg":
                return self.scale(a, -1)
            case "*" | "square":
                return self.multiply(a, b)
            case "cube":
                return self.multiply(a, self.multiply(a, a))
            case "/":
                return self.multiply(a, self.power(b, -1))
            case "inv":
                return self.power(a, -1)
            case "^":
                if b.rest is None and all(order == _UNIT for order, _ in b.terms):
                    return self.power(a, b.terms[0][1]) if b.terms else _constant(1)
                return self.exp(self.multiply(b, self.log(a)))
            case "exp":
                return self.exp(a)
            case "log":
                return self.log(a)
            case "O":
                return Series((), a.order)
        record = FUNCTIONS[node.name]
        return self.choice(record, a, b) if record.arity == 2 else self.function(record, a)

    def choice(self, record: Function, a: Series, b: Series) -> Series:
        """Where no term tells them apart, either will do."""
        gap = self.add(a, self.scale(b, -1))
        if not gap.terms:
            return self.add(a, gap)
        return a if record.apply(1.0 if gap.terms[0][1] > 0 else -1.0, 0.0) else b

    def taylor(self, small: Series, coefficients: tuple[Any, ...]) -> Series:
        """A function of a vanishing argument, from its first four Taylor coefficients."""
        total, power = _constant(coefficients[0]), _constant(1)
        if small.order is None:
            return total
        for coefficient in coefficients[1:]:
            power = self.multiply(power, small)
            total = self.add(total, self.scale(power, coefficient))
        return self.add(total, Series((), self.shifted(power.order, small.order)))

    def relative(self, a: Series) -> tuple[Order, Any, Series]:
        """The leading term, and the others as a share of it."""
        order, coefficient = _leading(a)
        inverse = Series(((tuple(-part for part in order), self.number(1) / coefficient),))
        return order, coefficient, self.multiply(Series(a.terms[1:], a.rest), inverse)

    def power(self, a: Series, n: Any) -> Series:
        whole = n == int(n) and abs(n) <= _HIGHEST_POWER
        if not a.terms and n > 0 and (whole or a.rest is None):
            return Series((), None if a.rest is None else tuple(part * n for part in a.rest))
        order, coefficient, small = self.relative(a)
        if coefficient == 1:
            size = coefficient
        else:
            size = self.number(coefficient) if isinstance(coefficient, int) else coefficient
            size = size ** int(n) if whole else math.pow(size, n)
        leading = Series(((tuple(part and part * n for part in order), _kept(size)),))
        half = self.number(0.5)
        return self.multiply(
            leading, self.taylor(small, (1, n, half * n * (n - 1), half * n * (n - 1) * (n - 2) / 3))
        )

    def log(self, a: Series) -> Series:
        order, coefficient, small = self.relative(a)
        if order[-1]:
            raise _Undecided
        if isinstance(coefficient, float) and abs(coefficient - 1) < _DOUBTFUL:
            self.certain = False
        terms = [*zip(_EXPONENTS, order, strict=False), (_UNIT, math.log(coefficient))]
        one = self.number(1)
        return self.add(self.collect(terms, None), self.taylor(small, (0, 1, -one / 2, one / 3)))

    def exp(self, a: Series) -> Series:
        large = {order: coefficient for order, coefficient in a.terms if order > _UNIT}
        if large.keys() - set(_EXPONENTS) or (a.rest is not None and a.rest >= _UNIT):
            order, coefficient = _leading(a)
            if coefficient < 0 and order > _LOG:
                return Series((), (0, 0, 0, -1000, 0))  # it vanishes faster than any power
            raise _Undecided
        value, small = _split(a)
        order = (*(large.get(part, 0) for part in _EXPONENTS), 0)
        one = self.number(1)
        leading = Series(((order, _kept(math.exp(value)) if value else one),))
        return self.multiply(leading, self.taylor(small, (1, 1, one / 2, one / 6)))

    def function(self, record: Function, a: Series) -> Series:
        if record.jumps:
            if a.rest is not None and not a.terms:
                return Series((), _UNIT)
            return _constant(self.number(float(record.apply(float(a.terms[0][1]) if a.terms else 0.0))))
        if record.near_zero and a.order is not None and a.order < _UNIT:
            return self.written(record.near_zero, a)
        if not record.singular:
            if a.order is None or (a.order <= _UNIT and a.rest != _UNIT):
                u, small = _split(a)
                if small.order is None:
                    return _constant(self.at(call(record.name, Symbol("u")), u))
                return self.taylor(small, tuple(self.at(term, u) for term in _taylor_terms(record.name)))
            if not a.terms and record.domain == REALS and math.isfinite(record.image[1] - record.image[0]):
                return Series((), _UNIT)  # a bounded function of an argument that keeps moving
            if _leading(a)[1] < 0 and not record.parity:
                raise _Undecided
        if record.expansion is None:
            raise _Undecided
        if record.parity and a.terms and a.terms[0][1] < 0:
            return self.scale(self.function(record, self.scale(a, -1)), record.parity)
        return self.written(record.expansion, a)

    def written(self, formula: str, a: Series) -> Series:
        """A formula in `u`, with the series in its place."""
        return fold(
            parsed(formula),
            lambda leaf: a if leaf == Symbol("u") else _constant(self.at(leaf, 0)),
            self.apply,
        )

    def at(self, expr: Expr, u: Any) -> Any:
        """The value of a formula in `u`, as a fraction where that is exact."""

        def leaf(node: Number | Symbol) -> Any:
            return math.pi if node == PI else self.number(node.value) if isinstance(node, Number) else u

        return fold(expr, leaf, self.value)

    def value(self, node: Apply, args: list[Any]) -> Any:
        if node.name in ARITHMETIC:
            return ARITHMETIC[node.name](*args)
        record, u = FUNCTIONS[node.name], args[0]
        if not record.rounds:
            return self.number(float(record.apply(*map(float, args))))
        if u in record.exact:
            return self.number(record.exact[u])
        if not math.isfinite(y := float(record.apply(float(u)))):
            raise _Undecided
        if record.zeros == ("y",) and abs(y) < _DOUBTFUL * abs(
            u
        ):  # one of its zeros, perhaps only to rounding
            self.certain = False
            return 0 if abs(y) < _CANCELLED * min(abs(u), 1 / _DOUBTFUL) else y
        return y


@cache
def _taylor_terms(name: str) -> tuple[Expr, ...]:
    """A function's first Taylor coefficients, as formulas in `u`."""
    slopes: list[Expr] = [call(name, Symbol("u"))]
    while len(slopes) < _TERMS:
        slopes.append(derivative(slopes[-1], "u"))
    return tuple(call("/", slope, Number(math.factorial(k))) for k, slope in enumerate(slopes))


def _split(a: Series) -> tuple[Any, Series]:
    """The constant term, and those that vanish."""
    return dict(a.terms).get(_UNIT, 0), Series(tuple(term for term in a.terms if term[0] < _UNIT), a.rest)
