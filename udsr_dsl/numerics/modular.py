"""Arithmetic modulo the prime 2^61 - 1, in which a kernel holds a physical dimension as one integer.

Each base dimension gets a fixed random residue, and rational powers of it are exact. Two different
dimensions share a code with a chance of about 2^-61.
"""

from __future__ import annotations

import hashlib
from fractions import Fraction
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from udsr_dsl.numerics.jit import helper
from udsr_dsl.units.dimensions import Dimension

PRIME = 2**61 - 1


def residue(number: Fraction | int) -> int:
    return number.numerator * pow(number.denominator, -1, PRIME) % PRIME


def code_of(dimension: Dimension) -> int:
    """The code of a form's base dimensions; its unknowns are left out."""
    known = [(name, power) for name, power in dimension.items if name not in dimension.unknowns]
    seeds = (int.from_bytes(hashlib.sha256(name.encode()).digest()) * residue(power) for name, power in known)
    return sum(seeds) % PRIME


@helper
def plus(a: int, b: int) -> int:
    return a + b - PRIME if a + b >= PRIME else a + b


@helper
def minus(a: int, b: int) -> int:
    return a - b + PRIME if a < b else a - b


@intrinsic
def _folded_product(_: Any, a: Any, b: Any) -> Any:
    """The low 61 bits of the product plus its high bits, which is congruent to it."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        wide = ir.IntType(128)
        product = builder.mul(*(builder.zext(arg, wide) for arg in args))
        folded = builder.add(builder.and_(product, wide(PRIME)), builder.lshr(product, wide(61)))
        return builder.trunc(folded, ir.IntType(64))

    return types.int64(types.int64, types.int64), lower


@helper
def times(a: int, b: int) -> int:
    return plus(_folded_product(a, b), 0)
