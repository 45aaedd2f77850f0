"""Pose the choice of one LINEAR's terms as a Gauss-Newton step, for where no inverse exists.

The design matrix has a row for each term: the derivative of the weighted prediction by its coefficient,
summed over the places where the LINEAR is evaluated. Rows for the other parameters, its partners, come
first, so that the terms compete only for what those cannot explain.
"""

from __future__ import annotations

import numpy as np

from udsr_dsl.formulas.fitting.interpreter import differentiate, forward, residuals
from udsr_dsl.formulas.fitting.sparse import add_direction
from udsr_dsl.formulas.fitting.workspace import (
    GROUP,
    LINEAR,
    MAX_DIRECTIONS,
    MAX_TERMS,
    TARGET,
    TILE,
    WEIGHT,
    Work,
    in_slot,
    mark_dependents,
    operand,
    slot_of,
)
from udsr_dsl.numerics import lanes as v
from udsr_dsl.numerics.arithmetic import add_multiple, add_product, fill
from udsr_dsl.numerics.jit import helper, inlined, keep_apart
from udsr_dsl.numerics.lanes import LANES, Row, load, row_of, store

MAX_PARTNERS = MAX_DIRECTIONS - MAX_TERMS - 1
_PRESENT = 0  # the row of the design for the LINEAR as it is now
FIRST_TERM = 1 + MAX_PARTNERS


@inlined
def _zero_where_undefined(row: Row, width: int) -> None:
    for r in range(0, width, LANES):
        store(row, r, v.where(v.fabs(load(row, r)) < 1e150, load(row, r), 0.0))


@helper
def _fill_tile(
    work: Work, sample: np.ndarray, design: np.ndarray, linear: int, start: int, width: int
) -> None:
    keep_apart()
    present, offered = (
        row_of(design, _PRESENT, start),
        work.linear_terms[linear, 1] - work.linear_terms[linear, 0],
    )
    fill(present, 0.0, width)
    for j in range(offered):
        fill(row_of(design, FIRST_TERM + j, start), 0.0, width)
    for i in range(work.size):
        if work.code[i] == LINEAR and work.left[i] == linear and work.reached[i]:
            adjoint = row_of(work.adjoints, i, 0)
            _zero_where_undefined(adjoint, width)
            add_product(present, adjoint, row_of(work.values, i, 0), width)
            for j in range(offered):
                term = operand(work, sample, work.operands[work.right[i] + j], start)
                add_product(row_of(design, FIRST_TERM + j, start), adjoint, term, width)


@helper
def linearise(
    work: Work, sample: np.ndarray, design: np.ndarray, scratch: np.ndarray, linear: int, joint: bool
) -> int:
    """Fill the design and `scratch[TARGET]`. Returns how many partners stand just before FIRST_TERM.

    `work.partner` says which parameters they are. There are none unless `joint`.
    """
    keep_apart()
    own = work.linear_start[linear], work.linear_start[linear + 1]
    others = work.count - (own[1] - own[0])
    others = others if joint and others <= MAX_PARTNERS else 0
    for n in range(others):
        work.partner[n] = n if n < own[0] else n + own[1] - own[0]
    mark_dependents(work, -1)
    for start in range(0, sample.shape[1], TILE):
        width, goal = min(TILE, sample.shape[1] - start), row_of(scratch, TARGET, start)
        forward(work, sample, start, width, False)
        residuals(work, sample, start, width, goal)
        differentiate(work, sample, start, width)
        _fill_tile(work, sample, design, linear, start, width)
        add_multiple(goal, 1.0, row_of(design, _PRESENT, start), width)
        _zero_where_undefined(goal, width)
        fill(row_of(scratch, WEIGHT, start), 1.0, width)
        for n in range(others):
            row, slot = row_of(design, FIRST_TERM - 1 - n, start), slot_of(work, work.partner[n])
            for r in range(0, width, LANES):
                here = in_slot(work, slot, int(sample[GROUP, start + r])) == work.partner[n]
                store(row, r, load(row_of(work.jacobian, slot, 0), r) if here else v.spread(0.0))
            _zero_where_undefined(row, width)
    return _independent_partners(work, design, scratch, others) if others else 0


@helper
def _independent_partners(work: Work, design: np.ndarray, scratch: np.ndarray, others: int) -> int:
    """Drop those that only rescale the LINEAR, as A does in A * LINEAR: its coefficients see to that."""
    keep_apart()
    directions, kept = 1 if add_direction(work, design, _PRESENT, scratch, 0) else 0, 0
    for n in range(others):
        k = work.partner[n]
        free = work.lower[k] < work.parameters[k] < work.upper[k] and (k >= work.named or work.pull[k] == 0)
        if free and add_direction(work, design, FIRST_TERM - 1 - n, scratch, directions):
            for r in range(0, design.shape[1], LANES):
                store(
                    row_of(design, FIRST_TERM - 1 - kept, 0),
                    r,
                    load(row_of(design, FIRST_TERM - 1 - n, 0), r),
                )
            work.partner[kept] = k
            directions, kept = directions + 1, kept + 1
    return kept
