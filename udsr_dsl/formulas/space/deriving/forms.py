"""A normal form for laws: a sum of terms, each a coefficient times powers of atoms.

Brackets stay as they are written. An exponential is a product with one atom for each term of its argument,
whose coefficient is the exponent. A logarithm is a sum over its positive factors, and a cosine is a sine.
What is outside a function's domain raises `ValueError` or `ArithmeticError`.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable
from functools import lru_cache
from typing import NamedTuple, TypeVar

from udsr_dsl.expression.operators import CHOICES, FUNCTIONS, OPERATORS
from udsr_dsl.expression.tree import PI, Expr, Number, Symbol, fold

BRACKET = "("
LEAF = "leaf "  # starts the need for a leaf, which may have the name of a function
ROUNDING = 1e-8  # numbers this close are one number: a fit to exact data leaves about so much
POWERS = {name: float(record.power) for name, record in OPERATORS.items() if record.power} | {"cbrt": 1 / 3}
_FAMILIES = {"tanh": "exp", "cbrt": "root"}  # what it takes to write a function, if not its own name
remembered = lru_cache(maxsize=4096)  # a few searches' worth


class Atom(NamedTuple):
    """A leaf, or with something `inside` it a function or a bracket."""

    name: str
    inside: Form = ()
    positive: bool = False


Product = tuple[tuple[Atom, float], ...]
Form = tuple[tuple[Product, float], ...]
_Key = TypeVar("_Key", Atom, Product)

ZERO: Form = ()
ONE: Form = (((), 1.0),)


def close(one: float, other: float, within: float = ROUNDING) -> bool:
    return abs(one - other) <= within * abs(other)


def _tidy(value: float) -> float:
    """Rounded, so that two routes to a number give one key."""
    if value % 1 == 0:
        return value
    twelfths = round(value * 12) / 12
    return twelfths if close(value, twelfths) else float(f"{value:.13g}")


def _merged(pairs: Iterable[tuple[_Key, float]]) -> list[tuple[_Key, float]]:
    totals: dict[_Key, float] = {}
    for key, value in pairs:
        before = totals.get(key, 0.0)
        totals[key] = 0.0 if before and close(-value, before) else before + value
    return sorted([pair for pair in totals.items() if pair[1]])


def number(value: float) -> Form:
    return (((), value),) if value else ZERO


def constant(form: Form) -> float:
    """The term without an atom, which comes first."""
    return form[0][1] if form and not form[0][0] else 0.0


def varying(form: Form) -> Form:
    return form[1:] if form and not form[0][0] else form


def add(*forms: Form) -> Form:
    return tuple(_merged(one for form in forms for one in form))


def scaled(form: Form, by: float) -> Form:
    return form if by == 1 else tuple([(product, c * by) for product, c in form if by])


def raised(product: Product, exponent: float) -> Product:
    return tuple([(atom, e * exponent) for atom, e in product])


def product_of(factors: Iterable[tuple[Atom, float]]) -> Product:
    return tuple([(atom, _tidy(e) if e % 1 else e) for atom, e in _merged(factors)])


def term(coefficient: float, factors: Iterable[tuple[Atom, float]]) -> Form:
    product = product_of(factors)
    for i, (atom, e) in enumerate(product):
        if atom.name == BRACKET and e == 1 and len(product) == 1:
            return scaled(atom.inside, coefficient)
        if atom.name == BRACKET and e % 1 == 0 and len(atom.inside) == 1:
            ((inner, c),) = atom.inside
            return term(coefficient * c**e, product[:i] + product[i + 1 :] + raised(inner, e))
    return ((product, coefficient),) if coefficient else ZERO


def is_positive(form: Form) -> bool:
    """Or zero, wherever it is defined."""
    return all(c > 0 and all(atom.positive or e % 2 != 1 for atom, e in product) for product, c in form)


def atom_of(name: str, inside: Form) -> Atom:
    positive = name in ("exp", "abs", "erfc", "cosh") or (
        name in (BRACKET, "tanh", "atan", "erf", "sinh") and is_positive(inside)
    )
    return Atom(name, tuple([(product, _tidy(c)) for product, c in inside]), positive)


def divided(form: Form, by: Product) -> Form:
    """Term by term."""
    return add(*[term(c, product + raised(by, -1)) for product, c in form])


@remembered
def factored(form: Form) -> tuple[float, Product]:
    """As one term: what all terms share, times a bracket that starts with a coefficient of 1."""
    if len(form) < 2:
        return (form[0][1], form[0][0]) if form else (0.0, ())
    shared, others = [], [dict(product) for product, _ in form[1:]]
    for atom, e in form[0][0]:
        exponents = [e, *(other.get(atom, 0.0) for other in others)]
        if all(x == e or (x * e > 0 and (x - e) % 1 == 0 and atom.name != "exp") for x in exponents):
            shared.append((atom, min(exponents, key=abs)))
    inside = divided(form, tuple(shared)) if shared else form
    if not inside:
        return 0.0, ()
    lead = inside[0][1]
    return lead, (*shared, (atom_of(BRACKET, scaled(inside, 1 / lead)), 1.0))


def times(one: Form, other: Form, exponent: float = 1) -> Form:
    """With a whole power of the other."""
    if not varying(other):
        return scaled(one, constant(other) ** exponent)
    (c, product), (d, more) = factored(one), factored(other)
    if not product and exponent == 1:
        return scaled(other, c)
    return term(c * d**exponent, product + raised(more, exponent))


def _positive_factors(form: Form) -> tuple[float, Product]:
    """For a form that is taken to be positive. The factors of unknown sign share a bracket."""
    c, product = factored(form)
    known = tuple([(atom, e) for atom, e in product if atom.positive or e % 1])
    rest = tuple([pair for pair in product if pair not in known])
    if not rest and c <= 0:
        raise ValueError("not positive")
    if not rest or (len(rest) == 1 and rest[0][1] % 2 and c > 0):
        return c, product
    e = rest[0][1] if len(rest) == 1 and rest[0][1] % 2 else 1.0
    return abs(c), (*known, (atom_of(BRACKET, term(math.copysign(1, c), raised(rest, 1 / e))), e))


def power(form: Form, exponent: float) -> Form:
    if (exponent := _tidy(exponent)) % 1 == 0 or not form:
        return times(ONE, form, exponent)
    c, product = _positive_factors(form)
    return term(c**exponent, raised(product, exponent))


def root(form: Form, exponent: float) -> Form | None:
    """A form of which this one is that power, if its signs allow one."""
    c, product = factored(form)
    roots = tuple([(atom, _tidy(e / exponent)) for atom, e in product])
    for (atom, e), (_, x) in zip(product, roots, strict=True):
        if not (atom.positive or e % 1) and (x % 2 or e % 2 if exponent % 1 else x % 1):
            return None
    if (c < 0 and exponent % 2 != 1) or (c == 0 and exponent < 0):
        return None
    return form if exponent == 1 else term(math.copysign(abs(c) ** (1 / exponent), c), roots)


def exp(form: Form) -> Form:
    total = ONE
    for product, c in form:
        if len(product) == 1 and product[0][0].name == "log" and product[0][1] == 1:
            total = times(total, power(product[0][0].inside, c))
        elif product:
            total = times(total, term(1.0, [(atom_of("exp", ((product, 1.0),)), c)]))
    if not (size := math.exp(constant(form))):
        raise OverflowError("too small")
    return scaled(total, size)


def log(form: Form) -> Form:
    c, product = _positive_factors(form)
    parts = [
        scaled(atom.inside, e)
        if atom.name == "exp" and atom.inside
        else term(e, [(atom_of("log", term(1.0, [(atom, 1.0)])), 1.0)])
        for atom, e in product
    ]
    return add(number(0.0 if close(c, 1) else math.log(c)), *parts)


def sin(form: Form) -> Form:
    """The atom's first rate is positive, and its phase is below a half turn."""
    if not (angle := varying(form)):
        return number(round(math.sin(constant(form)), 15))
    sign = math.copysign(1, angle[0][1])
    turns, phase = divmod(sign * constant(form) / math.pi + ROUNDING, 1)
    phase = 0.0 if phase < 2 * ROUNDING else _tidy(phase - ROUNDING) * math.pi
    return term(-sign if turns % 2 else sign, [(atom_of("sin", number(phase) + scaled(angle, sign)), 1.0)])


def apply(name: str, u: Form, v: Form = ZERO) -> Form:
    """A built-in operator."""
    if name in ("+", "-"):
        return add(u, v if name == "+" else scaled(v, -1))
    if name in ("*", "/"):
        return times(u, v, 1 if name == "*" else -1)
    if name == "^":
        return exp(times(v, log(u))) if varying(v) else power(u, constant(v))
    if name in POWERS and (name != "cbrt" or is_positive(u)):
        return power(u, POWERS[name])
    if name in _UNARY:
        return _UNARY[name](u)
    if name in CHOICES:
        return _choice(name, u, v)
    if not varying(u):
        if not math.isfinite(value := float(FUNCTIONS[name].apply(constant(u)))):
            raise ValueError("outside the domain")
        return number(value)
    if name == "abs":
        c, product = factored(u)
        unknown = term(1.0, [pair for pair in product if not pair[0].positive])
        sized = unknown if is_positive(unknown) else term(1.0, [(atom_of(name, unknown), 1.0)])
        return times(term(abs(c), [pair for pair in product if pair[0].positive]), sized)
    sign = math.copysign(1, varying(u)[0][1]) if FUNCTIONS[name].parity == -1 else 1.0
    return term(sign, [(atom_of(name, scaled(u, sign)), 1.0)])


def _choice(name: str, u: Form, v: Form) -> Form:
    """Inside the atom stand two brackets, one for each operand."""
    if not (varying(u) or varying(v)):
        return number(float(FUNCTIONS[name].apply(constant(u), constant(v))))
    brackets = tuple([(atom_of(BRACKET, operand), 1.0) for operand in sorted((u, v))])
    return term(1.0, [(Atom(name, ((brackets, 1.0),)), 1.0)])


def _cos(form: Form) -> Form:
    return sin(add(form, number(math.pi / 2)))


_UNARY = {
    "neg": lambda u: scaled(u, -1),
    "exp": exp,
    "log": log,
    "sin": sin,
    "cos": _cos,
    "tan": lambda u: times(sin(u), _cos(u), -1),
}


def form_of(expr: Expr, positive: Collection[str], bound: dict[str, Form] | None = None) -> Form:
    """`bound` gives some symbols a value."""

    def leaf(node: Number | Symbol) -> Form:
        if isinstance(node, Number) or node == PI:
            return number(float(node.value) if isinstance(node, Number) else math.pi)
        if bound and node.name in bound:
            return bound[node.name]
        return term(1.0, [(Atom(node.name, (), node.name in positive), 1.0)])

    return fold(expr, leaf, lambda node, args: apply(node.name, *args))


@remembered
def size(form: Form) -> float:
    """About how many tokens it takes. Undoing the outermost operator must make it smaller."""
    total = -1.0
    for product, c in form:
        total += 1 + (not product or not close(c, 1)) * (0.5 if product and close(c, -1) else 1)
        for atom, e in product:
            total += size(atom.inside) + (atom.name != BRACKET) + 1 if atom.inside else 2
            if atom.name == "exp":
                total += e != 1
            else:
                total += (e < 0) + (4 if e % 0.5 else min(abs(e), 12) / 2 - 0.5 + 4 * (e % 1))
        total -= bool(product)
    return max(total, 1.0)


@remembered
def needs(form: Form) -> frozenset[str]:
    """The leaves and the kinds of operator that it cannot be written without."""
    found = {"+"} if len(form) > 1 else set()
    for atom, e in (pair for product, _ in form for pair in product):
        found |= needs(atom.inside)
        if atom.name != BRACKET:
            found.add(_FAMILIES.get(atom.name, atom.name) if atom.inside else LEAF + atom.name)
        if atom.name != "exp":
            found.update(["/"] * (e < 0) + ["root"] * (e % 1 > 0))
    return frozenset(found)


def offers(operator: str) -> frozenset[str]:
    """The needs that an operator helps to meet."""
    several = {"-": "+", "inv": "/", "sqrt": "root abs", "^": "/ root abs", "log": "log / root +"}
    several |= {"tanh": "exp + /", "sin": "sin +", "cos": "sin +", "tan": "sin / +"}
    return frozenset(several.get(operator, _FAMILIES.get(operator, operator)).split())
