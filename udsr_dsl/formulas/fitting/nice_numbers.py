"""The numbers that a theory gives, such as 3/2 or 4π, and the bits that it takes to name each."""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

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
_LARGEST_DENOMINATOR = 32  # beyond it a fraction costs more than a fitted number does
_MOST = 3  # of the candidates for one number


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


@lru_cache(maxsize=4_096)
def _bits(top: int, bottom: int, family: tuple[int, int]) -> float:
    power = family[0]
    beside_pi = top if power > 0 else bottom if power < 0 else 1
    twos = math.log2(beside_pi & -beside_pi)
    bits = _FAMILIES[family] + _DOUBLING_BITS * (math.log2(top * bottom) - twos)
    bits += _DOUBLING_BESIDE_PI * twos - _TURN_CREDIT * (twos > 0)
    if not power and 1 in (top, bottom):
        tens = (top * bottom % 10 == 0) + (top * bottom % 100 == 0)
        bits -= (_DOUBLING_BITS * math.log2(10) - _TEN_BITS) * tens
    return bits + (_RARE_RATE - 1) * max(0, bits - _COMMON_BITS)


# Each denominator of each family, after the least that a number with it can cost.
_LADDER = sorted(
    (min(_bits(top, bottom, family) for top in (1, 2)), bottom, family, math.pi ** family[0])
    for family in _FAMILIES
    for bottom in range(1, _LARGEST_DENOMINATOR + 1)
)


def nice_numbers(
    value: float, error: float, reach: float, rational: bool = False, most_bits: float = math.inf
) -> Iterator[Nice]:
    """0, the sign, and the likeliest few within `reach` errors of a measured value."""
    sign, size = math.copysign(1, value), abs(value)
    yield from (Nice(0.0, 0.0), Nice(sign, 0.0, 1))
    error, found = max(error, 1e-11 * size), []
    for least, bottom, family, scale in _LADDER if _SIZES[0] < size < _SIZES[1] else ():
        if least > most_bits:
            break
        top = max(1, round(size ** family[1] / scale * bottom))
        near = (top / bottom * scale) ** (1 / family[1])
        if abs(near - size) <= reach * error and near != 1 and math.gcd(top, bottom) == 1:
            bits = _bits(top, bottom, family)
            if bits <= most_bits and (family == (0, 1) or not rational):
                cost = bits + ((near - size) / error) ** 2 / math.log(4)
                found.append((cost, Nice(sign * near, bits, top, bottom, family)))
    yield from (nice for _, nice in sorted(found)[:_MOST])


@lru_cache(maxsize=4_096)
def literal_bits(size: float) -> float:
    same = (n.bits for n in nice_numbers(size, 0.0, 1.0) if math.isclose(n.value, size, rel_tol=1e-9))
    return min([*same, _ODD_BITS])
