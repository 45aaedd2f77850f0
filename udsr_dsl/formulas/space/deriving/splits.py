"""The ways to share a form between a production's operands, the likeliest first.

The `plain` ways undo an operator that the form itself suggests. An `exact` form must keep its coefficient.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import TypeVar

from udsr_dsl.formulas.space.deriving import forms as f, slots as s
from udsr_dsl.formulas.space.deriving.forms import ZERO, Form
from udsr_dsl.formulas.space.deriving.slots import Slot, Way

SIGNS = {"+": (1, 1), "-": (1, -1), "*": (1, 1), "/": (1, -1)}  # of each operand, or of its exponent
_ALL_SUBSETS = 5  # up to so many terms or factors are shared out in every way

_Item = TypeVar("_Item")


def _roots(form: Form) -> set[f.Atom]:
    """The atoms that may be negative, and would then leave it undefined."""
    return {atom for product, _ in form for atom, e in product if e % 1 and not atom.positive}


def parts_of(form: Form) -> Iterator[Form]:
    """What stands inside it, at any depth. A bracket's terms come as multiples of each of the others."""
    for product, _ in form:
        for atom, e in product:
            if atom.name == "exp":
                yield from (f.scaled(atom.inside, x) for x in (e, -e, 1))
            else:
                yield from (atom.inside or f.term(1.0, [(atom, 1.0)]), f.number(e))
            for (_, lead), one in itertools.product(atom.inside, repeat=2):
                yield f.scaled((one,), 1 / lead)
            yield from parts_of(atom.inside)
    yield f.number(f.factored(form)[0])


def known(slot: Slot) -> list[Form]:
    """All of its values if they are few, or else its literals if it has no CONST to stand for them."""
    if slot.values is not None or any(way.operator == s.CONST for way in slot.ways):
        return slot.values or []
    return [way.value for way in slot.ways if way.operator == s.FIXED and not f.varying(way.value)]


def _shares(
    items: Sequence[_Item],
    needs: Sequence[tuple[frozenset[str], ...]],
    way: Way,
    groups: Sequence[Sequence[bool]],
) -> Iterator[tuple[tuple[_Item, ...], tuple[_Item, ...]]]:
    """Ways to share items between two operands that can write them. The `groups` go to the left first."""
    fits = [[own[i] <= way.operands[i].offers for i in (0, 1)] for own in needs]
    if not all(map(any, fits)):
        return
    either = [k for k, fit in enumerate(fits) if all(fit)]
    sizes = range(len(either) + 1)
    sizes_tried = [n for n in (*sizes[1:], 0) if len(either) <= _ALL_SUBSETS or min(n, len(either) - n) < 2]
    subsets = itertools.chain(
        (tuple(k for k in either if group[k]) for group in groups),
        (subset for n in sizes_tried for subset in itertools.combinations(either, n)),
    )
    seen = set()
    for subset in subsets:
        if subset not in seen:
            seen.add(subset)
            left = [k in subset or not fit[1] for k, fit in enumerate(fits)]
            yield (
                tuple(itertools.compress(items, left)),
                tuple(itertools.compress(items, [not x for x in left])),
            )


def addends(way: Way, form: Form, exact: bool, plain: bool) -> Iterator[tuple[int, Form]]:
    """Which operand to derive first, and its part of the sum."""
    needs = [(f.needs((one,)),) * 2 for one in form]
    groups = [[c > 0 for _, c in form]] if way.operator == "-" else []
    if plain:
        for parts in _shares(form, needs, way, groups):
            for i in ((0, 1) if f.varying(parts[0]) else (1, 0)) if all(parts) else ():
                yield i, parts[i]
        return
    yield from ((i, part) for part in dict.fromkeys([ZERO, form]) for i in (1, 0))
    for i, sign in enumerate(SIGNS[way.operator]):
        yield from ((i, f.scaled(value, sign)) for value in way.operands[i].values or () if f.varying(value))
    if len(form) == 1 and exact and form[0][1] % 1 == 0 and abs(form[0][1]) > 1:
        yield 0, ((form[0][0], math.copysign(1, form[0][1])),)


def multipliers(way: Way, form: Form, exact: bool, plain: bool) -> Iterator[tuple[int, Form]]:
    """Which operand to derive first, and what it is up to a factor."""
    (c, product), sign = f.factored(form), SIGNS[way.operator][1]
    suggested = len(form) == 1 and (sign > 0 or any(e < 0 and atom.name != "exp" for atom, e in product))
    weighted = exact and not f.close(c, 1) and bool(product)
    if plain and suggested and weighted and sign > 0:
        yield 1, f.term(1.0, product)
    if suggested or not plain:
        needs = [tuple(f.needs(((((atom, e * x),), 1.0),)) for x in (1, sign)) for atom, e in product]
        upper = [e > 0 or atom.name == "exp" for atom, e in product]
        groups = [upper] if sign < 0 else [[atom.name != "exp" for atom, _ in product]]
        for left, right in _shares(product, needs, way, groups):
            if plain == (suggested and bool(right) and (bool(left) or sign < 0)):
                yield 1, f.term(1.0, f.raised(right, sign))
                if exact:
                    yield 0, f.term(1.0, left)
    if not plain:
        values = [(i, x) for i in (0, 1) for x in known(way.operands[i]) if x and _roots(x) <= _roots(form)]
        yield from sorted(values, key=lambda pair: f.size(f.times(form, pair[1], -(sign ** pair[0]))))
    elif not (suggested and len(product) == 1 and product[0][1] % 1 == 0):
        return
    for atom, e in product:  # x^n is x times the rest
        if abs(e) > 1 and atom.name != "exp":
            yield from ((i, f.term(1.0, [(atom, math.copysign(1, e) * sign**i)])) for i in (0, 1))
