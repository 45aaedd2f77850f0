"""The structure of a matrix as a tree, and the productions that grow one."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from typing import NamedTuple

from udsr_dsl.expression.tree import Apply, Expr, Symbol
from udsr_dsl.language.rules.trees import Tree

SUM, SCALED = "+", "exp"
TOKENS = ("G", "M", "B", "C", "M'", "B'", "C'", "+", "*", "exp", ".*")


class Form(NamedTuple):
    """A letter, a `SUM` (the product of its two parts, plus G) or a `SCALED` (`exp(part) .* G`).

    The G that each of those two ends in is not a part, since no production applies to it.
    """

    kind: str
    parts: tuple[Form, ...] = ()

    def __str__(self) -> str:
        if self.kind == SUM:
            return "".join(f"({part})" if part.parts else str(part) for part in self.parts) + "+G"
        return f"exp({self.parts[0]}).*G" if self.parts else self.kind

    @property
    def transposed(self) -> Form:
        if self.parts or self.kind == "G":
            return Form(self.kind, tuple(part.transposed for part in reversed(self.parts)))
        return Form(self.kind[0] if self.kind.endswith("'") else f"{self.kind}'")

    @property
    def outline(self) -> Form:
        """With a G for each compound part."""
        return Form(self.kind, tuple(G if part.parts else part for part in self.parts))

    @property
    def tree(self) -> Tree:
        """As constraints see it. `M` stands for M' too."""
        if not self.parts:
            return Tree((self.kind, self.kind[0]))
        inner = Tree(("*" if self.kind == SUM else "exp",), tuple(part.tree for part in self.parts))
        return Tree(("+" if self.kind == SUM else ".*",), (inner, Tree(("G",))))

    @property
    def tokens(self) -> tuple[str, ...]:
        return tuple(node.names[0] for node in self.tree.walk())

    def leaves(self, path: tuple[int, ...] = ()) -> Iterator[tuple[tuple[int, ...], Form]]:
        if not self.parts:
            yield path, self
        for position, part in enumerate(self.parts):
            yield from part.leaves((*path, position))

    def after(self, step: Rewrite) -> Form:
        if not step.path:
            return step.right
        parts = list(self.parts)
        parts[step.path[0]] = parts[step.path[0]].after(Rewrite(step.path[1:], step.right))
        return Form(self.kind, tuple(parts))


class Production(NamedTuple):
    left: Form
    right: Form

    def __str__(self) -> str:
        return f"{self.left} -> {self.right}"


class Rewrite(NamedTuple):
    """The leaf at `path`, which holds the positions of parts from the top down, becomes `right`."""

    path: tuple[int, ...]
    right: Form


G, M, B, C = map(Form, "GMBC")


# Those that have an initialiser.
PRODUCTIONS = (
    Production(G, Form(SUM, (G, G))),
    *(Production(G, Form(SUM, parts)) for one in (M, B, C) for parts in ((one, G), (G, one.transposed))),
    Production(G, Form(SCALED, (G,))),
    *(Production(one, Form(SUM, (one, G))) for one in (M, B)),
    Production(M, B),
)


def steps_from(form: Form, productions: Collection[Production]) -> Iterator[Rewrite]:
    """A rule for M or B holds, transposed, for M' or B'. The whole matrix must stay a sum, to have noise."""
    for path, leaf in form.leaves():
        for left, right in productions:
            if leaf == left and (path or right.kind == SUM):
                yield Rewrite(path, right)
            elif leaf != left and leaf == left.transposed:
                yield Rewrite(path, right.transposed)


def form_of(expr: Expr) -> Form | None:
    """None unless every sum is a product of two plus G, and every `.*` joins an `exp` and G."""
    if isinstance(expr, Symbol):
        return Form(expr.name)
    assert isinstance(expr, Apply)
    if expr.name == "'":
        inner = form_of(expr.args[0])
        return inner and inner.transposed
    kind, operator = {"+": (SUM, "*"), ".*": (SCALED, "exp")}.get(expr.name, ("", ""))
    for first, last in (expr.args, expr.args[::-1]) if kind else ():
        if isinstance(first, Apply) and first.name == operator and form_of(last) == G:
            parts = [part for part in map(form_of, first.args) if part]
            return Form(kind, tuple(parts)) if len(parts) == len(first.args) else None
    return None
