"""The `constraints` block: reading its lines, and merging the blocks of a spec into one list of rules."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from udsr_dsl.errors import SpecError, fault
from udsr_dsl.language.checking.scope import Scope
from udsr_dsl.language.faults import AlreadyReported, Faults, each, listing
from udsr_dsl.language.rules.kinds import KINDS, Rule, Written
from udsr_dsl.language.rules.primitives import MAX_LENGTH
from udsr_dsl.language.syntax import notation
from udsr_dsl.language.syntax.nodes import Block, RuleLine
from udsr_dsl.language.syntax.parser import Node


def read_line(line: Node) -> list[RuleLine]:
    kind = KINDS[line.kind]
    sides = tuple(tuple(map(notation.word, node.children)) for node in line.children if node.kind == "names")
    numbers = tuple(n for node in line.children if node.kind != "names" for n in _numbers(node, kind.whole))
    read = kind.read(Written(line.kind, sides, numbers, line.span))
    return [RuleLine(kind, read.sides, read.numbers, " ".join(line.span.text.split()), line.span)]


def _numbers(node: Node, whole: tuple[str, int] | None) -> tuple[float, ...]:
    if whole is None:
        if notation.number(node) <= 0:
            hint = "a factor below 1 makes a token rarer, and `at most 0` forbids it"
            raise fault("bad-number", "the factor must be above 0", node.span, hint)
        return (notation.number(node),)
    if node.kind != "range":
        return (notation.whole_number(node, *whole, MAX_LENGTH),)
    low, high = (
        MAX_LENGTH if end.kind == "infinity" else notation.whole_number(end, *whole, MAX_LENGTH)
        for end in node.children
    )
    return notation.ordered(low, high, node.span)


def concerns(rule: Rule, library: Collection[str]) -> bool:
    return rule.concerns(library)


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
                sides = [frozenset(names) for names in each(scope.tokens, line.sides)]
                rule = line.kind.of(sides, line.sides, line.numbers, span=line.span, text=line.text)
                if block.change == "-=":
                    if present.pop(rule.canonical, None) is None:
                        raise _absent(rule, present.values(), scope)
                    continue
                if rule.replaces:
                    present = {key: kept for key, kept in present.items() if type(kept) is not type(rule)}
                present[rule.canonical] = rule
    return tuple(present.values())
