"""Faults as data: where each one is, what is wrong, and a way out."""

from __future__ import annotations

import difflib
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass

_SHOWN_WIDTH = 160


@dataclass(frozen=True)
class Span:
    """A stretch of one line of a file. Lines and columns count from 1; `end` is exclusive."""

    file: str
    line: int
    column: int
    end: int
    line_text: str

    @property
    def text(self) -> str:
        return self.line_text[self.column - 1 : self.end - 1]

    def __str__(self) -> str:
        return f"{self.file}:{self.line}:{self.column}"

    def underlined(self) -> str:
        """The line, cut to a readable width, with carets beneath the stretch."""
        start = max(0, self.column - 1 - _SHOWN_WIDTH // 2) if len(self.line_text) > _SHOWN_WIDTH else 0
        line = "".join(c if c.isprintable() else " " for c in self.line_text[start : start + _SHOWN_WIDTH])
        before, marked = line[: self.column - 1 - start], line[self.column - 1 - start : self.end - 1 - start]
        return f"  {line}\n  {' ' * _width(before)}{'^' * max(1, _width(marked))}"


def _width(text: str) -> int:
    wide = sum(unicodedata.east_asian_width(c) in "WF" for c in text)
    return len(text) + wide - sum(unicodedata.combining(c) > 0 for c in text)


@dataclass(frozen=True)
class Diagnostic:
    """One fault. `related` holds the other places that take part in it, each with a label."""

    code: str
    message: str
    span: Span | None = None
    hint: str = ""
    related: tuple[tuple[str, Span], ...] = ()

    def __str__(self) -> str:
        place = f"{self.span}: " if self.span else ""
        lines = [f"{place}error: {self.message}"]
        if self.span:
            lines.append(self.span.underlined())
        for label, span in self.related:
            lines += [f"{span}: {label}", span.underlined()]
        if self.hint:
            lines.append(f"  hint: {self.hint}")
        return "\n".join(lines)


class UdsrError(ValueError):
    """The root of every error that udsr raises on purpose. It holds one or more diagnostics."""

    def __init__(self, *diagnostics: Diagnostic) -> None:
        super().__init__(*diagnostics)
        self.diagnostics = diagnostics

    def __str__(self) -> str:
        return "\n\n".join(map(str, self.diagnostics))


class SpecError(UdsrError):
    """The spec, or an option of the run, is faulty."""


class DataError(UdsrError):
    """The data cannot be read, or do not suit the spec."""


class SearchError(UdsrError):
    """The search ended without any formula."""


def fault(
    code: str, message: str, span: Span | None = None, hint: str = "", *related: tuple[str, Span]
) -> SpecError:
    return SpecError(Diagnostic(code, message, span, hint, related))


def closest(word: str, known: Iterable[str]) -> str | None:
    """The known word that `word` most likely misspells."""
    by_lower = {name.lower(): name for name in sorted(known)}
    matches = difflib.get_close_matches(word.lower(), by_lower, n=1, cutoff=0.65)
    return by_lower[matches[0]] if matches else None
