"""A line of `constraints` to a `RuleLine`. What is particular to a rule is in its class."""

from __future__ import annotations

import re

from udsr_dsl.errors import fault
from udsr_dsl.language.rules.kinds import KINDS, Written
from udsr_dsl.language.rules.primitives import MAX_LENGTH
from udsr_dsl.language.syntax import notation
from udsr_dsl.language.syntax.nodes import RuleLine
from udsr_dsl.language.syntax.parser import Node

ANY = -1  # stands for a number that was left out, which no rule can have


def read_line(line: Node) -> list[RuleLine]:
    kind = KINDS[line.kind]
    sides = tuple(tuple(map(notation.word, node.children)) for node in line.children if node.kind == "names")
    numbers = tuple(n for node in line.children if node.kind != "names" for n in _numbers(node, kind.whole))
    numbers = numbers or (ANY,) * len(re.findall(r"\d+", kind.forms[line.kind]))  # as many as its example has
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
