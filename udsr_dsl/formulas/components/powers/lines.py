"""The fits that a scientist tries first: a straight line against one input, or against a function of it."""

from __future__ import annotations

from udsr_dsl.expression.population import Population
from udsr_dsl.expression.tree import Symbol, call
from udsr_dsl.formulas.components.holes import spelled
from udsr_dsl.formulas.space.space import Space
from udsr_dsl.language.bound import Kind

_AXES = ("log", "sqrt", "square")
_MOST_INPUTS = 4  # with more, a law in one alone is no first guess


def straight_lines(space: Space) -> Population:
    """Those that the spec admits. A search that races to a closer fit would leave them off the front."""
    inputs = [Symbol(token.name) for token in space.spec.tokens if token.kind is Kind.INPUT]
    a, b, lines = Symbol("#0"), Symbol("#1"), []
    for x in inputs if len(space.holes) == 1 and len(inputs) <= _MOST_INPUTS else ():
        for term in (call("/", a, x), call("*", a, x), *(call("*", a, call(f, x)) for f in _AXES)):
            found = spelled(space, 0, call("+", term, b), {a.name: 1.0, b.name: 1.0})
            lines += [found[0]] if found and space.admits_one(found[0]) else []
    return Population.of(lines, space.width)
