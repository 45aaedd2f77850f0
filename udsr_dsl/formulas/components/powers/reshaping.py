"""Changes to a form that add nothing: dropping a part, swapping a function, and regrouping terms."""

from __future__ import annotations

import itertools
import math
from collections.abc import Collection, Iterator, Sequence

from udsr_dsl.formulas.components.powers.form import (
    COS,
    EXP,
    LOG,
    SIN,
    SUM,
    TANH,
    TERM,
    Node,
    Path,
    at,
    factor,
    outline,
    places,
    power_of,
    raised,
    replaced,
    term,
    times,
    variables_of,
)
from udsr_dsl.formulas.components.powers.tuning import SLIGHT_POWER

_AT = {EXP: math.exp, LOG: math.log, SIN: math.sin, COS: math.cos, TANH: math.tanh, SUM: float}


def normalised(form: Node, signed: Sequence[bool]) -> Node | None:
    """The same function without idle parts, and with plain anchors. None if that overflows."""
    try:
        terms = _plain_terms(form, signed)
    except (ArithmeticError, ValueError):
        return None
    return form._replace(children=terms) if terms and all(map(_is_finite, terms)) else None


def _is_finite(node: Node) -> bool:
    return math.isfinite(node.number) and all(map(_is_finite, node.children))


def _plain_terms(node: Node, signed: Sequence[bool]) -> tuple[Node, ...]:
    """Terms that differ only in their coefficients are joined."""
    terms: dict[object, Node] = {}
    for i, part in enumerate([_plain_term(child, signed) for child in node.children]):
        key = i if part.children else part.powers
        terms[key] = part._replace(number=part.number + terms[key].number) if key in terms else part
    return tuple(part for part in terms.values() if part.number)


def _plain_term(node: Node, signed: Sequence[bool]) -> Node:
    plain, none = term(node.number, node.powers), (0.0,) * len(node.powers)
    for part in node.children:
        terms = _plain_terms(part, signed) if part.number else ()
        varying = tuple(t for t in terms if t.children or any(t.powers))
        level = sum(t.number for t in terms if t not in varying)
        if not varying or part.kind == EXP:
            size = math.pow(_AT[part.kind](level), part.number) if terms else 1.0
            older = [f for f in plain.children if f.kind == EXP]
            inside = (*(older[0].children if older else ()), *varying)
            others = [f for f in plain.children if f.kind != EXP]
            plain = term(
                plain.number * size, plain.powers, *others, *[factor(EXP, 1.0, *inside)] * bool(inside)
            )
        elif part.kind == SUM:
            terms = tuple(sorted(terms, key=lambda t: (len(t.children), any(t.powers))))
            whole = part.number % 1 == 0
            common = [
                (min([t.powers[j] for t in terms]) if whole else 0.0) if signed[j] else power
                for j, power in enumerate(terms[0].powers)
            ]
            lead = term(terms[0].number if whole else abs(terms[0].number), tuple(common))
            inside = tuple(times(t, lead, -1.0)._replace(number=t.number / lead.number) for t in terms)
            alone = len(inside) == 1 and (whole or inside[0] == term(1.0, none))
            rest = (
                inside[0] if alone else term(1.0, none, factor(SUM, 1.0, *inside)._replace(fresh=part.fresh))
            )
            plain = times(times(plain, lead, part.number), rest, part.number)
        else:
            plain = plain._replace(children=(*plain.children, part._replace(children=terms)))
    return plain


def smaller(form: Node) -> Iterator[Node]:
    for path, node in places(form):
        if not path:
            continue
        above = at(form, path[:-1])
        if node.kind != TERM or len(above.children) > 1:
            yield replaced(form, path)
        if node.kind == TERM:
            yield from _merged_factors(form, path, node)
        elif node.kind == SUM and node.number == 1:
            rest = at(replaced(form, path), path[:-1])
            yield replaced(form, path[:-1], *(times(rest, part) for part in node.children))
        elif node.kind in (SIN, TANH):
            yield replaced(form, path, node._replace(kind=SUM))
    for path, node in places(form):
        if node.kind != TERM:
            yield from _gathered(form, path, node)
            yield from (replaced(form, path, one) for one in _logistic(node))


def without_a_variable(form: Node) -> Iterator[Node]:
    """Several terms in one variable alone go together, since they may stand for one shape."""
    for j in sorted(variables_of(form)):
        rest = tuple(part for part in form.children if variables_of(part) != {j})
        if 0 < len(rest) < len(form.children) - 1:
            yield form._replace(children=rest)


def _merged_factors(form: Node, path: Path, node: Node) -> Iterator[Node]:
    """One factor takes over the exponent of another of its kind."""
    for (i, one), (k, other) in itertools.permutations(enumerate(node.children), 2):
        if one.kind == other.kind:
            joined = replaced(form, (*path, i), one._replace(number=one.number + other.number))
            yield replaced(joined, (*path, k))


def _gathered(form: Node, path: Path, node: Node) -> Iterator[Node]:
    """Two terms, or all, go into one bracket, with the factors that they share outside."""
    terms = node.children
    choices = [*itertools.combinations(range(len(terms)), 2), *[tuple(range(len(terms)))] * (len(terms) > 2)]
    for chosen in choices:
        common = set.intersection(*({*map(outline, terms[i].children)} for i in chosen))
        if common or (len(chosen) == len(terms) and (node.kind != SUM or not path)):
            first = terms[chosen[0]]
            inside = [
                terms[i]._replace(children=tuple(f for f in terms[i].children if outline(f) not in common))
                for i in chosen
            ]
            outside = [f for f in first.children if outline(f) in common]
            joined = term(1.0, (0.0,) * len(first.powers), *outside, factor(SUM, 1.0, *inside))
            rest = (part for i, part in enumerate(terms) if i not in chosen)
            yield replaced(form, path, node._replace(children=(joined, *rest)))


def hoisted(form: Node) -> Iterator[Node]:
    """One term's factor goes onto the whole sum, as a small correction can."""
    for path, node in places(form):
        for i, part in enumerate(node.children if node.kind != TERM and len(node.children) > 1 else ()):
            for k, moved in enumerate(part.children):
                rest = factor(SUM, 1.0, *replaced(node, (i, k)).children)
                whole = node._replace(children=(term(1.0, (0.0,) * len(part.powers), moved, rest),))
                yield replaced(form, path, whole) if path else whole


def swapped(form: Node, kinds: Collection[int]) -> Iterator[Node]:
    """A factor becomes another function of the same sum, or gets another exponent."""
    for path, node in places(form):
        if node.kind == TERM or not path:
            continue
        terms, one = node.children, term(1.0, (0.0,) * len(node.children[0].powers))
        options = []
        if node.kind == SUM and terms[0].number and not terms[0].children and not any(terms[0].powers):
            small = [t._replace(number=t.number / terms[0].number) for t in terms[1:]]
            options.append(raised(factor(EXP, 1.0, *small), node.number))
            options.append(factor(LOG, math.copysign(1, node.number), *terms))
            options += [*_half_angle(node), *_logarithm(node)]
        if node.kind == SUM:
            options += [factor(SUM, exponent, *terms) for exponent in (1.0, -1.0, 2.0, -2.0, 0.5, -0.5)]
        elif node.kind == EXP:
            for exponent in (1.0, -1.0, -0.5):
                shrunk = (t._replace(number=t.number / exponent) for t in terms)
                options.append(factor(SUM, exponent, one, *shrunk))
            for exponent, sign in itertools.product((1.0, -1.0), repeat=2):
                inside = one._replace(number=sign, children=(raised(node, exponent),))
                options.append(factor(SUM, exponent, one, inside))
        else:
            options += [factor(node.kind, exponent, *terms) for exponent in (1.0, -1.0, 2.0, -2.0)]
            options += [factor(kind, node.number, *terms) for kind in (SIN, COS, TANH) if node.kind != LOG]
            options += [*_shifted(node), *_saturating(node)]
            if node.kind == COS and len(terms) == 1:  # the same to second order
                square = times(one._replace(number=-1.0), terms[0], 2.0)
                options.append(factor(SUM, node.number / 2, one, square))
            if node.kind in (SIN, COS):  # a slow wave may stand for a fast one that has an offset
                wave = term(0.5, one.powers, factor(node.kind, 1.0, *terms))
                options.append(factor(SUM, node.number, one, wave))
        for option in options:
            if option != node and all(part.kind in (TERM, *kinds) for _, part in places(option)):
                yield replaced(form, path, option._replace(fresh=True))


def _half_angle(node: Node) -> Iterator[Node]:
    """1 - cos(u) and 1 + cos(u) are squares."""
    if len(node.children) == 2 and [f[:2] for f in node.children[1].children] == [(COS, 1.0)]:
        halves = [t._replace(number=t.number / 2) for t in node.children[1].children[0].children]
        kind = SIN if node.children[0].number * node.children[1].number < 0 else COS
        yield factor(kind, float(round(2 * node.number)), *halves)


def _saturating(node: Node) -> Iterator[Node]:
    """u/(1 + u) and 1 - exp(-u) begin and end as tanh(u) does."""
    if node.kind == TANH and len(node.children) == 1 and (inside := node.children[0]).number:
        one, size = term(1.0, (0.0,) * len(inside.powers)), abs(inside.number)
        yield factor(SUM, -node.number, one, times(one, inside._replace(number=size), -1.0))
        decay = factor(EXP, 1.0, inside._replace(number=-size))
        yield factor(SUM, node.number, one, term(-1.0, one.powers, decay))


def _logistic(node: Node) -> Iterator[Node]:
    """A sum with 1/(1 + exp(∓2u)) in place of 1 ± tanh(u), which cancels in its tail."""
    for (i, level), (k, step) in itertools.permutations(enumerate(node.children), 2):
        is_a_step = [f[:2] for f in step.children] == [(TANH, 1)]
        if is_a_step and not level.children and level.powers == step.powers:
            one, rate = term(1.0, (0.0,) * len(step.powers)), math.copysign(2, -level.number * step.number)
            rise = one._replace(children=(raised(step.children[0]._replace(kind=EXP), rate),))
            new = term(2 * level.number, level.powers, factor(SUM, -1.0, one, rise))
            yield node._replace(children=(new, *(t for n, t in enumerate(node.children) if n not in (i, k))))


def _logarithm(node: Node) -> Iterator[Node]:
    """1 - m^e, with a slight e, is a multiple of log(m)."""
    last = node.children[-1]
    slight = max(map(abs, last.powers))
    if len(node.children) > 1 and not last.children and 0 < slight < SLIGHT_POWER and last.number < 0:
        powers = tuple(round(2 * power / slight) / 2 for power in last.powers)
        yield factor(LOG, node.number, term(power_of(-last.number, min(1 / slight, 100)), powers))


def _shifted(node: Node) -> Iterator[Node]:
    """A wave without its phase, and one of twice the frequency."""
    if node.kind in (SIN, COS):
        moving = [t for t in node.children if t.children or any(t.powers)]
        doubled = [t._replace(number=2 * t.number) for t in moving]
        for kind, terms in itertools.product((SIN, COS), (moving, doubled) if moving else ()):
            yield factor(kind, node.number, *terms)
