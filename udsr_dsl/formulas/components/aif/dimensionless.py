"""Buckingham's theorem: the target is a product of powers times a function of dimensionless groups."""

from __future__ import annotations

import itertools
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import reduce

from udsr_dsl.expression.tree import Expr, Number, Symbol, call, size
from udsr_dsl.units.dimensions import DIMENSIONLESS, Dimension, Equations, unknown

_MOST_BASES = 200
_HIGHEST_POWER = 12


@dataclass(frozen=True)
class Reduction:
    """`scale` has the target's dimension, and is None if it has none. Each group is named after an input."""

    scale: Expr | None
    groups: Mapping[str, Expr]


def reduction(
    target: Dimension,
    inputs: Mapping[str, Dimension],
    consts: Mapping[str, Dimension],
    tokens: Collection[str],
) -> Reduction | None:
    """The shortest that the library's `tokens` can write, if any."""
    known = {**consts, **inputs}
    fixed = _independent(list(consts), known)
    rank = len(_independent(list(known), known))
    choices = itertools.combinations([name for name in inputs if inputs[name]], rank - len(fixed))
    found = []
    for chosen in itertools.islice(choices, _MOST_BASES):
        base = [*fixed, *chosen]
        if len(_independent(base, known)) < rank or (powers := _powers(target, base, known)) is None:
            continue
        scale = _written(powers, tokens) if powers else None
        groups = {
            name: group
            for name in inputs
            if name not in base and (group := _group(name, base, known, tokens))
        }
        if len(groups) == len(inputs) - len(chosen) and (scale or not powers):
            length = sum(size(expr) for expr in (scale, *groups.values()) if expr)
            found.append((length, Reduction(scale, groups)))
    return min(found, key=lambda option: option[0])[1] if found else None


def _powers(
    wanted: Dimension, base: Sequence[str], known: Mapping[str, Dimension]
) -> dict[str, Fraction] | None:
    """The powers of independent quantities that make up a dimension."""
    axes = dict.fromkeys(axis for form in (wanted, *known.values()) for axis, _ in form.items)
    equations = Equations(
        sum((unknown(name) * known[name].exponent(axis) for name in base), DIMENSIONLESS)
        - Dimension.of({"[one]": wanted.exponent(axis)})
        for axis in axes
    )
    powers = {name: equations.resolve(unknown(name)).exponent("[one]") for name in base}
    return {name: power for name, power in powers.items() if power} if equations.consistent else None


def _independent(names: Sequence[str], known: Mapping[str, Dimension]) -> list[str]:
    kept: list[str] = []
    for name in names:
        kept += [name] * (_powers(known[name], kept, known) is None)
    return kept


def _group(
    name: str, base: Sequence[str], known: Mapping[str, Dimension], tokens: Collection[str]
) -> Expr | None:
    powers = _powers(known[name], base, known) or {}
    multiple = max((power.denominator for power in powers.values()), default=1)
    return _written({name: Fraction(multiple), **{k: -p * multiple for k, p in powers.items()}}, tokens)


def _written(powers: Mapping[str, Fraction], tokens: Collection[str]) -> Expr | None:
    """A product of whole and half powers."""
    if any(power.denominator > 2 or abs(power) > _HIGHEST_POWER for power in powers.values()):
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
