"""Whole forms drawn at random, and first numbers for them that suit the data.

Growth improves the forms that fit best so far, and a law's parts often fit poorly without each other, as one
decay of two does. Drawn forms owe nothing to the others but their power laws.
"""

from __future__ import annotations

import math
import random
from collections.abc import Collection, Sequence
from itertools import accumulate

import numpy as np

from udsr_dsl.formulas.components.powers import tuning
from udsr_dsl.formulas.components.powers.evaluation import forward
from udsr_dsl.formulas.components.powers.form import (
    EXP,
    KIND,
    LOG,
    NUMBER,
    PARENT,
    SUM,
    TERM,
    Node,
    Powers,
    places,
    raised,
    replaced,
    term,
    times,
)
from udsr_dsl.formulas.components.powers.shapes import DRAWN_FACTORS, DRAWN_POWERS
from udsr_dsl.formulas.fitting.workspace import TILE
from udsr_dsl.numerics.jit import helper, keep_apart
from udsr_dsl.numerics.least_squares import Work
from udsr_dsl.numerics.random import uniform

_TO_DRAW = math.nan  # as a coefficient


class Drawer:
    """What it draws has a number of parts, each a function, a power of one of the `laws`, or a `core`.

    A core is a factor of an older form, which keeps its numbers.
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
        each = tuning.CORE_ODDS * sum(odds for _, odds in leaves) / max(1, 2 * len(cores))
        leaves += [(term(1.0, self._one.powers, raised(core, k)), each) for core in cores for k in (1, -1)]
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
        return term(_TO_DRAW, leaf.powers, *leaf.children, *factors)

    def _factor(self, parts: int) -> Node:
        (drawn,) = self._random.choices(self._factors, cum_weights=self._factor_odds)
        terms = [self._one] * drawn.shifted + self._terms(parts - 1, tuning.INNER_SPLIT)
        return Node(drawn.kind, drawn.exponent, (), tuple(terms))


def _as_new(drawn: Node) -> Node:
    return term(1.0, drawn.powers, *[one._replace(fresh=True) for one in drawn.children])


@helper
def draw_numbers(work: Work, table: np.ndarray, sample: np.ndarray) -> None:
    """Each term that lacks its coefficient reaches about ±1 at some row, so that its factor bends there."""
    keep_apart()
    width = min(TILE, sample.shape[1])
    for i in range(len(table) - 1, 1, -1):
        if not math.isnan(table[i, NUMBER]):
            continue
        parent = int(table[i, PARENT])
        kind, exponent = table[parent, KIND], table[parent, NUMBER]
        is_shifted = kind == SUM or (kind == LOG and i > parent + 1)
        is_exponential = i + 1 < len(table) and table[i + 1, PARENT] == i and table[i + 1, KIND] == EXP
        forward(work, table, sample, 0, width)
        peak, least = 0.0, math.inf
        for r in range(width):
            peak, least = max(peak, abs(work.outer[i, r])), min(least, abs(work.outer[i, r]))
        value, lot = work.outer[i, int(uniform(work.stream) * width)], uniform(work.stream)
        size = math.exp(tuning.DRAWN_SPREAD * (2 * uniform(work.stream) - 1)) / abs(value)
        if kind == EXP:
            size = -size if lot < tuning.DRAWN_DECAY else min(size, tuning.LARGEST_ARGUMENT / peak)
        elif is_shifted and kind == SUM and exponent == 2 and lot < tuning.DRAWN_ROOT:
            size = -1 / value
        elif is_shifted and is_exponential and lot > 1 - tuning.DRAWN_RISE:
            size = -1.0
        elif is_shifted and lot < tuning.DRAWN_MINUS:
            near = 1 - tuning.NEAR_END * uniform(work.stream)
            is_below = kind == SUM and exponent % 1 == 0 and lot < tuning.DRAWN_MINUS / 2
            size = -1 / (near * least) if is_below else -near / peak
        table[i, NUMBER] = size
