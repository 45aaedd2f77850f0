"""One style for specs. Only white space and `;` change, so a new statement needs nothing here."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby, pairwise
from typing import NamedTuple

from udsr_dsl.editor.source import PRIMES, Phrase, Word, read_source
from udsr_dsl.errors import Span, SpecError
from udsr_dsl.language.syntax.scanner import BREAK, HOLE, NAME, NUMBER, Lexeme, scan, touching

_INDENT, _COMMENT_GAP = 2, 3
_TABULAR = ("data", "grammar")  # blocks in which what follows each line's first word is aligned


def formatted(text: str, file: str, newline: str = "\n") -> str:
    """A syntax error raises `SpecError`. Other faults do not matter here."""
    source = read_source(text, file)
    if source.faults:
        raise SpecError(*source.faults)
    page = _Page(text, file)
    for phrase in source.phrases:
        page.write(phrase, 0)
    return "".join(line + newline for line in page.finished())


def _touch(left: Word, right: Word) -> bool:
    """Whether these neighbours stand without a space."""
    pair = left.text, right.text
    if left.text in ("(", "[", "..", ".") or right.text in (")", "]", ",", "..", *PRIMES):
        return True
    if pair == ("+", "-"):  # a prior's `+-` is no leaf of the tree; any other pair must not become one
        return not left.path
    if left.parent == "tokens":  # `-1` is one token, and `- 1` two
        return touching(left.span, right.span)
    if right.text == "(" and left.lexeme.kind in (NAME, HOLE):
        return not left.is_keyword
    if left.leads and left.parent in ("unary", "number") and left.text in ("+", "-"):
        return True
    if left.parent == right.parent == "unit_sign":
        return True
    if (right.text, right.phrase.heading) in (("%", "holdout"), (":", "guess")):
        return right.phrase.start == "statement"
    return _binds_tightly(left) or _binds_tightly(right)


def _binds_tightly(word: Word) -> bool:
    """A power, a fraction of two numbers, and any operator in a unit or a range."""
    if word.parent != "binary" or word.path[-2].children[1] is not word.path[-1]:
        return False
    is_fraction = [child.kind for child in word.path[-2].children[::2]] == [NUMBER] * 2 and word.text == "/"
    is_range = any(node.kind == "setting" and len(node.children) > 2 for node in word.path)
    return word.text in ("^", "**") or is_fraction or is_range or word.within("unit", "interval")


class _Comment(NamedTuple):
    line: int
    text: str
    follows_code: bool


@dataclass
class _Row:
    code: str
    comment: str = ""


class _Page:
    def __init__(self, text: str, file: str) -> None:
        self._rows: list[_Row] = []
        self._comments: deque[_Comment] = deque()
        self._blank: set[int] = set()
        self._reached = 0  # the last line of the text that was written from
        self._after_opening = True
        lexemes = list(scan(text, file))
        self._closers = deque(lexeme.span for lexeme in lexemes if lexeme.text == "}")
        end = 0
        for lexeme in lexemes:
            if lexeme.kind != BREAK:
                end = lexeme.span.end - 1
                continue
            if comment := lexeme.span.line_text[end:].strip():
                self._comments.append(_Comment(lexeme.span.line, comment, end > 0))
            elif not end:
                self._blank.add(lexeme.span.line)
            end = 0
        self._on_one_line = set(_one_line_blocks(lexemes))

    def write(self, phrase: Phrase, indent: int | None, width: int = 0) -> None:
        """Without an `indent` it goes on in the current row. Its first word is padded to `width`."""
        first = phrase.words[0]
        if indent is not None:
            self._begin(first.span.line, indent)
        self._put(first.text.ljust(width), first.span)
        depth = int(first.text in ("(", "["))
        for left, right in pairwise(phrase.words):
            depth -= right.text in (")", "]")
            if right.span.line > left.span.line and right.text != "{":
                under_arrow = width + len(" -") if phrase.kind.endswith("production") else 0
                self._begin(right.span.line, (indent or 0) + under_arrow + _INDENT * depth)
            elif not _touch(left, right):
                self._rows[-1].code += " "
            self._put(right.text, right.span)
            depth += right.text in ("(", "[")
        if phrase.line.opens_block:
            self._block(phrase, indent or 0)

    def _block(self, phrase: Phrase, indent: int) -> None:
        if phrase.words[-1].span in self._on_one_line:
            for position, inner in enumerate(phrase.body):
                self._rows[-1].code += "; " if position else " "
                self.write(inner, None)
            self._put(" }", self._closers.popleft())
            return
        self._after_opening = True
        width = max((len(inner.heading) for inner in phrase.body), default=0) * (phrase.heading in _TABULAR)
        for inner in phrase.body:
            self.write(inner, indent + _INDENT, width)
        closer = self._closers.popleft()
        self._comments_before(closer.line, indent + _INDENT)
        self._rows.append(_Row(" " * indent))
        self._put("}", closer)

    def _put(self, text: str, span: Span) -> None:
        self._rows[-1].code += text
        self._reached, self._after_opening = span.line, False

    def _begin(self, line: int, indent: int) -> None:
        self._comments_before(line, indent)
        self._new_row(line, " " * indent)

    def _new_row(self, line: int, code: str) -> None:
        if line - 1 in self._blank and line > self._reached and not self._after_opening:
            self._rows.append(_Row(""))
        self._rows.append(_Row(code))
        self._after_opening = False

    def _comments_before(self, line: float, indent: int) -> None:
        may_trail = bool(self._rows)
        while self._comments and self._comments[0].line < line:
            comment = self._comments.popleft()
            if may_trail and comment.follows_code:
                self._rows[-1].comment = comment.text
            else:
                self._new_row(comment.line, " " * indent + comment.text)
            may_trail = False

    def finished(self) -> Iterator[str]:
        """Comments at the ends of consecutive lines are aligned."""
        self._comments_before(float("inf"), 0)
        for commented, run in groupby(self._rows, lambda row: bool(row.comment)):
            rows = list(run)
            width = (max(len(row.code) for row in rows) + _COMMENT_GAP) * commented
            yield from (row.code.ljust(width) + row.comment for row in rows)


def _one_line_blocks(lexemes: Iterable[Lexeme]) -> Iterator[Span]:
    """Each `{` that is closed on its own line."""
    opened: list[Span] = []
    for lexeme in lexemes:
        if lexeme.text == "{":
            opened.append(lexeme.span)
        elif lexeme.text == "}" and (opener := opened.pop()).line == lexeme.span.line:
            yield opener
