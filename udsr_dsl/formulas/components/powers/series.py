"""A form that is a law's first few terms in a small quantity, and the closed forms that begin alike."""

from __future__ import annotations

import itertools
from collections.abc import Collection, Iterator

import numpy as np

from udsr_dsl.formulas.components.powers import shapes, tuning
from udsr_dsl.formulas.components.powers.form import SUM, Node, Powers, factor, is_round, outline, term, times


def summed(
    form: Node, kinds: Collection[int], tried: set[object], rng: np.random.Generator
) -> Iterator[Node]:
    """The leading terms times each function of a small ratio between terms. It adds to `tried`."""
    terms = [one for part in form.children for one in _multiplied_out(part)]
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


def _multiplied_out(part: Node) -> list[Node]:
    for i, inner in enumerate(part.children):
        if inner.kind == SUM and inner.number == 1:
            rest = part._replace(children=part.children[:i] + part.children[i + 1 :])
            return [one for child in inner.children for one in _multiplied_out(times(rest, child))]
    return [part]


def _small_ratios(terms: list[Node]) -> dict[Powers, float]:
    """Each with its usual size, the largest first."""
    found = [
        (abs(one.number / other.number), law)
        for one, other in itertools.permutations(terms, 2)
        if abs(one.number) < tuning.SMALL_RATIO * abs(other.number) and (law := _ratio(one, other))
    ]
    return {law: size for size, law in sorted(found, reverse=True) if all(map(is_round, law))}


def _ratio(one: Node, other: Node) -> Powers | None:
    """None unless the terms differ by a power law alone."""
    law = tuple(a - b for a, b in zip(one.powers, other.powers, strict=True))
    alike = sorted(map(outline, one.children)) == sorted(map(outline, other.children))
    return law if alike and any(law) else None


def _is_higher(one: Node, other: Node, law: Powers) -> bool:
    return _ratio(one, other) in [tuple(order * power for power in law) for order in (1, 2)]
