"""A sum as its terms and a product as its factors, however they are bracketed."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import reduce

from udsr_dsl.expression.tree import Expr, Number, call, is_call

Chain = tuple[str, str]
Part = tuple[bool, Expr]  # a term or factor, after whether it is subtracted or divided by
SUM, PRODUCT = ("+", "-"), ("*", "/")
CHAINS = {sign: chain for chain in (SUM, PRODUCT) for sign in chain}


def chain_parts(expr: Expr, chain: Chain, inverted: bool = False) -> Iterator[Part]:
    if is_call(expr, *chain):
        yield from chain_parts(expr.args[0], chain, inverted)
        yield from chain_parts(expr.args[1], chain, inverted != (expr.name == chain[1]))
    else:
        yield inverted, expr


def chained(parts: Sequence[Part], chain: Chain) -> Expr:
    first = next((i for i, (inverted, _) in enumerate(parts) if not inverted), None)
    start = Number(float(chain[0] == "*")) if first is None else parts[first][1]
    rest = [part for i, part in enumerate(parts) if i != first]
    return reduce(lambda total, part: call(chain[part[0]], total, part[1]), rest, start)


def factors(expr: Expr) -> list[Expr]:
    """A quotient stays one."""
    return [factor for arg in expr.args for factor in factors(arg)] if is_call(expr, "*") else [expr]
