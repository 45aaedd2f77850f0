"""Typeset mathematics, apart from whether LaTeX or MathML spells it."""

from __future__ import annotations

from dataclasses import dataclass

from udsr_dsl.family.symbols import Name


@dataclass(frozen=True)
class Digits:
    text: str


@dataclass(frozen=True)
class Sign:
    """One of `= + − ± ⋅ × / ,`, or `BESIDE`."""

    text: str


@dataclass(frozen=True)
class Function:
    """A word is set upright, and a single letter as a symbol is."""

    name: str
    subscript: str = ""


@dataclass(frozen=True)
class Row:
    items: tuple[Box, ...]


@dataclass(frozen=True)
class Fraction:
    above: Box
    below: Box


@dataclass(frozen=True)
class Power:
    base: Box
    exponent: Box


@dataclass(frozen=True)
class Root:
    inner: Box
    cubic: bool


@dataclass(frozen=True)
class Fence:
    """`ends` is `()` or `||`."""

    inner: Box
    ends: str = "()"


@dataclass(frozen=True)
class Euler:
    """The upright e."""


Box = Name | Digits | Sign | Function | Row | Fraction | Power | Root | Fence | Euler

EQUALS, PLUS, MINUS, PLUS_MINUS, DOT, TIMES, SLASH, COMMA = map(Sign, "=+−±⋅×/,")
BESIDE = Sign("\N{INVISIBLE TIMES}")


def row(*items: Box) -> Box:
    return items[0] if len(items) == 1 else Row(items)


def is_tall(box: Box) -> bool:
    """Whether brackets of the usual height would be too short."""
    match box:
        case Row(items):
            return any(map(is_tall, items))
        case Power(inner, _) | Root(inner, _) | Fence(inner, _):
            return is_tall(inner)
    return isinstance(box, Fraction)


def width(box: Box) -> float:
    """Roughly, in characters."""
    match box:
        case Row(items):
            return sum(map(width, items))
        case Fraction(above, below):
            return max(width(above), width(below)) + 1
        case Power(base, exponent):
            return width(base) + 0.7 * width(exponent)
        case Root(inner, _) | Fence(inner, _):
            return width(inner) + 2
        case Name(letters, subscript):
            return len(letters) + 0.7 * len(subscript)
        case Digits(text) | Function(text):
            return len(text)
    return 1 if box in (BESIDE, SLASH, COMMA, Euler()) else 2
