"""Transcendental functions on lanes, within a few units in the last place of NumPy's.

Each reduces its argument to a small interval and sums a polynomial there. NaN, infinities, zeros and
arguments outside the domain give what NumPy gives.
"""

from __future__ import annotations

import math

from udsr_dsl.numerics import lanes as v
from udsr_dsl.numerics.jit import inlined
from udsr_dsl.numerics.lanes import Lanes

# Adding this rounds a small number to an integer, which then stands in the low bits of the sum.
_ROUNDER = 1.5 * 2.0**52

# Constants as sums of float64 values, for argument reduction without cancellation.
_PI = (math.pi, 1.2246467991473532e-16)
_LN2 = (math.log(2), 2.3190468138462996e-17)
REDUCIBLE = 1e12  # `sin` and `cos` need arguments smaller than this

# What is left of each series after its leading terms, fitted at Chebyshev nodes on the reduced interval
# (mpmath's `chebyfit`), highest power first. With s = r^2:
# fmt: off
_SIN = (  # (sin(r)/r - 1)/s
    2.731344277439919e-15, -7.643962232442654e-13, 1.6058977059718268e-10, -2.5052107613095433e-08,
    2.7557319219132584e-06, -0.0001984126984125486, 0.008333333333333316, -0.16666666666666666,
)
_EXPM1 = (  # (exp(r) - 1 - r)/s, in powers of r
    2.5100375843159697e-08, 2.762007588016947e-07, 2.755726848028461e-06, 2.4801521322368302e-05,
    0.00019841269863040564, 0.0013888888917196719, 0.008333333333330065, 0.041666666666624164,
    0.16666666666666669, 0.5000000000000001,
)
_ATANH = (  # (atanh(r)/r - 1)/s
    0.07308224842521703, 0.07665860800278021, 0.09091444562630861, 0.1111110556739754,
    0.14285714312987743, 0.19999999999949752, 0.3333333333333335,
)
_ATAN = (  # (atan(r)/r - 1)/s
    -0.01917688711906226, 0.03923165829558719, -0.0508544973794026, 0.0585814891280221,
    -0.06664511447381948, 0.07692183190826087, -0.09090904578123903, 0.11111111015256361,
    -0.14285714284666542, 0.1999999999999552, -0.3333333333333333,
)
# fmt: on


@inlined
def _series(x: Lanes, coefficients: tuple[float, ...]) -> Lanes:
    value = v.spread(coefficients[0])
    for k in range(1, len(coefficients)):
        value = v.fma(value, x, coefficients[k])
    return value


@inlined
def clip(x: Lanes, low: float, high: float) -> Lanes:
    """NaN stays NaN."""
    x = v.where(x < low, low, x)
    return v.where(x > high, high, x)


@inlined
def _sine_after(x: Lanes, half_turns: Lanes) -> Lanes:
    """sin(x - half_turns * pi), for a difference of at most pi/2."""
    r = v.fma(half_turns, -_PI[1], v.fma(half_turns, -_PI[0], x))
    square = r * r
    return r * v.fma(square, _series(square, _SIN), 1.0)


@inlined
def sin(x: Lanes) -> Lanes:
    turns = v.fma(x, 1 / math.pi, _ROUNDER)
    return clip(v.negate_if_odd(_sine_after(x, turns - _ROUNDER), turns), -1.0, 1.0)


@inlined
def cos(x: Lanes) -> Lanes:
    turns = v.fma(x, 1 / math.pi, 0.5) + _ROUNDER
    return clip(v.negate_if_odd(_sine_after(x, turns - _ROUNDER - 0.5), turns), -1.0, 1.0)


@inlined
def any_sin(x: Lanes) -> Lanes:
    return sin(x) if v.every(v.fabs(x) < REDUCIBLE) else v.slow_sin(x)


@inlined
def any_cos(x: Lanes) -> Lanes:
    return cos(x) if v.every(v.fabs(x) < REDUCIBLE) else v.slow_cos(x)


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
    k, p = _split_exp(clip(x, -750.0, 750.0))
    half = v.rint(k * 0.5)  # two factors, so that overflow and underflow happen in the product
    return (p + 1.0) * _two_to(half) * _two_to(k - half)


@inlined
def tanh(x: Lanes) -> Lanes:
    k, p = _split_exp(clip(v.fabs(x) * 2.0, 0.0, 60.0))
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
    sign = v.where(v.rint(exponent) == exponent, v.where(v.rint(half) == half, 1.0, -1.0), math.nan)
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
