"""What the name of a single unit stands for. Pint is asked about most, and loads on first use."""

from __future__ import annotations

import math
from fractions import Fraction
from functools import cache
from typing import Any

from udsr_dsl.errors import Span, SpecError, closest, fault
from udsr_dsl.units.dimensions import Dimension
from udsr_dsl.units.unit import KELVIN, PLAIN, SI_BASE, Atom, Unit, logarithm

# Units that Pint lacks or reads otherwise, each as a multiple of one that it knows.
_SHIPPED: dict[str, tuple[Fraction | str, str]] = {
    "AU": ("1", "astronomical_unit"),
    **dict.fromkeys(("Msun", "M_sun", "Msol"), ("1.98841e30", "kg")),
    **dict.fromkeys(("Rsun", "R_sun"), ("6.957e8", "m")),
    **dict.fromkeys(("Lsun", "L_sun"), ("3.828e26", "W")),
    **dict.fromkeys(("Mearth", "M_earth"), ("5.97217e24", "kg")),
    **dict.fromkeys(("Rearth", "R_earth"), ("6.3781e6", "m")),
    **dict.fromkeys(("Mjup", "M_jup"), ("1.89812e27", "kg")),
    **dict.fromkeys(("Rjup", "R_jup"), ("7.1492e7", "m")),
    "Torr": ("1", "torr"),
    **dict.fromkeys(("G", "gauss"), ("1e-4", "tesla")),
    **dict.fromkeys(("Oe", "oersted"), (250 / Fraction(math.pi), "A/m")),
    "Jy": ("1e-26", "W/m^2/Hz"),
    "ppb": ("1e-7", "percent"),
    "rev": ("1", "turn"),
    "%": ("1", "percent"),
    "°": ("1", "degree"),
}
_PREFIXES = {"n": "1e-9", "u": "1e-6", "µ": "1e-6", "μ": "1e-6", "m": "1e-3", "k": "1e3", "M": "1e6"}
_PREFIXED = ("Torr", "G", "gauss", "Oe", "Jy")
_DEGREES = {"°C": "degC", "°F": "degF", "°K": "K", "°R": "degR"}

# Products written without their `*`, which Pint would take for something else.
RUN_TOGETHER = {
    **{f"{prefix}Nm": f"{prefix}N*m" for prefix in ("", "m", "c", "k", "M")},
    **{f"{prefix}Pas": f"{prefix}Pa*s" for prefix in ("", "m", "u", "µ", "μ", "k")},
    **{f"{name}s": f"{name}*s" for name in ("N", "J", "V", "A", "W", "eV", "mA")},
}
_LOGARITHMIC = ("decibel", "neper", "octave", "decade")
_LOGARITHMIC_NAMES = ("dex", "mag", "pH", "dBA")
_COMMON = "m km cm mm kg g s ms min h day yr K degC degF mol Hz N Pa kPa bar J kJ eV W V ohm L deg rad"


@cache
def _registry() -> Any:
    import pint

    return pint.UnitRegistry(non_int_type=Fraction)


def usual_names() -> list[str]:
    """The units that are worth offering: Pint knows many more, and prefixes for each."""
    return [*_COMMON.split(), *_SHIPPED]


def named_unit(name: str, span: Span | None) -> Unit:
    if name in RUN_TOGETHER:
        hint = f"write `{RUN_TOGETHER[name]}`"
        raise fault("bad-unit", f"`{name}` is not the name of one unit", span, hint)
    if name in _LOGARITHMIC_NAMES:
        raise _logarithmic(name, span)
    if shipped := _shipped(name):
        multiple, known = shipped
        dimension, size = _measured(known)
        return Unit.of(Atom(name, dimension, logarithm(multiple * size)))
    return _from_pint(_DEGREES.get(name, name), span)


@cache
def full_name(name: str) -> str | None:
    """Such as `kilopascal`. None if it is no built-in unit."""
    import pint

    if shipped := _shipped(name):
        size, known = shipped
        return known if size == 1 else f"{float(size):g} {known}"
    try:
        return _registry().get_name(_DEGREES.get(name, name)) or None
    except pint.PintError:
        return None


def _shipped(name: str) -> tuple[Fraction, str] | None:
    prefix, stem = (name[0], name[1:]) if name[0] in _PREFIXES and name[1:] in _PREFIXED else ("", name)
    if stem not in _SHIPPED:
        return None
    multiple, known = _SHIPPED[stem]
    return Fraction(multiple) * Fraction(_PREFIXES.get(prefix, 1)), known


def _measured(known: str) -> tuple[Dimension, Fraction]:
    """The dimension of something that Pint can read, and its size in SI."""
    registry = _registry()
    dimension = Dimension.of(dict(registry.get_dimensionality(known)))
    size = Fraction(registry.get_root_units(known)[0])
    return dimension, size / Fraction(1000) ** int(dimension.exponent("[mass]"))  # Pint's root is the gram


def _from_pint(name: str, span: Span | None) -> Unit:
    import pint

    registry = _registry()
    try:
        full = registry.get_name(name)
    except pint.PintError:
        raise _unknown(name, span) from None
    if not full:
        return PLAIN
    if any(word in full for word in _LOGARITHMIC):
        raise _logarithmic(name, span)
    powers = dict(registry.get_dimensionality(full))
    if any(base not in SI_BASE or power != int(power) for base, power in powers.items()):
        hint = "use the SI unit, or define this one in SI with `unit`"
        raise fault("bad-unit", f"`{name}` ({full}) is a Gaussian unit, which has no place in SI", span, hint)
    dimension, size = _measured(full)
    if size <= 0:
        raise _unknown(name, span)
    if dimension == KELVIN.dimension and (zero := registry.Quantity(Fraction(0), full).to("K").magnitude):
        step = KELVIN if size == 1 else Unit.of(Atom(f"delta_{name}", dimension, logarithm(size)))
        return Unit(step.factors, Fraction(zero))
    return Unit.of(Atom(name, dimension, logarithm(size)))


def _logarithmic(name: str, span: Span | None) -> SpecError:
    hint = "give it the unit `1` to use the numbers as they are, or convert the column to a linear unit"
    return fault("bad-unit", f"`{name}` is a logarithmic unit, which no factor converts", span, hint)


def _unknown(name: str, span: Span | None) -> SpecError:
    hint = f"define it, as in `unit {name} = 2.5 kg`, or `unit {name} = 1` for a count"
    stem = name.rstrip("0123456789")
    if stem != name and stem in _registry():
        match: str | None = f"{stem}^{name.removeprefix(stem)}"
    else:
        common = usual_names()
        same_letters = [known for known in common if known.lower() == name.lower()]
        match = same_letters[0] if same_letters else closest(name, [*common, *_registry()])
    if match:
        hint = f"did you mean `{match}`? Otherwise {hint}"
    return fault("unknown-unit", f"unknown unit `{name}`", span, hint)
