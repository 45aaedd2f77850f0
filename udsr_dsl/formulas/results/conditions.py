"""What a result keeps of how its rows were measured, so that it can speak of further ones."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from udsr_dsl.data.dataset import Dataset
from udsr_dsl.language.bound import BoundSpec, Column
from udsr_dsl.numerics.likelihoods import LIKELIHOODS


@dataclass(frozen=True)
class Conditions:
    """In declared units. The inputs' stated `ranges`, and their `extents` in the fit, go by symbol.

    `sigmas` has the header of the errors of the target or of an input, by symbol, and what brings them into
    its unit. Noise that is relative to the target vanishes at `zero`. Older runs kept none of this.
    """

    ranges: Mapping[str, Sequence[float]] = field(default_factory=dict)
    extents: Mapping[str, Sequence[float]] = field(default_factory=dict)
    sigmas: Mapping[str, tuple[str, float]] = field(default_factory=dict)
    weight_header: str | None = None
    zero: float = 0.0


def conditions_of(spec: BoundSpec, data: Dataset, held: np.ndarray) -> Conditions:
    equation = spec.equation
    assert equation.target is not None

    def ends(column: Column, values: Sequence[float] | np.ndarray) -> list[float]:
        return [float(column.unit.declared(end(values))) for end in (np.min, np.max)]

    uncertain = {equation.target: equation.sigma} | {x: spec.input_sigmas.get(x.name) for x in spec.inputs}
    return Conditions(
        ranges={x.symbol: ends(x, x.range) for x in spec.inputs if x.range},
        extents={x.symbol: ends(x, data.inputs[x.name][~held]) for x in spec.inputs},
        sigmas={x.symbol: (s.header, s.unit.scale / x.unit.scale) for x, s in uncertain.items() if s},
        weight_header=equation.weight.header if equation.weight else None,
        zero=equation.target.unit.declared(0.0),
    )


def stated_weights(spec: BoundSpec, data: Dataset) -> np.ndarray | None:
    """The `weight` column, out of the weights of the fit."""
    if spec.equation.weight is None or data.weights is None:
        return None
    errors = LIKELIHOODS[spec.equation.noise].row_errors(data.target)
    return (data.weights * (1.0 if errors is None else errors)) ** 2
