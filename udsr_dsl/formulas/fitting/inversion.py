"""Turn the fit of one LINEAR into a weighted linear problem, by inverting the operators above it."""

from __future__ import annotations

import math

import numpy as np

from udsr_dsl.expression import operators as op
from udsr_dsl.formulas.fitting.interpreter import forward
from udsr_dsl.formulas.fitting.workspace import TARGET, TILE, WEIGHT, Work, operand, varies
from udsr_dsl.numerics import lanes as v
from udsr_dsl.numerics.arithmetic import ARITY, INVERTIBLE, apply, slope, undo
from udsr_dsl.numerics.jit import helper, keep_apart
from udsr_dsl.numerics.lanes import LANES, Row, load, row_of, store

# Noise pushes a few rows outside the domain of an inverse. Past this share, the expression cannot fit.
TOLERATED_SHARE = 0.2


@helper
def is_invertible(work: Work) -> bool:
    """Whether the flagged instructions form a single path of invertible operators."""
    for i in range(work.size):
        code = work.code[i]
        if code >= 0 and work.varies[i]:
            both = ARITY[code] == 2 and varies(work, work.left[i]) and varies(work, work.right[i])
            if both or not INVERTIBLE[code]:
                return False
    return varies(work, work.root)


@helper
def _keep_finite(goal: Row, weight: Row, goals: Row, weights: Row, width: int) -> float:
    """Copy a tile, with weight 0 on the rows that cannot be used, and count those."""
    dropped = v.spread(0.0)
    for r in range(0, width, LANES):
        usable = v.fabs(load(goal, r) * load(weight, r)) < math.inf
        store(goals, r, v.where(usable, load(goal, r), 0.0))
        store(weights, r, v.where(usable, load(weight, r), 0.0))
        dropped = dropped + v.where(usable, 0.0, 1.0)
    return v.total(dropped)


@helper
def invert(work: Work, sample: np.ndarray, scratch: np.ndarray) -> bool:
    """Carry the target down the flagged path into `scratch[TARGET]`, with weights in `scratch[WEIGHT]`.

    A row's weight is the path's derivative there, so that to first order the linear fit minimises the
    true loss. Returns whether enough rows could be inverted.
    """
    keep_apart()
    local, weight, counts = row_of(work.spare, 0, 0), row_of(work.spare, 1, 0), row_of(work.spare, 3, 0)
    dropped = 0.0
    for start in range(0, sample.shape[1], TILE):
        width = min(TILE, sample.shape[1] - start)
        forward(work, sample, start, width, True)
        goal, so_far, i = row_of(sample, TARGET, start), row_of(sample, WEIGHT, start), work.root
        if work.inverted_zero:
            for r in range(0, width, LANES):
                store(counts, r, v.where(load(goal, r) == 0.0, work.inverted_zero, load(goal, r)))
            goal = counts
        while work.code[i] >= 0:
            code, side = work.code[i], 0 if varies(work, work.left[i]) else 1
            a, b = operand(work, sample, work.left[i], start), operand(work, sample, work.right[i], start)
            wanted = b if side else a
            undo(code, side, a, b, goal, wanted, width)
            slope(code, side, a, b, goal, local, width)
            apply(op.MUL, so_far, local, weight, width)
            goal, so_far, i = wanted, weight, work.right[i] if side else work.left[i]
        goals, weights = row_of(scratch, TARGET, start), row_of(scratch, WEIGHT, start)
        dropped += _keep_finite(goal, so_far, goals, weights, width)
    return dropped <= TOLERATED_SHARE * sample.shape[1]
