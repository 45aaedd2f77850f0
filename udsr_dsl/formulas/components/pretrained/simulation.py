"""The values of an expression with random numbers in it, unless it would make a degenerate problem."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from udsr_dsl.expression.operators import OPERATORS
from udsr_dsl.expression.tree import PI, Expr, Number, Symbol, call, write_out
from udsr_dsl.formulas.components.pretrained import tuning
from udsr_dsl.formulas.fitting.token_tables import written_token
from udsr_dsl.formulas.space.automaton import ROOT
from udsr_dsl.formulas.space.space import Space
from udsr_dsl.language.bound import UNBOUNDED, Kind, Range, argument

Value = tuple[Any, float]  # on each row or on all, and how far apart those lie
Known = Mapping[str, Value]


class _Degenerate(Exception):
    """A formula is undefined on some row, or has a part that does nothing."""


class Simulator:
    """Most draws are degenerate, so it works on tokens and stops at the first bad node."""

    def __init__(self, space: Space) -> None:
        self._space, spec = space, space.spec
        self._first, self._following = space.rules.first.tolist(), space.rules.following.tolist()
        self._roots = dict(zip((hole.name for hole in spec.holes), space.rules.limits[:, ROOT], strict=True))
        self._bodies = [
            written_token(hole, token, [Symbol(f"@{i}") for i in range(token.arity)])
            for hole in spec.holes
            for token in hole.tokens
        ]
        self._definitions = [hole.definitions for hole in spec.holes for _ in hole.tokens]

    def target(self, tokens: Sequence[int], known: Known, rng: np.random.Generator) -> np.ndarray | None:
        """`known` holds the inputs and the params."""
        trees = dict(zip(self._roots, self._space.trees(tokens), strict=True))
        drawn: dict[tuple[str, int], Expr] = {}  # so that every call of a hole has the same numbers

        def hole(name: str, arguments: Sequence[Value]) -> Value:
            pending = enumerate(trees[name])
            scope = {**known, **{argument(i): value for i, value in enumerate(arguments)}}

            def subtree(context: int) -> tuple[Value, int]:
                """Also the context of its next sibling."""
                position, t = next(pending)
                token, operands, beneath = self._space.spec.tokens[t], [], self._first[context][t]
                for _ in range(token.arity):
                    operand, beneath = subtree(beneath)
                    operands.append(operand)
                if token.kind is Kind.OPERATOR:
                    return _apply(token.name, operands), self._following[context][t]
                if (name, position) not in drawn:
                    drawn[name, position] = self._body(t, context, rng)
                scope.update((f"@{i}", operand) for i, operand in enumerate(operands))
                return _value(drawn[name, position], scope, hole, rng), self._following[context][t]

            return subtree(self._roots[name])[0]

        try:
            with np.errstate(all="ignore"):
                values, spread = _value(self._space.spec.equation.model, known, hole, rng)
        except _Degenerate:
            return None
        return values if tuning.SPREADS[0] < spread < tuning.SPREADS[1] else None

    def _body(self, t: int, context: int, rng: np.random.Generator) -> Expr:
        """A LINEAR gets a few of the terms that the rules leave in its place, all of one dimension."""
        token = self._space.spec.tokens[t]
        if token.kind is Kind.CONST:
            return Number(random_number(token.range, rng))
        if token.kind is not Kind.LINEAR:
            return self._bodies[t]
        table, choices = self._space.term_choices
        choice = choices[table[context, t]]
        terms = rng.permutation(choice.terms).tolist()
        if dimensions := self._space.signatures[t].terms:
            terms = [term for term in terms if dimensions[term] == dimensions[terms[0]]]
        del terms[min(choice.limit, max(1, round(rng.normal(2, 1)))) :]
        total, *rest = (call("*", Number(random_number(token.range, rng)), token.basis[i]) for i in terms)
        for product in rest:
            total = call("+", total, product)
        return write_out(total, self._definitions[t])


def within(bounds: Range, low: float, high: float) -> Range:
    """Finite bounds themselves; otherwise an interval as wide as the given one, inside the bounds."""
    if math.isfinite(bounds[1] - bounds[0]):
        return bounds
    shift = max(0.0, bounds[0] - low) + min(0.0, bounds[1] - high)
    return low + shift, high + shift


def random_number(bounds: Range, rng: np.random.Generator) -> float:
    value = math.exp(3.2 * rng.random() - 1.6) * (1 if rng.random() < 0.65 else -1)
    return value if bounds[0] <= value <= bounds[1] else rng.uniform(*within(bounds, 0, abs(value)))


def _value(
    expr: Expr, known: Known, hole: Callable[[str, Sequence[Value]], Value], rng: np.random.Generator
) -> Value:
    if isinstance(expr, Number):
        return float(expr.value), 0.0
    if isinstance(expr, Symbol):
        return known.get(expr.name) or (math.pi if expr == PI else random_number(UNBOUNDED, rng), 0.0)
    operands = [_value(arg, known, hole, rng) for arg in expr.args]
    return _apply(expr.name, operands) if expr.name in OPERATORS else hole(expr.name, operands)


def _apply(name: str, operands: Sequence[Value]) -> Value:
    arguments, spreads = zip(*operands, strict=True)
    values, widest = OPERATORS[name].apply(*arguments), max(spreads)
    if not widest:
        if not math.isfinite(values):
            raise _Degenerate
        return values, 0.0
    low, high = float(values[values.argmin()]), float(values[values.argmax()])
    swamped = name in ("+", "-") and 0 < min(spreads) < tuning.NEGLIGIBLE * widest
    aliased = name in ("sin", "cos", "tan") and widest > tuning.WIDEST_ANGLE
    if swamped or aliased or not tuning.NEGLIGIBLE * max(-low, high) < high - low < math.inf:
        raise _Degenerate
    return values, high - low
