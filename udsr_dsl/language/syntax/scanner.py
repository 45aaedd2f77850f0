"""Text to lexemes, and lexemes to logical lines with their blocks."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from udsr_dsl.errors import Span, fault
from udsr_dsl.language.faults import Faults

NAME, NUMBER, STRING, SIGN, BREAK = "NAME", "NUMBER", "STRING", "SIGN", "BREAK"
HOLE = "QUERY"  # Lark takes the name HOLE for the keyword `hole`

_LEXEME = re.compile(
    r"""(?P<SPACE>\s+|\#.*)
      | (?P<NUMBER>(?:[0-9]+(?:\.[0-9]+)?|\.[0-9]+)(?:[eE][+-]?[0-9]+)?)
      | (?P<STRING>"(?:[^"]|"")*+")
      | (?P<SIGN>\*\*|\.\.|\+=|-=|->|<=|>=|.)""",
    re.VERBOSE,
)
_OPENER_OF = {")": "(", "]": "["}


@dataclass(frozen=True, slots=True)
class Lexeme:
    """Any character that is nothing else is a SIGN; the parser decides whether it belongs."""

    kind: str
    text: str
    span: Span


@dataclass
class Line:
    """A logical line. One that opens a block ends in `{`, and `closed` says whether a `}` answered it."""

    lexemes: list[Lexeme]
    body: list[Line] = field(default_factory=list)
    closed: bool = True

    @property
    def opens_block(self) -> bool:
        return self.lexemes[-1].text == "{"


def covering(first: Span, last: Span) -> Span:
    """From the start of `first` to the end of `last`, or of the first line if they lie on several."""
    return replace(first, end=last.end if last.line == first.line else len(first.line_text.rstrip()) + 1)


def touching(left: Span, right: Span) -> bool:
    return left.line == right.line and left.end == right.column


def merged(lexemes: Iterable[Lexeme], merge: Callable[[Lexeme, str], tuple[str, str] | None]) -> list[Lexeme]:
    """`merge` gets a lexeme and the text that touches it, and gives a kind and a text if the two are one."""
    found: list[Lexeme] = []
    for lexeme in lexemes:
        if found and touching(found[-1].span, lexeme.span) and (one := merge(found[-1], lexeme.text)):
            found[-1] = Lexeme(*one, covering(found[-1].span, lexeme.span))
        else:
            found.append(lexeme)
    return found


def scan(text: str, file: str) -> Iterator[Lexeme]:
    for number, line in enumerate(re.split(r"\r\n|\r|\n", text.removeprefix("\ufeff")), start=1):
        start = 0
        while start < len(line):
            kind, end = _next_lexeme(line, start)
            if kind != "SPACE":
                yield Lexeme(kind, line[start:end], Span(file, number, start + 1, end + 1, line))
            start = end
        yield Lexeme(BREAK, "\n", Span(file, number, start + 1, start + 2, line))


def _next_lexeme(line: str, start: int) -> tuple[str, int]:
    # `\w` is not Python's idea of an identifier: it takes ² and leaves out combining accents.
    is_hole = line[start] == "?" and line[start + 1 : start + 2].isidentifier()
    if is_hole or line[start].isidentifier():
        end = start + 1
        while end < len(line) and f"_{line[end]}".isidentifier():
            end += 1
        return HOLE if is_hole else NAME, end
    match = _LEXEME.match(line, start)
    assert match and match.lastgroup
    return match.lastgroup, match.end()


def unclosed_brackets(lexemes: Sequence[Lexeme]) -> list[int]:
    """The positions of each `(` and `[` that is still open at the next brace, `;` or end of the text."""
    unclosed: list[int] = []
    pending: list[int] = []
    for position, lexeme in enumerate(lexemes):
        if lexeme.text in ("(", "["):
            pending.append(position)
        elif pending and lexemes[pending[-1]].text == _OPENER_OF.get(lexeme.text):
            pending.pop()
        elif lexeme.text in ("{", "}", ";"):
            unclosed += pending
            pending.clear()
    return unclosed + pending


def _without_continued_breaks(lexemes: Sequence[Lexeme]) -> list[Lexeme]:
    # A bracket that never closes continues nothing, so that it spoils only its own line.
    unclosed = set(unclosed_brackets(lexemes))
    kept: list[Lexeme] = []
    pending: list[str] = []
    for position, lexeme in enumerate(lexemes):
        if lexeme.text in ("(", "[") and position not in unclosed:
            pending.append(lexeme.text)
        elif pending and pending[-1] == _OPENER_OF.get(lexeme.text):
            pending.pop()
        elif lexeme.text in ("|", "{"):
            while kept and kept[-1].kind == BREAK:
                kept.pop()
        if lexeme.kind != BREAK or not pending:
            kept.append(lexeme)
    return kept


def outline(text: str, file: str, faults: Faults) -> list[Line]:
    """The top-level lines of a file."""
    top = Line([])
    enclosing = [top]
    current: list[Lexeme] = []
    for lexeme in _without_continued_breaks(list(scan(text, file))):
        if lexeme.text not in ("\n", ";", "}"):
            current.append(lexeme)
        if current and lexeme.text in ("\n", ";", "{", "}"):
            line = Line(current, closed=lexeme.text != "{")
            enclosing[-1].body.append(line)
            current = []
            if line.opens_block:
                enclosing.append(line)
        if lexeme.text == "}" and len(enclosing) > 1:
            enclosing.pop().closed = True
        elif lexeme.text == "}":
            faults.add(fault("syntax", "this `}` closes no block", lexeme.span, "remove it, or add its `{`"))
    return top.body
