"""Lines of text to records that remember where they stand in the file."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from udsr_dsl.errors import DataError, Diagnostic, Span

SPACES, GAPS = " ", "  "
_NEWLINE = re.compile(r"\r\n|\r|\n")
_QUOTED = r'"[^"]*(?:""[^"]*)*"'
_PADDED = re.compile(r'"[^\S\r\n]|\s"')
_WORDS = {
    # A unit stays with its name, as in `T (K)` and `v / m`.
    SPACES: re.compile(rf"{_QUOTED}|[^\s(\[]\S*(?: (?:\(.*?\)+|\[.*?\]|/ \S+)(?!\S))?|\S+"),
    # One space divides only numbers, so that `wind speed` is one cell.
    GAPS: re.compile(rf"{_QUOTED}|\S+(?: (?![-+]?\.?\d)\S+)*"),
}
# A spreadsheet's #N/A or #DIV/0!, in any language, is a cell.
_ERROR = r"#(?:[NIН]/[ABDTД]|NV|[^\sa-z#!,;|]+[!?])(?![^\s,;|])"
_COMMENT = re.compile(rf"\s*(?!{_ERROR})(?:#+|%+|//|```)")
_LISTING = re.compile(rf"({_QUOTED}|\(.*?\)|\[.*?\])|,")
_REMARK = re.compile(rf"({_QUOTED})|\s#\s.*")


@dataclass(slots=True)
class Record:
    """One row. Its `text` starts on `line`, and covers more lines if a quoted cell does."""

    file: str
    separator: str
    line: int
    text: str
    cells: list[str]

    @property
    def is_comment(self) -> bool:
        return _COMMENT.match(self.text) is not None

    @property
    def next_line(self) -> int:
        return self.line + len(_NEWLINE.split(self.text.rstrip("\r\n")))

    @property
    def width(self) -> int:
        """The number of cells up to the last that holds anything."""
        return next(len(self.cells) - i for i, cell in enumerate(reversed(self.cells)) if cell.strip())

    def span(self, index: int | None = None) -> Span:
        """The place of a cell, or with no index the row's first line."""
        start, end = (0, len(self.text)) if index is None else self._extent(index)
        before = _NEWLINE.split(self.text[:start])
        text = _NEWLINE.split(self.text)[len(before) - 1]
        column = len(before[-1]) + 1
        stop = min(column + end - start, len(text) + 1)
        return Span(self.file, self.line + len(before) - 1, column, stop, text)

    def _extent(self, index: int) -> tuple[int, int]:
        if self.separator in _WORDS:
            return list(_words(self.text, self.separator))[index].span()
        cell = re.compile(
            rf"[{self.separator}]((?:[^\S{self.separator}]*{_QUOTED})?[^{self.separator}\r\n]*)"
        )
        match = list(cell.finditer(self.separator + self.text))[index]
        start = match.start() + match[1].index(written := match[1].strip())
        return start, start + len(written)


def _words(line: str, separator: str) -> Iterator[re.Match[str]]:
    """Without the sign that makes a header a comment, or a remark after the last cell."""
    if sign := _COMMENT.match(line):
        # numpy.savetxt writes a header such as "x, y" as it is given, above cells that spaces divide.
        spaced = _LISTING.sub(lambda match: match[1] or " ", line) if separator == SPACES else line
        return _WORDS[separator].finditer(spaced, sign.end())
    return _WORDS[separator].finditer(_REMARK.sub(r"\1", line) if "#" in line else line)


def read_records(
    lines: Iterable[str], name: str, separator: str, line: int = 1, strict: bool = True
) -> Iterator[Record]:
    """The rows from `line` on, less empty ones. Unless `strict`, an open quote swallows the rows below it."""
    taken: list[str] = []

    def take(text: str) -> str:
        taken.append(text)
        return text

    rows: Iterator[list[str]]
    if separator in _WORDS:
        rows = (_unquoted(_words(text, separator)) for text in map(take, lines))
    else:
        # Around a whole quoted cell, or at either end of one that spans lines. `csv` allows none.
        space, start, end = rf"[^\S{separator}\r\n]", rf"(?<![^{separator}])", rf"(?![^{separator}\r\n])"
        padded = re.compile(rf'{start}{space}*({_QUOTED}){space}*{end}|{start}{space}+(")|("){space}+{end}')
        unpadded = (
            padded.sub(r"\1\2\3", text) if _PADDED.search(text) else text for text in map(take, lines)
        )
        rows = csv.reader(unpadded, delimiter=separator, skipinitialspace=True, strict=strict)
    try:
        for cells in rows:
            if any(map(str.strip, cells)):
                yield Record(name, separator, line, "".join(taken), cells)
            line += len(taken)
            taken.clear()
    except csv.Error as error:
        span = Record(name, separator, line, taken[0], []).span()
        message = f"this row has a stray or unclosed quote, or an overlong cell ({error})"
        hint = 'put quotes around the whole cell, and write a quote inside it as ""'
        raise DataError(Diagnostic("bad-quote", message, span, hint)) from None


def _unquoted(words: Iterable[re.Match[str]]) -> list[str]:
    cells = (word[0] for word in words)
    return [c[1:-1].replace('""', '"') if len(c) > 1 and c[0] == c[-1] == '"' else c for c in cells]
