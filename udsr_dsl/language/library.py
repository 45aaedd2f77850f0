"""The `library` block: reading its lines, and merging the blocks of a spec into one list of tokens."""

from __future__ import annotations

from dataclasses import replace
from itertools import pairwise

from udsr_dsl.errors import Span, SpecError
from udsr_dsl.expression.operators import OPERATORS
from udsr_dsl.expression.tree import Symbol
from udsr_dsl.language import notation
from udsr_dsl.language.bound import Kind, Token
from udsr_dsl.language.declarations import Declared
from udsr_dsl.language.faults import AlreadyReported, Faults, each, fault, listing, suggest, unsupported
from udsr_dsl.language.limits import MAX_TERMS
from udsr_dsl.language.parser import Node
from udsr_dsl.language.scanner import NAME, NUMBER, covering, touching
from udsr_dsl.language.scope import Role, is_literal
from udsr_dsl.language.syntax import Item, Linear, Monomials, Program, Word

_ALWAYS_LEAVES = (Role.INPUT, Role.FEATURE, Role.CONST)
_KINDS = {
    Role.OPERATOR: Kind.OPERATOR,
    Role.DEF: Kind.DEF,
    Role.INPUT: Kind.INPUT,
    Role.FEATURE: Kind.FEATURE,
    Role.FITTED: Kind.CONST,
}


def read_line(line: Node) -> list[Word | Linear]:
    nodes: list[Node] = []
    for node in line.children:
        if node.kind == NUMBER and nodes and nodes[-1].text == "-" and touching(nodes[-1].span, node.span):
            nodes[-1] = Node("number", covering(nodes[-1].span, node.span), children=(nodes[-1], node))
        else:
            nodes.append(node)
    for left, right in pairwise(nodes):
        if touching(left.span, right.span):
            hint = "put a space between them; a number such as 1/2 is written `0.5` or declared as a `const`"
            span = covering(left.span, right.span)
            raise fault("syntax", "library tokens are separated by spaces", span, hint)
    return each(_item, nodes)


def _item(node: Node) -> Word | Linear:
    if node.kind != "call":
        return _linear(node, [], {}) if node.text == "LINEAR" else notation.word(node)
    name = node.children[0]
    if name.text not in ("CONST", "LINEAR"):
        hint = "list an operator by its name alone, and declare a fixed expression as a `feature`"
        if name.text not in OPERATORS:
            hint = suggest(name.text, ("CONST", "LINEAR"), hint)
        raise fault("bad-setting", f"`{name.text}` takes no arguments in the library", node.span, hint)
    plain, settings = notation.arguments(node, ("terms", "range") if name.text == "LINEAR" else ("range",))
    if "range" in settings:
        raise unsupported("`range =`", settings["range"].span, "leave it out")
    if name.text == "LINEAR":
        return _linear(node, plain, settings)
    if plain:
        hint = "write `CONST` for a fitted number, or declare a known one with `const`"
        raise fault("bad-setting", "`CONST` takes no value", plain[0].span, hint)
    return notation.word(name)


def _linear(node: Node, plain: list[Node], settings: dict[str, Node]) -> Linear:
    if len(plain) > 1:
        hint = "join bases with `+`, and limit the terms as in `LINEAR(b, terms = 3)`"
        raise fault("bad-setting", "`LINEAR` takes one basis", plain[1].span, hint)
    default = Monomials((Symbol("inputs", node.span),), notation.DEFAULT_DEGREE, None, node.span)
    max_terms = None
    if "terms" in settings:
        max_terms = notation.whole_number(notation.value_of(settings["terms"]), "`terms`", 1, MAX_TERMS)
    return Linear(notation.basis(plain[0]) if plain else default, max_terms, node.kind != "call", node.span)


class _Library:
    def __init__(self, declared: Declared, complete: bool) -> None:
        self._declared = declared
        self._complete = complete
        self._names: dict[str, Span] = {}
        self._linears: list[Linear] = []

    def clear(self) -> None:
        self._names, self._linears = {}, []

    def add(self, item: Item) -> None:
        if isinstance(item, Linear):
            self._declared.bases.check(item.basis)
            self._linears.append(item)
            return
        assert isinstance(item, Word)
        for name in self._declared.scope.tokens([item]):
            if name == "LINEAR":
                self.add(_linear(Node(NAME, item.span), [], {}))
            elif self._declared.scope.roles.get(name) not in _ALWAYS_LEAVES:
                self._names.setdefault(name, item.span)

    def remove(self, item: Item) -> None:
        before = len(self._names) + len(self._linears)
        if isinstance(item, Linear):
            self._declared.bases.check(item.basis)
            self._linears = [linear for linear in self._linears if not self._covers(item, linear)]
            name, span = "LINEAR" if item.bare else item.span.text, item.span
        else:
            assert isinstance(item, Word)
            name, span = item
            names = self._declared.scope.tokens([item])
            self._names = {name: span for name, span in self._names.items() if name not in names}
            self._linears = [] if "LINEAR" in names else self._linears
        if len(self._names) + len(self._linears) == before:
            raise self._absent(name, span)

    def _covers(self, removed: Linear, present: Linear) -> bool:
        if removed.bare:
            return True
        terms = self._declared.bases.terms
        same_limit = removed.max_terms in (None, present.max_terms)
        return same_limit and set(terms(removed.basis)) == set(terms(present.basis))

    def _absent(self, name: str, span: Span) -> SpecError:
        role = self._declared.scope.roles.get(name)
        if role and role in _ALWAYS_LEAVES:
            message = f"`{name}` is {role.value}, and so always in the library"
            return fault("not-there", message, span, f"keep it out with `constraints {{ at most 0 {name} }}`")
        if not self._complete:
            return AlreadyReported()
        present = [*self._names, *(linear.span.text for linear in self._linears)]
        hint = f"the library holds: {listing(present, ' ')}"
        return fault("not-there", f"cannot remove `{name}`: it is not in the library", span, hint)

    def tokens(self) -> list[Token]:
        listed = [self._token(name, span) for name, span in self._names.items()]
        linears: dict[Token, Span] = {}
        for linear in self._linears:
            terms = self._declared.bases.terms(linear.basis)
            linears.setdefault(
                Token("LINEAR", Kind.LINEAR, basis=terms, max_terms=linear.max_terms), linear.span
            )
        lines = self._declared.lines
        leaves = [
            self._token(name, lines[name].name.span if name in lines else None)
            for role in _ALWAYS_LEAVES
            for name in self._declared.scope.named(role)
        ]
        return [*listed, *(replace(token, span=span) for token, span in linears.items()), *leaves]

    def _token(self, name: str, span: Span | None) -> Token:
        if is_literal(name):
            return Token(name, Kind.KNOWN, value=float(name), span=span)
        scope = self._declared.scope
        if scope.roles[name] in _KINDS:
            return Token(name, _KINDS[scope.roles[name]], scope.arities.get(name, 0), span=span)
        return Token(
            name, Kind.KNOWN, value=self._declared.definitions.constant(Symbol(name), name, span), span=span
        )


def merge_library(program: Program, declared: Declared, faults: Faults) -> tuple[tuple[Token, ...], Span]:
    """The tokens, and the statement that last replaced the library."""
    library = _Library(declared, complete=not program.unread)
    span = program.start
    for block in program.blocks("library"):
        if not block.change:
            library.clear()
            span = block.span
        for item in block.items:
            with faults.gathering():
                (library.remove if block.change == "-=" else library.add)(item)
    with faults.gathering():
        return tuple(library.tokens()), span
    return (), span
