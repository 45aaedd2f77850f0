"""A unit as a product of powers of named units."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from decimal import Context
from fractions import Fraction
from functools import cached_property
from typing import NamedTuple

from udsr_dsl.units.dimensions import DIMENSIONLESS, Dimension

# Sizes are kept as logarithms, so that roots of units are as exact as products. The guard digits make
# a ratio of sizes come out as the float nearest to its true value.
_GUARDED, _TRUSTED = Context(prec=70), Context(prec=45)


def logarithm(value: Fraction) -> Fraction:
    return Fraction(_GUARDED.ln(_GUARDED.divide(value.numerator, value.denominator)))


def exponential(value: Fraction) -> float:
    return float(_TRUSTED.plus(_GUARDED.exp(_GUARDED.divide(value.numerator, value.denominator))))


class Atom(NamedTuple):
    """A named unit, or a number within a unit. `log_size` is the logarithm of its size in SI."""

    name: str
    dimension: Dimension
    log_size: Fraction = Fraction(0)


@dataclass(frozen=True)
class Unit:
    """`zero` is where a temperature scale starts, in kelvin. A product or a power has none."""

    factors: tuple[tuple[Atom, Fraction], ...] = ()
    zero: Fraction = Fraction(0)
    written: str = field(default="", compare=False)

    @classmethod
    def of(cls, atom: Atom) -> Unit:
        return cls(((atom, Fraction(1)),))

    @cached_property
    def dimension(self) -> Dimension:
        return sum((atom.dimension * power for atom, power in self.factors), DIMENSIONLESS)

    @cached_property
    def log_size(self) -> Fraction:
        return sum((atom.log_size * power for atom, power in self.factors), Fraction(0))

    @property
    def text(self) -> str:
        return self.written or quotient_text((atom.name, power) for atom, power in self.factors)

    def __mul__(self, other: Unit) -> Unit:
        powers = dict(self.factors)
        for atom, power in other.factors:
            powers[atom] = powers.get(atom, Fraction(0)) + power
        return Unit(tuple((atom, power) for atom, power in powers.items() if power))

    def __pow__(self, exponent: Fraction | int) -> Unit:
        return Unit(tuple((atom, power * exponent) for atom, power in self.factors if exponent))


PLAIN = Unit()

SI_BASE = {
    base: Unit.of(Atom(name, Dimension.of({base: 1})))
    for base, name in {
        "[mass]": "kg",
        "[length]": "m",
        "[time]": "s",
        "[current]": "A",
        "[temperature]": "K",
        "[substance]": "mol",
        "[luminosity]": "cd",
        "[printing_unit]": "pixel",
    }.items()
}
KELVIN = SI_BASE["[temperature]"]


def quotient_text(powers: Iterable[tuple[str, Fraction]]) -> str:
    """Such as `kg/(m*s^2)`."""
    above: list[str] = []
    below: list[str] = []
    for name, power in powers:
        size = abs(power)
        raised = name if size == 1 else f"{name}^{size}" if size.denominator == 1 else f"{name}^({size})"
        (above if power > 0 else below).append(raised)
    top, bottom = "*".join(above) or "1", "*".join(below)
    return f"{top}/({bottom})" if len(below) > 1 else f"{top}/{bottom}" if below else top
