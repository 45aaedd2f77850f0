"""Some rules, compiled to primitives, and the one plain check of a tree against them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import cache
from typing import Literal, TypeVar

from udsr_dsl.expression.tree import Expr
from udsr_dsl.language.rules.kinds import Definitions, Rule
from udsr_dsl.language.rules.primitives import Ban, Limit, Rivals
from udsr_dsl.language.rules.trees import Tree, as_printed

Breach = tuple[int, str]  # the position of a ban, and the name that breaks it

_Kind = TypeVar("_Kind")


class RuleSet:
    """A set of bans is one integer, with a bit for each of `bans`.

    `against`, `entering` and `following` say how bans pass through a tree. The masks are compiled from
    them, and `broken` walks a tree with them.
    """

    def __init__(self, rules: Iterable[Rule], definitions: Definitions | None = None) -> None:
        self.rules = tuple(rules)
        self.compiled = [(rule, one) for rule in self.rules for one in rule.primitives(definitions or {})]
        self.bans = self.each(Ban)
        self.at_root = _bits(ban.at_root for ban in self.bans)
        self.when_printed = _bits(not ban.for_fitting for ban in self.bans)
        self.against, self.entering = cache(self._against), cache(self._entering)
        self.following = cache(self._following)

    def each(self, kind: type[_Kind]) -> list[_Kind]:
        return [one for _, one in self.compiled if isinstance(one, kind)]

    def source(self, primitive: object) -> Rule:
        return next(rule for rule, one in self.compiled if one is primitive)

    def range(self, of: Literal["length", "depth"]) -> tuple[int, int] | None:
        limits = [limit for limit in self.each(Limit) if limit.of == of]
        return (max(one.low for one in limits), min(one.high for one in limits)) if limits else None

    def broken(self, tree: Tree, growing: bool = False) -> list[Rule]:
        """A `growing` tree is a step on the way, excused from what a larger tree around it could mend."""
        breaches = self.breaches_at(tree, 0 if growing else self.at_root) if self.bans else ()
        broken = [*self.miscounted(tree, growing), *{self.source(self.bans[i]) for i, _ in breaches}]
        return [rule for rule in self.rules if rule in broken]

    def miscounted(self, tree: Tree, growing: bool = False) -> list[Rule]:
        """The rules that it breaks by its size, or by which tokens it has, wherever they stand."""
        counting = ((rule, one) for rule, one in self.compiled if isinstance(one, Limit | Rivals))
        return [rule for rule, one in counting if not one.holds(tree, growing)]

    def breaches(self, formula: Expr) -> set[Breach]:
        """The bans that a whole formula breaks, as it is printed."""
        found = self.breaches_at(as_printed(formula), self.at_root)
        return {(i, name) for i, name in found if self.when_printed >> i & 1}

    def breaches_at(self, tree: Tree, in_force: int) -> Iterator[Breach]:
        """The bans that a tree breaks when it stands where these are in force."""
        if hit := in_force & self.against(tree.names, tree.rewritable):
            yield from ((i, tree.names[-1]) for i in range(hit.bit_length()) if hit >> i & 1)
        still, beside = -1, 0
        for position, child in enumerate(tree.children):
            kept, added = self.entering(tree.names, position)
            yield from self.breaches_at(child, (in_force & kept | added) & still | beside)
            kept, added = self.following(child.names)
            still, beside = still & kept, beside & kept | added

    def _against(self, names: tuple[str, ...], rewritable: tuple[str, ...] = ()) -> int:
        """The bans that keep this node out."""
        return _bits(
            ban.names.isdisjoint(names + rewritable) if ban.only else not ban.names.isdisjoint(names)
            for ban in self.bans
        )

    def _entering(self, names: tuple[str, ...], argument: int) -> tuple[int, int]:
        """Going down into an operator's argument: the bans that are kept, and those that are added."""
        return (
            _bits(ban.inherited and ban.lifted_by.isdisjoint(names) for ban in self.bans),
            _bits(any(n in ban.under or (n, argument) in ban.slots for n in names) for ban in self.bans),
        )

    def _following(self, names: tuple[str, ...]) -> tuple[int, int]:
        """For the later siblings of this node: the bans that are kept, and those that are added."""
        return (
            _bits(ban.while_after is None or not ban.while_after.isdisjoint(names) for ban in self.bans),
            _bits(not ban.after.isdisjoint(names) for ban in self.bans),
        )


def _bits(flags: Iterable[bool]) -> int:
    return sum(flag << i for i, flag in enumerate(flags))
