"""Transcendental functions on lanes, within a few units in the last place of NumPy's.

Each reduces its argument to a small interval and sums a Taylor series there. NaN, infinities, zeros and
arguments outside the domain give what NumPy gives.
"""

from __future__ import annotations

import math

from udsr_dsl.compiled import lanes as v
from udsr_dsl.compiled.jit import inlined
from udsr_dsl.compiled.lanes import Lanes

# Adding this rounds a small number to an integer, which then stands in the low bits of the sum.
_ROUNDER = 1.5 * 2.0**52

# Constants as sums of float64 values, for argument reduction without cancellation.
_PI = (math.pi, 1.2246467991473532e-16, -2.9947698097183397e-33)
_LN2 = (math.log(2), 2.3190468138462996e-17)
_REDUCIBLE = 1e12

# Series coefficients, highest power first.
_SIN = tuple((-1) ** k / math.factorial(2 * k + 1) for k in range(10, 0, -1))
_EXPM1 = tuple(1 / math.factorial(k) for k in range(13, 1, -1))
_ATANH = tuple(1 / (2 * k + 1) for k in range(9, 0, -1))
_ATAN = tuple((-1) ** k / (2 * k + 1) for k in range(19, 0, -1))


@inlined
def _series(x: Lanes, coefficients: tuple[float, ...]) -> Lanes:
    value = v.spread(coefficients[0])
    for k in range(1, len(coefficients)):
        value = v.fma(value, x, coefficients[k])
    return value


@inlined
def _clip(x: Lanes, low: float, high: float) -> Lanes:
    """NaN stays NaN."""
    x = v.where(x < low, low, x)
    return v.where(x > high, high, x)


@inlined
def _sine_after(x: Lanes, half_turns: Lanes) -> Lanes:
    """sin(x - half_turns * pi), for a difference of at most pi/2."""
    r = v.fma(half_turns, -_PI[2], v.fma(half_turns, -_PI[1], v.fma(half_turns, -_PI[0], x)))
    square = r * r
    return r * v.fma(square, _series(square, _SIN), 1.0)


@inlined
def sin(x: Lanes) -> Lanes:
    if not v.every(v.fabs(x) < _REDUCIBLE):
        return v.slow_sin(x)
    turns = v.fma(x, 1 / math.pi, _ROUNDER)
    return _clip(_sine_after(x, turns - _ROUNDER) * v.lowest_bit_to_sign(turns), -1.0, 1.0)


@inlined
def cos(x: Lanes) -> Lanes:
    if not v.every(v.fabs(x) < _REDUCIBLE):
        return v.slow_cos(x)
    turns = v.fma(x, 1 / math.pi, 0.5) + _ROUNDER
    return _clip(_sine_after(x, turns - _ROUNDER - 0.5) * v.lowest_bit_to_sign(turns), -1.0, 1.0)


@inlined
def _two_to(whole: Lanes) -> Lanes:
    return v.low_bits_to_exponent(whole + (_ROUNDER + 1023))


@inlined
def _split_exp(x: Lanes) -> tuple[Lanes, Lanes]:
    """k and p with exp(x) = 2^k * (1 + p)."""
    k = v.rint(x * (1 / _LN2[0]))
    r = v.fma(k, -_LN2[1], v.fma(k, -_LN2[0], x))
    return k, v.fma(r * r, _series(r, _EXPM1), r)


@inlined
def exp(x: Lanes) -> Lanes:
    k, p = _split_exp(_clip(x, -750.0, 750.0))
    half = v.rint(k * 0.5)  # two factors, so that overflow and underflow happen in the product
    return (p + 1.0) * _two_to(half) * _two_to(k - half)


@inlined
def tanh(x: Lanes) -> Lanes:
    k, p = _split_exp(_clip(v.fabs(x) * 2.0, 0.0, 60.0))
    scale = _two_to(k)
    expm1 = v.fma(scale, p, scale - 1.0)
    return v.copysign(expm1 / (expm1 + 2.0), x)


@inlined
def log(x: Lanes) -> Lanes:
    tiny = x < 2.0**-1000
    normal = v.where(tiny, x * 2.0**100, x)
    m = v.mantissa(normal)
    k = v.exponent_plus_2_52(normal) - v.where(tiny, 2.0**52 + 1123, 2.0**52 + 1023)
    high = m > math.sqrt(2)
    m, k = v.where(high, m * 0.5, m), v.where(high, k + 1.0, k)
    s = (m - 1.0) / (m + 1.0)
    square = s * s
    value = v.fma(k, _LN2[0], v.fma(s * square, _series(square, _ATANH), s) * 2.0)
    return v.where(x > 0.0, v.where(x < math.inf, value, x), v.where(x == 0.0, -math.inf, math.nan))


@inlined
def power(base: Lanes, exponent: Lanes) -> Lanes:
    """The relative error grows with the size of the result's logarithm, to about 2e-13 at most."""
    product = log(v.fabs(base)) * exponent
    if not v.every(v.fabs(product) < math.inf):
        return v.slow_pow(base, exponent)
    half = exponent * 0.5
    sign = v.where(v.rint(half) == half, 1.0, v.where(v.rint(exponent) == exponent, -1.0, math.nan))
    return exp(product) * v.where(base < 0.0, sign, 1.0)


@inlined
def cbrt(x: Lanes) -> Lanes:
    size = v.fabs(x)
    root = exp(log(size) * (1 / 3))
    root = v.fma(size / (root * root) - root, 1 / 3, root)
    return v.where(root > 0.0, v.copysign(root, x), x)


@inlined
def atan(x: Lanes) -> Lanes:
    size = v.fabs(x)
    large, middle = size > math.sqrt(2) + 1, size > math.sqrt(2) - 1
    top = v.where(large, -1.0, v.where(middle, size - 1.0, size))
    r = top / v.where(large, size, v.where(middle, size + 1.0, 1.0))
    square = r * r
    offset = v.where(large, math.pi / 2, v.where(middle, math.pi / 4, 0.0))
    return v.copysign(v.fma(r * square, _series(square, _ATAN), r) + offset, x)
