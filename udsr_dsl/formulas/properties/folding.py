"""One pass over a formula from its leaves up. Derivatives share subtrees, and each is visited once."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

from udsr_dsl.expression.tree import PI, Apply, Expr, Number, Symbol

T = TypeVar("T")


def fold(expr: Expr, leaf: Callable[[Number | Symbol], T], combine: Callable[[Apply, list[T]], T]) -> T:
    seen: dict[int, T] = {}

    def visit(node: Expr) -> T:
        key = id(node)
        if key not in seen:
            seen[key] = combine(node, [*map(visit, node.args)]) if isinstance(node, Apply) else leaf(node)
        return seen[key]

    return visit(expr)


def nodes(expr: Expr) -> list[Expr]:
    """Every node once, operands before their operator."""
    found: list[Expr] = []
    fold(expr, found.append, lambda node, _: found.append(node))
    return found


def inputs_of(expr: Expr) -> list[str]:
    return sorted({node.name for node in nodes(expr) if isinstance(node, Symbol)} - {PI.name})
