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
    term,
)
from udsr_dsl.formulas.components.powers.shapes import DRAWN_FACTORS, DRAWN_POWERS
from udsr_dsl.formulas.fitting.workspace import TILE
from udsr_dsl.numerics.jit import helper, keep_apart
from udsr_dsl.numerics.least_squares import Work
from udsr_dsl.numerics.random import uniform


class Drawer:
    """A form has a drawn number of parts, each a factor or a power of one of the `laws`.

    Its outermost terms are multiplied by the `lead`.
    """

    def __init__(
        self, laws: Sequence[Powers], lead: Powers, signed: np.ndarray, kinds: Collection[int], seed: int
    ) -> None:
        self._random, self._lead = random.Random(seed), lead  # for single draws it is faster than NumPy's
        self._one = term(1.0, (0.0,) * len(lead))
        leaves = [(np.multiply(law, power) + 0.0, odds) for law in laws for power, odds in DRAWN_POWERS]
        leaves = [(powers, odds) for powers, odds in leaves if not (powers[signed] % 1).any()]
        self._leaves = [tuple(powers.tolist()) for powers, _ in leaves]
        self._leaf_odds = list(accumulate(odds for _, odds in leaves))
        self._factors = [one for one in DRAWN_FACTORS if one.kind in kinds]
        self._factor_odds = list(accumulate(one.odds for one in self._factors))

    def form(self) -> Node:
        rng = self._random
        (parts,) = rng.choices(*tuning.DRAWN_PARTS)
        terms = [
            one._replace(powers=tuple([a + b for a, b in zip(one.powers, self._lead, strict=True)]))
            for one in self._terms(parts, tuning.OUTER_SPLIT)
        ]
        if rng.random() < tuning.DRAWN_OFFSET:
            terms.append(term(1.0, self._lead) if rng.random() < tuning.LEAD_IN_OFFSET else self._one)
        return Node(SUM, 1.0, (), tuple(terms))

    def _terms(self, parts: int, chance: float) -> list[Node]:
        if parts > 1 and self._random.random() < chance:
            first = self._random.randrange(1, parts)
            return sorted([self._term(first), *self._terms(parts - first, chance / 2)])
        return [self._term(parts)]

    def _term(self, parts: int) -> Node:
        rng, powers = self._random, self._one.powers
        if parts == 1 or (parts > 2 and rng.random() < tuning.DRAWN_LEAF):
            (powers,), parts = rng.choices(self._leaves, cum_weights=self._leaf_odds), parts - 1
        first = rng.randrange(2, parts - 1) if parts > 3 and rng.random() < tuning.TWO_FACTORS else parts
        return term(1.0, powers, *sorted([self._factor(size) for size in (first, parts - first) if size]))

    def _factor(self, parts: int) -> Node:
        (drawn,) = self._random.choices(self._factors, cum_weights=self._factor_odds)
        terms = [self._one] * drawn.shifted + self._terms(parts - 1, tuning.INNER_SPLIT)
        return Node(drawn.kind, drawn.exponent, (), tuple(terms), True)


@helper
def draw_numbers(work: Work, table: np.ndarray, sample: np.ndarray) -> None:
    """Each inner term reaches about ±1 at some row, so that its factor bends within the data."""
    keep_apart()
    width = min(TILE, sample.shape[1])
    for i in range(len(table) - 1, 1, -1):
        parent = int(table[i, PARENT])
        kind, exponent = table[parent, KIND], table[parent, NUMBER]
        is_shifted = kind == SUM or (kind == LOG and i > parent + 1)
        is_level = i == parent + 1 and i + 1 < len(table) and table[i + 1, PARENT] == parent
        if table[i, KIND] != TERM or parent == 0 or (is_level and kind in (SUM, LOG)):
            continue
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
        elif is_shifted and lot < tuning.DRAWN_MINUS:
            near = 1 - tuning.NEAR_END * uniform(work.stream)
            is_below = kind == SUM and exponent % 1 == 0 and lot < tuning.DRAWN_MINUS / 2
            size = -1 / (near * least) if is_below else -near / peak
        table[i, NUMBER] = size
