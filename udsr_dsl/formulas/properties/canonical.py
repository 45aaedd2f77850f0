"""Formulas as sums of products of powers, with exact coefficients.

Like terms cancel here, which interval arithmetic cannot make them do. A formula equals its canonical form
wherever the formula itself is defined.
"""

from __future__ import annotations

import math
from fractions import Fraction
from functools import reduce

from udsr_dsl.expression.operators import CHOICES, FUNCTIONS, OPERATORS
from udsr_dsl.expression.records import Function
from udsr_dsl.expression.tree import PI, Apply, Expr, Number, Symbol, call, fold
from udsr_dsl.formulas.properties.intervals import Rounded

Exact = Fraction | int
Product = tuple[tuple[int, Exact], ...]  # atoms by their number, in order, each with its power
Sum = dict[Product, Exact]

# Multiplying out can grow without bound, so it stops at these. Beyond them a property is only sampled.
_MOST_STEPS = 1500  # products of two terms
_HIGHEST_POWER = 12
_MOST_BITS = 4000  # in a coefficient that is raised to a power
_MOST_PASSES = 6  # of factoring


class _GiveUp(Exception):
    """The form has grown too large, or the formula divides by zero."""


def simplified(expr: Expr) -> Expr | None:
    """Over one denominator, with the numerator multiplied out. None if that takes too many steps."""
    algebra = _Algebra()
    try:
        return algebra.write(*algebra.factored(fold(expr, algebra.leaf, algebra.apply)))
    except (_GiveUp, OverflowError):
        return None


def _exact(value: Exact | float) -> Exact:
    fraction = Fraction(value)
    return fraction.numerator if fraction.denominator == 1 else fraction


def _number(value: Exact) -> Number:
    return Number(float(value)) if float(value) == value else Rounded(float(value))


def _constant(form: Sum) -> Exact | None:
    return form.get((), 0) if form.keys() <= {()} else None


def _add(a: Sum, b: Sum, weight: Exact = 1) -> Sum:
    total = dict(a)
    for product, coefficient in b.items():
        total[product] = total.get(product, 0) + (coefficient if weight == 1 else weight * coefficient)
    return {product: coefficient for product, coefficient in total.items() if coefficient}


def _merge(a: Product, b: Product) -> Product:
    if not a or not b:
        return a or b
    powers = dict(a)
    for atom, power in b:
        powers[atom] = powers.get(atom, 0) + power
    return tuple(sorted(pair for pair in powers.items() if pair[1]))


class _Algebra:
    """An atom is a symbol, a function of sums, or a sum in brackets, whose name is empty."""

    def __init__(self) -> None:
        self.atoms: list[tuple[str, tuple[Sum, ...]]] = []
        self.numbers: dict[object, int] = {}
        self.written: dict[int, Expr] = {}
        self.steps = 0

    def atom(self, name: str, *args: Sum, power: Exact = 1) -> Sum:
        number = self.numbers.setdefault((name, *(frozenset(arg.items()) for arg in args)), len(self.atoms))
        if number == len(self.atoms):
            self.atoms.append((name, args))
        return {((number, power),): 1}

    def leaf(self, node: Number | Symbol) -> Sum:
        if isinstance(node, Symbol):
            return self.atom(node.name)
        if not math.isfinite(node.value):
            raise _GiveUp
        return {(): _exact(node.value)} if node.value else {}

    def apply(self, node: Apply, args: list[Sum]) -> Sum:
        a, b = args[0], args[-1]
        match node.name:
            case "+" | "-":
                return _add(a, b, 1 if node.name == "+" else -1)
            case "neg":
                return _add({}, a, -1)
            case "*":
                return self.multiply(a, b)
            case "/":
                return self.multiply(a, self.power(b, -1))
            case "^":
                exponent = _constant(b)
                return self.atom("^", a, b) if exponent is None else self.power(a, _exact(exponent))
        if node.name in CHOICES:
            return a if a == b else self.atom(node.name, *sorted(args, key=lambda form: sorted(form.items())))
        power = OPERATORS[node.name].power
        return self.power(a, power) if power else self.function(FUNCTIONS[node.name], a)

    def function(self, record: Function, arg: Sum) -> Sum:
        name, value = record.name, _constant(arg)
        if value is not None and value in record.exact:
            return _add({}, {(): 1}, record.exact[int(value)])
        if name == "abs" and value is not None:
            return _add({}, {(): max(value, -value)})
        if name in ("sin", "cos") and arg.keys() == self.atom(PI.name).keys():
            quarters = 2 * next(iter(arg.values())) + (name == "cos")
            if quarters.denominator == 1:
                return _add({}, {(): 1}, (0, 1, 0, -1)[int(quarters) % 4])
        if record.parity and arg and arg[min(arg)] < 0:
            return _add({}, self.atom(name, _add({}, arg, -1)), record.parity)
        return self.atom(name, arg)

    def multiply(self, a: Sum, b: Sum) -> Sum:
        self.steps += len(a) * len(b)
        if self.steps > _MOST_STEPS:
            raise _GiveUp
        total: Sum = {}
        for left, c in a.items():
            for right, d in b.items():
                product = _merge(left, right)
                total[product] = total[product] + c * d if product in total else c * d
        return {product: coefficient for product, coefficient in total.items() if coefficient}

    def power(self, base: Sum, exponent: Exact) -> Sum:
        if exponent == 0 or base == {(): 1}:
            return {(): 1}
        if not base:
            if exponent < 0:
                raise _GiveUp
            return {}
        whole = exponent.denominator == 1 and -_HIGHEST_POWER <= exponent <= _HIGHEST_POWER
        if whole and len(base) == 1:
            ((product, coefficient),) = base.items()
            if max(abs(coefficient.numerator), coefficient.denominator).bit_length() > _MOST_BITS:
                raise _GiveUp
            scaled = tuple((atom, power * exponent) for atom, power in product)
            return {scaled: _exact(Fraction(coefficient) ** int(exponent))}
        if whole and base[min(base)] < 0:
            return _add({}, self.atom("", _add({}, base, -1), power=exponent), -1 if exponent % 2 else 1)
        if len(base) == 1 and [(len(p), p[0][1], c) for p, c in base.items() if p] == [(1, 1, 1)]:
            return {((next(iter(base))[0][0], exponent),): 1}
        return self.atom("", base, power=exponent)

    def factored(self, form: Sum) -> tuple[Product, Sum]:
        """Take out each atom's lowest power and open the brackets that are left, until nothing changes."""
        common: Product = ()
        for _ in range(_MOST_PASSES):
            terms = [dict(product) for product in form]
            lowest = {atom: min(term.get(atom, 0) for term in terms) for term in terms for atom in term}
            shared = tuple(sorted(pair for pair in lowest.items() if pair[1]))
            common = _merge(common, shared)
            divided = self.multiply(form, {tuple((atom, -power) for atom, power in shared): 1})
            form = reduce(_add, (self.opened(*term) for term in divided.items()), {})
            if form == divided:
                break
        return common, form

    def opened(self, product: Product, coefficient: Exact) -> Sum:
        result: Sum = {(): coefficient}
        for atom, power in product:
            name, args = self.atoms[atom]
            if not name and power.denominator == 1 and 0 < power <= _HIGHEST_POWER:
                result = reduce(self.multiply, args * int(power), result)
            else:
                result = {_merge(term, ((atom, power),)): c for term, c in result.items()}
        return result

    def write(self, common: Product, form: Sum) -> Expr:
        if not form:
            return Number(0)
        if common:
            return self.write_term(common, self.write((), form))
        terms = [self.write_term(product, _number(coefficient)) for product, coefficient in form.items()]
        return reduce(lambda a, b: call("+", a, b), terms)

    def write_term(self, product: Product, result: Expr) -> Expr:
        for atom, power in product:
            if atom not in self.written:
                name, args = self.atoms[atom]
                inner = tuple(self.write((), arg) for arg in args)
                self.written[atom] = Symbol(name) if not args else Apply(name, inner) if name else inner[0]
            factor = self.written[atom] if power == 1 else call("^", self.written[atom], _number(power))
            result = factor if result == Number(1) else call("*", result, factor)
        return result
