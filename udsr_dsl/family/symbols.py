"""Symbols as a reader expects them: Greek letters by name or by sight, and subscripts."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass

_SMALL = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau upsilon phi"
)
_CAPITAL = "Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega"
# The letters that LaTeX has a command for.
GREEK = dict(
    zip(f"{_SMALL} chi psi omega {_CAPITAL}".split(), "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΥΦΨΩ", strict=True)
)
GREEK_NAMES = {letter: name for name, letter in GREEK.items()}
_LONGEST_SUBSCRIPT = 12  # a longer ending is a phrase, which reads better on the line


@dataclass(frozen=True)
class Name:
    """A single letter is set in italics, and a word upright."""

    letters: str
    subscript: str = ""


def in_ascii(symbol: str) -> str:
    return "".join(c if c.isascii() else GREEK_NAMES.get(c, f"u{ord(c):04x}") for c in symbol)


def typeset_names(symbols: Iterable[str]) -> dict[str, Name]:
    """Of two symbols that would look alike, such as `x1` and `x_1`, the longer keeps its spelling."""
    names: dict[str, Name] = {}
    for symbol in sorted(set(symbols), key=lambda symbol: (len(symbol), symbol)):
        name = _typeset(symbol)
        names[symbol] = Name(symbol) if name in names.values() else name
    return names


def _typeset(symbol: str) -> Name:
    """A trailing underscore only keeps a name such as `lambda` apart from a keyword."""
    head, *rest = symbol.removesuffix("_").split("_")
    if not head or not all(rest):
        return Name(symbol)
    if numbered := re.fullmatch(r"(\D+)(\d+)", head):
        head, rest = numbered[1], [numbered[2], *rest]
    head, subscript = GREEK.get(head, head), ",".join(GREEK.get(part, part) for part in rest)
    is_phrase = len(subscript) > (1 if len(head) > 1 else _LONGEST_SUBSCRIPT) and not subscript.isdecimal()
    return Name(symbol) if is_phrase else Name(head, subscript)
