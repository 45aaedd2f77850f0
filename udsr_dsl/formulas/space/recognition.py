"""Find in a printed formula what is never printed by name: defs, features, params, and a grammar's rules."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cache

from udsr_dsl.expression.chains import SUM, chain_parts
from udsr_dsl.expression.printing import spelled_out
from udsr_dsl.expression.tree import PI, Apply, Definition, Expr, Number, Symbol, call, substitute, write_out
from udsr_dsl.formulas.space.readings import Product, split
from udsr_dsl.language.bound import Hole, Kind, Token

Values = Mapping[str, float]  # of the params that are printed as numbers


def printed_token(hole: Hole, token: Token) -> Definition:
    """How any token but CONST and LINEAR is printed."""
    if definition := hole.definitions.get(token.name):
        return Definition(definition.parameters, spelled_out(definition.body))
    if token.arity:
        operands = tuple(f"@{i}" for i in range(token.arity))
        return Definition(operands, spelled_out(call(token.name, *map(Symbol, operands))))
    is_literal = token.kind is Kind.KNOWN and token.name != PI.name
    return Definition((), Number(token.value) if is_literal else Symbol(token.name))


def operands_of(definition: Definition, expr: Expr, values: Values) -> list[Expr] | None:
    """What the definition is applied to, if the formula is its body."""
    found: dict[str, Expr] = {}

    def matches(pattern: Expr, part: Expr) -> bool:
        match pattern:
            case Symbol(name) if name in definition.parameters:
                return found.setdefault(name, part) == part
            case Symbol(name) if name in values:
                return part == Number(values[name])
            case Apply(name, args):
                return isinstance(part, Apply) and part.name == name and all(map(matches, args, part.args))
        return pattern == part

    return [found[name] for name in definition.parameters] if matches(definition.body, expr) else None


def folded(expr: Expr, definitions: Mapping[str, Definition], values: Values) -> Expr:
    """With each of these definitions named again, wherever its body stands."""
    for name, definition in definitions.items():
        operands = operands_of(definition, expr, values)
        if operands is not None and expr not in operands:
            inner = [folded(operand, definitions, values) for operand in operands]
            return call(name, *inner) if inner else Symbol(name)
    if isinstance(expr, Apply) and definitions:
        return call(expr.name, *(folded(arg, definitions, values) for arg in expr.args))
    return expr


class Recogniser:
    """Whether a hole's grammar derives a formula exactly as it is written. A CONST is one plain number."""

    def __init__(self, hole: Hole) -> None:
        self._hole = hole
        self._printed = [printed_token(hole, token) for token in hole.tokens]
        self._bases: dict[int, set[Product]] = {}

    def derives(self, expr: Expr, values: Values) -> bool:
        assert self._hole.grammar is not None
        productions, begun = self._hole.grammar.productions, set()

        @cache
        def derived(left: int, part: Expr) -> bool:
            if (left, part) in begun:  # through a def that returns its argument
                return False
            begun.add((left, part))
            return any(
                (operands := self._operands(one.token, part, values)) is not None
                and all(map(derived, one.children, operands))
                for one in productions
                if one.left == left
            )

        return derived(0, expr)

    def _operands(self, t: int, expr: Expr, values: Values) -> list[Expr] | None:
        token = self._hole.tokens[t]
        if token.kind is Kind.CONST:
            return [] if isinstance(expr, Number) and token.range[0] <= expr.value <= token.range[1] else None
        if token.kind is Kind.LINEAR:
            terms, basis = [split(term)[1] for _, term in chain_parts(expr, SUM)], self._basis(t, values)
            return [] if len(terms) <= (token.max_terms or len(terms)) and basis.issuperset(terms) else None
        return operands_of(self._printed[t], expr, values)

    def _basis(self, t: int, values: Values) -> set[Product]:
        if t in self._bases and not values:
            return self._bases[t]
        numbers = {name: Number(value) for name, value in values.items()}
        terms = (write_out(term, self._hole.definitions) for term in self._hole.tokens[t].basis)
        basis = {split(spelled_out(substitute(term, numbers)))[1] for term in terms}
        return basis if values else self._bases.setdefault(t, basis)
