"""Fit one LINEAR under invertible operators, in float32.

The terms are chosen as in `sparse`, but from their products with each other, which takes one pass over the
rows for each term that is tried. That squares the condition number, so it gives up where digits run short.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from udsr_dsl.expression import operators as op
from udsr_dsl.formulas.fitting import tuning
from udsr_dsl.formulas.fitting.float32.interpreter import (
    ONLY_FIXED,
    ONLY_VARYING,
    UNSURE,
    evaluate,
    failure,
    forward,
)
from udsr_dsl.formulas.fitting.float32.tiles import GOAL, SAMPLE, SLOPE, SPARE, operand, row
from udsr_dsl.formulas.fitting.inversion import TOLERATED_SHARE
from udsr_dsl.formulas.fitting.linear_terms import replace_terms
from udsr_dsl.formulas.fitting.sparse import EXHAUSTED, GIVEN_UP, Selection, extend_inverse, selector
from udsr_dsl.formulas.fitting.workspace import MAX_TERMS, TARGET, WEIGHT, Work, varies
from udsr_dsl.numerics import lanes as v
from udsr_dsl.numerics.arithmetic import add_multiple, dot
from udsr_dsl.numerics.float32 import CAN_UNDO, chain, undo
from udsr_dsl.numerics.jit import helper, inlined, keep_apart
from udsr_dsl.numerics.lanes import LANES, LANES_32, Row, load, row_of, store
from udsr_dsl.numerics.memory import aligned_zeros

# Rows of `Products.sums`: for each term its product with the residuals, its square, what the chosen terms
# leave of that, what it would gain, and its share in each of their orthonormal directions.
_ALONG, _WHOLE, _LEFT, _GAINS, _SHARES = range(5)
_SMALLEST_SQUARE = 1e-30  # a smaller sum may have lost rows to underflow


class Products(NamedTuple):
    """`plain` keeps the products of the sample's rows under its own weights, with 0 for the unknown."""

    sums: np.ndarray
    plain: np.ndarray


def new_products(columns: int, terms: int) -> Products:
    sums = aligned_zeros((_SHARES + MAX_TERMS, -(-terms // LANES) * LANES))
    return Products(sums, aligned_zeros((columns, columns), np.float32))


@helper
def _invert(work: Work, tiles: np.ndarray, tile: int) -> float:
    """Fill SLOPE with the weights, and GOAL with the weighted goal. Returns how many rows have none.

    If the rest of the program is not finite, it returns the loss instead, which is infinite or UNSURE.
    """
    keep_apart()
    forward(work, tiles, tile, tile, ONLY_FIXED)
    goal, so_far, i = row(tiles, tile, SAMPLE + TARGET), row(tiles, tile, SAMPLE + WEIGHT), work.root
    weights, width = row(tiles, tile, SLOPE), tiles.shape[2]
    while work.code[i] >= 0:
        code, side = work.code[i], 0 if varies(work, work.left[i]) else 1
        a, b = operand(tiles, tile, tile, work.left[i]), operand(tiles, tile, tile, work.right[i])
        wanted, other = (b, a) if side else (a, b)
        if not CAN_UNDO[code]:
            return UNSURE
        if work.left[i] != work.right[i] and not dot(other, other, width) < math.inf:
            return failure(work, tiles, tile, tile, ONLY_FIXED, other)
        undo(2 * code + side, a, b, goal, wanted, width)
        chain(2 * code + side, a, b, goal, so_far, weights, width)
        goal, so_far, i = wanted, weights, work.right[i] if side else work.left[i]
    dropped = v.spread_like(weights, 0.0)
    for r in range(0, width, LANES_32):
        weighted = load(goal, r) * load(so_far, r)
        usable = v.fabs(weighted) < math.inf
        store(row(tiles, tile, GOAL), r, v.where(usable, weighted, 0.0))
        store(weights, r, v.where(usable, load(so_far, r), 0.0))
        dropped = dropped + v.where(usable, 0.0, 1.0)
    return v.total(dropped)


@inlined
def _fill_products(
    tiles: np.ndarray, terms: np.ndarray, j: int, known: np.ndarray, plain: bool, out: Row
) -> None:
    """The weighted products of term j with every term. Unless the weights are `plain`, none is kept."""
    width, last, own = tiles.shape[2], len(terms) - 1, terms[j] if plain else TARGET  # that is never a term
    for tile in range(len(tiles)):
        weights, term = row(tiles, tile, SLOPE), row(tiles, tile, SAMPLE + terms[j])
        for r in range(0, width, LANES_32):
            store(row(tiles, tile, SPARE), r, load(term, r) * load(weights, r) * load(weights, r))
    for k in range(0, len(terms), 3):  # three share each load of the weighted term
        second, third = min(k + 1, last), min(k + 2, last)
        a, b, c = terms[k], terms[second], terms[third]
        if known[own, a] * known[own, b] * known[own, c] == 0.0 or not plain:
            one = two = three = v.spread_like(row(tiles, 0, SPARE), 0.0)
            for tile in range(len(tiles)):
                for r in range(0, width, LANES_32):
                    weighted = load(row(tiles, tile, SPARE), r)
                    one = v.fma(load(row(tiles, tile, SAMPLE + a), r), weighted, one)
                    two = v.fma(load(row(tiles, tile, SAMPLE + b), r), weighted, two)
                    three = v.fma(load(row(tiles, tile, SAMPLE + c), r), weighted, three)
            known[own, a], known[own, b], known[own, c] = v.total(one), v.total(two), v.total(three)
        out[k], out[second], out[third] = known[own, a], known[own, b], known[own, c]


@inlined
def _best_term(sums: np.ndarray, terms: int) -> int:
    """The one that removes most of the residuals, and of equals the earlier. -1 if none is left."""
    gains, most = row_of(sums, _GAINS, 0), -1.0
    for k in range(0, terms, LANES):
        along, left = load(row_of(sums, _ALONG, 0), k), load(row_of(sums, _LEFT, 0), k)
        least = load(row_of(sums, _WHOLE, 0), k) * tuning.RIDGE
        store(gains, k, v.where(least > 0.0, along * along / v.where(left > least, left, least), -1.0))
    for k in range(terms):
        most = max(most, gains[k])
    for k in range(terms if most >= 0 else 0):
        if gains[k] * (1 + tuning.RIDGE) >= most:
            return k
    return -1


@inlined
def _add_term(work: Work, state: Any, m: int, _fresh: bool, squares: float, _limits: Selection) -> float:
    tiles, terms, sums, known, plain, fewest_squares = state
    j = _best_term(sums, len(terms))
    if j < 0:
        return EXHAUSTED
    if sums[_LEFT, j] < tuning.LEAST_REMAINDER * sums[_WHOLE, j]:
        return GIVEN_UP
    new, along, lefts = row_of(sums, _SHARES + m, 0), row_of(sums, _ALONG, 0), row_of(sums, _LEFT, 0)
    _fill_products(tiles, terms, j, known, plain, new)
    for i in range(m):
        work.overlap[i] = sums[_SHARES + i, j]
        add_multiple(new, -work.overlap[i], row_of(sums, _SHARES + i, 0), len(terms))
    shrink = 1.0 / math.sqrt(sums[_LEFT, j])
    extend_inverse(work, m, shrink)
    work.chosen[m], work.projection[m] = j, sums[_ALONG, j] * shrink
    for k in range(0, len(terms), LANES):
        share = load(new, k) * shrink
        store(new, k, share)
        store(along, k, v.fma(share, -work.projection[m], load(along, k)))
        store(lefts, k, load(lefts, k) - share * share)
    sums[_WHOLE, j] = sums[_LEFT, j] = 0.0
    squares -= work.projection[m] ** 2
    return squares if squares > fewest_squares else GIVEN_UP


_select = selector(_add_term)


@inlined
def _begin_sums(tiles: np.ndarray, terms: np.ndarray, sums: np.ndarray) -> bool:
    for k in range(len(terms)):
        along = whole = v.spread_like(row(tiles, 0, GOAL), 0.0)
        for tile in range(len(tiles)):
            term, weights = row(tiles, tile, SAMPLE + terms[k]), row(tiles, tile, SLOPE)
            for r in range(0, tiles.shape[2], LANES_32):
                weighted = load(term, r) * load(weights, r)
                along = v.fma(weighted, load(row(tiles, tile, GOAL), r), along)
                whole = v.fma(weighted, weighted, whole)
        sums[_ALONG, k] = v.total(along)
        sums[_WHOLE, k] = sums[_LEFT, k] = square = v.total(whole)
        if not _SMALLEST_SQUARE < square < math.inf:
            return False
    return True


@helper
def fit_linear(
    work: Work, tiles: np.ndarray, terms: np.ndarray, products: Products, limits: Selection
) -> float:
    """Just after `has_inverse`: choose among these rows of the sample, and return the loss or UNSURE."""
    keep_apart()
    dropped = squares = 0.0
    for tile in range(len(tiles)):
        dropped += _invert(work, tiles, tile)
        if not dropped < math.inf:
            return dropped
        squares += dot(row(tiles, tile, GOAL), row(tiles, tile, GOAL), tiles.shape[2])
    if dropped > TOLERATED_SHARE * len(tiles) * tiles.shape[2]:
        return math.inf
    if not (_SMALLEST_SQUARE < squares < math.inf and _begin_sums(tiles, terms, products.sums)):
        return UNSURE
    plain = dropped == 0
    for i in range(work.size):
        plain &= not work.varies[i] or work.code[i] < 0 or work.code[i] == op.ADD or work.code[i] == op.SUB
    state = tiles, terms, products.sums, products.plain, plain, tuning.LEAST_REMAINDER * squares
    picked = _select(work, state, len(terms), squares, limits)
    if not picked:
        return UNSURE
    replace_terms(work, 0, picked, 0)
    return evaluate(work, tiles, ONLY_VARYING, True)
