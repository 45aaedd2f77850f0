"""The exponential and the logarithm on lanes, for just the arguments that a covariance has.

With no special values to mind they take half the time of general ones. Both are good to about 1e-14.
"""

from __future__ import annotations

import math

from udsr_dsl.numerics import lanes as v
from udsr_dsl.numerics.jit import inlined
from udsr_dsl.numerics.lanes import Lanes

_FLOOR = -60.0  # far below the rounding of any variance, and above subnormal numbers, which are slow
_LN2 = math.log(2)
_BIASED_ROUNDER = 1.5 * 2.0**52 + 1023  # a sum with this has a biased exponent in its low bits
_TAYLOR = tuple(1 / math.factorial(power) for power in range(12))
_ODD = tuple(2 / (2 * power + 1) for power in range(14))  # 2 atanh(s) / s, in powers of s^2


@inlined
def _polynomial(x: Lanes, coefficients: tuple[float, ...]) -> Lanes:
    """The even and the odd powers make two short chains, which the processor runs side by side."""
    square, count = x * x, len(coefficients)
    even, odd = v.spread(coefficients[count - 2]), v.spread(coefficients[count - 1])
    for k in range(count - 4, -1, -2):
        even, odd = v.fma(even, square, coefficients[k]), v.fma(odd, square, coefficients[k + 1])
    return v.fma(odd, x, even)


@inlined
def decay(x: Lanes) -> Lanes:
    x = v.where(x > _FLOOR, x, _FLOOR)
    doublings = v.fma(x, 1 / _LN2, _BIASED_ROUNDER)
    return _polynomial(v.fma(doublings - _BIASED_ROUNDER, -_LN2, x), _TAYLOR) * v.low_bits_to_exponent(
        doublings
    )


@inlined
def log_from_one(x: Lanes) -> Lanes:
    """For finite arguments of at least 1."""
    mantissa = v.mantissa(x)
    s = (mantissa - 1.0) / (mantissa + 1.0)
    return v.fma(v.exponent_plus_2_52(x) - (2.0**52 + 1023), _LN2, s * _polynomial(s * s, _ODD))
