"""Merging the `library` blocks of a spec into one list of tokens."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from udsr_dsl.errors import Span, SpecError, fault
from udsr_dsl.expression.tree import Symbol
from udsr_dsl.language.bound import UNBOUNDED, Kind, Range, Token
from udsr_dsl.language.checking.frames import ALWAYS_LEAVES, Frame
from udsr_dsl.language.checking.scope import Role, is_literal
from udsr_dsl.language.faults import AlreadyReported, Faults, listing
from udsr_dsl.language.syntax.nodes import Block, Const, Entry, Linear, Program, Word
from udsr_dsl.language.syntax.notation import bare_linear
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
    """`span` is the statement that last replaced it. It is `complete` if no line of the spec went unread."""

    def __init__(self, frame: Frame, span: Span, complete: bool) -> None:
        self.frame = frame
        self.span = span
        self._complete = complete
        self._names: dict[str, Span] = {}
        self._fitted: list[Const | Linear] = []

    def clear(self, span: Span) -> None:
        self._names, self._fitted, self.span = {}, [], span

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

    def add(self, item: Entry, strict: bool = False) -> None:
        """If `strict`, it is a fault to name what the frame would leave out."""
        self.check(item)
        if not isinstance(item, Word):
            self._fitted.append(item)
            return
        names = self.frame.scope.tokens([item])
        is_stray = self._is_variable(item.text) and item.text not in self.frame.leaves
        if strict and (is_stray or not self.frame.sees(item.text)):
            raise outside_hole(*item)
        for name in names:
            if name == "LINEAR":
                self.add(bare_linear(item.span))
            elif not self._is_variable(name):
                self._names[name] = item.span

    def remove(self, item: Entry) -> None:
        self.check(item)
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
        if not self._complete:
            return AlreadyReported()
        present = [*self._names, *(item.span.text for item in self._fitted)]
        hint = f"the library holds: {listing(present, ' ')}"
        return fault("not-there", f"cannot remove `{name}`: it is not in the library", span, hint)

    def tokens(self) -> list[Token]:
        listed = [self._token(name, span) for name, span in self._names.items() if self.frame.sees(name)]
        distinct: dict[Token, Token] = {}
        for token in (*listed, *(token for item in self._fitted for token in self.tokens_of(item))):
            distinct.setdefault(replace(token, span=None), token)
        return [
            *distinct.values(),
            *(self._token(name, self._declared_at(name)) for name in self.frame.leaves),
        ]

    def _declared_at(self, name: str) -> Span | None:
        if name in self.frame.arguments:
            return self.frame.arguments[name].span
        lines = self.frame.declared.lines
        return lines[name].name.span if name in lines else None

    def tokens_of(self, item: Entry) -> list[Token]:
        """What one checked entry stands for, less what the frame cannot see."""
        if isinstance(item, Const):
            return [Token("CONST", Kind.CONST, range=self._range(item), span=item.span)]
        if isinstance(item, Linear):
            terms = self.frame.usable(self.frame.bases.terms(item.basis))
            token = Token("LINEAR", Kind.LINEAR, 0, 0.0, terms, item.max_terms, self._range(item), item.span)
            return [token] if terms else []
        names = [name for name in self.frame.scope.tokens([item]) if self.frame.sees(name)]
        linear = self.tokens_of(bare_linear(item.span)) if "LINEAR" in names else []
        return [*(self._token(name, item.span) for name in names if name != "LINEAR"), *linear]

    def _token(self, name: str, span: Span | None) -> Token:
        if name in self.frame.arguments:
            return Token(name, Kind.ARGUMENT, span=self._declared_at(name))
        if is_literal(name):
            return Token(name, Kind.KNOWN, value=float(name), span=span)
        scope, definitions = self.frame.scope, self.frame.declared.definitions
        if scope.roles[name] in _KINDS:
            return Token(name, _KINDS[scope.roles[name]], scope.arities.get(name, 0), span=span)
        return Token(name, Kind.KNOWN, value=definitions.constant(Symbol(name), name, span), span=span)


def _name(item: Const | Linear) -> str:
    return "CONST" if isinstance(item, Const) else "LINEAR"


def merge_library(
    shared: Sequence[Block], own: Sequence[Block], frame: Frame, program: Program, faults: Faults
) -> Library:
    """`own` are the blocks for one hole alone, which apply last."""
    library = Library(frame, program.start, complete=not program.unread)
    for position, block in enumerate((*shared, *own)):
        if not block.change:
            library.clear(block.span)
        for item in block.items:
            assert isinstance(item, Entry)
            with faults.gathering():
                if block.change == "-=":
                    library.remove(item)
                else:
                    library.add(item, strict=position >= len(shared))
    return library
