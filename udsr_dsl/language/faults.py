"""Gathering the faults of a spec, so that one run reports several."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from udsr_dsl.errors import Diagnostic, Span, SpecError, closest
from udsr_dsl.language.limits import MAX_FAULTS

_LISTED = 30  # items in a hint, which then counts the rest

_Item = TypeVar("_Item")
_Outcome = TypeVar("_Outcome")


class AlreadyReported(SpecError):
    """Abandons a check that depends on something whose own fault has been gathered."""


class Faults:
    def __init__(self) -> None:
        self._found: dict[tuple[Span | None, str], Diagnostic] = {}

    def add(self, error: SpecError) -> None:
        for found in error.diagnostics:
            self._found.setdefault((found.span, found.message), found)
        if len(self._found) >= MAX_FAULTS:
            self.raise_any()

    @contextmanager
    def gathering(self) -> Iterator[None]:
        """A SpecError ends the block, and the work goes on after it."""
        try:
            yield
        except SpecError as error:
            self.add(error)

    def each(self, step: Callable[[_Item], _Outcome], items: Iterable[_Item]) -> list[_Outcome]:
        """`map`, less the items that had a fault."""
        outcomes = []
        for item in items:
            with self.gathering():
                outcomes.append(step(item))
        return outcomes

    def raise_any(self) -> None:
        """Raise what was gathered, each file's faults in the order of its lines."""
        if not self._found:
            return
        files = [found.span.file for found in self._found.values() if found.span]

        def place(found: Diagnostic) -> tuple[int, ...]:
            return (files.index(found.span.file), found.span.line, found.span.column) if found.span else ()

        raise SpecError(*sorted(self._found.values(), key=place)[:MAX_FAULTS]) from None


def each(step: Callable[[_Item], _Outcome], items: Iterable[_Item]) -> list[_Outcome]:
    """`map`, except that it fails with the faults of all the items and not only of the first."""
    outcomes: list[_Outcome] = []
    found: list[Diagnostic] = []
    failed = False
    for item in items:
        try:
            outcomes.append(step(item))
        except SpecError as error:
            failed = True
            found += error.diagnostics
        if len(found) >= MAX_FAULTS:
            break
    if failed:
        raise SpecError(*found)
    return outcomes


def listing(items: Iterable[str], separator: str = ", ") -> str:
    shown = list(items)
    if len(shown) > _LISTED:
        shown[_LISTED:] = [f"and {len(shown) - _LISTED:,} more"]
    return separator.join(shown) or "none"


def suggest(word: str, known: Iterable[str], advice: str) -> str:
    """A hint: the likely spelling of `word` if there is one, then `advice`."""
    match = closest(word, known)
    return f"did you mean `{match}`? {advice[0].upper()}{advice[1:]}" if match else advice
