"""Numbers that a search made up from literals, such as log(4), which pass a measurement off as exact."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator
from dataclasses import replace

from udsr_dsl.expression.tree import PI, Expr, Number, Symbol, evaluate, exchanged, is_call, is_numeric, walk
from udsr_dsl.formulas.fitting.description_length import is_arithmetic
from udsr_dsl.formulas.fitting.formula import Formula, is_nameless, new_number
from udsr_dsl.formulas.fitting.token_tables import written_token
from udsr_dsl.language.bound import UNBOUNDED, BoundSpec, Hole, Kind


def worked_out(printed: Expr, params: Collection[float]) -> Expr:
    """A function of params alone, once their values are in, would pass for a made-up number too."""

    def number(node: Expr) -> Expr | None:
        has_param = any(isinstance(leaf, Number) and abs(leaf.value) in sizes for leaf in walk(node))
        return (
            Number(float(evaluate(node, {})))
            if not is_arithmetic(node) and is_numeric(node) and has_param
            else None
        )

    sizes = set(map(abs, params))
    return exchanged(printed, number)


class MadeUpNumbers:
    """Those that the user wrote, in a def, a basis or a grammar, are not made up."""

    def __init__(self, spec: BoundSpec) -> None:
        self._holes = {hole.name: hole for hole in spec.holes}
        self._stated = {
            float(evaluate(node, {}))
            for hole in spec.holes
            for expr in written_by_user(hole)
            for node in walk(expr)
            if is_numeric(node) and not is_arithmetic(node)
        }

    def within(self, expr: Expr, formula: Formula, roots: bool) -> bool:
        """Without `roots`, a square root such as snapping gives does not count."""
        return any(
            not is_arithmetic(node)
            and _is_a_number(node)
            and (roots or not is_call(node, "sqrt"))
            and float(evaluate(node, formula.values)) not in self._stated
            for node in walk(expr)
        )

    def fitted(self, formula: Formula, roots: bool) -> Formula:
        """With a fitted number in place of each, where the library has a CONST for it."""
        values, ranges = dict(formula.values), dict(formula.ranges)

        def number(node: Expr, hole: Hole) -> Expr | None:
            if not self.within(node, formula, roots):
                return node
            value = float(evaluate(node, formula.values)) if _is_a_number(node) else math.nan
            for token in hole.tokens:
                if token.kind is Kind.CONST and token.range[0] <= value <= token.range[1]:
                    symbol = new_number(values, value)
                    ranges.update({symbol.name: token.range} if token.range != UNBOUNDED else {})
                    return symbol
            return None

        def body(name: str) -> Expr:
            return exchanged(formula.bodies[name], lambda node: number(node, self._holes[name]))

        bodies = {name: body(name) for name in formula.bodies}
        if bodies == formula.bodies:
            return formula
        return replace(formula, bodies=bodies, values=values, ranges=ranges).trimmed()

    def spoil(self, formula: Formula) -> bool:
        """Whether a finished formula still has one.

        A root is in place beside pi, or beside the root of a variable, from which it has been taken out.
        """
        nodes = list(walk(formula.expr))
        has_root = any(is_call(n, "sqrt") and not _is_a_number(n) for n in nodes)
        return any(
            self.within(body, formula, not (has_root or PI in nodes or self._has_const(name)))
            for name, body in formula.bodies.items()
        )

    def _has_const(self, hole: str) -> bool:
        return any(token.kind is Kind.CONST for token in self._holes[hole].tokens)


def _is_a_number(expr: Expr) -> bool:
    """A const is no literal."""
    return all(
        node == PI or is_nameless(node.name) if isinstance(node, Symbol) else node.dimension is None
        for node in walk(expr)
        if isinstance(node, Symbol | Number)
    )


def written_by_user(hole: Hole) -> Iterator[Expr]:
    """What the user wrote. In a grammar, that is each alternative that leaves no choice."""
    yield from (definition.body for definition in hole.definitions.values())
    yield from (term for token in hole.tokens for term in token.basis)
    productions = list(hole.grammar.productions if hole.grammar else ())
    lefts, only = [production.left for production in productions], dict[int, Expr]()
    while ready := [one for one in productions if all(child in only for child in one.children)]:
        for one in ready:
            token, args = hole.tokens[one.token], [only[child] for child in one.children]
            yield (expr := written_token(hole, token, args))
            only |= {one.left: expr} if lefts.count(one.left) == 1 else {}
            productions.remove(one)
