"""Dimensionless groups, by Buckingham's theorem. Quantities are known by any keys that the caller likes."""

from __future__ import annotations

import itertools
import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from fractions import Fraction
from typing import Generic, TypeVar

from udsr_dsl.units.dimensions import Dimension
from udsr_dsl.units.system import Generators

Key = TypeVar("Key", bound=Hashable)

# Quotients multiply quickly with the number of quantities, and only the short ones are of use.
_MOST_FACTORS = 4  # above the line, and below it
_MOST_PRODUCTS, _MOST_ALIKE = 3_000, 30  # in all, and of one dimension
_MOST_TRIED, _MOST_QUOTIENTS = 8_000, 400


@dataclass(frozen=True)
class Groups(Generic[Key]):
    """The target is the product of powers `scale` times a function of the `groups`.

    Each quantity that is not `repeating` has a group: itself, times powers of those that are.
    """

    repeating: tuple[Key, ...]
    scale: Mapping[Key, Fraction]
    groups: Mapping[Key, Mapping[Key, Fraction]]


def independent(keys: Iterable[Key], quantities: Mapping[Key, Dimension]) -> list[Key]:
    """Each of `keys` whose dimension is no product of powers of those before it."""
    order = list(keys)
    return [order[i] for i in Generators(quantities[key] for key in order).taken]


def buckingham(
    target: Dimension, quantities: Mapping[Key, Dimension], preferred: Iterable[Key]
) -> Groups[Key] | None:
    """The first independent quantities of `preferred` repeat. None if they do not span every dimension."""
    order = list(preferred)
    generators = Generators(quantities[key] for key in order)
    repeating = tuple(order[i] for i in generators.taken)
    if (scale := generators.powers(target)) is None:
        return None
    groups = {}
    for key, dimension in quantities.items():
        if key not in repeating:
            if (powers := generators.powers(dimension)) is None:
                return None
            groups[key] = {key: Fraction(1)} | {order[i]: -power for i, power in powers.items()}
    return Groups(repeating, {order[i]: power for i, power in scale.items()}, groups)


def short_quotients(quantities: Mapping[Key, Dimension]) -> list[tuple[tuple[Key, ...], tuple[Key, ...]]]:
    """The factors above and below the line of the shortest groups that hold no smaller group."""
    codes, alike = _whole_numbers(quantities), defaultdict(list)
    products = (itertools.combinations_with_replacement(codes, n) for n in range(_MOST_FACTORS + 1))
    for product in itertools.islice(itertools.chain(*products), _MOST_PRODUCTS):
        alike[sum(codes[key] for key in product)].append(product)
    pairs = (pair for same in alike.values() for pair in itertools.permutations(same[:_MOST_ALIKE], 2))
    found: list[tuple[tuple[Key, ...], tuple[Key, ...]]] = []
    for top, bottom in sorted(pairs, key=lambda pair: len(pair[0]) + len(pair[1]))[:_MOST_TRIED]:
        if top and len(found) < _MOST_QUOTIENTS and set(top).isdisjoint(bottom):
            above, below = set(top), set(bottom)
            if not any(above.issuperset(t) and below.issuperset(b) for t, b in found):
                found.append((top, bottom))
    return found


def _whole_numbers(quantities: Mapping[Key, Dimension]) -> dict[Key, int]:
    """Numbers that add as the dimensions multiply, but far faster: each exponent has 64 bits of its own."""
    items = [item for dimension in quantities.values() for item in dimension.items]
    axes, whole = sorted({name for name, _ in items}), math.lcm(*(power.denominator for _, power in items))
    return {
        key: sum(int(power * whole) << 64 * axes.index(name) for name, power in dimension.items)
        for key, dimension in quantities.items()
    }
