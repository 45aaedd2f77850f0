"""The dimensionless groups of a problem, in the forms that its library can write."""

from __future__ import annotations

import itertools
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from fractions import Fraction
from functools import reduce

from udsr_dsl.expression.tree import Expr, Number, Symbol, call, size
from udsr_dsl.formulas.components.aif import tuning
from udsr_dsl.units.dimensions import Dimension
from udsr_dsl.units.groups import buckingham, independent


@dataclass(frozen=True)
class Reduction:
    """`scale` has the target's dimension, and is None if it has none. Each group is named after an input."""

    scale: Expr | None
    groups: Mapping[str, Expr]

    @property
    def length(self) -> int:
        return sum(size(expr) for expr in (self.scale, *self.groups.values()) if expr)


def reductions(
    target: Dimension,
    inputs: Mapping[str, Dimension],
    consts: Mapping[str, Dimension],
    tokens: Collection[str],
    divisors: Collection[str],
) -> Iterator[Reduction]:
    """Those that the library's `tokens` can write, in which only consts and `divisors` repeat."""
    known = {**consts, **inputs}
    fixed, rank = independent(consts, known), len(independent(known, known))
    choices = itertools.combinations([name for name in divisors if inputs[name]], rank - len(fixed))
    for chosen in itertools.islice(choices, tuning.MOST_BASES):
        if not (basis := buckingham(target, known, [*fixed, *chosen])):
            continue
        scale = _written(basis.scale, tokens) if basis.scale else None
        others = [name for name in inputs if name not in chosen]
        groups = {name: group for name in others if (group := _written(_raised(basis.groups[name]), tokens))}
        if len(groups) == len(others) and (scale or not basis.scale):
            yield Reduction(scale, groups)


def _raised(group: Mapping[str, Fraction]) -> dict[str, Fraction]:
    """A power of a group is a group too, and this one needs fewer roots."""
    multiple = max(power.denominator for power in group.values())
    return {name: power * multiple for name, power in group.items()}


def _written(powers: Mapping[str, Fraction], tokens: Collection[str]) -> Expr | None:
    """A product of whole and half powers."""
    if any(power.denominator > 2 or abs(power) > tuning.HIGHEST_POWER for power in powers.values()):
        return None
    halves = {name: Fraction(1 if p > 0 else -1) for name, p in powers.items() if p.denominator == 2}
    above, below = (
        [Symbol(name) for name, power in powers.items() for _ in range(int(sign * power))] for sign in (1, -1)
    )
    factors: list[list[Expr]] = [[*above], [*below]]
    if halves:
        inverted = max(halves.values()) < 0
        root = _written({name: abs(p) if inverted else p for name, p in halves.items()}, tokens)
        if root is None or "sqrt" not in tokens:
            return None
        factors[inverted].append(call("sqrt", root))
    needs = {"*": max(map(len, factors)) > 1, "/": bool(factors[1]), "1": not factors[0]}
    if any(needed and name not in tokens for name, needed in needs.items()):
        return None
    top, bottom = (reduce(lambda a, b: call("*", a, b), side) if side else Number(1) for side in factors)
    return call("/", top, bottom) if factors[1] else top
