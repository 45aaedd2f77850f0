"""What kernels and matrices share of the language: which statements apply, and rules about their trees."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

from udsr_dsl.errors import Span, SpecError, fault
from udsr_dsl.language.checking.scope import Role, Scope
from udsr_dsl.language.faults import Faults, listing, suggest
from udsr_dsl.language.rules import kinds as r
from udsr_dsl.language.rules.block import merge_rules
from udsr_dsl.language.syntax.nodes import Program, RuleLine, SetLine, Use, heading_of

_FOR_TREES = (
    *(r.Length, r.Depth, r.Count, r.Exclusive),
    *(r.NotUnder, r.NotDirectlyUnder, r.NotBeside, r.NeedsAncestor, r.OnlyUnder),
)


@dataclass(frozen=True)
class Tree:
    """To a rule, a node is any of its `names`. A sum or product of n operands counts as n - 1 tokens."""

    names: tuple[str, ...]
    children: tuple[Tree, ...] = ()

    @property
    def tokens(self) -> int:
        return max(1, len(self.children) - 1)

    @property
    def depth(self) -> int:
        return 1 + max((child.depth for child in self.children), default=0)

    def among(self, names: r.Names) -> bool:
        return not names.isdisjoint(self.names)

    def nodes(self, above: tuple[Tree, ...] = ()) -> Iterator[tuple[Tree, tuple[Tree, ...]]]:
        """Each node with its ancestors, the nearest first."""
        yield self, above
        for child in self.children:
            yield from child.nodes((self, *above))


def refuse_other_statements(program: Program, keywords: Sequence[str], faults: Faults) -> None:
    """`keywords` are the statements, and the roles in `data`, that the family takes."""
    for line in (line for line in program.statements if not isinstance(line, Use)):
        keyword, span = heading_of(line)
        if keyword not in keywords:
            hint = f"remove it; a spec for {program.family} may hold: {listing(keywords)}"
            faults.add(fault("not-applicable", f"`{keyword}` does not apply to {program.family}", span, hint))


class _Vocabulary(Scope):
    def _unknown(
        self, name: str, span: Span | None, roles: Collection[Role], fitted_hint: bool = False
    ) -> SpecError:
        hint = suggest(name, self.roles, f"the tokens and sets are: {listing(self.roles)}")
        return fault("unknown-name", f"unknown name `{name}`", span, hint)


def tree_rules(
    program: Program, tokens: Sequence[str], sets: Mapping[str, tuple[str, ...]], faults: Faults
) -> tuple[r.Rule, ...]:
    """The merged `constraints`, over these tokens, these built-in sets, and the spec's own sets in order."""
    roles = dict.fromkeys(tokens, Role.OPERATOR) | dict.fromkeys(sets, Role.SET)
    scope = _Vocabulary(roles, {}, program.unread, dict(sets))
    for line in program.each(SetLine):
        with faults.gathering():
            name, span = line.name
            if name in roles:
                raise fault("duplicate", f"`{name}` is already a token or a set", span, "choose another name")
            try:
                scope.sets[name] = scope.tokens(line.members)
            finally:
                roles[name] = Role.SET
    blocks = program.blocks("constraints")
    for rule in (item for block in blocks for item in block.items if isinstance(item, RuleLine)):
        if rule.kind not in _FOR_TREES:
            hint = "rules about length, depth, counts and nesting apply, and `exclusive`"
            message = f"`{rule.text}` does not apply to {program.family}"
            faults.add(fault("not-applicable", message, rule.span, hint))
    fitting = [
        block._replace(
            items=tuple(i for i in block.items if isinstance(i, RuleLine) and i.kind in _FOR_TREES)
        )
        for block in blocks
    ]
    return merge_rules(fitting, scope, faults)


def broken_rules(tree: Tree, rules: Sequence[r.Rule], growing: bool = False) -> list[r.Rule]:
    """A `growing` tree is a step on the way: it is excused from what a larger tree around it could mend."""
    nodes = list(tree.nodes())

    def count(names: r.Names | None) -> int:
        return sum(node.tokens for node, _ in nodes if names is None or node.among(names))

    def within(number: int, low: int, high: int) -> bool:
        return (growing or low <= number) and number <= high

    def holds(rule: r.Rule) -> bool:
        match rule:
            case r.Length(low, high):
                return within(count(None), low, high)
            case r.Depth(low, high):
                return within(tree.depth, low, high)
            case r.Count(names, low, high):
                return within(count(names), low, high)
            case r.Exclusive(groups):
                return sum(count(group) > 0 for group in groups) < 2
            case r.NeedsAncestor() if growing:
                return True
        return not any(_misplaced(rule, node, above) for node, above in nodes)

    return [rule for rule in rules if not holds(rule)]


def _misplaced(rule: r.Rule, node: Tree, above: Sequence[Tree]) -> bool:
    match rule:
        case r.NotUnder(inner, outer):
            return node.among(inner) and any(ancestor.among(outer) for ancestor in above)
        case r.NotDirectlyUnder(inner, outer):
            return node.among(inner) and any(parent.among(outer) for parent in above[:1])
        case r.NeedsAncestor(inner, outer):
            return node.among(inner) and not any(ancestor.among(outer) for ancestor in above)
        case r.OnlyUnder(inner, outer):
            return not node.among(inner) and any(ancestor.among(outer) for ancestor in above)
        case r.NotBeside(one, other):
            children = list(enumerate(node.children))
            return any(a.among(one) and b.among(other) for i, a in children for j, b in children if i != j)
    raise AssertionError(rule)
