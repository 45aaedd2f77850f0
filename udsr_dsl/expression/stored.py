"""A formula as JSON holds it: a flat list in pre-order, of numbers, symbols, and `[operator]`s."""

from __future__ import annotations

from collections.abc import Sequence
from fractions import Fraction
from typing import Any

from udsr_dsl.expression.operators import OPERATORS
from udsr_dsl.expression.tree import Apply, Expr, Number, Symbol, walk
from udsr_dsl.units.dimensions import Dimension


def flattened(expr: Expr) -> list[Any]:
    """A hole has its number of arguments after its name, and a const its dimension beside its value."""

    def item(node: Expr) -> Any:
        if isinstance(node, Apply):
            return [node.name] if node.name in OPERATORS else [node.name, len(node.args)]
        if isinstance(node, Number) and node.dimension is not None:
            return {
                "value": float(node.value),
                "dimension": {name: str(power) for name, power in node.dimension.items},
            }
        return float(node.value) if isinstance(node, Number) else node.name

    return list(map(item, walk(expr)))


def rebuilt(items: Sequence[Any]) -> Expr:
    stack: list[Expr] = []
    for item in reversed(items):
        if isinstance(item, list):
            arity = item[1] if item[0].startswith("?") else OPERATORS[item[0]].arity
            stack.append(Apply(item[0], tuple(stack.pop() for _ in range(arity))))
        elif isinstance(item, dict):
            powers = {name: Fraction(power) for name, power in item["dimension"].items()}
            stack.append(Number(float(item["value"]), dimension=Dimension.of(powers)))
        else:
            stack.append(Symbol(item) if isinstance(item, str) else Number(float(item)))
    (expr,) = stack
    return expr
