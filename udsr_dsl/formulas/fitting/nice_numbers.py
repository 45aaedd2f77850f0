"""The numbers that a theory gives, such as 3/2 or 4π, and the bits that it takes to name each."""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from udsr_dsl.expression.tree import PI, Expr, Number, call

# A family is a root of a fraction times a power of pi, named by that power and the root's degree.
_FAMILIES = {(0, 1): 0.5, (1, 1): 6, (-1, 1): 6, (2, 1): 9, (-2, 1): 9, (0, 2): 7, (1, 2): 9, (-1, 2): 9}
_DOUBLING_BITS = 2.5  # of a numerator or a denominator
_TEN_BITS = 5.0  # since people choose tens
_DOUBLING_BESIDE_PI, _TURN_CREDIT = 0.5, 2.0  # 2π and 4π are commoner than π
# A dozen numbers make up nearly all of those in theories. The rest are so many that one is always near.
_COMMON_BITS, _RARE_RATE = 5.5, 2.5
_ODD_BITS = 24.0  # for a literal outside the families, such as log(1 + 1): a fitted number is cheaper
_SIZES = 1e-4, 1e5  # outside these, a number is no simple fraction
_DENOMINATORS = np.arange(1, 33)
_MOST = 3  # of the candidates for one number

_POWERS, _ROOTS = np.array([*_FAMILIES], float).T[:, :, None]
_SCALES, _FAMILY_BITS = math.pi**_POWERS, np.array([*_FAMILIES.values()])[:, None]


class Nice(NamedTuple):
    value: float
    bits: float
    top: int = 0
    bottom: int = 1
    family: tuple[int, int] = (0, 1)

    @property
    def expr(self) -> Expr:
        power, root = self.family

        def part(whole: int, has_pi: bool) -> Expr:
            pi = PI if abs(power) == 1 else call("^", PI, Number(2))
            return Number(whole) if not has_pi else pi if whole == 1 else call("*", Number(whole), pi)

        top, bottom = part(self.top, power > 0), part(self.bottom, power < 0)
        size = top if bottom == Number(1) else call("/", top, bottom)
        size = call("sqrt", size) if root == 2 else size
        if self.value >= 0:
            return size
        return Number(-size.value) if isinstance(size, Number) else call("neg", size)


def nice_numbers(value: float, error: float, reach: float, rational: bool = False) -> Iterator[Nice]:
    """0, the sign, and the likeliest few within `reach` errors of a measured value."""
    sign = math.copysign(1, value)
    yield from (Nice(0.0, 0.0), Nice(sign, 0.0, 1))
    if not _SIZES[0] < abs(value) < _SIZES[1]:
        return
    tops = np.maximum(1, np.rint(abs(value) ** _ROOTS / _SCALES * _DENOMINATORS)).astype(np.int64)
    sizes, products = (tops / _DENOMINATORS * _SCALES) ** (1 / _ROOTS), tops * _DENOMINATORS
    distances = abs(sizes - abs(value)) / max(error, 1e-11 * abs(value))
    usable = (distances <= reach) & (sizes != 1) & (np.gcd(tops, _DENOMINATORS) == 1)
    usable[1:] &= not rational
    if not usable.any():
        return
    beside_pi = np.where(_POWERS > 0, tops, np.where(_POWERS < 0, _DENOMINATORS, 1))
    twos = np.log2(beside_pi & -beside_pi)
    bits = _FAMILY_BITS + _DOUBLING_BITS * (np.log2(products) - twos)
    bits += _DOUBLING_BESIDE_PI * twos - _TURN_CREDIT * (twos > 0)
    bits -= (_DOUBLING_BITS * math.log2(10) - _TEN_BITS) * (_POWERS == 0) * _tens(tops, _DENOMINATORS)
    bits += (_RARE_RATE - 1) * np.maximum(0, bits - _COMMON_BITS)
    costs = np.where(usable, bits + distances**2 / math.log(4), math.inf)
    for i, k in zip(*np.unravel_index(costs.argsort(None)[:_MOST], costs.shape), strict=True):
        if usable[i, k]:
            family = int(_POWERS[i, 0]), int(_ROOTS[i, 0])
            yield Nice(sign * float(sizes[i, k]), float(bits[i, k]), int(tops[i, k]), int(k) + 1, family)


def _tens(tops: np.ndarray, bottoms: np.ndarray) -> np.ndarray:
    """In a whole number, or under a 1."""
    whole = np.where((tops == 1) | (bottoms == 1), tops * bottoms, 1)
    return (whole % 10 == 0) + (whole % 100 == 0).astype(int)


@lru_cache(maxsize=4_096)
def literal_bits(size: float) -> float:
    same = (n.bits for n in nice_numbers(size, 0.0, 1.0) if math.isclose(n.value, size, rel_tol=1e-9))
    return min([*same, _ODD_BITS])
