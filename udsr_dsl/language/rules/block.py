"""The `constraints` block: reading its lines, and merging the blocks of a spec into one list of rules."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from dataclasses import fields, replace

from udsr_dsl.errors import SpecError, fault
from udsr_dsl.language.checking.scope import Scope
from udsr_dsl.language.faults import AlreadyReported, Faults, each, listing
from udsr_dsl.language.rules import kinds as rules
from udsr_dsl.language.rules.kinds import MAX_LENGTH, Rule
from udsr_dsl.language.syntax import notation
from udsr_dsl.language.syntax.nodes import Block, RuleLine
from udsr_dsl.language.syntax.parser import Node

_KINDS: dict[str, type[Rule]] = {
    "length": rules.Length,
    "depth": rules.Depth,
    "at_most": rules.Count,
    "at_least": rules.Count,
    "exactly": rules.Count,
    "not_nested": rules.NotUnder,
    "not_under": rules.NotUnder,
    "not_directly_under": rules.NotDirectlyUnder,
    "not_beside": rules.NotBeside,
    "needs_ancestor": rules.NeedsAncestor,
    "only_under": rules.OnlyUnder,
    "exclusive": rules.Exclusive,
    "invertible_above": rules.InvertibleAbove,
    "no_inverse_pairs": rules.NoInversePairs,
    "no_constant_operands": rules.NoConstantOperands,
    "constants_carry_units": rules.ConstantsCarryUnits,
    "prefer_length": rules.PreferLength,
    "prefer_uniform_arity": rules.PreferUniformArity,
    "prefer_tokens": rules.PreferTokens,
}
_REPLACED_BY_LATER = (rules.Length, rules.Depth, rules.PreferLength)


def read_line(line: Node) -> list[RuleLine]:
    sides = [tuple(map(notation.word, node.children)) for node in line.children if node.kind == "names"]
    if line.kind == "not_nested":
        sides *= 2
    elif line.kind == "exclusive":
        sides = [(word,) for word in sides[0]]
        if len(sides) < 2:
            hint = "name what must not meet, as in `exclusive LINEAR, CONST`"
            raise fault("bad-rule", "`exclusive` needs two or more tokens or sets", line.span, hint)
    text = " ".join(line.span.text.split())
    return [RuleLine(_KINDS[line.kind], tuple(sides), _numbers(line), text, line.span)]


def _numbers(line: Node) -> tuple[float, ...]:
    node = next((node for node in line.children if node.kind != "names"), None)
    if node is None:
        return ()
    if node.kind == "range":
        low, high = (
            MAX_LENGTH
            if end.kind == "infinity"
            else notation.whole_number(end, f"a {line.kind}", 1, MAX_LENGTH)
            for end in node.children
        )
        return notation.ordered(low, high, node.span)
    if line.kind == "prefer_length":
        return (notation.whole_number(node, "a length", 1, MAX_LENGTH),)
    if line.kind == "prefer_tokens":
        if notation.number(node) <= 0:
            hint = "a factor below 1 makes a token rarer, and `at most 0` forbids it"
            raise fault("bad-number", "the factor must be above 0", node.span, hint)
        return (notation.number(node),)
    count = notation.whole_number(node, "a count", 0, MAX_LENGTH)
    return (0 if line.kind == "at_most" else count, MAX_LENGTH if line.kind == "at_least" else count)


def _resolved(line: RuleLine, scope: Scope) -> Rule:
    sides = [frozenset(names) for names in each(scope.tokens, line.sides)]
    if line.kind is not rules.Exclusive:
        kind: Callable[..., Rule] = line.kind
        return kind(*sides, *line.numbers, span=line.span, text=line.text)
    seen: set[str] = set()
    for side, (word,) in zip(sides, line.sides, strict=True):
        if shared := seen & side:
            message = f"`{min(shared)}` is on two sides of `exclusive`"
            raise fault("bad-rule", message, word.span, "name tokens and sets that do not overlap")
        seen |= side
    return rules.Exclusive(frozenset(sides), span=line.span, text=line.text)


def _meaning(rule: Rule) -> Rule:
    if isinstance(rule, rules.NotBeside) and sorted(rule.other) < sorted(rule.one):
        return replace(rule, one=rule.other, other=rule.one)
    return rule


def concerns(rule: Rule, library: Collection[str]) -> bool:
    """Whether every side of the rule has a token in the library."""
    if isinstance(rule, rules.Exclusive):
        return sum(not group.isdisjoint(library) for group in rule.groups) > 1
    values = [getattr(rule, field.name) for field in fields(rule)]
    return all(not value.isdisjoint(library) for value in values if isinstance(value, frozenset))


def _absent(rule: Rule, present: Collection[Rule], scope: Scope) -> SpecError:
    if scope.unread:
        return AlreadyReported()
    hint = f"the rules so far are: {listing((rule.text for rule in present), '; ')}"
    if not present:
        hint = (
            "there are no rules so far; a spec with its own `library` or `grammar` and no `use` inherits none"
        )
    return fault("not-there", f"cannot remove `{rule.text}`: there is no such rule", rule.span, hint)


def merge_rules(blocks: Sequence[Block], scope: Scope, faults: Faults) -> tuple[Rule, ...]:
    present: dict[Rule, Rule] = {}
    for block in blocks:
        for line in block.items:
            assert isinstance(line, RuleLine)
            with faults.gathering():
                rule = _resolved(line, scope)
                if block.change == "-=":
                    if present.pop(_meaning(rule), None) is None:
                        raise _absent(rule, present.values(), scope)
                    continue
                if isinstance(rule, _REPLACED_BY_LATER):
                    present = {key: kept for key, kept in present.items() if type(kept) is not type(rule)}
                present[_meaning(rule)] = rule
    return tuple(present.values())
