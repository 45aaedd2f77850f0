"""Write a form as a formula, with the operators of a library where it has them."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from functools import reduce

import numpy as np

from udsr_dsl.expression.tree import Apply, Expr, Number, Symbol, call
from udsr_dsl.formulas.components.powers import tuning
from udsr_dsl.formulas.components.powers.form import FUNCTIONS, SUM, Node, is_round
from udsr_dsl.formulas.components.powers.variables import Variables
from udsr_dsl.formulas.fitting.formula import new_number

_ONE = Number(1)


@dataclass
class _Product:
    """A term in the data's units: `powers` are those of the leaves, and `fitted` those of the variables."""

    coefficient: float
    powers: np.ndarray
    fitted: np.ndarray
    factors: list[tuple[int, float, list[_Product]]] = field(default_factory=list)


class Speller:
    """`names` are those of the library's tokens."""

    def __init__(self, names: Collection[str], variables: Variables) -> None:
        self._names, self._variables = names, variables
        self._values: dict[str, float] = {}

    def spell(self, form: Node) -> tuple[Expr, dict[str, float]] | None:
        """The formula over the leaves' names, and its numbers. None if one of those overflows."""
        self._values = {}
        try:
            terms = [self._in_units(part) for part in form.children]
            for part in terms:
                part.coefficient *= self._variables.scale
                part.powers += self._variables.base
                self._clear_fractions(part)
            expr = self._sum(terms)
        except (OverflowError, ZeroDivisionError):
            return None
        return (expr, self._values) if all(map(math.isfinite, self._values.values())) else None

    def _in_units(self, node: Node) -> _Product:
        powers = np.array(node.powers)
        fitted = np.where(powers % 0.5 == 0, 0.0, powers)
        coefficient = node.number * math.exp(-powers @ self._variables.centres)
        product = _Product(coefficient, (powers - fitted) @ self._variables.groups, fitted)
        for part in node.children:
            terms = [self._in_units(inner) for inner in part.children]
            if part.kind == SUM:
                lead = terms[0].coefficient if part.number % 1 == 0 else abs(terms[0].coefficient)
                if part.number == 2 and _has_a_centre(terms):
                    lead = terms[1].coefficient
                product.coefficient *= lead**part.number
                for inner in terms:
                    inner.coefficient /= lead
            product.factors.append((part.kind, part.number, terms))
        return product

    def _clear_fractions(self, product: _Product) -> None:
        """Multiply a bracket through by a leaf wherever that is shorter: x*(1 + y/x) becomes x + y."""
        for kind, exponent, terms in product.factors:
            for inner in terms:
                self._clear_fractions(inner)
            for i, leaf in enumerate(self._variables.leaves if kind == SUM and is_round(exponent) else ()):
                inside = np.array([inner.powers[i] for inner in terms])
                shifts = [0.0, *inside] if exponent % 1 == 0 or not leaf.signed else [0.0]
                lengths = [
                    _length([*(inside - shift), product.powers[i] + exponent * shift])
                    + (inside < shift).sum() * (tuning.DIVIDES_BY_SIGNED if leaf.signed else tuning.DIVIDES)
                    + (tuning.LEAVES_ROOT if shift and exponent % 1 else 0.0)
                    for shift in shifts
                ]
                shift = shifts[int(np.argmin(lengths))]
                product.powers[i] += exponent * shift
                for inner in terms:
                    inner.powers[i] -= shift

    def _number(self, value: float) -> Expr:
        return _ONE if value == 1 and "1" in self._names else new_number(self._values, float(value))

    def _place(self, terms: Sequence[_Product]) -> Expr | None:
        """A shifted leaf plus a number, as the leaf itself minus one number."""
        if len(terms) != 2 or any(part.factors or part.fitted.any() for part in terms):
            return None
        level, moving = sorted(terms, key=lambda part: bool(part.powers.any()))
        leaf = self._variables.leaves[int(moving.powers.argmax())]
        if level.powers.any() or not (leaf.origin and abs(moving.powers).sum() == moving.powers.max() == 1):
            return None
        place = call(
            "-", Symbol(leaf.name), self._number(leaf.origin - level.coefficient / moving.coefficient)
        )
        return (
            place
            if abs(moving.coefficient - 1) < 1e-11
            else call("*", self._number(moving.coefficient), place)
        )

    def _sum(self, terms: Sequence[_Product]) -> Expr:
        if place := self._place(terms):
            return place
        first, *rest = sorted(terms, key=lambda part: part.coefficient < 0)
        total = self._product(first, first.coefficient)
        for part in rest:
            subtracted = part.coefficient < 0 and "-" in self._names
            size = -part.coefficient if subtracted else part.coefficient
            total = call("-" if subtracted else "+", total, self._product(part, size))
        return total

    def _product(self, product: _Product, coefficient: float) -> Expr:
        used = (product.powers != 0) | (np.abs(product.fitted) @ np.abs(self._variables.groups) != 0)
        leaves = [
            call("-", Symbol(leaf.name), self._number(leaf.origin))
            if leaf.origin and use
            else Symbol(leaf.name)
            for leaf, use in zip(self._variables.leaves, used, strict=True)
        ]
        parts: list[tuple[Expr, float]] = list(zip(leaves, product.powers.tolist(), strict=True))
        fitted = [
            self._raised(self._quotient(list(zip(leaves, group.tolist(), strict=True)), []), power)
            for group, power in zip(self._variables.groups, product.fitted.tolist(), strict=True)
            if power
        ]
        for kind, exponent, terms in product.factors:
            base = self._sum(terms) if kind == SUM else call(FUNCTIONS[kind], self._sum(terms))
            if is_round(exponent) and (exponent % 1 == 0 or "sqrt" in self._names):
                parts.append((base, exponent))
            else:
                fitted.append(self._raised(base, exponent))
        lead = [] if abs(coefficient - 1) < 1e-11 else [self._number(coefficient)]
        return self._quotient(parts, lead + fitted)

    def _quotient(self, parts: list[tuple[Expr, float]], first: list[Expr]) -> Expr:
        """A product of rational powers. Roots are taken of all their parts together."""
        above, below = list(first), list[Expr]()
        for name, degree in (("cbrt", 3), ("sqrt", 2)):
            rooted = [(base, round(x * degree, 9)) for base, x in parts if _needs_root(x, degree)]
            if rooted and (name in self._names or degree == 3):
                parts = [(base, x) for base, x in parts if not _needs_root(x, degree)]
                sign = 1 if any(x > 0 for _, x in rooted) else -1
                parts.append((call(name, self._quotient([(b, sign * x) for b, x in rooted], [])), sign))
        for base, exponent in parts:
            if exponent % 1 or abs(exponent) > tuning.MOST_REPEATS:
                above.append(self._raised(base, exponent))
            elif exponent:
                (above if exponent > 0 else below).extend(self._repeated(base, int(abs(exponent))))
        top = reduce(_times, above) if above else self._number(1)
        return call("/", top, reduce(_times, below)) if below else top

    def _repeated(self, base: Expr, count: int) -> Iterator[Expr]:
        if count == 3 and "cube" in self._names:
            yield call("cube", base)
        elif count > 1 and "square" in self._names:
            yield call("square", reduce(_times, self._repeated(base, count // 2)))
            yield from [base] * (count % 2)
        else:
            yield from [base] * count

    def _raised(self, base: Expr, exponent: float) -> Apply:
        if "^" in self._names:
            return call("^", base, self._number(exponent))
        return call("exp", call("*", self._number(exponent), call("log", base)))


def _has_a_centre(terms: Sequence[_Product]) -> bool:
    """Whether it is a multiple of x - c, whose c a reader wants to see with its error."""
    if len(terms) != 2 or any(part.factors or part.fitted.any() for part in terms):
        return False
    level, moving = terms
    is_linear = not level.powers.any() and abs(moving.powers).sum() == moving.powers.max() == 1
    return bool(is_linear and level.coefficient * moving.coefficient < 0)


def _times(one: Expr, other: Expr) -> Expr:
    return call("*", one, other)


def _needs_root(exponent: float, degree: int) -> bool:
    """Whether the exponent's denominator, a divisor of 24, has this factor."""
    return (
        abs(exponent * 24 - round(exponent * 24)) < 1e-6
        and round(exponent * 24) % (3 if degree == 3 else 8) != 0
    )


def _length(powers: Sequence[float]) -> float:
    return sum(0 if power == 0 else 1 if abs(power) == 1 else 1.5 + power % 1 for power in powers)
