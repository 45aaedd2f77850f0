"""A `grammar` of kernels: from its rules as written to productions of one token each."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from udsr_dsl.errors import Span, SpecError, fault
from udsr_dsl.expression.tree import Apply, Expr, Number, Symbol, walk
from udsr_dsl.language.faults import AlreadyReported, each, listing, suggest
from udsr_dsl.language.graphs import reachable, shortest_trees
from udsr_dsl.language.limits import MAX_CHARACTERS, MAX_NONTERMINALS, MAX_PRODUCTIONS
from udsr_dsl.language.syntax import notation
from udsr_dsl.language.syntax.nodes import Alternative
from udsr_dsl.language.syntax.parse_errors import parse_or_explain
from udsr_dsl.language.syntax.scanner import BREAK, scan

ON_ONE_INPUT = ("SE", "RQ", "LIN", "PER")
BASES = (*ON_ONE_INPUT, "C", "WN")
CHANGES = ("CP", "CW")
TOKENS = ("+", "*", *BASES, *CHANGES)
MAX_TOKENS = 63  # of a kernel, whatever `length` says

_FORMS = "a kernel is SE, RQ, LIN, PER, C or WN, a sum, a product, `CP(A, B)` or `CW(A, B)`"


@dataclass(frozen=True)
class Production:
    """A token on any of some inputs, with a nonterminal for each child. Inputs count from 0; -1 is none."""

    kind: str
    columns: tuple[int, ...]
    children: tuple[int, ...]


@dataclass(frozen=True)
class KernelGrammar:
    """`productions` and `shortest`, the fewest tokens, are by nonterminal. The start is nonterminal 0."""

    productions: tuple[tuple[Production, ...], ...]
    shortest: tuple[int, ...]
    lines: tuple[str, ...]
    span: Span


def read_kernel_text(text: str) -> tuple[Expr, Span]:
    """What `udsr explain --formula` is given. It may start as a result does, with `target ~`."""
    if len(text) > MAX_CHARACTERS:
        raise fault("too-large", f"a kernel may have {MAX_CHARACTERS:,} characters", None, "shorten it")
    lexemes = [lexeme for lexeme in scan(text.rpartition("~")[2], "<formula>") if lexeme.kind != BREAK]
    if not lexemes:
        raise fault("syntax", "the kernel is empty", None, "a kernel reads like `LIN(t) + SE(t) * PER(t)`")
    right = parse_or_explain(lexemes, "formula").children[-1]
    written = notation.formula(right)
    if sum(not isinstance(one, Symbol) or one.name in TOKENS for one in walk(written)) > MAX_TOKENS:
        raise fault("too-large", f"a kernel may have {MAX_TOKENS} tokens", right.span, "shorten it")
    return written, right.span


def read_token(
    expr: Expr,
    span: Span,
    inputs: Sequence[str],
    sets: Mapping[str, Sequence[str]],
    rules: Collection[str] = (),
) -> tuple[str, tuple[int, ...], tuple[Expr, ...]]:
    """The token at the top of a kernel as written, the inputs that it may act on, and its children."""
    span = expr.span or span
    if isinstance(expr, Number):
        raise fault(
            "bad-kernel", "a number cannot stand in a kernel", span, "scales are fitted; a constant is `C`"
        )
    kind, args = expr.name, expr.args if isinstance(expr, Apply) else ()
    if kind in inputs and kind not in TOKENS:
        raise fault("bad-kernel", f"`{kind}` is an input, not a kernel", span, f"write, say, `SE({kind})`")
    if kind not in TOKENS:
        known = suggest({"CONST": "C", "LINEAR": "LIN"}.get(kind.split()[0], kind), [*TOKENS, *rules], _FORMS)
        raise fault("unknown-name", f"`{span.text or kind}` is not a kernel and has no rule", span, known)
    arity = 0 if kind in BASES else 2
    takes_input = kind in (*ON_ONE_INPUT, *CHANGES)
    if len(args) not in (arity, arity + takes_input):
        forms = (
            f"`{kind}(A, B)` or `{kind}(x, A, B)`"
            if arity
            else f"`{kind}`" + f" or `{kind}(x)`" * takes_input
        )
        raise fault("arity", f"`{kind}` cannot take {len(args)} arguments", span, f"write {forms}")
    if len(args) == arity:
        return kind, tuple(range(len(inputs))) if takes_input else (-1,), args
    return kind, _columns(args[0], span, inputs, sets), args[1:]


def _columns(
    expr: Expr, span: Span, inputs: Sequence[str], sets: Mapping[str, Sequence[str]]
) -> tuple[int, ...]:
    name, span = expr.name if isinstance(expr, Symbol) else "", expr.span or span
    if not set(named := sets.get(name, [name])) <= set(inputs):
        hint = suggest(name, inputs, f"the inputs are: {listing(inputs)}")
        raise fault("unknown-name", f"`{span.text}` is not an input", span, hint)
    return tuple(map(inputs.index, named))


class _Builder:
    """A nonterminal is a name that the user gave, or the part of a right side that it was made for."""

    def __init__(
        self, lefts: Sequence[str], inputs: Sequence[str], sets: Mapping[str, Sequence[str]]
    ) -> None:
        self.numbers: dict[Expr, int] = {Symbol(left): number for number, left in enumerate(lefts)}
        self.own: list[list[Production]] = [[] for _ in lefts]
        self.aliases: dict[int, list[int]] = {}
        self._lefts, self._inputs, self._sets = lefts, inputs, sets

    def add(self, left: int, right: Expr, span: Span) -> None:
        if isinstance(right, Symbol) and right.name in self._lefts:
            self.aliases.setdefault(left, []).append(self.numbers[right])
        elif isinstance(right, Symbol | Apply) and right.name in self._sets:
            args = right.args if isinstance(right, Apply) else ()
            for member in self._sets[right.name]:
                self.add(left, Apply(member, args, right.span), span)
        else:
            kind, columns, args = read_token(right, span, self._inputs, self._sets, self._lefts)
            children = tuple(each(lambda arg: self._number(arg, span), args))
            self.own[left].append(Production(kind, columns, children))

    def _number(self, part: Expr, span: Span) -> int:
        if part not in self.numbers:
            if len(self.own) >= MAX_NONTERMINALS:
                raise _too_large(span)
            self.numbers[part] = len(self.own)
            self.own.append([])
            self.add(self.numbers[part], part, span)
        return self.numbers[part]

    def closed(self, left: int) -> tuple[Production, ...]:
        reached = reachable([left], lambda one: self.aliases.get(one, ()))
        return tuple(dict.fromkeys(production for one in reached for production in self.own[one]))


def _too_large(span: Span) -> SpecError:
    message = f"a grammar may have {MAX_NONTERMINALS} nonterminals and {MAX_PRODUCTIONS:,} productions"
    return fault("too-large", message, span, "each distinct part of a right side counts as a nonterminal")


def compile_kernel_grammar(
    alternatives: Sequence[Alternative], span: Span, inputs: Sequence[str], sets: Mapping[str, Sequence[str]],
    unread: Collection[str],
) -> KernelGrammar:  # fmt: skip
    if len(alternatives) > MAX_PRODUCTIONS or len({one.left.text for one in alternatives}) > MAX_NONTERMINALS:
        raise _too_large(span)
    lefts = {one.left.text: one.left.span for one in reversed(alternatives)}
    names = list(dict.fromkeys(one.left.text for one in alternatives))
    for name in (name for name in names if name in TOKENS or name in sets):
        message = f"`{name}` is a {'set' if name in sets else 'kernel'}, so it cannot name a rule"
        raise fault("duplicate", message, lefts[name], "give the rule another name, such as `K`")
    builder = _Builder(names, inputs, sets)
    each(lambda one: builder.add(names.index(one.left.text), one.right, one.span), alternatives)
    productions = tuple(map(builder.closed, range(len(builder.own))))
    if sum(map(len, productions)) > MAX_PRODUCTIONS:
        raise _too_large(span)
    shortest = shortest_trees([(left, one.children) for left, own in enumerate(productions) for one in own])
    for name in (name for left, name in enumerate(names) if left not in shortest):
        hint = f"add an alternative that ends in base kernels, as in `{name} -> ... | SE`"
        endless = fault("bad-grammar", f"`{name}` never ends in a kernel", lefts[name], hint)
        raise AlreadyReported() if name in unread else endless
    lines = [
        f"{name} -> {' | '.join(a.span.text for a in alternatives if a.left.text == name)}" for name in names
    ]
    return KernelGrammar(productions, tuple(size for _, size in sorted(shortest.items())), tuple(lines), span)
