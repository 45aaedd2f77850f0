"""One file as an editor sees it: every lexeme with its place in the grammar, faulty lines included."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

from udsr_dsl.errors import Diagnostic, Span, SpecError
from udsr_dsl.language.faults import Faults
from udsr_dsl.language.limits import MAX_CHARACTERS, MAX_FAULTS
from udsr_dsl.language.syntax.parser import Node, Stuck, parse
from udsr_dsl.language.syntax.readers import BLOCKS
from udsr_dsl.language.syntax.scanner import HOLE, NAME, SIGN, Lexeme, Line, outline
from udsr_dsl.language.syntax.statements import StatementReader, with_priors

VALUE, UNIT, HOLES = "value", "unit", "hole"
PRIMES = ("'", "′", "’")

# Nodes whose first child is the name that they declare.
_DECLARING = ("const", "feature", "def", "set", "basis", "param", "column", "unit_definition", "production")
# Lines whose names are the language's own words, or are claimed for nothing.
_WITHOUT_SYMBOLS = ("use", "noise", "component", "limit", "ignore", "matrix_production")
_WITH_OWN_NOTATION = ("matrices", "dynamics")


class _Reader(StatementReader):
    """Reads single lines too, in the notation of these built-in files."""

    def __init__(self, faults: Faults, uses: Sequence[str]) -> None:
        super().__init__(faults)
        list(self.read("".join(f"use {name}\n" for name in uses), ""))

    def line(self, lexemes: Sequence[Lexeme], start: str) -> Node:
        return self._parsed(with_priors(lexemes), start)


@dataclass(frozen=True)
class Symbol:
    """`space` is VALUE, UNIT or HOLES, or the place of the def that has this parameter."""

    name: str
    space: str | Span


@dataclass(frozen=True, eq=False)
class Phrase:
    """A logical line. `start` is the grammar's name for what may stand where it does."""

    line: Line
    start: str
    reader: _Reader
    of_matrices: bool

    @cached_property
    def outcome(self) -> Node | SpecError:
        try:
            return self.reader.line(self.line.lexemes, self.start)
        except SpecError as error:
            return error

    def expected_at(self, position: int) -> frozenset[str] | None:
        """What may follow so many of its lexemes, as for `Stuck`. None if those are faulty."""
        before = with_priors([x for x in self.line.lexemes[:position] if x.text not in PRIMES])
        stuck = parse([*before, Lexeme(SIGN, "", self.line.lexemes[0].span)], self.start)
        return stuck.expected if isinstance(stuck, Stuck) and stuck.position == len(before) else None

    @property
    def heading(self) -> str:
        return self.line.lexemes[0].text

    @property
    def kind(self) -> str:
        return self.outcome.kind if isinstance(self.outcome, Node) else ""

    @cached_property
    def body(self) -> list[Phrase]:
        start = BLOCKS[self.heading][0] if self.heading in BLOCKS else "statement"
        if self.of_matrices and start == "production":
            start = "matrix_production"
        # As for the reader, a block inside an unclosed one is the statement that was meant to follow it.
        lines = self.line.body
        ends = next((i for i, line in enumerate(lines) if line.opens_block), len(lines))
        return [replace(self, line=x, start=start if i < ends else "statement") for i, x in enumerate(lines)]

    @cached_property
    def words(self) -> list[Word]:
        paths = _paths((self.outcome,)) if isinstance(self.outcome, Node) else ()
        by_place = {(path[-1].span.line, path[-1].span.column): path for path in paths}
        return [Word(x, self, by_place.get((x.span.line, x.span.column), ())) for x in self.line.lexemes]


def _paths(path: tuple[Node, ...]) -> Iterator[tuple[Node, ...]]:
    if path[-1].text:
        yield path
    for child in path[-1].children:
        yield from _paths((*path, child))


@dataclass(frozen=True, eq=False)
class Word:
    """`path` leads from the line's node to this leaf. Keywords, punctuation and faulty lines have none."""

    lexeme: Lexeme
    phrase: Phrase
    path: tuple[Node, ...]

    @property
    def text(self) -> str:
        return self.lexeme.text

    @property
    def span(self) -> Span:
        return self.lexeme.span

    @property
    def parent(self) -> str:
        return self.path[-2].kind if self.path else ""

    @property
    def leads(self) -> bool:
        """Whether it is its parent's first child."""
        return bool(self.path) and self.path[-2].children[0] is self.path[-1]

    def within(self, *kinds: str) -> bool:
        return any(node.kind in kinds for node in self.path)

    @property
    def is_keyword(self) -> bool:
        if not self.phrase.kind:
            return self is self.phrase.words[0] and self.phrase.start in ("statement", "columns")
        return self.lexeme.kind == NAME and not self.path and self.phrase.kind != "matrix_production"

    @cached_property
    def symbol(self) -> Symbol | None:
        """What a name stands for. On a faulty line, any name may be a value."""
        if self.lexeme.kind == HOLE or self.parent == "hole":
            return Symbol(self.text.removeprefix("?"), HOLES)
        if self.lexeme.kind != NAME or self.is_keyword or self.phrase.kind in _WITHOUT_SYMBOLS:
            return None
        is_label = self.parent == "setting" or (self.parent == "guess" and len(self.path[0].children) > 2)
        if (is_label and self.leads) or self.parent == "unit_sign":
            return None
        if self.within("unit", "unit_definition"):
            return Symbol(self.text, UNIT)
        if self.phrase.kind == "def":
            name, *parameters, _ = self.path[0].children
            if name is not self.path[-1] and any(parameter.text == self.text for parameter in parameters):
                return Symbol(self.text, name.span)
        return Symbol(self.text, VALUE)

    @property
    def declares(self) -> bool:
        if self.symbol is None:
            return False
        if self.symbol.space == HOLES:
            return self.phrase.heading in ("model", "hole")
        if not self.phrase.kind:
            is_second = self.phrase.words[1:2] == [self]
            return is_second and (self.phrase.heading in _DECLARING or self.phrase.start == "columns")
        if self.parent == "def":
            return self.path[-1] is not self.path[0].children[-1]
        return self.parent in _DECLARING and self.leads


@dataclass(frozen=True)
class Source:
    """It is read as if it began with a `use` of each of the built-in files in `after`."""

    text: str
    file: str
    after: tuple[str, ...] = ()

    @cached_property
    def phrases(self) -> list[Phrase]:
        """Those at the top of the file. There are none if it is too long, or far from being a spec."""
        lines: list[Line] = []
        if len(self.text) <= MAX_CHARACTERS:
            with suppress(SpecError):
                lines = outline(self.text, self.file, Faults())
        uses = [*self.after, *_built_in_uses(lines)]
        reader = _Reader(Faults(), uses)
        return [Phrase(line, "statement", reader, "matrices" in uses) for line in lines]

    @cached_property
    def all_phrases(self) -> list[Phrase]:
        found, pending = [], self.phrases[::-1]
        while pending:
            found.append(pending.pop())
            pending += reversed(found[-1].body)
        return found

    @cached_property
    def words(self) -> list[Word]:
        return [word for phrase in self.all_phrases for word in phrase.words]

    @cached_property
    def faults(self) -> Sequence[Diagnostic]:
        """Those of syntax, or whatever kept the file from being read to its end."""
        if len(self.text) > MAX_CHARACTERS:
            message = f"{self.file} is too long: a spec may hold {MAX_CHARACTERS:,} characters"
            return [Diagnostic("too-large", message, hint="check that this is the spec and not the data")]
        reader = _Reader(faults := Faults(), self.after)
        try:
            list(reader.read(self.text, self.file))
            faults.raise_any()
        except SpecError as error:
            if len(error.diagnostics) >= MAX_FAULTS:
                return error.diagnostics
            unread = (x.outcome for x in self.all_phrases if isinstance(x.outcome, SpecError))
            syntax = [found for found in error.diagnostics if found.code == "syntax"]
            return syntax or [found for outcome in unread for found in outcome.diagnostics]
        return ()

    def word_at(self, line: int, column: int) -> Word | None:
        """Counted from 1. Between two lexemes that touch, the later one counts unless it is punctuation."""
        phrases = (x for x in self.all_phrases if any(y.span.line == line for y in x.line.lexemes))
        words = (word for phrase in phrases for word in phrase.words if word.span.line == line)
        near = [word for word in words if word.span.column <= column <= word.span.end]
        return max(
            near[::-1], key=lambda word: bool(word.path or word.symbol or word.is_keyword), default=None
        )


def _built_in_uses(lines: Sequence[Line]) -> list[str]:
    pairs = (line.lexemes for line in lines if len(line.lexemes) == 2)
    return [name.text for keyword, name in pairs if keyword.text == "use" and name.kind == NAME]


@lru_cache(maxsize=64)
def read_source(text: str, file: str) -> Source:
    """A file that names no built-in one may take its family from another, which its notation then shows."""
    source = Source(text, file)
    if _built_in_uses([phrase.line for phrase in source.phrases]) or not source.faults:
        return source
    others = (Source(text, file, (family,)) for family in _WITH_OWN_NOTATION)
    return next((other for other in others if not other.faults), source)
