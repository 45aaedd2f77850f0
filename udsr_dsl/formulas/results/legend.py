"""What a formula's symbols stand for, beyond what it takes to evaluate it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from udsr_dsl.language.bound import BoundSpec


@dataclass(frozen=True)
class Legend:
    """The target's symbol and header, and the declared unit of each column that has one, by symbol."""

    target: str
    header: str
    units: Mapping[str, str]


def legend_of(spec: BoundSpec) -> Legend:
    assert spec.equation.target is not None
    units = {
        column.symbol: column.unit.text for column in (spec.equation.target, *spec.inputs) if column.unit.text
    }
    return Legend(spec.equation.target.symbol, spec.equation.target.header, units)
