"""Forms drawn at random, whole or as grafts.

Growth improves the forms that fit best so far, and a law's parts often fit poorly without each other, as one
decay of two does. A draw brings several parts at once.
"""

from __future__ import annotations

import random
from collections.abc import Collection, Sequence
from itertools import accumulate, product

import numpy as np

from udsr_dsl.formulas.components.powers import tuning
from udsr_dsl.formulas.components.powers.first_numbers import TO_DRAW
from udsr_dsl.formulas.components.powers.form import (
    SUM,
    TERM,
    Node,
    Powers,
    places,
    replaced,
    term,
    times,
    variables_of,
)
from udsr_dsl.formulas.components.powers.growth import Grower
from udsr_dsl.formulas.components.powers.reshaping import normalised
from udsr_dsl.formulas.components.powers.shapes import DRAWN_FACTORS, DRAWN_POWERS
from udsr_dsl.formulas.components.powers.variables import Variables


def drawn_forms(
    host: Node, grower: Grower, variables: Variables, kinds: Collection[int], rng: np.random.Generator
) -> list[Node]:
    """Whole forms in a host's power laws, or grafts onto it, perhaps in place of all its use of an input."""
    count, used = variables.count, sorted(variables_of(host))
    laws, lead = grower.laws_and_lead(host)
    factors = [node for path, node in places(host) if path and node.kind != TERM and count > 1]
    cores = [term(1.0, (0.0,) * count, node) for node in factors]
    is_whole = rng.random() < tuning.WHOLE / count**0.5
    if not is_whole and len(used) > 1 and rng.random() < tuning.ANEW:
        chosen = set(rng.choice(used, 1 + (rng.random() < tuning.TWO_ANEW), replace=False).tolist())
        if rest := normalised(_without(host, chosen), variables.are_signed):
            singles = np.eye(count)[sorted(chosen)]
            pairs = [singles[0] + sign * other for other in singles[1:] for sign in (1, -1)]
            host, laws = rest, [tuple(row.tolist()) for row in (*singles, *pairs)]
            cores = grower.plain_pieces(chosen)
    drawer = Drawer(laws, cores, variables.signed, kinds, rng)
    drawn = (drawer.form(lead) if is_whole else drawer.grafted(host) for _ in range(tuning.DRAWN))
    return list(dict.fromkeys(drawn))


def _without(node: Node, chosen: Collection[int]) -> Node:
    """With some variables held at their usual size."""
    powers = tuple(0.0 if j in chosen else power for j, power in enumerate(node.powers))
    return node._replace(powers=powers, children=tuple(_without(child, chosen) for child in node.children))


class Drawer:
    """What it draws has a number of parts, each a function, a power of one of the `laws`, or a `core`.

    A core is a term that keeps its numbers, such as a factor of an older form.
    """

    def __init__(
        self,
        laws: Sequence[Powers],
        cores: Sequence[Node],
        signed: np.ndarray,
        kinds: Collection[int],
        rng: np.random.Generator,
    ) -> None:
        self._random = random.Random(int(rng.integers(2**32)))  # for single draws it is faster than NumPy's
        self._one = term(1.0, (0.0,) * len(signed))
        powers = [(np.multiply(law, power) + 0.0, odds) for law in laws for power, odds in DRAWN_POWERS]
        powers = [(row, odds) for row, odds in powers if not (row[signed] % 1).any()]
        leaves = [(term(1.0, tuple(row.tolist())), float(odds)) for row, odds in powers]
        each = tuning.CORE_ODDS * sum(odds for _, odds in leaves) / max(1, len(cores))
        for core, (power, share) in product(cores, tuning.CORE_POWERS):
            leaves.append((times(self._one, core, power), each * share))
        self._leaves = [leaf for leaf, _ in leaves]
        self._leaf_odds = list(accumulate(odds for _, odds in leaves))
        self._factors = [one for one in DRAWN_FACTORS if one.kind in kinds]
        self._factor_odds = list(accumulate(one.odds for one in self._factors))

    def form(self, lead: Powers) -> Node:
        """A whole one, whose terms have the `lead` as a factor."""
        rng, common = self._random, term(1.0, lead)
        (parts,) = rng.choices(*tuning.DRAWN_PARTS)
        terms = [times(common, _as_new(one)) for one in self._terms(parts, tuning.OUTER_SPLIT)]
        if rng.random() < tuning.DRAWN_OFFSET:
            terms.append(common if rng.random() < tuning.LEAD_IN_OFFSET else self._one)
        return Node(SUM, 1.0, (), tuple(terms))

    def grafted(self, form: Node) -> Node:
        """One of its terms is multiplied by a drawn one, perhaps in place of a factor, or has one added."""
        rng = self._random
        path, host = rng.choice([(path, node) for path, node in places(form) if node.kind == TERM])
        (parts,) = rng.choices(*tuning.GRAFTED_PARTS)
        new = _as_new(self._term(parts))
        kept = tuple(one for one in host.children if rng.random() > tuning.GRAFT_REPLACES)
        if rng.random() < tuning.GRAFT_ADDED:
            added = times(host._replace(number=tuning.SMALL * host.number, children=kept), new)
            return replaced(form, path, host, added._replace(fresh=True))
        return replaced(form, path, times(host._replace(children=kept), new))

    def _terms(self, parts: int, chance: float) -> list[Node]:
        if parts > 1 and self._random.random() < chance:
            first = self._random.randrange(1, parts)
            return sorted([self._term(first), *self._terms(parts - first, chance / 2)])
        return [self._term(parts)]

    def _term(self, parts: int) -> Node:
        rng, leaf = self._random, self._one
        if parts == 1 or (parts > 2 and rng.random() < tuning.DRAWN_LEAF):
            (leaf,), parts = rng.choices(self._leaves, cum_weights=self._leaf_odds), parts - 1
        first = rng.randrange(2, parts - 1) if parts > 3 and rng.random() < tuning.TWO_FACTORS else parts
        factors = sorted([self._factor(size) for size in (first, parts - first) if size])
        return term(TO_DRAW, leaf.powers, *leaf.children, *factors)

    def _factor(self, parts: int) -> Node:
        (drawn,) = self._random.choices(self._factors, cum_weights=self._factor_odds)
        terms = [self._one] * drawn.shifted + self._terms(parts - 1, tuning.INNER_SPLIT)
        return Node(drawn.kind, drawn.exponent, (), tuple(terms))


def _as_new(drawn: Node) -> Node:
    return term(1.0, drawn.powers, *[one._replace(fresh=True) for one in drawn.children])
