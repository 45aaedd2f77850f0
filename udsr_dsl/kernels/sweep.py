"""A compiled sweep over a covariance matrix that fills it, or contracts it and its derivatives.

It works on the upper triangle, a tile of one row at a time, so that no derivative is ever stored whole.
`base_kernels.py` is its plain twin.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from udsr_dsl.kernels.kernel import Kernel
from udsr_dsl.numerics import lanes as v
from udsr_dsl.numerics.jit import helper, inlined, keep_apart, kernel
from udsr_dsl.numerics.lanes import LANES, Lanes, Row

_KINDS = ("+", "*", "C", "WN", "LIN", "SE", "RQ", "PER", "CP", "CW")
SUM, PRODUCT, C, WN, LIN, SE, RQ, PER, CP, CW = range(len(_KINDS))
# A program has a row for each node, in post-order, so that a node's second child is the one before it.
# A product's SE and RQ factors share one exponential: each that FOLLOWS another adds that one's exponent to
# its own, and one that LEADS another gives just the exponent. From SLOTS on stands, for each of the
# node's values, its number among the free ones, or -1.
KIND, COLUMN, FIRST_CHILD, FIRST_VALUE, FOLLOWS, LEADS, SLOTS = range(7)
FILL, CONTRACT, DIFFERENTIATE = range(3)

TILE = 128  # entries: longer tiles cost fewer branches, and shorter ones less of the cache
# A node's row of `tiles` holds its value, then what it keeps for the derivatives, then its adjoint.
# The row after the last node's holds the derivatives by the values of the node at hand.
_KEPT, _ADJOINT = TILE, 2 * TILE
# A node's rows of `features` hold functions of one point. The last holds a base kernel's constants instead.
FEATURES = 4
_VARIANCE, _LOG_VARIANCE, _SHARPNESS, _ALPHA, _FREQUENCY, _MEAN, _MEAN_SLOPE = range(7)
_STEPS = 128  # of the midpoint rule for PER's mean, which is then exact to rounding
_FLOOR = -60.0  # far below the rounding of any variance, and above subnormal numbers, which are slow
_LN2 = math.log(2)
_BIASED_ROUNDER = 1.5 * 2.0**52 + 1023  # a sum with this has a biased exponent in its low bits
_TAYLOR = tuple(1 / math.factorial(power) for power in range(12))
_ODD = tuple(2 / (2 * power + 1) for power in range(14))  # 2 atanh(s) / s, in powers of s^2


def encoded(kernel: Kernel, free: Sequence[bool] = ()) -> np.ndarray:
    """The program of a kernel. `free` says which of its values to differentiate by."""
    steps: list[list[int]] = []
    slots, taken = (np.where(free, np.cumsum(free) - 1, -1).tolist() if free else []), 0

    def emit(one: Kernel) -> None:
        nonlocal taken
        first_value, taken = taken, taken + len(one.values)
        step = [_KINDS.index(one.kind), one.column + 1, 0, first_value, 0, 0]
        step += [*slots[first_value:taken], -1, -1, -1][:3]
        if not one.children:
            steps.append(step)
        first_child = None
        # The SE and RQ factors of a product are neighbours, since its factors are sorted.
        shares = [one.kind == "*" and child.kind in ("SE", "RQ") for child in one.children]
        for position, child in enumerate(one.children):
            emit(child)
            if shares[position]:
                steps[-1][FOLLOWS] = position > 0 and shares[position - 1]
                steps[-1][LEADS] = any(shares[position + 1 : position + 2])
                if steps[-1][LEADS]:
                    continue
            if first_child is not None:
                steps.append([*step[:FIRST_CHILD], first_child, *step[FIRST_VALUE:]])
            first_child = len(steps) - 1

    emit(kernel)
    return np.array(steps)


@inlined
def _polynomial(x: Lanes, coefficients: tuple[float, ...]) -> Lanes:
    """The even and the odd powers make two short chains, which the processor runs side by side."""
    square, count = x * x, len(coefficients)
    even, odd = v.spread(coefficients[count - 2]), v.spread(coefficients[count - 1])
    for k in range(count - 4, -1, -2):
        even, odd = v.fma(even, square, coefficients[k]), v.fma(odd, square, coefficients[k + 1])
    return v.fma(odd, x, even)


@inlined
def _decay(x: Lanes) -> Lanes:
    """The exponential. That of `elementary`, and its logarithm, would make a sweep a third slower."""
    x = v.where(x > _FLOOR, x, _FLOOR)
    doublings = v.fma(x, 1 / _LN2, _BIASED_ROUNDER)
    rest = v.fma(doublings - _BIASED_ROUNDER, -_LN2, x)
    return _polynomial(rest, _TAYLOR) * v.low_bits_to_exponent(doublings)


@inlined
def _log_from_one(x: Lanes) -> Lanes:
    """For finite arguments of at least 1. Like `_decay`, it is good to about 1e-14."""
    mantissa = v.mantissa(x)
    s = (mantissa - 1.0) / (mantissa + 1.0)
    return v.fma(v.exponent_plus_2_52(x) - (2.0**52 + 1023), _LN2, s * _polynomial(s * s, _ODD))


@helper
def _sigmoid(x: float) -> float:
    return 1 / (1 + math.exp(min(max(-x, -45.0), 45.0)))


@helper
def _prepare(kind: int, x: Row, rows: int, values: Row, features: np.ndarray, at: int) -> None:
    keep_apart()
    f, g, constants = v.row_of(features, at, 0), v.row_of(features, at + 1, 0), v.row_of(features, at + 3, 0)
    if kind >= CP:  # the second kernel's share, and its derivatives
        steepness = math.exp(values[0])
        for j in range(rows):
            after = steepness * (x[j] - values[1])
            before = steepness * (values[2] - x[j]) if kind == CW else 0.0
            opened, unclosed = _sigmoid(after), _sigmoid(before) if kind == CW else 1.0
            f[j] = share = opened * unclosed
            g[j] = share * ((1 - opened) * after + (1 - unclosed) * before)
            features[at + 2, j] = -share * (1 - opened) * steepness
            features[at + 3, j] = share * (1 - unclosed) * steepness
        return
    constants[_VARIANCE], constants[_LOG_VARIANCE] = math.exp(values[0]), values[0]
    if kind == LIN:
        level, slope = math.cos(values[1]), math.sin(values[1])
        for j in range(rows):
            f[j], g[j] = level + slope * x[j], level * x[j] - slope
    if kind >= SE:
        constants[_SHARPNESS] = math.exp(-2 * values[1])
    if kind == RQ:
        constants[_ALPHA] = math.exp(values[2])
    if kind == PER:
        constants[_FREQUENCY] = frequency = 2 * math.pi * math.exp(-values[2])
        for j in range(rows):
            f[j], g[j] = math.cos(frequency * x[j]), math.sin(frequency * x[j])
        mean = slope = 0.0
        for j in range(_STEPS):
            drop = math.cos(math.pi * (j + 0.5) / _STEPS) - 1
            term = math.exp(constants[_SHARPNESS] * drop) / _STEPS
            mean, slope = mean + term, slope + term * drop
        constants[_MEAN], constants[_MEAN_SLOPE] = mean, slope


@inlined
def _forward(
    step: np.ndarray, node: int, x: Row, xi: float, features: np.ndarray, tiles: np.ndarray,
    i: int, start: int, width: int,
) -> None:  # fmt: skip
    kind, at, out = step[KIND], FEATURES * node, v.row_of(tiles, node, 0)
    a, b = v.row_of(tiles, step[FIRST_CHILD], 0), v.row_of(tiles, node - 1, 0)
    f, fi, constants = v.row_of(features, at, start), features[at, i], v.row_of(features, at + 3, 0)
    variance, sharpness = constants[_VARIANCE], constants[_SHARPNESS]
    if kind <= PRODUCT:
        for j in range(0, width, LANES):
            v.store(out, j, v.load(a, j) * v.load(b, j) if kind == PRODUCT else v.load(a, j) + v.load(b, j))
    elif kind <= WN:
        for j in range(0, width, LANES):
            v.store(out, j, v.where(v.load(x, j) == xi, variance, variance * (kind == C)))
    elif kind == LIN:
        for j in range(0, width, LANES):
            v.store(out, j, v.load(f, j) * (variance * fi))
    elif kind <= RQ:
        follows, leads, alpha, own = step[FOLLOWS], step[LEADS], constants[_ALPHA], constants[_LOG_VARIANCE]
        rate = 0.5 * sharpness / alpha if kind == RQ else -0.5 * sharpness
        for j in range(0, width if kind == RQ else 0, LANES):
            r = v.load(x, j) - xi
            v.store(out, _KEPT + j, _log_from_one(v.fma(r * r, rate, 1.0)))
        for j in range(0, width, LANES):
            r, before = v.load(x, j) - xi, v.load(b, j) + own if follows else v.spread(own)
            power = (
                v.fma(r * r, rate, before) if kind == SE else v.fma(v.load(out, _KEPT + j), -alpha, before)
            )
            v.store(out, j, power if leads else _decay(power))
    elif kind == PER:
        g, gi, mean = v.row_of(features, at + 1, start), features[at + 1, i], constants[_MEAN]
        for j in range(0, width, LANES):
            peak = _decay(v.fma(v.load(f, j), fi, v.fma(v.load(g, j), gi, -1.0)) * sharpness)
            v.store(out, _KEPT + j, peak)
            v.store(out, j, (peak - mean) * (variance / (1 - mean)))
    else:
        for j in range(0, width, LANES):
            share = v.load(f, j)
            v.store(out, j, v.load(a, j) * (1.0 - share) * (1 - fi) + v.load(b, j) * share * fi)


@inlined
def _backward_join(
    step: np.ndarray, node: int, features: np.ndarray, tiles: np.ndarray, slopes: Row,
    i: int, start: int, width: int,
) -> None:  # fmt: skip
    """Hand the adjoint on to the children. A change also leaves the derivatives by its values in `slopes`."""
    kind, at, adjoints = step[KIND], FEATURES * node, v.row_of(tiles, node, _ADJOINT)
    a, b = v.row_of(tiles, step[FIRST_CHILD], 0), v.row_of(tiles, node - 1, 0)
    if kind <= PRODUCT:
        for j in range(0, width, LANES):
            adjoint = v.load(adjoints, j)
            v.store(a, _ADJOINT + j, adjoint * v.load(b, j) if kind == PRODUCT else adjoint)
            v.store(b, _ADJOINT + j, adjoint * v.load(a, j) if kind == PRODUCT else adjoint)
        return
    f, fi = v.row_of(features, at, start), features[at, i]
    for j in range(0, width, LANES):
        adjoint, share = v.load(adjoints, j), v.load(f, j)
        first, second = adjoint * v.load(a, j), adjoint * v.load(b, j)
        v.store(a, _ADJOINT + j, adjoint * (1.0 - share) * (1 - fi))
        v.store(b, _ADJOINT + j, adjoint * share * fi)
        by_row, by_column = second * share - first * (1.0 - share), second * fi - first * (1 - fi)
        for k in range(3):
            slope = v.load(v.row_of(features, at + 1 + k, start), j)
            v.store(slopes, k * TILE + j, by_row * features[at + 1 + k, i] + by_column * slope)


@inlined
def _backward_base(
    step: np.ndarray, node: int, x: Row, xi: float, features: np.ndarray, tiles: np.ndarray, slopes: Row,
    i: int, start: int, width: int,
) -> None:  # fmt: skip
    """Leave the whole kernel's derivatives by a base kernel's values in `slopes`."""
    kind, at, own = step[KIND], FEATURES * node, v.row_of(tiles, node, 0)
    f, g = v.row_of(features, at, start), v.row_of(features, at + 1, start)
    fi, gi, constants = features[at, i], features[at + 1, i], v.row_of(features, at + 3, 0)
    variance, sharpness, alpha = constants[_VARIANCE], constants[_SHARPNESS], constants[_ALPHA]
    if not step[LEADS]:  # or else the derivative by the shared log variance is still there
        for j in range(0, width, LANES):
            v.store(slopes, j, v.load(own, _ADJOINT + j) * v.load(own, j))
    if kind == SE:
        for j in range(0, width, LANES):
            r = v.load(x, j) - xi
            v.store(slopes, TILE + j, v.load(slopes, j) * sharpness * r * r)
    elif kind == RQ:
        for j in range(0, width, LANES):
            r, whole = v.load(x, j) - xi, v.load(slopes, j) * alpha
            ratio = r * r / v.fma(r, r, 2 * alpha / sharpness)
            v.store(slopes, TILE + j, whole * ratio * 2.0)
            v.store(slopes, 2 * TILE + j, whole * (ratio - v.load(own, _KEPT + j)))
    elif kind == PER:
        factor, mean_slope = sharpness / (1 - constants[_MEAN]), constants[_MEAN_SLOPE]
        by_phase = factor * constants[_FREQUENCY]
        for j in range(0, width, LANES):
            cosine, sine = v.load(f, j) * fi + v.load(g, j) * gi, v.load(g, j) * fi - v.load(f, j) * gi
            adjoint, peak = v.load(own, _ADJOINT + j) * variance, v.load(own, _KEPT + j)
            by_sharpness = adjoint * (peak * (cosine - 1.0) - mean_slope) + v.load(slopes, j) * mean_slope
            v.store(slopes, TILE + j, by_sharpness * (-2 * factor))
            v.store(slopes, 2 * TILE + j, adjoint * peak * sine * (v.load(x, j) - xi) * by_phase)
    elif kind == LIN:
        for j in range(0, width, LANES):
            by_angle = v.load(f, j) * (gi * variance) + v.load(g, j) * (fi * variance)
            v.store(slopes, TILE + j, v.load(own, _ADJOINT + j) * by_angle)


@inlined
def _contract(tile: Row, inverse: Row, alpha: Row, product: Row, i: int, start: int, width: int) -> float:
    """Add a tile's part to its symmetric matrix times alpha. Gives its part of the trace."""
    trace, along, weight = v.spread(0.0), v.spread(0.0), alpha[i]
    for j in range(0, width, LANES):
        entries = v.load(tile, j)
        trace = v.fma(entries, v.load(inverse, start + j), trace)
        along = v.fma(entries, v.load(alpha, start + j), along)
        v.store(product, start + j, v.fma(entries, weight, v.load(product, start + j)))
    product[i] += v.total(along)
    return 2 * v.total(trace)


@kernel
def sweep(
    task: int, program: np.ndarray, values: np.ndarray, points: np.ndarray, rows: int,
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
        step = program[node]
        if step[KIND] > PRODUCT:
            x, own = v.row_of(points, step[COLUMN], 0), v.row_of(values, 0, step[FIRST_VALUE])
            _prepare(step[KIND], x, rows, own, features, FEATURES * node)
    root, slopes, weights = v.row_of(tiles, nodes - 1, 0), v.row_of(tiles, nodes, 0), v.row_of(alpha, 0, 0)
    for i in range(rows):
        row = v.row_of(matrix, i, 0)
        for start in range(i - i % LANES, padded, TILE):
            width = min(TILE, padded - start)
            for node in range(nodes):
                step = program[node]
                x, xi = v.row_of(points, step[COLUMN], start), points[step[COLUMN], i]
                _forward(step, node, x, xi, features, tiles, i, start, width)
            if task == FILL:
                for j in range(0, width, LANES):
                    v.store(row, start + j, v.load(root, j))
                continue
            for j in range(0, width, LANES):
                number = v.load(v.row_of(points, 0, start), j)
                counted = v.where(number > i, 1.0, v.where(number == i, 0.5, 0.0))
                v.store(root, _ADJOINT + j, counted)
                v.store(slopes, j, counted * v.load(root, j))
            if task == CONTRACT:
                traces[0] += _contract(slopes, row, weights, v.row_of(products, 0, 0), i, start, width)
                continue
            for node in range(nodes - 1, -1, -1):
                step = program[node]
                if PRODUCT < step[KIND] < CP:
                    x, xi = v.row_of(points, step[COLUMN], start), points[step[COLUMN], i]
                    _backward_base(step, node, x, xi, features, tiles, slopes, i, start, width)
                else:
                    _backward_join(step, node, features, tiles, slopes, i, start, width)
                for k in range(3):
                    slot = step[SLOTS + k]
                    if slot >= 0:
                        tile, product = v.row_of(tiles, nodes, k * TILE), v.row_of(products, slot, 0)
                        traces[slot] += _contract(tile, row, weights, product, i, start, width)
