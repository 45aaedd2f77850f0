"""The `constraints` blocks of a spec, merged into one list of rules whose names are resolved."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import fields

from udsr_dsl.errors import Span, SpecError, fault
from udsr_dsl.language.checking.scope import Role, Scope
from udsr_dsl.language.faults import AlreadyReported, Faults, each, listing, suggest
from udsr_dsl.language.rules.kinds import Rule
from udsr_dsl.language.syntax.constraints import ANY
from udsr_dsl.language.syntax.nodes import Block, Program, RuleLine, SetLine, Use, heading_of, items_of


def merge_rules(blocks: Sequence[Block], scope: Scope, faults: Faults) -> tuple[Rule, ...]:
    present: dict[Rule, Rule] = {}
    for block, line in items_of(blocks):
        with faults.gathering():
            sides = [frozenset(names) for names in each(scope.tokens, line.sides)]
            rule = line.kind.of(sides, line.sides, line.numbers, span=line.span, text=line.text)
            if block.change == "-=":
                if not (named := [key for key in present if _names(rule.canonical, key)]):
                    raise _absent(rule, present.values(), scope)
                present = {key: kept for key, kept in present.items() if key not in named}
                continue
            if ANY in line.numbers:
                examples = " or ".join(f"`{example}`" for example in line.kind.forms.values())
                hint = f"it reads like {examples}. Only `constraints -=` may leave the numbers out"
                raise fault("syntax", "this rule is not complete", line.span, hint)
            if rule.replaces:
                present = {key: kept for key, kept in present.items() if type(kept) is not type(rule)}
            present[rule.canonical] = rule
    return tuple(present.values())


def _names(removed: Rule, rule: Rule) -> bool:
    """Whether they are the same but for numbers that were left out."""
    compared = (one.name for one in fields(removed) if one.compare)
    return type(removed) is type(rule) and all(
        getattr(removed, x) in (ANY, getattr(rule, x)) for x in compared
    )


def _absent(rule: Rule, present: Collection[Rule], scope: Scope) -> SpecError:
    if scope.unread:
        return AlreadyReported()
    hint = f"the rules so far are: {listing((rule.text for rule in present), '; ')}"
    if not present:
        hint = (
            "there are no rules so far; a spec with its own `library` or `grammar` and no `use` inherits none"
        )
    return fault("not-there", f"cannot remove `{rule.text}`: there is no such rule", rule.span, hint)


class _Vocabulary(Scope):
    def _unknown(
        self, name: str, span: Span | None, roles: Collection[Role], fitted_hint: bool = False
    ) -> SpecError:
        hint = suggest(name, self.roles, f"the tokens and sets are: {listing(self.roles)}")
        return fault("unknown-name", f"unknown name `{name}`", span, hint)


def tree_rules(
    program: Program, tokens: Sequence[str], sets: Mapping[str, tuple[str, ...]], faults: Faults
) -> tuple[Rule, ...]:
    """For kernels and matrices: the merged rules over these tokens, these sets and the spec's own sets."""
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


def refuse_other_statements(program: Program, keywords: Sequence[str], faults: Faults) -> None:
    """`keywords` are the statements, and the roles in `data`, that the family takes."""
    for line in (line for line in program.statements if not isinstance(line, Use)):
        keyword, span = heading_of(line)
        if keyword not in keywords:
            hint = f"remove it; a spec for {program.family} may hold: {listing(keywords)}"
            faults.add(fault("not-applicable", f"`{keyword}` does not apply to {program.family}", span, hint))
