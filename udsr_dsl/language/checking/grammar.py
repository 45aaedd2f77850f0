"""The `grammar` block: from rules whose right sides are trees to productions of one token each."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace

from udsr_dsl.errors import Span, SpecError, fault
from udsr_dsl.expression.tree import Apply, Expr, Symbol, name_of
from udsr_dsl.language.bound import Grammar, Production, Token
from udsr_dsl.language.checking.library import Library, outside_hole
from udsr_dsl.language.checking.scope import FUNCTIONS, LEAVES, Role, Scope
from udsr_dsl.language.faults import AlreadyReported, each, listing, suggest
from udsr_dsl.language.graphs import reachable, shortest_trees
from udsr_dsl.language.limits import MAX_NONTERMINALS, MAX_PRODUCTIONS
from udsr_dsl.language.syntax.nodes import Alternative, Block, Word, items_of, named_nodes

# A nonterminal is a name that the user gave, or the part of a right side that it was made for.
_Right = tuple[int, tuple[Expr, ...]]


def merge_grammar(
    blocks: Sequence[Block], complete: bool, example: str = "S -> x | S + S"
) -> tuple[list[Alternative], Span] | None:
    """The alternatives that stand in the end, and the statement that last replaced them."""
    if not blocks:
        return None
    present: list[Alternative] = []
    for block, item in items_of(blocks, lambda _: present.clear()):
        if block.change != "-=":
            present.append(item)
            continue
        kept = [other for other in present if _spelling(other) != _spelling(item)]
        if len(kept) == len(present) and complete:
            hint = f"the grammar holds: {listing(map(_shown, present), '; ')}"
            raise fault("not-there", f"cannot remove `{_shown(item)}`: it is not there", item.span, hint)
        present[:] = kept
    span = next((block for block in reversed(blocks) if not block.change), blocks[0]).span
    if not present:
        empty = fault("bad-grammar", "this grammar has no rules", span, f"add one, as in `{example}`")
        raise empty if complete else AlreadyReported()
    return present, span


def _shown(alternative: Alternative) -> str:
    return f"{alternative.left.text} -> {alternative.span.text}"


def _spelling(alternative: Alternative) -> str:
    return "".join(_shown(alternative).split())


def check_grammar(alternatives: Sequence[Alternative], span: Span, library: Library) -> None:
    """The faults that do not depend on a hole's arguments."""
    declared = library.frame.declared
    lefts = {alternative.left.text: alternative.left for alternative in reversed(alternatives)}
    if len(lefts) > MAX_NONTERMINALS or len(alternatives) > MAX_PRODUCTIONS:
        raise _too_large(span)

    def check_left(left: Word) -> None:
        if role := declared.scope.roles.get(left.text):
            message = f"`{left.text}` is {role.value}, so it cannot name a rule"
            raise fault("duplicate", message, left.span, "give the rule another name")

    def check_right(alternative: Alternative) -> None:
        each(library.check, alternative.items.values())
        local = {*lefts, *alternative.items}
        each(lambda node: _check_node(node, local, lefts, declared.scope), named_nodes(alternative.right))
        declared.definitions.extent(alternative.right).check(alternative.span)

    each(check_left, lefts.values())
    each(check_right, alternatives)
    needs = [(one.left.text, lefts.keys() & (n.name for n in named_nodes(one.right))) for one in alternatives]
    ending = shortest_trees(needs)
    if endless := [left for name, left in reversed(lefts.items()) if name not in ending]:
        # Blame one that leads back to itself, and not those that only wait for it.
        left = next((one for one in endless if any(one.text == a and a in b for a, b in needs)), endless[0])
        hint = f"add an alternative that ends in tokens, as in `{left.text} -> ... | CONST`"
        endless_fault = fault("bad-grammar", f"`{left.text}` never ends in a formula", left.span, hint)
        raise AlreadyReported() if left.text in declared.scope.unread else endless_fault


def _check_node(node: Symbol | Apply, local: set[str], lefts: Iterable[str], scope: Scope) -> None:
    if isinstance(node, Symbol) and node.name in local:
        return
    if isinstance(node, Symbol) and node.name not in scope.roles and node.name not in scope.unread:
        hint = f"give it a rule, as in `{node.name} -> ...`, or declare it as an input, a const or a param"
        hint = suggest(node.name, [*lefts, *scope.named(*LEAVES)], hint)
        raise fault("unknown-name", f"`{node.name}` has no rule and is not a token", node.span, hint)
    names: Sequence[str] = [node.name]
    if scope.roles.get(node.name) is Role.SET and node.span:
        names = scope.tokens([Word(node.name, node.span)])
    for name in names:
        if isinstance(node, Apply):
            scope.check_call(replace(node, name=name), local)
        elif name in scope.roles and (name == node.name or scope.roles[name] in FUNCTIONS):
            scope.require(name, node.span, LEAVES, "a value")


def _too_large(span: Span) -> SpecError:
    message = (
        f"this grammar needs more than {MAX_NONTERMINALS} nonterminals or {MAX_PRODUCTIONS:,} productions"
    )
    hint = "each distinct part of a right side counts as a nonterminal, so use fewer or shorter alternatives"
    return fault("too-large", message, span, hint)


class _Builder:
    def __init__(self, library: Library, tokens: list[Token], span: Span, strict: bool) -> None:
        self.rights: dict[Expr, list[_Right]] = {}
        self.aliases: dict[Expr, list[Expr]] = {}
        self._library = library
        self._tokens = tokens
        self._listed = len(tokens)
        self._span = span
        self._strict = strict

    def add(self, left: Expr, right: Expr, alternative: Alternative) -> None:
        if right in self.aliases:
            self.aliases[left].append(right)
            return
        children = right.args if isinstance(right, Apply) else ()
        for child in children:
            if child not in self.rights:
                self.rights[child] = []
                if len(self.rights) > MAX_NONTERMINALS:
                    raise _too_large(self._span)
                self.add(child, child, alternative)
        self.rights[left] += [(token, children) for token in self._positions(right, alternative)]

    def _positions(self, node: Expr, alternative: Alternative) -> list[int]:
        name = name_of(node)
        span, frame = node.span or alternative.span, self._library.frame
        if self._strict and name in frame.hidden:
            raise outside_hole(name, span)
        item = alternative.items.get(name) or Word(name, span)
        # A bare CONST or LINEAR means the library's own, if it has any.
        listed = [i for i in range(self._listed) if self._tokens[i].name == name]
        return listed or [self._position(token) for token in self._library.tokens_of(item)]

    def _position(self, token: Token) -> int:
        for position, present in enumerate(self._tokens):
            if present.name == token.name and replace(token, span=present.span) == present:
                return position
        self._tokens.append(token)
        return len(self._tokens) - 1

    def closed(self, left: Expr) -> list[_Right]:
        """Its own right sides, and those of every nonterminal that it can become."""
        reached = reachable([left], lambda one: self.aliases.get(one, ()))
        return list(dict.fromkeys(right for one in reached for right in self.rights[one]))


def compile_grammar(
    alternatives: Sequence[Alternative], span: Span, library: Library, tokens: list[Token], strict: bool
) -> Grammar:
    """Appends the tokens that `tokens` lacks.

    An alternative that needs what a hole cannot see is left out, or is a fault if `strict`.
    """
    builder = _Builder(library, tokens, span, strict)
    for alternative in alternatives:
        builder.rights[Symbol(alternative.left.text)] = []
        builder.aliases[Symbol(alternative.left.text)] = []
    each(lambda one: builder.add(Symbol(one.left.text), library.frame.local(one.right), one), alternatives)
    rights = {left: builder.closed(left) for left in builder.rights}
    if sum(map(len, rights.values())) > MAX_PRODUCTIONS:
        raise _too_large(span)
    ending = shortest_trees([(left, children) for left in rights for _, children in rights[left]])
    start = alternatives[0].left
    if Symbol(start.text) not in ending:
        message = f"`{start.text}` gives no formula of only: {listing(library.frame.leaves)}"
        hint = "pass the hole what the grammar names, or give it its own: `hole f { grammar { ... } }`"
        raise fault("bad-grammar", message, start.span, hint)
    order: list[Expr] = [Symbol(start.text)]
    productions = []
    for number, left in enumerate(order):
        for token, children in rights[left]:
            if all(child in ending for child in children):
                order += [child for child in dict.fromkeys(children) if child not in order]
                productions.append(Production(number, token, tuple(map(order.index, children))))
    return Grammar(tuple(productions), span)
