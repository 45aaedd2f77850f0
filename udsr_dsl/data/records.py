"""Delimited text to records that remember where they stand in the file."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import TextIO

from udsr_dsl.errors import DataError, Diagnostic, Span

_SEPARATORS = {",": "commas", ";": "semicolons", "\t": "tabs"}
_HEAD_SIZE = 1 << 16
_NEWLINE = re.compile(r"\r\n|\r|\n")
_QUOTED = r'"[^"]*(?:""[^"]*)*"'


@dataclass(slots=True)
class Record:
    """One row. Its `text` starts on `line`, and covers more lines if a quoted cell does."""

    file: str
    separator: str
    line: int
    text: str
    cells: list[str]

    def span(self, index: int | None = None) -> Span:
        """The place of a cell, or with no index the row's first line."""
        start, end = 0, len(self.text)
        if index is not None:
            cell = re.compile(rf"{self.separator}(?: *{_QUOTED})?[^{self.separator}\r\n]*")
            match = list(cell.finditer(self.separator + self.text))[index]
            start, written = match.start(), match[0][1:]
            if written.strip():
                start += len(written) - len(written.lstrip())
            end = start + len(written.strip())
        before = _NEWLINE.split(self.text[:start])
        text = _NEWLINE.split(self.text)[len(before) - 1]
        column = len(before[-1]) + 1
        stop = min(column + end - start, len(text) + 1)
        return Span(self.file, self.line + len(before) - 1, column, stop, text)


def read_records(file: TextIO, name: str) -> Iterator[Record]:
    """The rows of a file opened with `newline=""`, less those that hold nothing."""
    head = file.readlines(_HEAD_SIZE)
    if any("\0" in line for line in head):
        raise not_utf8(name)
    separator = _separator(head, name)
    taken: list[str] = []
    line = 1
    # Strict, or a quote left open would swallow the rows below it.
    reader = csv.reader(
        _tap(chain(head, file), taken, separator), delimiter=separator, skipinitialspace=True, strict=True
    )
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


def not_utf8(name: str) -> DataError:
    hint = 'save it as UTF-8 ("CSV UTF-8" in a spreadsheet)'
    return DataError(Diagnostic("not-utf8", f"{name} is not UTF-8 text", hint=hint))


def _tap(lines: Iterable[str], taken: list[str], separator: str) -> Iterator[str]:
    """Copy each line to `taken`, and drop the spaces after closing quotes, which a strict reader rejects."""
    padding = re.compile(rf'" +(?=[{separator}\r\n]|$)')
    for line in lines:
        taken.append(line)
        yield padding.sub('"', line) if '" ' in line else line


def _separator(head: list[str], name: str) -> str:
    """The separator of the first line that has any. If that has several, the one the next line shares."""
    text = re.sub(rf"(?<![^,;\s]){_QUOTED}", "_", "".join(head))
    # A tab beside another separator is padding.
    lines = [re.sub(r"\t?([,;])\t?", r"\1", line) for line in _NEWLINE.split(text) if line.strip(",; \t")]
    used = [marks for line in lines if (marks := [mark for mark in _SEPARATORS if mark in line])]
    if not used:
        return ","
    candidates = used[0]
    if len(candidates) > 1 and len(used) > 1:
        candidates = [mark for mark in candidates if mark in used[1]] or used[1]
    if len(candidates) > 1:
        number, line = next((number, line) for number, line in enumerate(head, 1) if line.strip())
        message = f"cannot tell whether {' or '.join(_SEPARATORS[mark] for mark in candidates)} divide cells"
        hint = "put quotes around each header that holds one of these marks"
        raise DataError(Diagnostic("separator", message, Record(name, ",", number, line, []).span(), hint))
    return candidates[0]
