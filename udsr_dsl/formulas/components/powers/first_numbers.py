"""First numbers for a drawn form, which suit the data."""

from __future__ import annotations

import math

import numpy as np

from udsr_dsl.formulas.components.powers import tuning
from udsr_dsl.formulas.components.powers.evaluation import forward
from udsr_dsl.formulas.components.powers.form import EXP, KIND, LOG, NUMBER, PARENT, SUM
from udsr_dsl.formulas.fitting.workspace import TILE
from udsr_dsl.numerics.jit import helper, keep_apart
from udsr_dsl.numerics.least_squares import Work
from udsr_dsl.numerics.random import uniform

TO_DRAW = math.nan  # as a coefficient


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
