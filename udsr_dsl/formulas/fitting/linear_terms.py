"""Choose the terms of one LINEAR in an assembled program."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from udsr_dsl.formulas.fitting.inversion import invert, is_invertible
from udsr_dsl.formulas.fitting.linearisation import FIRST_TERM, linearise
from udsr_dsl.formulas.fitting.sparse import Selection, select_terms
from udsr_dsl.formulas.fitting.workspace import LINEAR, MAX_SLOTS, MAX_TERMS, Work, mark_dependents, slot_of
from udsr_dsl.numerics.jit import helper, keep_apart

BY_INVERSE, ALONE, JOINTLY = range(3)


class Bench(NamedTuple):
    """A sample, and one thread's buffers for fitting on it. `rows` leaves out the padding."""

    sample: np.ndarray
    design: np.ndarray
    design_rows: np.ndarray  # 0, 1, 2...
    scratch: np.ndarray
    norms: np.ndarray
    ledger: np.ndarray
    rows: int
    floor: float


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
def _replace_terms(work: Work, linear: int, picked: int, partners: int) -> None:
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


@helper
def choose_terms(
    work: Work, terms: np.ndarray, bench: Bench, linear: int, most: int, extra: int, way: int
) -> bool:
    """`way` is BY_INVERSE, just after `has_inverse`, or ALONE or JOINTLY. False if none was chosen."""
    keep_apart()
    first, last, limit = (
        work.linear_terms[linear, 0],
        work.linear_terms[linear, 1],
        work.linear_terms[linear, 2],
    )
    if way == BY_INVERSE:
        if not invert(work, bench.sample, bench.scratch):
            return False
        partners, columns, rows = 0, bench.sample, terms[work.linear_call[linear]][first:last]
    else:
        partners = linearise(work, bench.sample, bench.design, bench.scratch, linear, way == JOINTLY)
        columns, rows = bench.design, bench.design_rows[FIRST_TERM - partners : FIRST_TERM + last - first]
    room = (MAX_SLOTS - slot_of(work, work.constants)) // work.linears
    room = min(MAX_TERMS, room, max(1, bench.rows - 1 - partners))
    keep = min(limit, most, room)
    sign = 1 if work.linear_range[linear, 0] >= 0 else -1 if work.linear_range[linear, 1] <= 0 else 0
    limits = Selection(keep, min(keep + extra, room), bench.rows, bench.floor * 1e-3, partners, sign)
    picked = select_terms(work, columns, rows, bench.scratch, bench.norms, limits)
    if picked:
        _replace_terms(work, linear, picked, partners)
    return picked > 0
