"""Delimited text to records that remember where they stand in the file."""

from __future__ import annotations

import csv
import io
import os
import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import accumulate, islice

from udsr_dsl.data.contents import check_size, too_large
from udsr_dsl.errors import DataError, Diagnostic, Span
from udsr_dsl.language.limits import MAX_FILE_BYTES, MAX_LINE

SPACES, GAPS = " ", "  "
BLOCK = 1 << 18  # characters
_NEWLINE = re.compile(r"\r\n|\r|\n")
_QUOTED = r'"[^"]*(?:""[^"]*)*"'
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

    def span(self, index: int | None = None) -> Span:
        """The place of a cell, or with no index the row's first line."""
        start, end = (0, len(self.text)) if index is None else self._extents()[index]
        before = _NEWLINE.split(self.text[:start])
        text = _NEWLINE.split(self.text)[len(before) - 1]
        column = len(before[-1]) + 1
        stop = min(column + end - start, len(text) + 1)
        return Span(self.file, self.line + len(before) - 1, column, stop, text)

    def _extents(self) -> list[tuple[int, int]]:
        if self.separator in _WORDS:
            return [word.span() for word in _words(self.text, self.separator)]
        cell = re.compile(rf"[{self.separator}](?: *{_QUOTED})?[^{self.separator}\r\n]*")
        extents = []
        for match in cell.finditer(self.separator + self.text):
            start, written = match.start(), match[0][1:]
            if written.strip():
                start += len(written) - len(written.lstrip())
            extents.append((start, start + len(written.strip())))
        return extents


def _words(line: str, separator: str) -> Iterator[re.Match[str]]:
    """Without the sign that makes a header a comment, or a remark after the last cell."""
    if sign := _COMMENT.match(line):
        # numpy.savetxt writes a header such as "x, y" as it is given, above cells that spaces divide.
        spaced = _LISTING.sub(lambda match: match[1] or " ", line) if separator == SPACES else line
        return _WORDS[separator].finditer(spaced, sign.end())
    return _WORDS[separator].finditer(_REMARK.sub(r"\1", line) if "#" in line else line)


class Text:
    """A file in blocks of whole lines, which count from 1. `end` is the number after the last."""

    def __init__(self, path: str) -> None:
        self.name = path
        self._blocks = list(_blocks(path))
        self.starts = list(accumulate(map(_count_lines, self._blocks), initial=1))
        self.end = self.starts[-1]
        check_size(path, self.end - 2, 1)

    def block(self, line: int) -> str:
        """The text from a line to the end of its block."""
        index = bisect_right(self.starts, line) - 1
        text, skipped = self._blocks[index], line - self.starts[index]
        return text[sum(map(len, islice(_lines(text), skipped))) :] if skipped else text

    def block_end(self, line: int) -> int:
        return self.starts[bisect_right(self.starts, line)] if line < self.end else self.end

    def lines(self, first: int) -> Iterator[str]:
        while first < self.end:
            yield from _lines(self.block(first))
            first = self.block_end(first)


def _lines(text: str) -> Iterator[str]:
    return io.StringIO(text, newline="")


def _count_lines(text: str) -> int:
    returns = text.count("\r") - text.count("\r\n") if "\r" in text else 0
    return text.count("\n") + returns + (text[-1] not in "\r\n")


def _blocks(path: str) -> Iterator[str]:
    size = 0
    with open(path, encoding="utf-8-sig", newline="") as file:
        while max(size, os.fstat(file.fileno()).st_size) <= MAX_FILE_BYTES:
            if not (text := file.read(BLOCK)):
                return
            if len(rest := file.readline(MAX_LINE)) == MAX_LINE:
                raise too_large(f"{path} has a line of more than {MAX_LINE:,} characters")
            size += len(text) + len(rest)
            yield text + rest
    raise too_large(f"{path} has more than {MAX_FILE_BYTES:,} bytes")


def read_records(
    lines: Iterable[str], name: str, separator: str, line: int = 1, strict: bool = True
) -> Iterator[Record]:
    """The rows from `line` on, less those that hold nothing.

    Unless the reader is `strict`, a quote left open swallows the rows below it.
    """
    taken: list[str] = []
    reader: Iterator[list[str]]
    if separator in _WORDS:
        reader = (_unquoted(_words(text, separator)) for text in _tap(lines, taken, None))
    else:
        padding = re.compile(rf'" +(?=[{separator}\r\n]|$)')
        tapped = _tap(lines, taken, padding)
        reader = csv.reader(tapped, delimiter=separator, skipinitialspace=True, strict=strict)
    try:
        for cells in reader:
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


def _tap(lines: Iterable[str], taken: list[str], padding: re.Pattern[str] | None) -> Iterator[str]:
    """Copy each line to `taken`, and drop the spaces after closing quotes, which a strict reader rejects."""
    for line in lines:
        taken.append(line)
        yield padding.sub('"', line) if padding and '" ' in line else line
