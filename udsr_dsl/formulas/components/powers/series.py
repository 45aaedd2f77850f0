"""A form that is a law's first few terms in a small quantity, and the closed forms that begin alike."""

from __future__ import annotations

import itertools
from collections.abc import Collection, Iterator

import numpy as np

from udsr_dsl.formulas.components.powers import shapes, tuning
from udsr_dsl.formulas.components.powers.form import (
    EXP,
    SUM,
    Node,
    Powers,
    factor,
    is_round,
    outline,
    term,
    times,
)


def summed(
    form: Node, kinds: Collection[int], tried: set[object], rng: np.random.Generator
) -> Iterator[Node]:
    """The leading terms times each function of a small ratio between terms. It adds to `tried`."""
    terms = [one for part in form.children for one in _expanded(part)][: tuning.SERIES_TERMS]
    for law, size in itertools.islice(_small_ratios(terms).items(), tuning.SMALL_RATIOS):
        leading = [one for one in terms if not any(_is_higher(one, other, law) for other in terms)]
        if (key := (law, frozenset(map(outline, leading)))) in tried:
            continue
        tried.add(key)
        whole = term(1.0, (0.0,) * len(law), factor(SUM, 1.0, *leading))
        for root in (1, 2):  # an even function's series has only the square of its argument
            piece = term(1.0, tuple(power / root for power in law))
            if all(map(is_round, piece.powers)):
                small = shapes.Proposal(piece, np.ones(1), size ** (1 / root), True, rng)
                for new, shift in itertools.product(shapes.every_factor(small, kinds), (0.0, 1.0, -1.0)):
                    yield form._replace(children=(times(times(whole, piece, shift), new),))


def _expanded(part: Node) -> list[Node]:
    """Multiplied out, with each factor that is near 1 to first order, and with exponents rounded."""
    for i, inner in enumerate(part.children):
        if terms := _first_order(inner):
            rest = part._replace(children=part.children[:i] + part.children[i + 1 :])
            return [one for child in terms for one in _expanded(times(rest, child))]
    return [part._replace(powers=tuple(round(2 * power) / 2 for power in part.powers))]


def _first_order(inner: Node) -> list[Node]:
    """The terms of a factor, or none if it is neither a plain sum nor near 1."""
    terms, one = list(inner.children), term(1.0, (0.0,) * len(inner.children[0].powers))
    if inner.kind == SUM and inner.number == 1:
        return terms
    small = terms if inner.kind == EXP else terms[1:] if inner.kind == SUM and terms[0] == one else []
    if not small or any(abs(part.number) >= tuning.SMALL_RATIO for part in small):
        return []
    return [one, *(part._replace(number=part.number * inner.number) for part in small)]


def _small_ratios(terms: list[Node]) -> dict[Powers, float]:
    """Each with its usual size, the largest first."""
    found = [
        (abs(one.number / other.number), law)
        for one, other in itertools.permutations(terms, 2)
        if abs(one.number) < tuning.SMALL_RATIO * abs(other.number) and (law := _ratio(one, other))
    ]
    return {law: size for size, law in sorted(found, reverse=True)}


def _ratio(one: Node, other: Node) -> Powers | None:
    """None unless the terms differ by a power law alone."""
    law = tuple(a - b for a, b in zip(one.powers, other.powers, strict=True))
    alike = sorted(map(outline, one.children)) == sorted(map(outline, other.children))
    return law if alike and any(law) else None


def _is_higher(one: Node, other: Node, law: Powers) -> bool:
    return _ratio(one, other) in [tuple(order * power for power in law) for order in (1, 2)]
