"""The common operators on rows of float32, to about six digits, compiled from their records.

They serve only to rank expressions. Where an operand is too large, too small or infinite, the result may be
NaN although float64 has a value.
"""

from __future__ import annotations

import math

import numpy as np

from udsr_dsl.expression.derivatives import partial
from udsr_dsl.expression.operators import OPERATORS
from udsr_dsl.numerics import lanes as v
from udsr_dsl.numerics.arithmetic import INVERSES, within_image
from udsr_dsl.numerics.codegen import formula_code, loops, value_code
from udsr_dsl.numerics.elementary import clip
from udsr_dsl.numerics.jit import inlined
from udsr_dsl.numerics.lanes import Lanes

_NAMES = ("+", "-", "*", "/", "^", "neg", "inv", "square", "cube", "sqrt", "exp", "log", "sin", "cos", "tanh")
_RECORDS = [OPERATORS[name] for name in _NAMES]
_UNDONE = [record for record in _RECORDS if record.invertible and record.name != "cube"]
# By an operator's code.
CAN_APPLY = np.array([name in _NAMES for name in OPERATORS])
CAN_UNDO = np.array([record in _UNDONE for record in OPERATORS.values()])

# Adding this rounds a small number to an integer, which then stands in the low bits of the sum.
_ROUNDER = 1.5 * 2.0**23
_BIAS, _DIGITS = 127, 23  # of the exponent, and the bits below it
_ROOT_HALF = int(np.float32(math.sqrt(0.5)).view(np.int32))
_SMALLEST = float(np.finfo(np.float32).smallest_normal)

# Polynomials with the least relative error on the reduced interval, highest power first.
_SIN = (-0.558393583, 2.54360419, -5.16736776, 3.1415897)  # sin(pi r)/r in r^2, to 1e-6
_EXP2 = (0.00133335569, 0.00966625496, 0.0555050022, 0.240223512, 0.693147143)  # (2^r - 1)/r, to 5e-7
_ATANH = (0.412969649, 0.666522108, 2.00000024)  # 2 atanh(r)/r in r^2, to 2e-7

_two_to = v.on_bits(lambda builder, bits: builder.shl(bits, bits.type(_DIGITS)))
# x is 2^k m, with m between the roots of 1/2 and of 2. These give k and m.
_octave = v.on_bits(
    lambda builder, bits: builder.sitofp(
        builder.ashr(builder.sub(bits, bits.type(_ROOT_HALF)), bits.type(_DIGITS)), v.VECTORS[32]
    )
)
_within_octave = v.on_bits(
    lambda builder, bits: builder.add(
        builder.and_(builder.sub(bits, bits.type(_ROOT_HALF)), bits.type(2**_DIGITS - 1)),
        bits.type(_ROOT_HALF),
    )
)


@inlined
def _sine(x: Lanes, rounded: Lanes, half_turns: Lanes) -> Lanes:
    r = v.fma(x, 1 / math.pi, half_turns)
    s = r * r
    return v.negate_if_odd(r, rounded) * v.fma(v.fma(v.fma(s, _SIN[0], _SIN[1]), s, _SIN[2]), s, _SIN[3])


@inlined
def sin(x: Lanes) -> Lanes:
    rounded = v.fma(x, 1 / math.pi, _ROUNDER)
    return _sine(x, rounded, _ROUNDER - rounded)


@inlined
def cos(x: Lanes) -> Lanes:
    rounded = v.fma(x, 1 / math.pi, 0.5) + _ROUNDER
    return _sine(x, rounded, _ROUNDER - rounded + 0.5)


@inlined
def _split_exp(x: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    """2^k, r and p with exp(x) = 2^k * (1 + r * p). At the ends of the range, 2^k is 0 and infinite."""
    x = clip(x, -88.0, 88.7)
    rounded = v.fma(x, 1 / math.log(2), _ROUNDER + _BIAS)
    r = v.fma(x, 1 / math.log(2), (_ROUNDER + _BIAS) - rounded)
    p = v.fma(v.fma(v.fma(v.fma(r, _EXP2[0], _EXP2[1]), r, _EXP2[2]), r, _EXP2[3]), r, _EXP2[4])
    return _two_to(rounded), r, p


@inlined
def exp(x: Lanes) -> Lanes:
    scale, r, p = _split_exp(x)
    return v.fma(r, p, 1.0) * scale


@inlined
def tanh(x: Lanes) -> Lanes:
    scale, r, p = _split_exp(v.where(x > 10.0, 10.0, x) * 2.0)
    expm1 = v.fma(scale, r * p, scale - 1.0)
    return expm1 / (expm1 + 2.0)


@inlined
def log(x: Lanes) -> Lanes:
    m = _within_octave(x)
    r = (m - 1.0) / (m + 1.0)
    s = r * r
    whole = v.fma(_octave(x), math.log(2), v.where(x > _SMALLEST, x - x, math.nan))
    return v.fma(v.fma(v.fma(s, _ATANH[0], _ATANH[1]), s, _ATANH[2]), r, whole)


@inlined
def power(base: Lanes, exponent: Lanes) -> Lanes:
    return exp(log(base) * exponent)


_WORDS = {"any_sin": sin, "any_cos": cos, "exp": exp, "log": log, "tanh": tanh, "power": power}

# `apply(code, u, v, out, width)`. A unary operator ignores `v`.
apply = loops("apply_32", "u, v", {r.code: value_code(r.name) for r in _RECORDS}, _WORDS)
# `chain(2 * code + side, u, v, y, above, out, width)` gives `above` times the derivative of `y = code(u, v)`
# by operand `side`. `out` may be `above`.
chain = loops(
    "chain_32",
    "u, v, y, above",
    {
        2 * r.code + side: f"above * ({formula_code(partial(r.name, side))})"
        for r in _RECORDS
        for side in range(r.arity)
    },
    _WORDS,
)
# `undo(2 * code + side, u, v, y, out, width)` gives the operand `side` that has the value `y`, or NaN.
undo = loops(
    "undo_32",
    "u, v, y",
    {case: within_image(case, formula_code(x)) for case, x in INVERSES.items() if CAN_UNDO[case // 2]},
    _WORDS,
)
