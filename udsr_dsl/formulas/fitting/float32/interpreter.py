"""Run a program on float32 tiles, and fit its numbers by least squares.

Each tile keeps its values, so a fit computes what does not vary once, and a Jacobian needs no forward pass.
"""

from __future__ import annotations

import math

import numpy as np

from udsr_dsl.expression import operators as op
from udsr_dsl.formulas.fitting import tuning
from udsr_dsl.formulas.fitting.constants import minimiser
from udsr_dsl.formulas.fitting.float32.tiles import (
    ADJOINTS,
    MOST_INSTRUCTIONS,
    RESIDUAL,
    SAMPLE,
    SPARE,
    operand,
    row,
)
from udsr_dsl.formulas.fitting.workspace import (
    LINEAR,
    NUMBER,
    PARAMETER,
    TARGET,
    WEIGHT,
    Work,
    term_operand,
    varies,
)
from udsr_dsl.numerics import lanes as v
from udsr_dsl.numerics.arithmetic import ARITY, add_multiple, dot, fill
from udsr_dsl.numerics.float32 import apply, chain
from udsr_dsl.numerics.jit import helper, inlined, keep_apart
from udsr_dsl.numerics.lanes import LANES_32, Row, load, row_of, store
from udsr_dsl.numerics.least_squares import clear_equations, normal_row, weighted_residuals

UNSURE = math.nan  # in place of a loss that float64 has to find
ONLY_VARYING, ONLY_FIXED, EVERY = range(3)  # instructions; each of the first two is the flag that it skips
_HUGE = 1e17  # the squares of a tile of these still have a sum
_UNREACHED = -1


@helper
def forward(work: Work, tiles: np.ndarray, tile: int, home: int, which: int) -> None:
    keep_apart()
    width = tiles.shape[2]
    for i in range(work.size):
        if work.varies[i] == which:
            continue
        code, left, out = work.code[i], work.left[i], row(tiles, home, i)
        if code >= 0:
            apply(
                code, operand(tiles, tile, home, left), operand(tiles, tile, home, work.right[i]), out, width
            )
        elif code == LINEAR:
            fill(out, 0.0, width)
            for k in range(work.linear_start[left], work.linear_start[left + 1]):
                term = operand(tiles, tile, home, term_operand(work, i, k))
                add_multiple(out, work.parameters[k], term, width)
        else:
            fill(out, work.number[i] if code == NUMBER else work.parameters[left], width)


@helper
def failure(work: Work, tiles: np.ndarray, tile: int, home: int, which: int, values: Row) -> float:
    """The loss, given `values` that are not all finite. Only a plain breach of a domain is certain."""
    keep_apart()
    r = 0
    while r < tiles.shape[2] - 1 and abs(values[r]) < math.inf:
        r += 1
    if not work.count and abs(values[r]) < math.inf and which == EVERY:
        return _HUGE**2  # only the squares are too large, and no number can mend that
    for i in range(work.size):
        code, left, right = work.code[i], work.left[i], work.right[i]
        if work.varies[i] == which or abs(row(tiles, home, i)[r]) < math.inf:
            continue
        if code < 0:
            break
        a, b = operand(tiles, tile, home, left)[r], operand(tiles, tile, home, right)[r]
        outside = (code == op.SQRT or code == op.LOG) and -math.inf < a < -tuning.PLAINLY_NEGATIVE
        return math.inf if outside or (left < 0 and a != a) or (right < 0 and b != b) else UNSURE
    return UNSURE


@helper
def evaluate(work: Work, tiles: np.ndarray, which: int, keep: bool) -> float:
    """The loss, which may be UNSURE. Without `keep`, every tile's values pass through the first."""
    keep_apart()
    work.evaluated_loss, misfit = math.inf, 0.0
    for tile in range(len(tiles)):
        home = tile if keep else 0
        forward(work, tiles, tile, home, which)
        value, target = operand(tiles, tile, home, work.root), row(tiles, tile, SAMPLE + TARGET)
        weights, residuals = row(tiles, tile, SAMPLE + WEIGHT), row(tiles, home, RESIDUAL)
        misfit += weighted_residuals(target, value, weights, residuals, tiles.shape[2])
        if not misfit < math.inf:
            return failure(work, tiles, tile, home, EVERY, value)
    for k in range(work.count):
        work.evaluated[k] = work.parameters[k]
    work.evaluated_loss = misfit
    return misfit


@helper
def _loss(work: Work, tiles: np.ndarray) -> float:
    """After a finite `evaluate` of every instruction. It runs again only if a number has moved since."""
    moved = work.evaluated_loss == math.inf
    for k in range(work.count):
        moved |= work.evaluated[k] != work.parameters[k]
    if moved:
        evaluate(work, tiles, ONLY_VARYING, True)
    return work.evaluated_loss


@helper
def _add_adjoint(work: Work, tiles: np.ndarray, receiver: int, source: int) -> None:
    """The first row that an instruction or a number receives is only pointed to."""
    keep_apart()
    if work.adjoint_row[receiver] != _UNREACHED:
        earlier, own = row_of(tiles, work.adjoint_row[receiver], 0), row_of(tiles, ADJOINTS + receiver, 0)
        for r in range(0, tiles.shape[2], LANES_32):
            store(own, r, load(earlier, r) + load(row_of(tiles, source, 0), r))
        source = ADJOINTS + receiver
    work.adjoint_row[receiver] = source


@inlined
def _backward(work: Work, tiles: np.ndarray, tile: int) -> None:
    """Point `work.adjoint_row` to the weighted derivatives by the instructions, and then by the numbers."""
    for i in range(work.size):
        work.adjoint_row[i] = _UNREACHED
    for k in range(work.count):
        work.adjoint_row[MOST_INSTRUCTIONS + k] = _UNREACHED
    if varies(work, work.root):
        work.adjoint_row[work.root] = tile * tiles.shape[1] + SAMPLE + WEIGHT
    for i in range(work.root, -1, -1):
        code, left, above = work.code[i], work.left[i], work.adjoint_row[i]
        if above == _UNREACHED:
            continue
        if code == PARAMETER:
            _add_adjoint(work, tiles, MOST_INSTRUCTIONS + left, above)
        for side in range(0 if code < 0 else ARITY[code]):
            child, out = work.right[i] if side else left, above
            if not varies(work, child):
                continue
            if code != op.ADD and (code != op.SUB or side):
                out = ADJOINTS + child if work.adjoint_row[child] == _UNREACHED else SPARE
                a, b = operand(tiles, tile, tile, left), operand(tiles, tile, tile, work.right[i])
                y, so_far = row(tiles, tile, i), row_of(tiles, above, 0)
                chain(2 * code + side, a, b, y, so_far, row_of(tiles, out, 0), tiles.shape[2])
            _add_adjoint(work, tiles, child, out)


@helper
def _normal_equations(work: Work, tiles: np.ndarray) -> None:
    keep_apart()
    _loss(work, tiles)
    clear_equations(work, 0, 1)
    width = tiles.shape[2]
    for tile in range(len(tiles)):
        _backward(work, tiles, tile)
        for j in range(work.count):
            if work.adjoint_row[MOST_INSTRUCTIONS + j] == _UNREACHED:
                continue
            column = row_of(tiles, work.adjoint_row[MOST_INSTRUCTIONS + j], 0)
            square = dot(column, column, width)
            if not square < math.inf:  # a derivative that does not exist adds nothing
                for r in range(0, width, LANES_32):
                    store(column, r, v.where(v.fabs(load(column, r)) < _HUGE, load(column, r), 0.0))
                square = dot(column, column, width)
            normal_row(work, j)[j] += square * (1 + tuning.RIDGE)
            work.gradient[j] += dot(column, row(tiles, tile, RESIDUAL), width)
            for k in range(j):
                other = work.adjoint_row[MOST_INSTRUCTIONS + k]
                if other != _UNREACHED:
                    normal_row(work, j)[k] += dot(column, row_of(tiles, other, 0), width)


minimise = minimiser(tuning.SCHEDULE._replace(exact=tuning.NEAR_EXACT), _loss, _normal_equations)
