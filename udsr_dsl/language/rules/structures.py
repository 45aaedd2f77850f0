"""What kernels and matrices share of the language: which statements apply, and rules about their trees."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence

from udsr_dsl.errors import Span, SpecError, fault
from udsr_dsl.language.checking.scope import Role, Scope
from udsr_dsl.language.faults import Faults, listing, suggest
from udsr_dsl.language.rules.block import merge_rules
from udsr_dsl.language.rules.kinds import Rule
from udsr_dsl.language.rules.rule_set import RuleSet
from udsr_dsl.language.rules.trees import Tree as Tree
from udsr_dsl.language.syntax.nodes import Program, RuleLine, SetLine, Use, heading_of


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
) -> tuple[Rule, ...]:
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

    def applies(rule: object) -> bool:
        assert isinstance(rule, RuleLine)
        if not rule.kind.any_family:
            hint = "rules about length, depth, counts and nesting apply, and `exclusive`"
            message = f"`{rule.text}` does not apply to {program.family}"
            faults.add(fault("not-applicable", message, rule.span, hint))
        return rule.kind.any_family

    blocks = [one._replace(items=tuple(filter(applies, one.items))) for one in program.blocks("constraints")]
    return merge_rules(blocks, scope, faults)


def broken_rules(tree: Tree, rules: Sequence[Rule], growing: bool = False) -> list[Rule]:
    return RuleSet(rules).broken(tree, growing) if rules else []
