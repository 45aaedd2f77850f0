"""Choose the terms of one LINEAR in an assembled program: by inverting it, or as a Gauss-Newton step.

For the latter, the design matrix has a row for each term: the derivative of the weighted prediction by its
coefficient, summed over the places where the LINEAR is evaluated. Rows for the other parameters, its
partners, come first, so that the terms compete only for what those cannot explain.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from udsr_dsl.formulas.fitting.allowances import new_ledger, open_account, spend
from udsr_dsl.formulas.fitting.interpreter import differentiate, forward, residuals
from udsr_dsl.formulas.fitting.inversion import invert, is_invertible
from udsr_dsl.formulas.fitting.sparse import SCRATCH_ROWS, Selection, add_direction, select_terms
from udsr_dsl.formulas.fitting.workspace import (
    GROUP,
    LINEAR,
    MAX_DIRECTIONS,
    MAX_SLOTS,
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
from udsr_dsl.numerics.lanes import LANES, load, row_of, store
from udsr_dsl.numerics.least_squares import make_finite
from udsr_dsl.numerics.memory import aligned_zeros

BY_INVERSE, ALONE, JOINTLY = range(3)

_MAX_PARTNERS = MAX_DIRECTIONS - MAX_TERMS - 1
_PRESENT, _FIRST_TERM = 0, 1 + _MAX_PARTNERS  # rows of the design; the first is the LINEAR as it is now


class Buffers(NamedTuple):
    """A sample, and one thread's buffers for fitting on it. `rows` leaves out the padding."""

    sample: np.ndarray
    design: np.ndarray
    design_rows: np.ndarray  # 0, 1, 2...
    scratch: np.ndarray
    norms: np.ndarray
    equations: np.ndarray
    rows: int
    floor: float
    ledger: np.ndarray


def new_buffers(sample: np.ndarray, terms: int, equations: np.ndarray, rows: int, floor: float) -> Buffers:
    width, height = sample.shape[1], _FIRST_TERM + terms
    design, scratch = aligned_zeros((height, width)), aligned_zeros((SCRATCH_ROWS, width))
    norms = np.zeros((2, height))
    return Buffers(sample, design, np.arange(height), scratch, norms, equations, rows, floor, new_ledger())


@helper
def _fill_tile(
    work: Work, sample: np.ndarray, design: np.ndarray, linear: int, start: int, width: int
) -> None:
    keep_apart()
    present = row_of(design, _PRESENT, start)
    offered = work.linear_terms[linear, 1] - work.linear_terms[linear, 0]
    fill(present, 0.0, width)
    for j in range(offered):
        fill(row_of(design, _FIRST_TERM + j, start), 0.0, width)
    for i in range(work.size):
        if work.code[i] == LINEAR and work.left[i] == linear and work.reached[i]:
            adjoint = row_of(work.adjoints, i, 0)
            make_finite(adjoint, width)
            add_product(present, adjoint, row_of(work.values, i, 0), width)
            for j in range(offered):
                term = operand(work, sample, work.operands[work.right[i] + j], start)
                add_product(row_of(design, _FIRST_TERM + j, start), adjoint, term, width)


@helper
def _linearise(
    work: Work, sample: np.ndarray, design: np.ndarray, scratch: np.ndarray, linear: int, joint: bool
) -> int:
    """Fill the design and `scratch[TARGET]`. Returns how many partners stand just before _FIRST_TERM.

    `work.partner` says which parameters they are. There are none unless `joint`.
    """
    keep_apart()
    own = work.linear_start[linear], work.linear_start[linear + 1]
    others = work.count - (own[1] - own[0])
    others = others if joint and others <= _MAX_PARTNERS else 0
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
        make_finite(goal, width)
        fill(row_of(scratch, WEIGHT, start), 1.0, width)
        for n in range(others):
            row, slot = row_of(design, _FIRST_TERM - 1 - n, start), slot_of(work, work.partner[n])
            for r in range(0, width, LANES):
                here = in_slot(work, slot, int(sample[GROUP, start + r])) == work.partner[n]
                store(row, r, load(row_of(work.jacobian, slot, 0), r) if here else v.spread(0.0))
            make_finite(row, width)
    return _independent_partners(work, design, scratch, others) if others else 0


@helper
def _independent_partners(work: Work, design: np.ndarray, scratch: np.ndarray, others: int) -> int:
    """Drop those that only rescale the LINEAR, as A does in A * LINEAR: its coefficients see to that."""
    keep_apart()
    directions, kept = 1 if add_direction(work, design, _PRESENT, scratch, 0) else 0, 0
    for n in range(others):
        k = work.partner[n]
        free = work.lower[k] < work.parameters[k] < work.upper[k] and (k >= work.named or work.pull[k] == 0)
        if free and add_direction(work, design, _FIRST_TERM - 1 - n, scratch, directions):
            source, place = row_of(design, _FIRST_TERM - 1 - n, 0), row_of(design, _FIRST_TERM - 1 - kept, 0)
            for r in range(0, design.shape[1], LANES):
                store(place, r, load(source, r))
            work.partner[kept] = k
            directions, kept = directions + 1, kept + 1
    return kept


@helper
def bound_coefficients(work: Work) -> None:
    keep_apart()
    for linear in range(work.linears):
        for k in range(work.linear_start[linear], work.linear_start[linear + 1]):
            work.lower[k], work.upper[k] = work.linear_range[linear, 0], work.linear_range[linear, 1]
    for k in range(work.count):
        work.parameters[k] = min(max(work.parameters[k], work.lower[k]), work.upper[k])
        work.fixed[k] = False


@helper
def replace_terms(work: Work, linear: int, picked: int, partners: int) -> None:
    """Step the partners, and give the LINEAR its picked terms, moving the coefficients of the later ones."""
    keep_apart()
    for n in range(partners):
        work.parameters[work.partner[partners - 1 - n]] += work.picked_value[n]
    start, end = work.linear_start[linear], work.linear_start[linear + 1]
    shift = picked - partners - (end - start)
    for i in range(work.count - end):
        k = end + i if shift < 0 else work.count - 1 - i
        work.parameters[k + shift], work.term[k + shift] = work.parameters[k], work.term[k]
    for i in range(partners, picked):
        k = start + i - partners
        work.parameters[k], work.term[k] = work.picked_value[i], work.picked_term[i] - partners
    for later in range(linear + 1, work.linears + 1):
        work.linear_start[later] += shift
    work.count += shift
    bound_coefficients(work)


@helper
def has_inverse(work: Work, linear: int) -> bool:
    """Whether the LINEAR is evaluated once, on columns of the sample, under invertible operators."""
    keep_apart()
    at, places = 0, 0
    for i in range(work.size):
        if work.code[i] == LINEAR and work.left[i] == linear:
            at, places = i, places + 1
    for j in range(work.linear_terms[linear, 1] - work.linear_terms[linear, 0] if places else 0):
        places += work.operands[work.right[at] + j] >= 0
    mark_dependents(work, at)
    return places == 1 and is_invertible(work)


@inlined
def selection(
    work: Work,
    costs: np.ndarray,
    buffers: Buffers,
    linear: int,
    most: int,
    extra: int,
    partners: int,
    strict: bool,
) -> Selection:
    room = (MAX_SLOTS - slot_of(work, work.constants)) // work.linears
    room = min(MAX_TERMS, room, max(1, buffers.rows - 1 - partners))
    keep = min(work.linear_terms[linear, 2], most, room)
    sign = 1 if work.linear_range[linear, 0] >= 0 else -1 if work.linear_range[linear, 1] <= 0 else 0
    tries, floor = min(keep + extra, room), buffers.floor * 1e-3
    return Selection(keep, tries, buffers.rows, floor, partners, sign, costs, buffers.ledger, strict)


@helper
def choose_terms(
    work: Work,
    terms: np.ndarray,
    costs: np.ndarray,
    buffers: Buffers,
    linear: int,
    most: int,
    extra: int,
    way: int,
) -> bool:
    """`way` is BY_INVERSE, just after `has_inverse`, or ALONE or JOINTLY. False if none was chosen.

    The terms that fit best are kept if the rules afford them together, so a true rule costs nothing.
    """
    keep_apart()
    first, last = work.linear_terms[linear, 0], work.linear_terms[linear, 1]
    if way == BY_INVERSE:
        if not invert(work, buffers.sample, buffers.scratch):
            return False
        partners, columns, rows = 0, buffers.sample, terms[work.linear_call[linear]][first:last]
    else:
        partners = _linearise(work, buffers.sample, buffers.design, buffers.scratch, linear, way == JOINTLY)
        columns, rows = (
            buffers.design,
            buffers.design_rows[_FIRST_TERM - partners : _FIRST_TERM + last - first],
        )
    own, ledger = costs[first:last], buffers.ledger
    picked = 0
    for strict in range(2):
        open_account(work, costs, ledger, linear)
        limits = selection(work, own, buffers, linear, most, extra, partners, strict > 0)
        picked, afforded = select_terms(work, columns, rows, buffers.scratch, buffers.norms, limits), True
        for i in range(partners, picked if len(own) else 0):
            afforded &= spend(ledger, own[work.picked_term[i] - partners])
        if afforded:
            break
    if picked:
        replace_terms(work, linear, picked, partners)
    return picked > 0
