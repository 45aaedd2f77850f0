"""Working units, and dimensions in print."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cached_property, lru_cache
from typing import TypeVar

import numpy as np

from udsr_dsl.errors import Span
from udsr_dsl.units.dimensions import DIMENSIONLESS, Dimension, Equations
from udsr_dsl.units.unit import KELVIN, PLAIN, SI_BASE, Unit, exponential, logarithm, quotient_text

_Values = TypeVar("_Values", float, np.ndarray)


@dataclass(frozen=True)
class Conversion:
    """A declared unit, as written. A value in it is `scale * value + offset` in working units.

    `scale` is exactly 1 wherever the declared unit is the working one. `in_si` says for a reader what
    the unit was taken to be, such as `1000 m`.
    """

    text: str = ""
    dimension: Dimension = DIMENSIONLESS
    scale: float = 1.0
    offset: float = 0.0
    in_si: str = field(default="", compare=False)

    def declared(self, working: _Values) -> _Values:
        """A value in working units, in this unit."""
        return (working - self.offset) / self.scale

    def without_offset(self) -> Conversion:
        """The unit of a difference, such as a standard deviation."""
        return replace(self, offset=0.0, in_si=self.in_si.partition(",")[0])


UNITLESS = Conversion()


@dataclass(frozen=True)
class Units:
    """Present when the target has a unit, which makes dimensional consistency a rule.

    `relations` are the forms, over holes and `?` params, that the model needs to vanish; they are
    consistent. `system` holds independent declared units that are exactly working units, and that span
    every declared dimension. `span` is the target's unit. `coherent` holds the units from which
    `describe` names a dimension.
    """

    relations: tuple[Dimension, ...]
    system: tuple[Conversion, ...]
    span: Span
    coherent: tuple[Unit, ...] = ()


class Generators:
    """Independent dimensions, taken greedily, and others as products of their powers."""

    def __init__(self, dimensions: Iterable[Dimension]) -> None:
        # The base dimensions are the unknowns here, and are solved for in terms of the ones taken.
        self._equations = Equations()
        self.taken: list[int] = []
        for position, dimension in enumerate(dimensions):
            if self.powers(dimension) is None:
                self._equations.require(_as_unknowns(dimension) - Dimension.of({f"[{position}]": 1}))
                self.taken.append(position)

    def powers(self, dimension: Dimension) -> dict[int, Fraction] | None:
        """The exponent at each position, or None if no product has this dimension."""
        form = self._equations.resolve(_as_unknowns(dimension))
        return None if form.unknowns else dict(sorted((int(name[1:-1]), power) for name, power in form.items))


_generators = lru_cache(maxsize=64)(Generators)  # a spec is checked several times, and most have no units


def _as_unknowns(dimension: Dimension) -> Dimension:
    return Dimension.of({f"of {name}": power for name, power in dimension.items})


class System:
    """One unit for every dimension, such that products and powers of them need no factor.

    Each of `wished` that is independent of those before it is taken, and SI supplies the rest.
    """

    def __init__(self, wished: Sequence[Unit] = ()) -> None:
        self._wished = [_absolute(unit) for unit in wished]
        self._offered = [*self._wished, *SI_BASE.values()]
        self._generators = _generators(tuple(unit.dimension for unit in self._offered))

    def _log_size(self, dimension: Dimension) -> Fraction:
        powers = self._generators.powers(dimension)
        assert powers is not None
        return sum((self._offered[i].log_size * power for i, power in powers.items()), Fraction(0))

    def scale(self, unit: Unit) -> float:
        return exponential(unit.log_size - self._log_size(unit.dimension))

    def conversion(self, unit: Unit) -> Conversion:
        offset = exponential(logarithm(unit.zero) - self._log_size(unit.dimension)) if unit.zero else 0.0
        return Conversion(unit.text, unit.dimension, self.scale(unit), offset, _in_si(unit))

    @property
    def chosen(self) -> tuple[Conversion, ...]:
        taken = (self._wished[i] for i in self._generators.taken if i < len(self._wished))
        return tuple(map(self.conversion, taken))

    @cached_property
    def coherent(self) -> tuple[Unit, ...]:
        """The wished units, their parts and the SI base units, as far as they are working units."""
        parts = [Unit.of(atom) for unit in self._wished for atom, _ in unit.factors]
        units = dict.fromkeys([*self._wished, *parts, *SI_BASE.values()])
        return tuple(unit for unit in units if unit.dimension and self.scale(unit) == 1)


def _absolute(unit: Unit) -> Unit:
    """Without an offset, and without a named pure number such as the `deg` of `deg/s`."""
    if unit.zero:
        return KELVIN
    kept = tuple(
        (atom, power)
        for atom, power in unit.factors
        if atom.dimension or not atom.log_size or atom.name[0].isdigit()
    )
    return unit if kept == unit.factors else Unit(kept)


def _in_si(unit: Unit) -> str:
    size = repr(float(f"{exponential(unit.log_size):.6g}")).removesuffix(".0")
    base = in_base_units(unit.dimension)
    text = base if size == "1" else size if base == "1" else f"{size} {base}".replace(" 1/", "/")
    return f"{text}, counted from {float(unit.zero):.6g} K" if unit.zero else text


def in_base_units(dimension: Dimension) -> str:
    """Such as `kg*m^2/s^2`. The unknown dimension of a param `k` reads `unit(k)`."""
    return _text(((unit.text, dimension.exponent(base)) for base, unit in SI_BASE.items()), dimension)


def in_words(dimension: Dimension) -> str:
    """Such as `mass*length^2/time^2`, or `dimensionless`."""
    known = ((base[1:-1], dimension.exponent(base)) for base in SI_BASE)
    return _text(known, dimension) if dimension else "dimensionless"


def _text(known: Iterable[tuple[str, Fraction]], dimension: Dimension) -> str:
    unknowns = ((f"unit({name})", dimension.exponent(name)) for name in dimension.unknowns)
    return quotient_text((name, power) for name, power in (*known, *unknowns) if power)


def describe(dimension: Dimension, units: Units | None) -> str:
    """The working unit of a dimension, in the spec's own units where they serve."""
    return working_unit(dimension, units.coherent if units else ())


def working_unit(dimension: Dimension, coherent: Sequence[Unit]) -> str:
    for unit in coherent:
        if unit.dimension == dimension:
            return unit.text
    known = Dimension(tuple(item for item in dimension.items if item[0] in SI_BASE))
    named = [unit for unit in coherent if len(unit.factors) == 1]
    orders = [coherent, named, [unit for unit in coherent if unit in SI_BASE.values()]]
    best = min((_product(known, [*order, *coherent, *SI_BASE.values()]) for order in orders), key=_clumsiness)
    return _text(((atom.name, power) for atom, power in best.factors), dimension)


def _product(dimension: Dimension, units: Sequence[Unit]) -> Unit:
    product = PLAIN
    for position, power in (Generators(unit.dimension for unit in units).powers(dimension) or {}).items():
        product *= units[position] ** power
    return product


def _clumsiness(unit: Unit) -> tuple[int, int, Fraction]:
    powers = [abs(power) for _, power in unit.factors]
    return sum(power.denominator > 1 for power in powers), len(powers), sum(powers, Fraction(0))
