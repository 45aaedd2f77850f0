"""Merging the `library` blocks of a spec into one list of tokens."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from udsr_dsl.errors import Span, SpecError, fault
from udsr_dsl.expression.tree import Symbol
from udsr_dsl.language.bound import UNBOUNDED, Kind, Range, Token
from udsr_dsl.language.checking.frames import ALWAYS_LEAVES, Frame
from udsr_dsl.language.checking.scope import Role, is_literal
from udsr_dsl.language.faults import AlreadyReported, listing
from udsr_dsl.language.syntax.nodes import Block, Const, Entry, Linear, Word, items_of
from udsr_dsl.language.syntax.notation import bare_linear
from udsr_dsl.language.syntax.parser import grammar_folder
from udsr_dsl.units.system import Conversion

_KINDS = {
    Role.OPERATOR: Kind.OPERATOR,
    Role.DEF: Kind.DEF,
    Role.INPUT: Kind.INPUT,
    Role.FEATURE: Kind.FEATURE,
    Role.PARAM: Kind.PARAM,
    Role.FITTED: Kind.CONST,
}


def outside_hole(name: str, span: Span) -> SpecError:
    hint = "a hole sees only its arguments, so pass it what it needs in the model"
    return fault(
        "bad-hole", f"`{name}` is not among this hole's arguments, or needs an input that is not", span, hint
    )


class Library:
    """`own` are the blocks for one hole alone, which apply last. `span` is where it was last replaced."""

    def __init__(self, frame: Frame, shared: Sequence[Block] = (), own: Sequence[Block] = ()) -> None:
        self.frame = frame
        self.span = frame.declared.program.start
        self._names: dict[str, Span] = {}
        self._fitted: list[Const | Linear] = []
        for blocks, strict in ((shared, False), (own, True)):
            for block, item in items_of(blocks, self._clear):
                with frame.declared.faults.gathering():
                    self.check(item)
                    if block.change == "-=":
                        self._remove(item)
                    else:
                        self._add(item, strict)

    def _clear(self, block: Block) -> None:
        self._names, self._fitted, self.span = {}, [], block.span

    def forget(self, file: str | None) -> None:
        """Drop the entries that came from this file."""
        self._names = {name: span for name, span in self._names.items() if span.file != file}
        self._fitted = [item for item in self._fitted if item.span.file != file]

    def check(self, item: Entry) -> None:
        if isinstance(item, Linear):
            self.frame.bases.check(item.basis)
        if not isinstance(item, Word):
            self._range(item)

    def _range(self, item: Const | Linear) -> Range:
        return self.frame.declared.definitions.interval(item.range, Conversion()) if item.range else UNBOUNDED

    def _is_variable(self, name: str) -> bool:
        return self.frame.scope.roles.get(name) in (*ALWAYS_LEAVES, Role.ARGUMENT)

    def _add(self, item: Entry, strict: bool) -> None:
        """If `strict`, it is a fault to name what the frame would leave out."""
        if not isinstance(item, Word):
            self._fitted.append(item)
            return
        names = self.frame.scope.tokens([item])
        is_stray = self._is_variable(item.text) and item.text not in self.frame.leaves
        if strict and (is_stray or item.text in self.frame.hidden):
            raise outside_hole(*item)
        for name in names:
            if name == "LINEAR":
                self._fitted.append(bare_linear(item.span))
            elif not self._is_variable(name):
                self._names[name] = item.span

    def _remove(self, item: Entry) -> None:
        before = len(self._names) + len(self._fitted)
        if isinstance(item, Word):
            names = self.frame.scope.tokens([item])
            self._names = {name: span for name, span in self._names.items() if name not in names}
            self._fitted = [other for other in self._fitted if _name(other) not in names]
        else:
            self._fitted = [other for other in self._fitted if not self._covers(item, other)]
        if len(self._names) + len(self._fitted) == before:
            raise self._absent(item.text if isinstance(item, Word) else item.span.text, item.span)

    def _covers(self, removed: Const | Linear, present: Const | Linear) -> bool:
        if _name(removed) != _name(present) or (
            removed.range and self._range(removed) != self._range(present)
        ):
            return False
        if isinstance(removed, Const) or isinstance(present, Const) or removed.bare:
            return True
        terms = self.frame.bases.terms
        same_limit = removed.max_terms in (None, present.max_terms)
        return same_limit and set(terms(removed.basis)) == set(terms(present.basis))

    def _absent(self, name: str, span: Span) -> SpecError:
        if self._is_variable(name):
            message = f"`{name}` is {self.frame.scope.roles[name].value}, and so always in the library"
            return fault("not-there", message, span, f"keep it out with `constraints {{ at most 0 {name} }}`")
        if self.frame.scope.unread:
            return AlreadyReported()
        present = [*self._names, *(item.span.text for item in self._fitted)]
        hint = f"the library holds: {listing(present, ' ')}"
        return fault("not-there", f"cannot remove `{name}`: it is not in the library", span, hint)

    def tokens(self) -> list[Token]:
        listed = [self._token(*entry) for entry in self._names.items() if entry[0] not in self.frame.hidden]
        distinct: dict[Token, Token] = {}
        for token in (*listed, *(token for item in self._fitted for token in self.tokens_of(item))):
            distinct.setdefault(replace(token, span=None), token)
        spans = {name: line.name.span for name, line in self.frame.declared.lines.items()}
        return [*distinct.values(), *(self._token(name, spans.get(name)) for name in self.frame.leaves)]

    def tokens_of(self, item: Entry) -> list[Token]:
        """What one checked entry stands for, less what the frame cannot see."""
        if isinstance(item, Const):
            return [Token("CONST", Kind.CONST, range=self._range(item), span=item.span)]
        if isinstance(item, Linear):
            bases, is_ours = self.frame.bases, item.bare or Path(item.span.file).parent == grammar_folder()
            terms = self.frame.usable(
                bases.terms(bases.fitted_to_table(item.basis) if is_ours else item.basis)
            )
            token = Token("LINEAR", Kind.LINEAR, 0, 0.0, terms, item.max_terms, self._range(item), item.span)
            return [token] if terms else []
        names = [name for name in self.frame.scope.tokens([item]) if name not in self.frame.hidden]
        linear = self.tokens_of(bare_linear(item.span)) if "LINEAR" in names else []
        return [*(self._token(name, item.span) for name in names if name != "LINEAR"), *linear]

    def _token(self, name: str, span: Span | None) -> Token:
        if name in self.frame.arguments:
            return Token(name, Kind.ARGUMENT, span=self.frame.arguments[name].span)
        if is_literal(name):
            return Token(name, Kind.KNOWN, value=float(name), span=span)
        scope, definitions = self.frame.scope, self.frame.declared.definitions
        if scope.roles[name] in _KINDS:
            return Token(name, _KINDS[scope.roles[name]], scope.arities.get(name, 0), span=span)
        return Token(name, Kind.KNOWN, value=definitions.constant(Symbol(name), name, span), span=span)


def _name(item: Const | Linear) -> str:
    return "CONST" if isinstance(item, Const) else "LINEAR"
