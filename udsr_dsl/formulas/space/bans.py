"""Every rule about where a token may stand, restated as bans that are in force at a slot of the tree.

The set of bans in force is one integer, a bit for each. The compiled masks, the terms of LINEAR and the
tidy forms of a result are all judged by these same bans.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from udsr_dsl.expression.operators import OPERATORS
from udsr_dsl.expression.tree import Apply, Definition, Expr, Symbol, walk
from udsr_dsl.language.rules import kinds as r
from udsr_dsl.language.rules.kinds import Names, Rule

Slots = frozenset[tuple[str, int]]


@dataclass(frozen=True)
class Ban:
    """No token of `names`, or with `only` no other, may stand where this ban is in force.

    It comes into force at the root, in the given (operator, argument) slots, or after a sibling in `after`.
    An `inherited` ban passes down to all that is beneath, unless an operator in `lifted_by` intervenes.
    With `while_after`, it lapses as soon as an earlier sibling is not among those names.
    """

    rule: Rule
    names: Names
    only: bool = False
    at_root: bool = False
    slots: Slots = frozenset()
    after: Names = frozenset()
    inherited: bool = False
    lifted_by: Names = frozenset()
    while_after: Names | None = None


class Bans:
    def __init__(self, rules: Iterable[Rule], definitions: Mapping[str, Definition]) -> None:
        arities = {name: operator.arity for name, operator in OPERATORS.items()}
        arities |= {name: len(d.parameters) for name, d in definitions.items()}
        slots = frozenset((name, i) for name, arity in arities.items() for i in range(arity))
        self.all = tuple(ban for rule in rules for ban in _bans(rule, slots, definitions))
        self.at_root = self._bits(ban.at_root for ban in self.all)

    @staticmethod
    def _bits(flags: Iterable[bool]) -> int:
        return sum(1 << i for i, flag in enumerate(flags) if flag)

    def against(self, name: str) -> int:
        """The bans that keep this token out."""
        return self._bits((name in ban.names) != ban.only for ban in self.all)

    def entering(self, name: str, argument: int) -> tuple[int, int]:
        """Going down into an operator's argument: the bans that are kept, and those that are added."""
        kept = self._bits(ban.inherited and name not in ban.lifted_by for ban in self.all)
        return kept, self._bits((name, argument) in ban.slots for ban in self.all)

    def following(self, name: str) -> tuple[int, int]:
        """For the later siblings of this token: the bans that are kept, and those that are added."""
        kept = self._bits(ban.while_after is None or name in ban.while_after for ban in self.all)
        return kept, self._bits(name in ban.after for ban in self.all)


def _bans(rule: Rule, slots: Slots, definitions: Mapping[str, Definition]) -> Iterator[Ban]:
    def of(names: Iterable[str]) -> Slots:
        return frozenset(slot for slot in slots if slot[0] in names)

    match rule:
        case r.NotUnder(inner, outer):
            yield Ban(rule, inner, slots=of(outer), inherited=True)
        case r.NotDirectlyUnder(inner, outer):
            yield Ban(rule, inner, slots=of(outer))
        case r.OnlyUnder(inner, outer):
            yield Ban(rule, inner, only=True, slots=of(outer), inherited=True)
        case r.NeedsAncestor(inner, outer):
            yield Ban(rule, inner, at_root=True, inherited=True, lifted_by=outer)
        case r.NotBeside(one, other):
            yield Ban(rule, one, after=other)
            yield Ban(rule, other, after=one)
        case r.InvertibleAbove(names):
            closed = frozenset(slot for slot in slots if not _is_invertible(*slot, definitions))
            yield Ban(rule, names, slots=closed, inherited=True)
        case r.NoInversePairs():
            for operator in OPERATORS.values():
                if operator.undoes:
                    yield Ban(rule, frozenset({operator.undoes}), slots=of({operator.name}))
        case r.NoConstantOperands():
            last = frozenset((name, i) for name, i in slots if (name, i + 1) not in slots)
            yield Ban(rule, frozenset({"CONST"}), slots=last, while_after=frozenset({"CONST"}))


def _is_invertible(name: str, argument: int, definitions: Mapping[str, Definition]) -> bool:
    if name in OPERATORS:
        return OPERATORS[name].invertible
    wanted = Symbol(definitions[name].parameters[argument])
    node: Expr = definitions[name].body
    while isinstance(node, Apply):
        holders = [arg for arg in node.args if wanted in walk(arg)]
        if len(holders) != 1 or not OPERATORS[node.name].invertible:
            return False
        node = holders[0]
    return True
