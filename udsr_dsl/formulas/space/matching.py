"""Lay a written formula over the model, to find what it puts in each hole."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence

from udsr_dsl.expression.chains import CHAINS, Chain, Part, chain_parts, chained
from udsr_dsl.expression.tree import Apply, Expr, Symbol, is_numeric, replaced

Filling = Mapping[str, Expr]  # for each hole, and each param that a number stands for

_MOST_STEPS = 20_000  # a hole may take any subset of a sum, so matching is exponential


class Matcher:
    """Sums and products match in any order. A number may stand for a param or a CONST.

    `leaves` gives, for each hole, the token of each of its arguments.
    """

    def __init__(self, leaves: Mapping[str, Sequence[str]], params: Collection[str]) -> None:
        self._leaves, self._params, self._steps = leaves, params, 0

    def match(self, pattern: Expr, expr: Expr, filling: Filling) -> Iterator[Filling]:
        self._steps += 1
        if self._steps > _MOST_STEPS:
            return
        if not isinstance(pattern, Apply):
            if pattern == expr or (pattern == Symbol("CONST") and is_numeric(expr)):
                yield filling
            elif isinstance(pattern, Symbol) and pattern.name in self._params and is_numeric(expr):
                yield from [{**filling, pattern.name: expr}] * (filling.get(pattern.name, expr) == expr)
        elif pattern.name in self._leaves:
            body = replaced(
                expr, dict(zip(pattern.args, map(Symbol, self._leaves[pattern.name]), strict=False))
            )
            if filling.get(pattern.name, body) == body:
                yield {**filling, pattern.name: body}
        elif chain := CHAINS.get(pattern.name):
            wanted = sorted(chain_parts(pattern, chain), key=lambda part: self._is_hole(part[1]))
            yield from self._match_parts(wanted, list(chain_parts(expr, chain)), chain, filling)
        elif isinstance(expr, Apply) and expr.name == pattern.name:
            yield from self._match_all(pattern.args, expr.args, filling)

    def _is_hole(self, expr: Expr) -> bool:
        return isinstance(expr, Apply) and expr.name in self._leaves

    def _match_all(
        self, patterns: Sequence[Expr], exprs: Sequence[Expr], filling: Filling
    ) -> Iterator[Filling]:
        if not patterns:
            yield filling
            return
        for found in self.match(patterns[0], exprs[0], filling):
            yield from self._match_all(patterns[1:], exprs[1:], found)

    def _match_parts(
        self, wanted: Sequence[Part], parts: Sequence[Part], chain: Chain, filling: Filling
    ) -> Iterator[Filling]:
        """Each wanted part takes one of the formula's, but a hole takes any number."""
        if not wanted or not parts:
            yield from [filling] * (not wanted and not parts)
            return
        (inverted, pattern), every = wanted[0], range(len(parts))
        choices = [[i] for i in every if parts[i][0] == inverted]
        if self._is_hole(pattern):
            masks = [2 ** len(parts) - 1] if len(wanted) == 1 else range(1, min(2 ** len(parts), _MOST_STEPS))
            choices = [[i for i in every if mask >> i & 1] for mask in masks]
        for chosen in choices:
            taken = chained([(parts[i][0] != inverted, parts[i][1]) for i in chosen], chain)
            for found in self.match(pattern, taken, filling):
                yield from self._match_parts(
                    wanted[1:], [parts[i] for i in every if i not in chosen], chain, found
                )
