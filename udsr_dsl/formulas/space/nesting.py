"""Nesting rules applied to formulas that are not token lists: the terms of LINEAR, and printed forms."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import cache

from udsr_dsl.expression.tree import Apply, Expr, Number, Symbol, evaluate, is_numeric, number_name, walk
from udsr_dsl.formulas.space.bans import Bans
from udsr_dsl.language.rules import kinds as r

Breach = tuple[int, str]  # the position of a ban, and the name that breaks it

_POWERS = {2.0: "square", 3.0: "cube", 0.5: "sqrt", -1.0: "inv"}


class Nesting:
    def __init__(self, bans: Bans) -> None:
        self.bans = bans
        self._entering, self._following = cache(bans.entering), cache(bans.following)
        about_fitting = (r.InvertibleAbove, r.NoConstantOperands)
        self._judged = [(i, ban) for i, ban in enumerate(bans.all) if not isinstance(ban.rule, about_fitting)]

    def breaches(self, expr: Expr) -> set[Breach]:
        """What a whole formula breaks. A number counts as CONST, or as the literal that it equals."""
        return set(self._breaches(expr, self.bans.at_root, numbers=True))

    def term_breaches(self, term: Expr, in_force: int) -> set[Breach]:
        """What a term breaks when it stands, times its coefficient, in a slot with these bans."""
        breaches = set(self._breaches(term, in_force, numbers=False))
        return breaches if isinstance(term, Number) else breaches | self._forbidding("*", in_force)

    def sum_breaches(self, in_force: int) -> set[Breach]:
        """What a LINEAR of several terms would break in a slot with these bans."""
        return self._forbidding("+", in_force)

    def bans_on(self, terms: Iterable[Expr]) -> int:
        """The bans that a sum of these terms could possibly break."""
        names = {"+", "*"} | {name for term in terms for node in walk(term) for name in _reading(node)[0]}
        return sum(1 << i for i, ban in self._judged if ban.only or not ban.names.isdisjoint(names))

    def _forbidding(self, name: str, in_force: int) -> set[Breach]:
        return {
            (i, name)
            for i, ban in self._judged
            if in_force >> i & 1
            and name in ban.names
            and isinstance(ban.rule, r.NotUnder | r.NotDirectlyUnder)
        }

    def _breaches(self, node: Expr, in_force: int, numbers: bool) -> Iterator[Breach]:
        if isinstance(node, Number) and not numbers:
            return
        names, args = _reading(node)
        for i, ban in self._judged:
            if not in_force >> i & 1:
                continue
            if ban.only:
                repeated_product = "^" in names and len(args) == 1 and "*" in ban.names
                broken = ban.names.isdisjoint(names) and not repeated_product
            else:
                broken = not ban.names.isdisjoint(names)
            if broken:
                yield i, names[-1]
        beside = 0
        for position, arg in enumerate(args):
            kept, added = -1, beside
            for name in names:
                keep, add = self._entering(name, position)
                kept, added = kept & keep, added | add
            yield from self._breaches(arg, in_force & kept | added, numbers)
            for name in _reading(arg)[0]:
                beside |= self._following(name)[1]


def _reading(node: Expr) -> tuple[tuple[str, ...], tuple[Expr, ...]]:
    """The tokens that a node can be read as, and its operands. The 2 of x^2 is part of the operator."""
    match node:
        case Number(value):
            return (number_name(value), "CONST"), ()
        case Symbol(name):
            return (name,), ()
        case Apply("^", (base, exponent)) if is_numeric(exponent):
            return ("^", _POWERS.get(float(evaluate(exponent, {})), "^")), (base,)
        case Apply("square" | "cube" as name, args):
            return ("^", name), args
    return (node.name,), node.args
