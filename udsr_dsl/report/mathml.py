"""Typeset mathematics as MathML Core, which browsers show without scripts."""

from __future__ import annotations

from collections.abc import Sequence
from html import escape

from udsr_dsl.exports import boxes as b
from udsr_dsl.exports.names import Name


def mathml(terms: Sequence[b.Box]) -> str:
    """Browsers break no line inside a `math` element, so each term has its own."""
    contents = (
        _row(term.items, i > 0) if isinstance(term, b.Row) else _box(term) for i, term in enumerate(terms)
    )
    return "<wbr>".join(f'<math displaystyle="true">{content}</math>' for content in contents)


def _row(items: Sequence[b.Box], continues: bool = False) -> str:
    """A sign that starts a row is a prefix, unless the row `continues` a sum."""
    parts = []
    for i, item in enumerate(items):
        if isinstance(item, b.Row):
            parts.append(_row(item.items, i > 0 and item.items[0] in (b.PLUS, b.MINUS)))
        elif item in (b.PLUS, b.MINUS) and continues and not i:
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
        case b.Function(name):
            return f"<mi>{name}</mi>"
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
