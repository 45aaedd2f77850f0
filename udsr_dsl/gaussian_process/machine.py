"""A compiled sweep over a covariance matrix that fills it, or contracts it and its derivatives.

It works on the upper triangle, a tile of one row at a time, so that no derivative is ever stored whole.
`covariance.py` is its plain twin.
"""

from __future__ import annotations

import math

import numpy as np

from udsr_dsl.compiled import lanes as v
from udsr_dsl.compiled.jit import helper, inlined, keep_apart, kernel
from udsr_dsl.compiled.lanes import LANES, Lanes, Row
from udsr_dsl.fitting import elementary
from udsr_dsl.gaussian_process.kernel import PARAMETERS

KINDS = tuple(PARAMETERS)
SUM, PRODUCT, C, WN, LIN, SE, RQ, PER, CP, CW = map(
    KINDS.index, ("+", "*", "C", "WN", "LIN", "SE", "RQ", "PER", "CP", "CW")
)
# A program has a row for each node, in post-order: a node's second child is the one before it.
KIND, COLUMN, FIRST_CHILD, FIRST_VALUE = range(4)
FILL, CONTRACT, DIFFERENTIATE = range(3)

TILE = 128
# Rows of `tiles` for each node. The three derivatives of the node at hand follow those of the last node.
TILES_PER_NODE, _VALUE, _KEPT, _ADJOINT = 3, 0, 1, 2
FEATURES = 4  # rows of `features` for each node: functions of one point, or numbers in the last row
_NODES = 128  # of the trapezoid rule for I0, which is then exact to rounding


@inlined
def _decay(x: Lanes) -> Lanes:
    """Stops far below the rounding of a variance, since subnormal numbers are slow."""
    return elementary.exp(v.where(x < -45.0, -45.0, x))


@helper
def _sigmoid(x: float) -> float:
    return 1 / (1 + math.exp(min(max(-x, -45.0), 45.0)))


@helper
def _prepare(kind: int, x: Row, rows: int, values: Row, features: np.ndarray, at: int) -> None:
    keep_apart()
    first, second, numbers = v.row_of(features, at, 0), v.row_of(features, at + 1, 0), v.row_of(features, at + 3, 0)
    scale = math.exp(values[0])
    if kind >= CP:
        for j in range(rows):
            after, before = scale * (x[j] - values[1]), scale * (values[2] - x[j]) if kind == CW else 0.0
            opened, unclosed = _sigmoid(after), _sigmoid(before) if kind == CW else 1.0
            first[j] = share = opened * unclosed
            second[j] = share * ((1 - opened) * after + (1 - unclosed) * before)
            features[at + 2, j] = -share * (1 - opened) * scale
            numbers[j] = share * (1 - unclosed) * scale
        return
    numbers[0] = scale
    if kind == LIN:
        level, slope = math.cos(values[1]), math.sin(values[1])
        for j in range(rows):
            first[j], second[j] = level + slope * x[j], level * x[j] - slope
    elif kind >= SE:
        numbers[1] = math.exp(-2 * values[1])
        numbers[2] = math.exp(values[2]) if kind == RQ else 0.0
    if kind == PER:
        numbers[2] = 2 * math.pi * math.exp(-values[2])
        for j in range(rows):
            first[j], second[j] = math.cos(numbers[2] * x[j]), math.sin(numbers[2] * x[j])
        mean = slope = 0.0  # the mean over a period, and its derivative by the sharpness
        for j in range(_NODES):
            drop = math.cos(math.pi * (j + 0.5) / _NODES) - 1
            term = math.exp(numbers[1] * drop) / _NODES
            mean, slope = mean + term, slope + term * drop
        numbers[3], numbers[4] = mean, slope


@helper
def _forward(
    program: np.ndarray, node: int, points: np.ndarray, features: np.ndarray, tiles: np.ndarray,
    i: int, start: int, width: int,
) -> None:  # fmt: skip
    keep_apart()
    kind, column, at = program[node, KIND], program[node, COLUMN], FEATURES * node
    out, kept = v.row_of(tiles, 3 * node + _VALUE, 0), v.row_of(tiles, 3 * node + _KEPT, 0)
    a, b = v.row_of(tiles, 3 * program[node, FIRST_CHILD], 0), v.row_of(tiles, 3 * node - 3, 0)
    x, f, g = v.row_of(points, column, start), v.row_of(features, at, start), v.row_of(features, at + 1, start)
    xi, fi, gi = points[column, i], features[at, i], features[at + 1, i]
    variance, sharpness, alpha, mean = features[at + 3, 0], features[at + 3, 1], features[at + 3, 2], features[at + 3, 3]
    for j in range(0, width, LANES):
        if kind == SE:
            r = v.load(x, j) - xi
            value = variance * _decay(r * r * (-0.5 * sharpness))
        elif kind == PRODUCT:
            value = v.load(a, j) * v.load(b, j)
        elif kind == SUM:
            value = v.load(a, j) + v.load(b, j)
        elif kind == RQ:
            r = v.load(x, j) - xi
            logarithm = elementary.log(v.fma(r * r, 0.5 * sharpness / alpha, 1.0))
            v.store(kept, j, logarithm)
            value = variance * _decay(logarithm * -alpha)
        elif kind == PER:
            peak = _decay((v.load(f, j) * fi + v.load(g, j) * gi - 1.0) * sharpness)
            v.store(kept, j, peak)
            value = (peak - mean) * (variance / (1 - mean))
        elif kind == LIN:
            value = v.load(f, j) * (variance * fi)
        elif kind == WN:
            value = v.where(v.load(x, j) == xi, variance, 0.0)
        elif kind == C:
            value = v.spread(variance)
        else:
            share = v.load(f, j)
            value = v.load(a, j) * (1.0 - share) * (1 - fi) + v.load(b, j) * share * fi
        v.store(out, j, value)


@helper
def _backward(
    program: np.ndarray, node: int, points: np.ndarray, features: np.ndarray, tiles: np.ndarray,
    i: int, start: int, width: int,
) -> None:  # fmt: skip
    """Hand the adjoint on to the children, and leave the whole kernel's derivatives by the node's values."""
    keep_apart()
    kind, column, at = program[node, KIND], program[node, COLUMN], FEATURES * node
    own, slopes = v.row_of(tiles, 3 * node, 0), v.row_of(tiles, 3 * len(program), 0)
    a, b = v.row_of(tiles, 3 * program[node, FIRST_CHILD], 0), v.row_of(tiles, 3 * node - 3, 0)
    x, f, g = v.row_of(points, column, start), v.row_of(features, at, start), v.row_of(features, at + 1, start)
    xi, fi, gi = points[column, i], features[at, i], features[at + 1, i]
    numbers = v.row_of(features, at + 3, 0)
    for j in range(0, width, LANES):
        adjoint = v.load(own, _ADJOINT * TILE + j)
        if kind <= PRODUCT:
            v.store(a, _ADJOINT * TILE + j, adjoint * v.load(b, j) if kind == PRODUCT else adjoint)
            v.store(b, _ADJOINT * TILE + j, adjoint * v.load(a, j) if kind == PRODUCT else adjoint)
            continue
        if kind >= CP:
            share, first, second = v.load(f, j), adjoint * v.load(a, j), adjoint * v.load(b, j)
            v.store(a, _ADJOINT * TILE + j, adjoint * (1.0 - share) * (1 - fi))
            v.store(b, _ADJOINT * TILE + j, adjoint * share * fi)
            by_row, by_column = second * share - first * (1.0 - share), second * fi - first * (1 - fi)
            for k in range(3):
                slope = v.load(v.row_of(features, at + 1 + k, start), j)
                v.store(slopes, k * TILE + j, by_row * features[at + 1 + k, i] + by_column * slope)
            continue
        whole, r = adjoint * v.load(own, j), v.load(x, j) - xi
        v.store(slopes, j, whole)
        if kind == SE:
            v.store(slopes, TILE + j, whole * r * r * numbers[1])
        elif kind == RQ:
            ratio = r * r * (0.5 * numbers[1] / numbers[2])
            ratio, whole = ratio / (ratio + 1.0), whole * numbers[2]
            v.store(slopes, TILE + j, whole * ratio * 2.0)
            v.store(slopes, 2 * TILE + j, whole * (ratio - v.load(own, _KEPT * TILE + j)))
        elif kind == PER:
            cosine, sine = v.load(f, j) * fi + v.load(g, j) * gi, v.load(g, j) * fi - v.load(f, j) * gi
            factor, peak = numbers[1] / (1 - numbers[3]), v.load(own, _KEPT * TILE + j)
            adjoint = adjoint * numbers[0]
            by_sharpness = adjoint * (peak * (cosine - 1.0) - numbers[4]) + whole * numbers[4]
            v.store(slopes, TILE + j, by_sharpness * (-2 * factor))
            v.store(slopes, 2 * TILE + j, adjoint * peak * sine * r * (factor * numbers[2]))
        elif kind == LIN:
            v.store(slopes, TILE + j, adjoint * (v.load(f, j) * gi + v.load(g, j) * fi) * numbers[0])


@helper
def _contract(tile: Row, inverse: Row, alpha: Row, product: Row, i: int, start: int, width: int) -> float:
    """Add a tile's part to its symmetric matrix times alpha, and give its part of the trace with `inverse`."""
    keep_apart()
    trace, along = v.spread(0.0), v.spread(0.0)
    for j in range(0, width, LANES):
        entries = v.load(tile, j)
        trace = v.fma(entries, v.load(inverse, start + j), trace)
        along = v.fma(entries, v.load(alpha, start + j), along)
        v.store(product, start + j, v.fma(entries, alpha[i], v.load(product, start + j)))
    product[i] += v.total(along)
    return 2 * v.total(trace)


@kernel
def sweep(
    task: int, program: np.ndarray, values: np.ndarray, slots: np.ndarray, points: np.ndarray, rows: int,
    features: np.ndarray, tiles: np.ndarray, matrix: np.ndarray, alpha: np.ndarray, products: np.ndarray,
    traces: np.ndarray,
) -> None:  # fmt: skip
    """FILL writes the kernel into `matrix`. The other tasks read an inverse covariance there.

    They add a matrix times `alpha` to a row of `products`, and its trace with the inverse to `traces`:
    CONTRACT for the kernel itself, and DIFFERENTIATE for its derivative by each value that has a slot.
    Row 0 of `points` numbers the rows, with -1 in the padding, and is the column of nodes that have none.
    """
    nodes, padded = len(program), -(-rows // LANES) * LANES
    for node in range(nodes):
        if program[node, KIND] > PRODUCT:
            x, own = v.row_of(points, program[node, COLUMN], 0), v.row_of(values, 0, program[node, FIRST_VALUE])
            _prepare(program[node, KIND], x, rows, own, features, FEATURES * node)
    root, slopes, weights = v.row_of(tiles, 3 * nodes - 3, 0), v.row_of(tiles, 3 * nodes, 0), v.row_of(alpha, 0, 0)
    for i in range(rows):
        row = v.row_of(matrix, i, 0)
        for start in range(i - i % LANES, padded, TILE):
            width = min(TILE, padded - start)
            for node in range(nodes):
                _forward(program, node, points, features, tiles, i, start, width)
            for j in range(0, width, LANES):
                if task == FILL:
                    v.store(row, start + j, v.load(root, j))
                else:
                    number = v.load(v.row_of(points, 0, start), j)
                    counted = v.where(number > i, 1.0, v.where(number == i, 0.5, 0.0))
                    v.store(root, _ADJOINT * TILE + j, counted)
                    v.store(slopes, j, counted * v.load(root, j))
            if task == CONTRACT:
                traces[0] += _contract(slopes, row, weights, v.row_of(products, 0, 0), i, start, width)
            if task != DIFFERENTIATE:
                continue
            for node in range(nodes - 1, -1, -1):
                _backward(program, node, points, features, tiles, i, start, width)
                for k in range(3):
                    slot = slots[node, k]
                    if slot >= 0:
                        tile, product = v.row_of(tiles, 3 * nodes + k, 0), v.row_of(products, slot, 0)
                        traces[slot] += _contract(tile, row, weights, product, i, start, width)
