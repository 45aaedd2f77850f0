"""A formula, a kernel or a matrix structure as rules see it: a tree of named nodes."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from udsr_dsl.expression.operators import NAMED_POWERS
from udsr_dsl.expression.tree import Apply, Expr, Number, evaluate, is_numeric, name_of, number_name

Names = frozenset[str]


class Tree(NamedTuple):
    """To a rule, a node is any of its `names`, and counts as so many `tokens`.

    It could also be written with the tokens in `rewritable`, which satisfies an `only` and breaks nothing.
    """

    names: tuple[str, ...]
    children: tuple[Tree, ...] = ()
    tokens: int = 1
    rewritable: tuple[str, ...] = ()

    @property
    def depth(self) -> int:
        return 1 + max((child.depth for child in self.children), default=0)

    def tokens_among(self, names: Names | None) -> int:
        """With None, all of its tokens."""
        own = self.tokens if names is None or not names.isdisjoint(self.names) else 0
        return own + sum(child.tokens_among(names) for child in self.children)

    def walk(self) -> Iterator[Tree]:
        yield self
        for child in self.children:
            yield from child.walk()


def as_tokens(expr: Expr) -> Tree:
    """Each node is the one token of its name."""
    return Tree((name_of(expr),), tuple(map(as_tokens, expr.args)) if isinstance(expr, Apply) else ())


def as_printed(expr: Expr) -> Tree:
    """A number is a CONST and the literal that it equals. The 2 of x^2 is part of the operator."""
    match expr:
        case Number(value):
            return Tree((number_name(value), "CONST"))
        case Apply("^", (base, exponent)) if is_numeric(exponent):
            power = NAMED_POWERS.get(float(evaluate(exponent, {})), "^")
            return Tree(("^", power), (as_printed(base),), rewritable=("*",))
        case Apply("square" | "cube" as power, (base,)):
            return Tree(("^", power), (as_printed(base),), rewritable=("*",))
        case Apply(name, args):
            return Tree((name,), tuple(map(as_printed, args)))
    return Tree((expr.name,))
