"""Whether a turn, as in `rpm`, counts as 1 or as 2π. SI has no dimension that tells hertz from rad/s."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

from udsr_dsl.units.names import full_name, named_unit
from udsr_dsl.units.unit import Unit

_KINDS = {
    "turn": re.compile(r"turn$|revolutions_per"),
    "hertz": re.compile(r"hertz$"),
    "angle": re.compile(r"radian$|^degree$"),
}


def _names(kind: str, units: Iterable[Unit]) -> list[str]:
    atoms = (atom for unit in units for atom, _ in unit.factors)
    return list(dict.fromkeys(a.name for a in atoms if _KINDS[kind].search(full_name(a.name) or "")))


def are_cycles(units: Sequence[Unit], targets: Sequence[Unit]) -> bool:
    """Whether turns are counted, as hertz counts them. The target's unit decides, or else the others."""
    rates = [unit for unit in units if unit.dimension]
    if not (_names("turn", rates) and _names("hertz", rates)):
        return False
    is_angle = _names("angle", targets) or _names("turn", (unit for unit in targets if not unit.dimension))
    return bool(_names("hertz", targets)) or not (is_angle or _names("angle", rates))


def counted(unit: Unit) -> Unit:
    """With each turn as 1. A bare angle stays one, so that its sine is right."""
    turns, turn = _names("turn", [unit] if unit.dimension else []), named_unit("turn", None).log_size
    factors = ((a._replace(log_size=a.log_size - turn) if a.name in turns else a, n) for a, n in unit.factors)
    return replace(unit, factors=tuple(factors))


def turn_notes(units: Sequence[Unit], as_cycles: bool) -> list[str]:
    rates = [unit for unit in units if unit.dimension]
    if turns := ", ".join(_names("turn", rates)):
        if as_cycles:
            return [
                f"In {turns} a turn is taken as one cycle, as in Hz, and not as 2π radians: 60 rpm is 1 Hz."
            ]
        return [
            f"In {turns} a turn is taken as 2π radians: 60 rpm is 6.283 rad/s. "
            "To count turns as cycles, write a unit such as `1/min`."
        ]
    if _names("angle", rates) and _names("hertz", rates):
        return [
            "Hz and rad/s both count as 1/s, so the 2π between cycles and radians is left to the formula."
        ]
    return []
