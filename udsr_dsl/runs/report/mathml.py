"""Typeset mathematics as MathML Core, which browsers show without scripts."""

from __future__ import annotations

from collections.abc import Sequence
from html import escape

from udsr_dsl.family import boxes as b
from udsr_dsl.family.symbols import Name

# In the characters of `boxes.width`: a term that stays in one piece, and a factor that is never left alone.
_WIDEST, _SLIGHT = 24, 8


def mathml(terms: Sequence[b.Box]) -> str:
    """No line breaks inside a `math` element, so each term, or factor of a wide one, has its own."""
    pieces = [piece for term in terms for piece in _pieces(term)]
    rows = (_row(piece, continues=i > 0) for i, piece in enumerate(pieces))
    return "<wbr>".join(f'<math displaystyle="true">{row}</math>' for row in rows)


def _pieces(term: b.Box) -> list[list[b.Box]]:
    items = list(term.items) if isinstance(term, b.Row) else [term]
    if items[0] in (b.PLUS, b.MINUS) and isinstance(items[-1], b.Row):
        items[-1:] = items[-1].items
    pieces: list[list[b.Box]] = [[]]
    for item in items:
        if item in (b.BESIDE, b.DOT) and b.width(term) > _WIDEST and sum(map(b.width, pieces[-1])) > _SLIGHT:
            pieces.append([b.DOT])  # without a sign, a factor on the next line would seem a denominator
        else:
            pieces[-1].append(item)
    return pieces


def _row(items: Sequence[b.Box], continues: bool = False) -> str:
    """A sign that starts a row is a prefix, unless the row `continues` another."""
    parts = []
    for i, item in enumerate(items):
        if isinstance(item, b.Row):
            parts.append(_row(item.items, i > 0 and item.items[0] in (b.PLUS, b.MINUS)))
        elif item in (b.PLUS, b.MINUS, b.DOT) and continues and not i:
            parts.append(_box(item).replace("<mo>", '<mo form="infix">'))
        else:
            parts.append(_box(item))
    return f"<mrow>{''.join(parts)}</mrow>"


def _box(box: b.Box) -> str:
    match box:
        case Name(letters, ""):
            return f"<mn>{letters}</mn>" if letters.isdecimal() else f"<mi>{escape(letters)}</mi>"
        case Name(letters, subscript):
            return f"<msub>{_box(Name(letters))}{_box(Name(subscript))}</msub>"
        case b.Digits(text):
            return f"<mn>{text}</mn>"
        case b.Sign(text) if box in (b.BESIDE, b.SLASH):
            return f'<mo lspace="0" rspace="{"0.17em" if box == b.BESIDE else 0}">{text}</mo>'
        case b.Sign(text):
            return f"<mo>{text}</mo>"
        case b.Function(name, subscript):
            return _box(Name(name, subscript))
        case b.Row(items):
            return _row(items)
        case b.Fraction(above, below):
            return f"<mfrac>{_box(above)}{_box(below)}</mfrac>"
        case b.Power(base, exponent):
            return f"<msup>{_box(base)}{_box(exponent)}</msup>"
        case b.Root(inner, cubic):
            return f"<mroot>{_box(inner)}<mn>3</mn></mroot>" if cubic else f"<msqrt>{_box(inner)}</msqrt>"
        case b.Fence(inner, ends):
            left, right = (f'<mo stretchy="{str(b.is_tall(inner)).lower()}">{end}</mo>' for end in ends)
            return f"<mrow>{left}{_box(inner)}{right}</mrow>"
    return '<mi mathvariant="normal">e</mi>'
